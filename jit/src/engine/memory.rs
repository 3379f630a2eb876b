//! The memory of one unit: a block of the shared heap if it is small, and otherwise pages of its own.
//!
//! It is written once and then sealed. No address is writable and executable at any time.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{MmapOptions, MmapRaw};
use region::Protection;

use super::heap::{Block, GRANULE, MAX_BLOCK};
use crate::{Error, ErrorKind, Result};

/// How far apart the ends of a unit may be, for `auipc` to reach from one to the other.
const REACH: usize = (1 << 31) - (1 << 12);

/// The parts of a unit's memory, which differ in their protection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Code,
    Constants,
    Data,
}

/// The size and alignment that each area needs.
#[derive(Default)]
pub struct Plan {
    sizes: [usize; 3],
    align: usize,
}

impl Plan {
    /// Makes room in an area, and gives the offset there.
    pub fn reserve(&mut self, area: Area, size: usize, align: usize) -> usize {
        let end = &mut self.sizes[area as usize];
        let start = end.next_multiple_of(align.max(1));
        *end = start + size;
        self.align = self.align.max(align);
        start
    }

    /// Where each area starts, and where the last ends, if they start at multiples of `step`.
    fn offsets(&self, step: usize) -> [usize; 4] {
        let [code, constants, data] = self.sizes.map(|size| size.next_multiple_of(step));
        [0, code, code + constants, code + constants + data]
    }
}

/// An engine's share of memory.
pub struct Allowance {
    used: AtomicUsize,
    limit: usize,
    share_pages: bool,
}

/// Bytes taken from an [`Allowance`].
struct Charge(Arc<Allowance>, usize);

enum Backing {
    Shared(Block),
    Own { _mapping: MmapRaw },
}

pub struct Memory {
    starts: [usize; 3],
    sizes: [usize; 3],
    backing: Backing,
    _charge: Charge,
}

impl Allowance {
    pub fn new(limit: usize, share_pages: bool) -> Self {
        Self { used: AtomicUsize::new(0), limit, share_pages }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Zeroed memory for `plan`.
    pub fn allocate(self: &Arc<Self>, plan: &Plan) -> Result<Unsealed> {
        let [_, constants, data, end] = plan.offsets(GRANULE);
        if self.share_pages && plan.align <= GRANULE && data.max(end - data) <= MAX_BLOCK {
            let charge = self.charge(end)?;
            // A security policy may forbid executable files in memory and yet allow pages of one's own.
            if let Ok(block) = Block::new(data, end - data) {
                let starts = [block.code(), block.code() + constants, block.data()];
                return Ok(Unsealed(Memory {
                    starts,
                    sizes: plan.sizes,
                    backing: Backing::Shared(block),
                    _charge: charge,
                }));
            }
        }

        let page = region::page::size();
        let step = plan.align.max(page);
        let [code, constants, data, end] = plan.offsets(step);
        if end > REACH {
            return Err(Error::new(ErrorKind::Limit, "the code and data that are loaded together exceed 2 GiB"));
        }
        let size = end.max(page) + step - page;
        let charge = self.charge(size)?;
        let mapping: MmapRaw = MmapOptions::new().len(size).map_anon().map_err(refused)?.into();
        let starts = [code, constants, data].map(|offset| (mapping.as_ptr() as usize).next_multiple_of(step) + offset);
        Ok(Unsealed(Memory { starts, sizes: plan.sizes, backing: Backing::Own { _mapping: mapping }, _charge: charge }))
    }

    fn charge(self: &Arc<Self>, size: usize) -> Result<Charge> {
        let add = |used: usize| used.checked_add(size).filter(|&total| total <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, add).map(|_| Charge(self.clone(), size)).map_err(|used| {
            let limit = self.limit;
            let message = format!("{size} more bytes would pass the memory limit of {limit}, with {used} in use");
            Error::new(ErrorKind::Limit, message)
        })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Relaxed);
    }
}

fn refused(cause: impl Display) -> Error {
    Error::new(ErrorKind::System, format_args!("cannot map memory for code: {cause}"))
}

/// Memory that can still be written.
pub struct Unsealed(Memory);

impl Memory {
    pub fn start(&self, area: Area) -> usize {
        self.starts[area as usize]
    }
}

impl Unsealed {
    pub fn start(&self, area: Area) -> usize {
        self.0.start(area)
    }

    pub fn bytes(&mut self, area: Area) -> &mut [u8] {
        let start = match &self.0.backing {
            Backing::Shared(block) if area != Area::Data => block.writable_code() + (self.start(area) - block.code()),
            _ => self.start(area),
        };
        // SAFETY: until it is sealed the area is writable at this address, and nothing else refers to it.
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, self.0.sizes[area as usize]) }
    }

    /// Makes the code executable on every hart.
    pub fn seal(self) -> Result<Memory> {
        let Memory { starts, sizes, backing, .. } = &self.0;
        if let Backing::Own { .. } = backing {
            for (area, protection) in [(Area::Code, Protection::READ_EXECUTE), (Area::Constants, Protection::READ)] {
                if sizes[area as usize] > 0 {
                    // SAFETY: the pages are this area's alone, and `bytes` cannot be called again.
                    unsafe { region::protect(starts[area as usize] as *const u8, sizes[area as usize], protection) }
                        .map_err(refused)?;
                }
            }
        }
        flush_instruction_caches(starts[Area::Code as usize], sizes[Area::Code as usize])?;
        Ok(self.0)
    }
}

fn flush_instruction_caches(start: usize, size: usize) -> Result<()> {
    const FLUSH_ICACHE: libc::c_long = 259;
    const ALL_HARTS: usize = 0;
    // SAFETY: the call touches no memory.
    if cfg!(target_arch = "riscv64") && unsafe { libc::syscall(FLUSH_ICACHE, start, start + size, ALL_HARTS) } != 0 {
        let cause = std::io::Error::last_os_error();
        return Err(Error::new(ErrorKind::System, format_args!("cannot flush the instruction caches: {cause}")));
    }
    Ok(())
}
