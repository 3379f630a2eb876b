//! The process's heap for small pieces of code and their data.
//!
//! A chunk maps one file in memory twice, executable here and writable there, so installing takes no system call
//! but the flush, and no address is ever both. Its data is private memory directly after the executable view.
//!
//! The file stays shared after `fork`. The child therefore never writes to a chunk that it inherits, and the parent
//! never reuses a block that was alive at the fork.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

use memmap2::{MmapOptions, MmapRaw};

use super::lock::Lock;
use crate::order::Order;

/// The bytes of code in a chunk, and also of data.
const CHUNK: u32 = 1 << 20;
/// The most code, or data, that one block holds.
pub const MAX_BLOCK: usize = 16 << 10;
/// The alignment of every block.
pub const GRANULE: usize = 16;

static HEAP: Lock<Heap> = Lock::new(Heap { chunks: Vec::new(), current: 0, forks: 0 });

struct Heap {
    /// A block names its chunk by index, so an unmapped one leaves a gap.
    chunks: Vec<Option<Chunk>>,
    /// The chunk that is being filled.
    current: usize,
    forks: u64,
}

struct Chunk {
    /// The executable view, and then the data.
    mapping: MmapRaw,
    /// The file and its writable view, unless the chunk is inherited.
    writer: Option<(File, MmapRaw)>,
    code: Space,
    data: Space,
    blocks: u32,
}

/// Hands out one half of a chunk, from hole to hole. What is freed waits for the next `recycle`.
struct Space {
    /// The highest first.
    holes: Vec<Range<u32>>,
    waiting: Vec<Range<u32>>,
    /// Bytes freed since the last `recycle`.
    freed: u32,
}

/// Zeroed code and data, within reach of each other.
pub struct Block {
    chunk: usize,
    forks: u64,
    code: Range<u32>,
    data: Range<u32>,
    executable: usize,
    writable: usize,
}

impl Block {
    /// Takes sizes up to [`MAX_BLOCK`].
    pub fn new(code: usize, data: usize) -> io::Result<Self> {
        let [code, data] = [code.max(1), data].map(|size| size.next_multiple_of(GRANULE) as u32);
        let block = HEAP.with(|heap| heap.allocate(code, data))?;
        // SAFETY: both ranges are mapped writable while the block lives, and are its alone.
        unsafe {
            (block.writable_code() as *mut u8).write_bytes(0, code as usize);
            (block.data() as *mut u8).write_bytes(0, data as usize);
        }
        Ok(block)
    }

    pub fn code(&self) -> usize {
        self.executable + self.code.start as usize
    }

    pub fn writable_code(&self) -> usize {
        self.writable + self.code.start as usize
    }

    pub fn data(&self) -> usize {
        self.executable + (CHUNK + self.data.start) as usize
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        HEAP.with(|heap| heap.free(self));
    }
}

impl Heap {
    fn allocate(&mut self, code: u32, data: u32) -> io::Result<Block> {
        loop {
            if let Some(Some(chunk)) = self.chunks.get_mut(self.current)
                && let Some((_, writable)) = &chunk.writer
                && chunk.code.find(code)
                && chunk.data.find(data)
            {
                chunk.blocks += 1;
                return Ok(Block {
                    chunk: self.current,
                    forks: self.forks,
                    code: chunk.code.take(code),
                    data: chunk.data.take(data),
                    executable: chunk.mapping.as_ptr() as usize,
                    writable: writable.as_ptr() as usize,
                });
            }
            self.advance()?;
        }
    }

    /// Moves on to a chunk that is worth recycling, or else to a new one.
    #[cold]
    fn advance(&mut self) -> io::Result<()> {
        let previous = self.current;
        let mut chunks = self.chunks.iter_mut().enumerate().filter_map(|(index, chunk)| Some((index, chunk.as_mut()?)));
        if let Some((index, chunk)) = chunks.find(|(_, chunk)| chunk.is_worth_recycling()) {
            chunk.recycle()?;
            self.current = index;
        } else {
            let chunk = Chunk::new()?;
            self.current = self.chunks.iter().position(Option::is_none).unwrap_or(self.chunks.len());
            self.chunks.resize_with(self.chunks.len().max(self.current + 1), || None);
            self.chunks[self.current] = Some(chunk);
        }
        self.unmap_if_idle(previous);
        Ok(())
    }

    fn free(&mut self, block: &Block) {
        let chunk = self.chunks[block.chunk].as_mut().expect("a chunk outlives its blocks");
        chunk.blocks -= 1;
        if block.forks == self.forks {
            chunk.code.free(block.code.clone());
            chunk.data.free(block.data.clone());
        }
        self.unmap_if_idle(block.chunk);
    }

    fn unmap_if_idle(&mut self, index: usize) {
        if index != self.current {
            self.chunks[index].take_if(|chunk| chunk.blocks == 0);
        }
    }
}

pub fn forked_parent() {
    HEAP.with_gate_closed(|heap| heap.forks += 1);
}

pub fn forked_child() {
    HEAP.with_gate_closed(|heap| {
        heap.forks += 1;
        heap.chunks.iter_mut().flatten().for_each(|chunk| chunk.writer = None);
    });
}

impl Chunk {
    fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string, and a descriptor that was just made has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"rvjit".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(CHUNK.into())?;
        let writable = MmapRaw::map_raw(&file)?;
        let mapping = MmapOptions::new().len(2 * CHUNK as usize).map_anon()?.into();
        let chunk = Self { mapping, writer: Some((file, writable)), code: Space::new(), data: Space::new(), blocks: 0 };
        chunk.map_code()?;
        Ok(chunk)
    }

    fn map_code(&self) -> io::Result<()> {
        let (file, _) = self.writer.as_ref().expect("an inherited chunk is left alone");
        let (protection, flags) = (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_SHARED | libc::MAP_FIXED);
        let start = self.mapping.as_mut_ptr().cast();
        // SAFETY: the range is this chunk's. Code that runs there finds the same bytes before and after.
        let mapped = unsafe { libc::mmap(start, CHUNK as usize, protection, flags, file.as_raw_fd(), 0) };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn is_worth_recycling(&self) -> bool {
        self.writer.is_some() && self.code.freed + self.data.freed >= CHUNK / 4
    }

    fn recycle(&mut self) -> io::Result<()> {
        // QEMU does not see writes through the other view, and forgets what it translated only on a new mapping.
        self.map_code()?;
        self.code.recycle();
        self.data.recycle();
        Ok(())
    }
}

impl Space {
    fn new() -> Self {
        Self { holes: Vec::from_iter(Some(0..CHUNK)), waiting: Vec::new(), freed: 0 }
    }

    /// Skips holes until the next has `size` bytes, and says whether one has.
    fn find(&mut self, size: u32) -> bool {
        while let Some(hole) = self.holes.pop_if(|hole| hole.end - hole.start < size) {
            self.waiting.push(hole);
        }
        size == 0 || !self.holes.is_empty()
    }

    /// Takes what `find` found.
    fn take(&mut self, size: u32) -> Range<u32> {
        self.holes.last_mut().map_or(0..0, |hole| {
            hole.start += size;
            hole.start - size..hole.start
        })
    }

    fn free(&mut self, range: Range<u32>) {
        self.freed += range.end - range.start;
        match self.waiting.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.waiting.push(range),
        }
    }

    fn recycle(&mut self) {
        self.holes.append(&mut self.waiting);
        self.holes.retain(|hole| !hole.is_empty());
        self.holes.order_by_key(|hole| std::cmp::Reverse(hole.start));
        self.holes.dedup_by(|lower, higher| {
            let touch = lower.end == higher.start;
            if touch {
                higher.start = lower.start;
            }
            touch
        });
        self.freed = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_keep_their_bytes_while_others_come_and_go() {
        let mut live: Vec<Option<(Block, usize, u8)>> = (0..300).map(|_| None).collect();
        let mut seed = 1u32;
        let mut random = |bound: usize| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 8) as usize % bound
        };
        for round in 0..20_000 {
            let size = 1 + random(if round % 50 == 0 { MAX_BLOCK } else { 900 });
            let block = Block::new(size, size / 2).unwrap();
            // SAFETY: the block has these sizes.
            unsafe {
                (block.writable_code() as *mut u8).write_bytes(round as u8, size);
                (block.data() as *mut u8).write_bytes(round as u8, size / 2);
            }
            if let Some((old, size, byte)) = live[random(300)].replace((block, size, round as u8)) {
                for (start, size) in [(old.code(), size), (old.data(), size / 2)] {
                    // SAFETY: the block is alive, with these sizes.
                    let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, size) };
                    assert!(bytes.iter().all(|&each| each == byte));
                }
            }
        }
        assert!(HEAP.with(|heap| heap.chunks.iter().flatten().count()) <= 3, "freed memory is used again");
    }
}
