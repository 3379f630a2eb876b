//! Compiled modules as files, which load much faster than they compile.
//!
//! A file is a magic word, the format's version, and a checksum of the rest: a [`Header`], and then the module. The
//! checksum is against accidents. A file is a program, and is to be trusted no less and no more than one.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Compiled;
use crate::{Cpu, Error, ErrorKind, Result};

const MAGIC: &[u8; 8] = b"\x7frvjit\r\n";
/// Raise it with any change to a type that is saved, or to what compiled code expects of the runtime.
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Header<'a> {
    release: &'a str,
    cpu: u32,
    pin_context: bool,
    key: u128,
}

impl Compiled {
    /// The contents of a file that [`from_bytes`](Self::from_bytes) reads, given the same `key`.
    ///
    /// The key stands for whatever the module was made from, such as its text, so that a stale file is noticed.
    pub fn to_bytes(&self, key: impl AsRef<[u8]>) -> Vec<u8> {
        let header = Header {
            release: env!("CARGO_PKG_VERSION"),
            cpu: self.cpu.bits(),
            pin_context: self.pin_context,
            key: xxh3_128(key.as_ref()),
        };
        let rest = postcard::to_extend(&(header, &self.module, &self.image), Vec::new());
        let rest = rest.expect("a vector takes any bytes");
        [MAGIC, &FORMAT.to_le_bytes()[..], &xxh3_128(&rest).to_le_bytes(), &rest].concat()
    }

    /// Reads a saved module. It is refused if it is damaged, or was saved by another release or with another key.
    pub fn from_bytes(bytes: &[u8], key: impl AsRef<[u8]>) -> Result<Self> {
        let damaged = || refused("it is truncated or corrupt");
        let bytes = bytes.strip_prefix(MAGIC).ok_or_else(|| refused("it is some other kind of file"))?;
        let (&format, bytes) = bytes.split_first_chunk().ok_or_else(damaged)?;
        let format = u32::from_le_bytes(format);
        if format != FORMAT {
            return Err(refused(format_args!("its format is version {format}, not {FORMAT}")));
        }
        let intact = |(checksum, rest): &(&[u8; 16], &[u8])| **checksum == xxh3_128(rest).to_le_bytes();
        let (_, bytes) = bytes.split_first_chunk().filter(intact).ok_or_else(damaged)?;

        let (header, bytes) = postcard::take_from_bytes::<Header>(bytes).map_err(|_| damaged())?;
        if header.release != env!("CARGO_PKG_VERSION") {
            return Err(refused(format_args!("it is stale, from rvjit {}", header.release)));
        }
        if header.key != xxh3_128(key.as_ref()) {
            return Err(refused("it is stale, saved with another key"));
        }
        let (module, image) = postcard::from_bytes(bytes).map_err(|_| damaged())?;
        Ok(Self {
            module,
            image,
            cpu: Cpu::from_bits(header.cpu).ok_or_else(damaged)?,
            pin_context: header.pin_context,
        })
    }

    /// Writes [`to_bytes`](Self::to_bytes) to a file that only its owner can read. The file is replaced whole or not
    /// at all.
    pub fn save(&self, path: impl AsRef<Path>, key: impl AsRef<[u8]>) -> Result<()> {
        let path = path.as_ref();
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            file.write_all(&self.to_bytes(key))?;
            file.persist(path)?;
            Ok(())
        };
        write().map_err(|cause| file_error("write", path, cause))
    }

    /// Reads a file as [`from_bytes`](Self::from_bytes) does.
    pub fn open(path: impl AsRef<Path>, key: impl AsRef<[u8]>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|cause| file_error("read", path, cause))?;
        Self::from_bytes(&bytes, key).map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
    }
}

fn refused(reason: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, format_args!("cannot use the saved module: {reason}"))
}

fn file_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::System, format_args!("cannot {verb} {}: {cause}", path.display()))
}
