//! The two files from which `perf` learns of compiled code. A forked child starts files of its own.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};

use super::Span;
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
    File::options().read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)
}

pub fn add_to_map<'a>(spans: impl Iterator<Item = &'a Span>) -> io::Result<()> {
    let line = |span: &Span| format!("{:x} {:x} {}\n", span.address, span.size, span.printable_name());
    let lines: String = spans.map(line).collect();
    with_files(|Files { process, map, .. }| {
        let file = map.take().map_or_else(|| create(format!("/tmp/perf-{process}.map").as_ref()), Ok)?;
        map.insert(file).write_all(lines.as_bytes())
    })
}

pub fn add_to_dump<'a>(mut spans: impl Iterator<Item = &'a Span>) -> io::Result<()> {
    const CODE_LOAD: u32 = 0;
    const FIXED_SIZE: usize = 56;
    with_files(|Files { process, dump, count, .. }| {
        let started = dump.take().map_or_else(|| start_dump(*process), Ok)?;
        let (file, _) = dump.insert(started);
        spans.try_for_each(|span| {
            // SAFETY: the code is readable, and its unit is not yet anyone's to drop. `gettid` has no preconditions.
            let (code, thread) =
                unsafe { (std::slice::from_raw_parts(span.address as *const u8, span.size), libc::gettid()) };
            let (name, address) = (span.printable_name() + "\0", span.address as u64);
            let size = (FIXED_SIZE + name.len() + code.len()) as u32;
            *count += 1;
            let head = [
                pair(CODE_LOAD, size),
                now(),
                pair(*process, thread as u32),
                address,
                address,
                span.size as u64,
                *count,
            ];
            file.write_all(&[head.map(u64::to_le_bytes).as_flattened(), name.as_bytes(), code].concat())
        })
    })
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
