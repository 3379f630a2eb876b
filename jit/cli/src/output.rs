//! Where `compile` writes. A regular file is replaced whole, or is left as it was.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::arguments::Form;
use crate::failure::Failure;

pub struct Output {
    /// `None` is standard output.
    path: Option<PathBuf>,
    /// Opened by the first write, so that a compilation which fails or is interrupted leaves nothing behind.
    open: Option<Open>,
}

struct Open {
    writer: BufWriter<File>,
    /// The temporary file, and the one that it is to replace.
    rename: Option<(TempPath, PathBuf)>,
}

impl Output {
    pub fn new(path: Option<PathBuf>, form: Form, input: &Path) -> Result<Self, Failure> {
        let path = path.filter(|path| path != Path::new("-"));
        if form == Form::Obj && path.is_none() && io::stdout().is_terminal() {
            return Err(Failure::new("an object file is not for a terminal; name a file with -o"));
        }
        let input = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        if let Some(path) =
            path.as_ref().filter(|path| identity(path).is_some_and(|file| identity(input) == Some(file)))
        {
            return Err(Failure::new(format_args!("{} is the input too; name another file with -o", path.display())));
        }
        // SAFETY: nothing else handles this signal. Ignored, it makes a limit on file sizes an error like any other.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        Ok(Self { path, open: None })
    }

    /// Puts the file in place, if all was `written`.
    pub fn finish<T>(mut self, written: io::Result<T>) -> Result<T, Failure> {
        let finished = written.and_then(|value| {
            self.flush()?;
            if let Some(Open { rename: Some((temporary, target)), .. }) = self.open.take() {
                temporary.persist(target)?;
            }
            Ok(value)
        });
        let name = self.path.as_deref().unwrap_or("standard output".as_ref()).display();
        finished.map_err(|cause| match cause.kind() {
            ErrorKind::BrokenPipe => Failure(String::new()),
            _ => Failure::new(format_args!("cannot write {name}: {cause}")),
        })
    }

    fn writer(&mut self) -> io::Result<&mut BufWriter<File>> {
        let open = self.open.take().map_or_else(|| open(self.path.as_deref()), Ok)?;
        Ok(&mut self.open.insert(open).writer)
    }
}

fn open(path: Option<&Path>) -> io::Result<Open> {
    let (file, rename) = match path {
        None => (io::stdout().as_fd().try_clone_to_owned()?.into(), None),
        // A device or a pipe cannot be replaced, and a descriptor's name must go on meaning that descriptor.
        Some(path) if path.metadata().is_ok_and(|metadata| !metadata.is_file()) || names_descriptor(path) => {
            (File::options().append(true).open(path)?, None)
        }
        Some(path) => {
            let target = behind_links(path);
            let old = target.metadata().ok();
            let mode = old.as_ref().map_or(0o666, |old| old.mode());
            let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
            let folder = target.parent().unwrap_or(&target);
            let (file, temporary) = tempfile::Builder::new().prefix(".rvjit").make_in(folder, create)?.into_parts();
            old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            (file, Some((temporary, target)))
        }
    };
    Ok(Open { writer: BufWriter::with_capacity(1 << 16, file), rename })
}

/// What tells one regular file from another.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()))
}

/// Where a chain of symbolic links ends, whether or not a file is there.
fn behind_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let chain =
        std::iter::successors(Some(path.into()), |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?)));
    chain.take(MOST_LINKS).last().unwrap_or_default()
}

fn names_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix))
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer()?.flush()
    }
}
