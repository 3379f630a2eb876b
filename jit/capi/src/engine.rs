//! Engines, modules and the canary handler.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::{PoisonError, RwLock};

use rvjit::canary::{self, Overflow};
use rvjit::{CanaryMode, Engine, Module, Options, ParseCpuError, Retired, Tools};

use crate::boundary::{Array, Choice, Failure, Out, Outcome, Text, attempt, for_c, given, guard, output};

type Handler = Option<extern "C" fn(&Overflow)>;

static HANDLER: RwLock<Handler> = RwLock::new(None);

/// `rvjit_options`.
#[repr(C)]
struct Settings {
    cpu: Text,
    canaries: Choice,
    tools: u32,
    memory_limit: usize,
}

impl Settings {
    fn options(&self) -> Outcome<Options> {
        let cpu = if self.cpu.is_null() { "native" } else { self.cpu.get()? };
        let tools = self.tools.try_into().ok().and_then(Tools::from_bits);
        Ok(Options {
            cpu: cpu.parse().map_err(|error: ParseCpuError| Failure::invalid(&error.to_string()))?,
            canaries: self.canaries.of(&[CanaryMode::Auto, CanaryMode::Marked, CanaryMode::Off])?,
            tools: tools.ok_or_else(|| Failure::invalid(&format!("{} is not a set of tools", self.tools)))?,
            memory_limit: if self.memory_limit == 0 { usize::MAX } else { self.memory_limit },
            ..Options::default()
        })
    }
}

export! {
    fn rvjit_engine_new(settings: Option<&Settings>, engine: Out<Option<Box<Engine>>>) -> Option<Box<Failure>> {
        output(engine, || Ok(Engine::with_options(settings.map(Settings::options).transpose()?.unwrap_or_default())?))
    }

    fn rvjit_engine_free(engine: Option<Box<Engine>>) {
        free(engine);
    }

    fn rvjit_define(engine: Option<&Engine>, name: Text, address: *const u8) -> Option<Box<Failure>> {
        attempt(|| Ok(given(engine)?.define_data(name.get()?, address)?))
    }

    fn rvjit_load_library(engine: Option<&Engine>, path: Text) -> Option<Box<Failure>> {
        // SAFETY: the caller has asked for the library's constructors to run.
        attempt(|| Ok(unsafe { given(engine)?.load_library(OsStr::from_bytes(path.bytes()?)) }?))
    }

    fn rvjit_load(
        engine: Option<&Engine>,
        text: Array<u8>,
        length: usize,
        module: Out<Option<Box<Module>>>,
    ) -> Option<Box<Failure>> {
        // SAFETY: the caller has asked for the module's constructors to run.
        output(module, || Ok(unsafe { given(engine)?.load(text.first(length)?) }?))
    }

    fn rvjit_lookup(module: Option<&Module>, name: Text) -> *mut u8 {
        guard(|| Ok(given(module)?.address(name.get()?)?)).unwrap_or_default()
    }

    fn rvjit_module_free(module: Option<Box<Module>>) {
        free(module);
    }

    fn rvjit_take_retired(engine: Option<&Engine>) -> Option<Box<Retired>> {
        guard(|| Ok(Box::new(given(engine)?.retired()))).ok()
    }

    fn rvjit_retired_free(retired: Option<Box<Retired>>) {
        // SAFETY: the header asks of the caller what `Retired::free` does.
        _ = guard(|| given(retired).map(|retired| unsafe { retired.free() }));
    }

    fn rvjit_locate(engine: Option<&Engine>, address: *const u8) -> *mut c_char {
        guard(|| for_c(given(given(engine)?.locate(address))?.to_string().as_bytes())).unwrap_or_default()
    }

    fn rvjit_set_canary_handler(handler: Handler) {
        *HANDLER.write().unwrap_or_else(PoisonError::into_inner) = handler;
        canary::set_handler(Some(|overflow| {
            let handler = *HANDLER.read().unwrap_or_else(PoisonError::into_inner);
            handler.inspect(|handler| handler(overflow));
        }));
    }
}

/// Drops something that may hold the last reference to code.
pub fn free<T>(object: T) {
    attempt(|| {
        drop(object);
        Ok(())
    });
}
