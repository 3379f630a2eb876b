//! The two files from which `perf` learns of compiled code. A forked child starts files of its own.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};

use super::{Span, printable};
use crate::engine::lock::Lock;

/// The open files of one process.
struct Files {
    process: u32,
    map: Option<File>,
    /// `perf record` notices the dump by its executable mapping.
    dump: Option<(File, Mmap)>,
    /// How many functions the dump holds.
    count: u64,
}

fn with_files(write: impl FnOnce(&mut Files) -> io::Result<()>) -> io::Result<()> {
    static FILES: Lock<Option<Files>> = Lock::new(None);
    let process = std::process::id();
    FILES.with(|files| {
        files.take_if(|files| files.process != process);
        write(files.get_or_insert(Files { process, map: None, dump: None, count: 0 }))
    })
}

/// The folder may be anyone's to write, so a link there is not followed.
fn create(path: &Path) -> io::Result<File> {
    let file =
        File::options().read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path);
    file.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
}

pub fn add_to_map(spans: &[Span]) -> io::Result<()> {
    let line = |span: &Span| format!("{:x} {:x} {}\n", span.address, span.size, printable(&span.name));
    let lines: String = spans.iter().map(line).collect();
    with_files(|Files { process, map, .. }| {
        let file = map.take().map_or_else(|| create(format!("/tmp/perf-{process}.map").as_ref()), Ok)?;
        map.insert(file).write_all(lines.as_bytes())
    })
}

pub fn add_to_dump(spans: &[Span]) -> io::Result<()> {
    with_files(|Files { process, dump, count, .. }| {
        let started = dump.take().map_or_else(|| start_dump(*process), Ok)?;
        let (file, _) = dump.insert(started);
        spans.iter().try_for_each(|span| {
            *count += 1;
            file.write_all(&[lines_record(span).unwrap_or_default(), code_record(span, *process, *count)].concat())
        })
    })
}

/// It must come before the function's code.
fn lines_record(span: &Span) -> Option<Vec<u8>> {
    const DEBUG_INFO: u32 = 2;
    // `perf` ends the table at the last entry, so one more stands at the function's end.
    let end = (span.size as u32, span.lines.last()?.1.clone());
    let mut entries = Vec::new();
    for (offset, line) in span.lines.iter().chain([&end]) {
        entries.extend([span.address as u64 + u64::from(*offset), pair(line.number, 0)].map(u64::to_le_bytes).concat());
        entries.extend(printable(&line.file).bytes().chain([0]));
    }
    Some(record(DEBUG_INFO, &[span.address as u64, span.lines.len() as u64 + 1], &entries))
}

fn code_record(span: &Span, process: u32, index: u64) -> Vec<u8> {
    const CODE_LOAD: u32 = 0;
    // SAFETY: the code is readable, and its unit is not yet anyone's to drop. `gettid` has no preconditions.
    let (code, thread) = unsafe { (std::slice::from_raw_parts(span.address as *const u8, span.size), libc::gettid()) };
    let fields = [pair(process, thread as u32), span.address as u64, span.address as u64, span.size as u64, index];
    record(CODE_LOAD, &fields, &[printable(&span.name).as_bytes(), &[0], code].concat())
}

fn record(kind: u32, fields: &[u64], rest: &[u8]) -> Vec<u8> {
    let head = [pair(kind, (size_of::<[u64; 2]>() + size_of_val(fields) + rest.len()) as u32), now()];
    head.iter().chain(fields).flat_map(|word| word.to_le_bytes()).chain(rest.iter().copied()).collect()
}

fn start_dump(process: u32) -> io::Result<(File, Mmap)> {
    const MAGIC: u32 = 0x4a69_5444;
    const VERSION: u32 = 1;
    const HEADER_SIZE: u32 = 40;
    const RISCV: u32 = 243;
    let folder = std::env::var_os("JITDUMPDIR").map_or_else(PathBuf::new, PathBuf::from);
    let mut file = create(&folder.join(format!("jit-{process}.dump")))?;
    file.set_len(0)?;
    let header = [pair(MAGIC, VERSION), pair(HEADER_SIZE, RISCV), pair(0, process), now(), 0];
    file.write_all(header.map(u64::to_le_bytes).as_flattened())?;
    // SAFETY: nothing ever reads the mapping.
    let marker = unsafe { MmapOptions::new().map_exec(&file) }?;
    Ok((file, marker))
}

/// Two fields of four bytes.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}

/// In nanoseconds, on the clock of `perf record -k mono`.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is there to be written.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
