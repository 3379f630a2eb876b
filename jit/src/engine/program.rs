//! Loading whole modules, whose constructors run, and running them as a C program.

use std::convert::Infallible;
use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;

use super::link::{Hooks, Part};
use super::memory::Area;
use super::{Engine, Module, check_extensions, system};
use crate::{Compiled, Error, ErrorKind, Result};

/// How the C library calls `main`, and constructors too. A function may ignore the arguments.
type Entry = unsafe extern "C-unwind" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

impl Engine {
    /// Compiles a module of LLVM IR text for this engine, without loading it.
    pub fn compile(&self, text: impl AsRef<[u8]>) -> Result<Compiled> {
        Compiled::new(text, self.options())
    }

    /// Compiles a module of LLVM IR text, links it, and runs its constructors.
    ///
    /// # Safety
    /// The module's constructors run now, and its destructors when it is unloaded or the process exits.
    pub unsafe fn load(&self, text: impl AsRef<[u8]>) -> Result<Module> {
        let text = text.as_ref();
        // SAFETY: the caller's promise.
        unsafe { self.link([self.compile(text)?]) }.map_err(|error| error.in_text(text))
    }

    /// Links modules as one, so that they may refer to each other in any order, and runs their constructors.
    ///
    /// [`Error::module`] tells which of them an error is about.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn link(&self, modules: impl IntoIterator<Item = Compiled>) -> Result<Module> {
        let (module, hooks) = self.link_compiled(modules)?;
        // SAFETY: the caller's promise.
        unsafe { start(&module, &hooks, &mut [null_mut()]) };
        Ok(module)
    }

    /// Links modules and runs them as a C program: calls the constructors and `main`, then exits with its status.
    ///
    /// # Safety
    /// The program can do all that a C program can.
    pub unsafe fn run(&self, modules: impl IntoIterator<Item = Compiled>, args: Vec<CString>) -> Result<Infallible> {
        let (module, hooks) = self.link_compiled(modules)?;
        let no_main = || Error::new(ErrorKind::Link, "there is no public function \"main\" to run");
        let main = module.find("main").map_err(|_| no_main())?;
        let item = &main.export().item;
        let (address, signature) = item.address().zip(item.signature()).ok_or_else(no_main)?;
        let has_status = signature.results.first().is_some_and(|result| result.ty.is_integer());

        let mut args: Vec<_> = args.into_iter().map(CString::into_raw).chain([null_mut()]).collect();
        // SAFETY: the caller's promise. The module and the arguments stay, since `exit` does not return.
        unsafe {
            start(&module, &hooks, &mut args);
            let status = enter(address, &mut args);
            libc::exit(if has_status { status } else { 0 })
        }
    }

    fn link_compiled(&self, modules: impl IntoIterator<Item = Compiled>) -> Result<(Module, Hooks)> {
        let mut modules: Vec<_> = modules.into_iter().collect();
        self.check_host()?;
        check_extensions(modules.iter().map(Compiled::cpu).collect())?;
        // Code that does not keep the context's register would lose it for code that does.
        if let Some(index) = modules.iter().position(|module| module.pin_context != self.options().pin_context) {
            let message = "the module was compiled with another `pin_context` than this engine has";
            return Err(Error::new(ErrorKind::Link, message).in_module(index));
        }
        let (bindings, extras) = (&Default::default(), rvjit_rt::atomic_symbol);
        let parts = modules.iter_mut().map(|Compiled { module, image, .. }| Part { module, image, bindings, extras });
        self.link_parts(&mut parts.collect::<Vec<_>>())
    }
}

/// Registers the destructors, so that they come after any exit handlers, and calls the constructors.
///
/// # Safety
/// The hooks are the module's, and are sound. `args` ends with a null pointer.
unsafe fn start(module: &Module, hooks: &Hooks, args: &mut [*mut c_char]) {
    let Some(memory) = module.unit.memory.as_ref().filter(|_| cfg!(target_arch = "riscv64")) else { return };
    for &(_, destructor) in &hooks.destructors {
        // SAFETY: the unit finalises this handle before its code goes.
        unsafe { system::at_exit(destructor, 0, 0, memory.start(Area::Code)) };
    }
    for &(_, constructor) in &hooks.constructors {
        // SAFETY: the caller's promise.
        unsafe { enter(constructor, args) };
    }
}

/// # Safety
/// A sound [`Entry`] is at `address`. `args` ends with a null pointer.
unsafe fn enter(address: usize, args: &mut [*mut c_char]) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<usize, Entry>(address)(args.len() as c_int - 1, args.as_mut_ptr(), environ) }
}
