//! Compiled code in executable memory.
//!
//! `link` makes a `unit` of a batch of images, in `memory` of its own or from the `heap`, while `resolve` finds what
//! its names mean. The host holds units through a `handle`, and replaces functions through a `slot`.

#[macro_use]
mod types;

mod context;
mod cycles;
mod draft;
mod handle;
mod heap;
mod link;
mod lock;
mod memory;
mod program;
mod resolve;
mod slot;
mod stubs;
mod system;
mod thread_local;
mod tools;
mod unit;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use foldhash::HashSet;

pub use context::{Context, Interrupter, Stop};
pub(crate) use draft::Draft;
pub use handle::{Function, Module};
pub use slot::Retired;
pub use tools::{Location, SourceLine};
pub use types::{FunctionType, HostFunction, HostResult, HostType};

use crate::ir::Signature;
use crate::{Cpu, Error, ErrorKind, Options, Result};
use lock::Lock;
use memory::Allowance;
use thread_local::{Storage, Variable};
use unit::{Definition, Export, Item, Names, Unit, Visibility, defined_twice};

/// Compiles code, links it by name, and holds it in executable memory.
///
/// Clones share one set of names, and any thread may use one. An engine can be made and can compile on any host, but
/// only a RISC-V one can load the result.
#[derive(Clone)]
pub struct Engine(Arc<Core>);

struct Core {
    options: Options,
    allowance: Arc<Allowance>,
    names: Arc<Lock<Names>>,
    kept: Lock<Kept>,
}

/// What lives as long as the engine.
#[derive(Default)]
struct Kept {
    host_definitions: Vec<Arc<Unit>>,
    /// What the host took from slots, and handed back.
    retired: Vec<Arc<Unit>>,
    /// To find their retired bodies, and to break their cycles.
    slots: Vec<Weak<Unit>>,
}

impl Engine {
    /// An engine for this machine, with the default options.
    pub fn new() -> Result<Self> {
        Self::with_options(Options::default())
    }

    /// An engine with these options. It is an error to ask for a CPU that this RISC-V machine is known to lack.
    pub fn with_options(options: Options) -> Result<Self> {
        check_extensions(options.cpu)?;
        options.validate()?;
        lock::watch_forks();
        let share_pages = options.share_pages && !options.tools().need_own_pages();
        let allowance = Arc::new(Allowance::new(options.memory_limit, share_pages));
        Ok(Self(Arc::new(Core { options, allowance, names: Arc::default(), kept: Lock::default() })))
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The bytes that its live code and data take, which [`Options::memory_limit`] caps.
    pub fn memory_used(&self) -> usize {
        self.0.allowance.used()
    }

    /// Lets code that is loaded later call a function of the host by name. One that is `extern "C-unwind"` is
    /// refused unless the engine has [`Tools::UNWIND`](crate::Tools::UNWIND).
    pub fn define_function<H: HostFunction>(&self, name: &str, function: H) -> Result<()> {
        self.define(name, Item::Function(self.admit(name, function)?, H::Type::signature()))
    }

    /// The address of a function of the host, unless it may unwind into frames that cannot be unwound.
    pub(crate) fn admit<H: HostFunction>(&self, name: &str, function: H) -> Result<usize> {
        if H::UNWINDS && !self.options().tools().need_frames() {
            let message = format_args!("{name:?} is `extern \"C-unwind\"`, which needs the tool `UNWIND`");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(function.address())
    }

    /// Gives a name to any address of the host: data, or a function that [`HostFunction`] cannot describe.
    pub fn define_data<T>(&self, name: &str, address: *const T) -> Result<()> {
        self.define(name, Item::Address(address as usize))
    }

    /// Gives a name to a thread-local variable of the host. `find` gives the calling thread's copy; if it panics,
    /// the process aborts.
    pub fn define_thread_local<T>(&self, name: &str, find: impl Fn() -> *mut T + Send + Sync + 'static) -> Result<()> {
        let storage = Arc::new(Storage::Host(Box::new(move || find().cast())));
        self.define(name, Item::ThreadLocal(Variable { storage, offset: 0 }))
    }

    /// Lets code that is loaded later use the symbols of a shared library, found as `dlopen` finds it. The library
    /// stays loaded for good.
    ///
    /// # Safety
    /// The library's constructors run.
    pub unsafe fn load_library(&self, path: impl AsRef<Path>) -> Result<()> {
        // SAFETY: the caller's promise.
        let library = unsafe { system::Library::open(path.as_ref()) }?;
        self.0.names.with(|names| names.libraries.push(library));
        Ok(())
    }

    /// A redefinable function whose body `compile` makes when it is first called.
    ///
    /// Other code can refer to it by name at once, so this also serves to declare functions that call each other.
    ///
    /// # Panics
    /// A first call panics with an error of `compile`, and leaves the function lazy; [`Function::prepare`] returns
    /// the error instead. To pass compiled frames, the panic needs [`Tools::UNWIND`](crate::Tools::UNWIND).
    pub fn lazy<F: FunctionType>(
        &self,
        name: &str,
        compile: impl Fn(&Self) -> Result<Function<F>> + Send + Sync + 'static,
    ) -> Result<Function<F>> {
        self.check_host()?;
        let source = Arc::new(move |engine: &Self| Ok(compile(engine)?.definition));
        let unit = self.new_slot(name.into(), F::signature(), Visibility::Strong, Some(source))?;
        self.0.names.with(|names| names.publish([&unit].into_iter())).map_err(defined_twice)?;
        Function::new(Definition { unit, index: 0 }, self)
    }

    /// The signature of a function that the host has defined or that is loaded.
    pub(crate) fn signature(&self, name: &str) -> Option<Signature> {
        self.find(name)?.export().item.signature().cloned()
    }

    fn find(&self, name: &str) -> Option<Definition> {
        self.0.names.with(|names| names.find(name))
    }

    fn define(&self, name: &str, item: Item) -> Result<()> {
        let export = Export { name: name.into(), item, visibility: Visibility::Strong };
        let unit = Arc::new(Unit::new(&self.0.names, vec![export], None));
        self.0.names.with(|names| names.publish([&unit].into_iter())).map_err(defined_twice)?;
        self.0.kept.with(|kept| kept.host_definitions.push(unit));
        Ok(())
    }

    /// Gives the error that loading would, if this host is not a RISC-V one.
    pub fn check_host(&self) -> Result<()> {
        #[cfg(feature = "internals")]
        if self.options().link_anywhere {
            return Ok(());
        }
        if cfg!(target_arch = "riscv64") {
            return Ok(());
        }
        let message = format!(
            "cannot run RISC-V code on this {} host; build for riscv64 and run there or under QEMU, as \
             `scripts/rv64 run` does",
            std::env::consts::ARCH
        );
        Err(Error::new(ErrorKind::System, message))
    }
}

fn check_extensions(cpu: Cpu) -> Result<()> {
    match Cpu::detect() {
        Some(machine) if !machine.contains(cpu) => {
            Err(Error::new(ErrorKind::System, format_args!("this machine is {machine}, and cannot run {cpu} code")))
        }
        _ => Ok(()),
    }
}

impl Drop for Core {
    /// No handle is left, so what remains is retired, or is in a cycle through slots. Since its destructors may
    /// call any of it, they all run before any is freed.
    fn drop(&mut self) {
        let Kept { retired, slots, host_definitions: _alive } = self.kept.with(std::mem::take);
        let slots: Vec<_> = slots.iter().filter_map(Weak::upgrade).collect();
        let mut units = retired;
        slots.iter().flat_map(|unit| &unit.slot).for_each(|slot| slot.give_up(&mut units));
        let mut pending: Vec<&Unit> = units.iter().map(|unit| &**unit).collect();
        let mut seen = HashSet::default();
        while let Some(unit) = pending.pop() {
            if seen.insert(std::ptr::from_ref(unit)) {
                unit.finalise();
                pending.extend(unit.dependencies.iter().map(|unit| &**unit));
            }
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Engine").field("options", self.options()).field("memory_used", &self.memory_used()).finish()
    }
}
