//! What the host can choose about compiling and loading.

use crate::{CanaryMode, Cpu, Error, ErrorKind, Result};

bitflags::bitflags! {
    /// Who is told about compiled code. Each needs the `debug` feature, and costs time only when it is asked for.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Tools: u8 {
        /// [`Engine::locate`](crate::Engine::locate) finds the function and the line of source at an address.
        const LOOKUP = 1 << 0;
        /// Panics, C++ exceptions and backtraces pass through compiled frames.
        const UNWIND = 1 << 1;
        /// GDB sees names, frames and lines of source. It includes `UNWIND`.
        const GDB = 1 << 2;
        /// Names are added to `/tmp/perf-PID.map`.
        const PERF_MAP = 1 << 3;
        /// Names, code and lines are added to `jit-PID.dump`, in `JITDUMPDIR` or else the current folder.
        const JITDUMP = 1 << 4;
    }
}

impl Tools {
    pub(crate) fn need_frames(self) -> bool {
        self.intersects(Self::UNWIND | Self::GDB)
    }

    /// A debugger cannot write a breakpoint to a shared page, and `perf` takes one for part of a file.
    pub(crate) fn need_own_pages(self) -> bool {
        self.intersects(Self::GDB | Self::PERF_MAP | Self::JITDUMP)
    }

    pub(crate) fn need_lines(self) -> bool {
        self.intersects(Self::LOOKUP | Self::GDB | Self::JITDUMP)
    }
}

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
    /// Whether the optimised IR, every register allocation and the CPU's support for each instruction are verified. By
    /// default, in debug builds; others need the `debug` feature for it.
    pub check: bool,
    /// Whether all code keeps a register for a [`Context`](crate::Context), which polls, stops and roots need. By
    /// default it does not.
    pub pin_context: bool,
    /// Who is told about the code. By default, nobody.
    pub tools: Tools,
    /// The most bytes of code and data that an engine holds at once. By default there is no limit.
    pub memory_limit: usize,
    /// Whether small functions and modules share pages, as they do by default. Without it each takes a page or more
    /// and several system calls, but the engine holds no file descriptor and no writable view of any code.
    /// GDB and `perf` cannot work with shared pages, so their tools turn it off.
    pub share_pages: bool,
    /// Lets any host load code, which it can never call, so that loading can be tested and timed there.
    #[cfg(feature = "internals")]
    pub link_anywhere: bool,
}

impl Options {
    /// The tools, known to be none in a build without them, so that it holds none of their code.
    #[inline(always)]
    pub(crate) fn tools(&self) -> Tools {
        if cfg!(feature = "debug") { self.tools } else { Tools::empty() }
    }

    /// The same for the checks.
    #[inline(always)]
    pub(crate) fn checks(&self) -> bool {
        cfg!(any(feature = "debug", debug_assertions)) && self.check
    }

    /// Refuses what this build lacks.
    pub(crate) fn validate(&self) -> Result<()> {
        let lacking = if self.tools() != self.tools {
            "tools"
        } else if self.checks() != self.check {
            "check"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Unsupported, format_args!("the option `{lacking}`, without rvjit's `debug` feature")))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cpu: Cpu::native(),
            canaries: CanaryMode::Auto,
            jobs: 0,
            check: cfg!(debug_assertions),
            pin_context: false,
            tools: Tools::empty(),
            memory_limit: usize::MAX,
            share_pages: true,
            #[cfg(feature = "internals")]
            link_anywhere: false,
        }
    }
}
