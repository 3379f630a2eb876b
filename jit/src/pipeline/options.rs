//! What the host can choose about compiling and loading.

use crate::{CanaryMode, Cpu};

/// How code is compiled and loaded.
///
/// ```
/// use rvjit::{CanaryMode, Options};
///
/// let options = Options { canaries: CanaryMode::Marked, memory_limit: 64 << 20, ..Options::default() };
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    /// Which instructions may be used. By default, those of this machine.
    pub cpu: Cpu,
    /// Which stack buffers get canaries. By default, all that could overflow.
    pub canaries: CanaryMode,
    /// How many threads may compile a large module; the code is the same for any number. The default, 0, is one per
    /// processor, or `OMP_NUM_THREADS`.
    pub jobs: usize,
    /// Whether every register allocation is verified. By default, in debug builds.
    pub check: bool,
    /// The most bytes of code and data that an engine holds at once. By default there is no limit.
    pub memory_limit: usize,
    /// Whether small functions and modules share pages, as they do by default. Without it each takes a page or more
    /// and several system calls, but the engine holds no file descriptor and no writable view of any code.
    pub share_pages: bool,
    /// Lets any host load code, which it can never call, so that loading can be tested and timed there.
    #[doc(hidden)]
    pub link_anywhere: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cpu: Cpu::native(),
            canaries: CanaryMode::Auto,
            jobs: 0,
            check: cfg!(debug_assertions),
            memory_limit: usize::MAX,
            share_pages: true,
            link_anywhere: false,
        }
    }
}
