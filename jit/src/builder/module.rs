//! A module while it is being built, and the ways to finish it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use index_vec::IndexVec;
use rvjit_abi::Class;

use super::emitter::{Body, Place, invalid};
use super::signature::{Aggregate, Passed, Source};
use super::value::Owner;
use super::{Callee, FunctionBuilder, Global, Signature, roots};
use crate::cfg::{Cfg, Dominators};
use crate::engine::Draft;
use crate::ir::{self, Definition, FunctionId, Symbol};
use crate::pipeline::Driver;
use crate::verify::Verifier;
use crate::{Compiled, Emit, Engine, Error, ErrorKind, Function, FunctionType, Module, Result, text};

/// Builds functions and data that are compiled together, and so can be inlined into each other.
///
/// No method panics on misuse. The first error is kept, and [`compile`](Self::compile) gives it.
#[derive(Clone)]
pub struct ModuleBuilder {
    state: Rc<RefCell<Result<Work>>>,
    /// Set in the copies that the library's own helpers build with, so that their errors name the front end's call.
    pub(super) place: Option<Place>,
}

pub(super) struct Work {
    pub owner: Owner,
    pub draft: Draft,
    /// One for each function, and perhaps a spare.
    pub bodies: IndexVec<FunctionId, Body>,
    pub passed: Vec<Passed>,
}

thread_local! {
    /// The emptied tables of this thread's last module.
    static SPARE: Cell<(Vec<Body>, Vec<Passed>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

/// Tables with room for more than this are given back to the allocator.
const WORTH_KEEPING: usize = 1 << 14;

impl Engine {
    /// Starts a module.
    pub fn module(&self) -> ModuleBuilder {
        let (bodies, passed) = SPARE.try_with(Cell::take).unwrap_or_default();
        let work = Work { owner: Owner::new(), draft: self.draft(), bodies: IndexVec::from_vec(bodies), passed };
        ModuleBuilder { state: Rc::new(RefCell::new(Ok(work))), place: None }
    }

    /// Starts a function, in a module of its own. `F` is written as in `fn(*const f32, i64) -> f32`.
    #[track_caller]
    pub fn function<F: FunctionType>(&self, name: &str) -> FunctionBuilder<F> {
        self.module().function(name)
    }

    /// Starts a function with any signature, in a module of its own.
    #[track_caller]
    pub fn function_with(&self, name: &str, signature: &Signature) -> FunctionBuilder<Signature> {
        self.module().function_with(name, signature)
    }
}

/// # Functions
impl ModuleBuilder {
    /// Starts a function. Any number can be under way at once.
    #[track_caller]
    pub fn function<F: FunctionType>(&self, name: &str) -> FunctionBuilder<F> {
        FunctionBuilder::new(self, self.declare(name, Source::Core(&F::signature()), false))
    }

    /// Starts a function with any signature.
    #[track_caller]
    pub fn function_with(&self, name: &str, signature: &Signature) -> FunctionBuilder<Signature> {
        FunctionBuilder::new(self, self.declare(name, Source::C(signature), false))
    }

    /// A function by name: one that this module defines before or after, or else one of the engine, the parallel
    /// runtime or the C library.
    #[track_caller]
    pub fn import<F: FunctionType>(&self, name: &str) -> Callee {
        self.declare(name, Source::Core(&F::signature()), true)
    }

    /// Like [`import`](Self::import), with any signature.
    #[track_caller]
    pub fn import_with(&self, name: &str, signature: &Signature) -> Callee {
        self.declare(name, Source::C(signature), true)
    }

    /// A function that is compiled already, whether or not it has a name in the engine. This module keeps it alive.
    #[track_caller]
    pub fn import_function<F: FunctionType>(&self, function: &Function<F>) -> Callee {
        let name = format!("{}@{:x}", function.name(), function.address() as usize);
        let callee = self.declare(&name, Source::Core(&F::signature()), false);
        self.work(|work| work.symbol(&callee.address).map(|symbol| work.draft.bind(symbol, function)));
        callee
    }

    #[track_caller]
    fn declare(&self, name: &str, source: Source, imported: bool) -> Callee {
        let callee = self.work(|work| work.declare_function(name, source, imported));
        Callee { counts: source.counts(), ..callee }
    }
}

/// # Finishing
impl ModuleBuilder {
    /// The first misuse so far, if there has been one. Some kinds are found only once the module is finished.
    pub fn check(&self) -> Result<()> {
        self.state.borrow().as_ref().map(drop).map_err(Error::clone)
    }

    /// Makes a fault that the front end has found the module's error, unless it has one already.
    #[track_caller]
    pub fn refuse(&self, cause: impl fmt::Display) {
        let error = invalid(cause);
        self.work(|_| Err(error))
    }

    /// Compiles the module and loads it into its engine. All its builders are spent afterwards.
    pub fn compile(self) -> Result<Module> {
        self.check()?;
        let spent = || Err(Error::new(ErrorKind::Invalid, "the module has been compiled already"));
        let Work { mut draft, mut bodies, mut passed, .. } =
            Rc::try_unwrap(self.state).map_or_else(|shared| shared.replace(spent()), RefCell::into_inner)?;
        finish(&mut draft.module, &bodies);
        let installed = draft.install().map_err(|error| locate(&bodies, error));
        bodies.truncate(1);
        if bodies.iter().all(|body| body.places.capacity().max(passed.capacity()) <= WORTH_KEEPING) {
            passed.clear();
            _ = SPARE.try_with(|spare| spare.set((bodies.raw, passed)));
        }
        installed
    }

    /// The module as it was built, in LLVM IR that the `rvjit` command and LLVM's tools read.
    pub fn ir(&self) -> Result<String> {
        self.inspect(|work, module| {
            let (mut verifier, mut cfg, mut dominators) = (Verifier::default(), Cfg::default(), Dominators::default());
            for (function, body) in module.functions.iter().zip(&work.bodies) {
                let verdict = verifier.check(function, &module.declarations, &mut cfg, &mut dominators);
                verdict.map_err(|fault| Error::from(fault).in_function(&body.name))?;
            }
            Ok(fmt::from_fn(|f| text::print(&module, f)).to_string())
        })
    }

    /// The module's assembly, for the engine's CPU.
    pub fn listing(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(Emit::Asm)?).into_owned())
    }

    /// What `rvjit compile --emit` would write for the module. It works on any host, and leaves the module as it is.
    pub fn output(&self, form: Emit) -> Result<Vec<u8>> {
        self.inspect(|work, mut module| {
            let mut out = Vec::new();
            let written = Driver::default().emit(&mut module, work.draft.engine().options(), form, &mut out)?;
            written.map(|()| out).map_err(|cause| Error::new(ErrorKind::System, cause))
        })
    }

    /// Compiles the module without loading it, to be saved or given to [`Engine::link`]. It works on any host.
    pub fn to_compiled(&self) -> Result<Compiled> {
        self.inspect(|work, module| work.draft.compile(module))
    }

    /// Gives `look` a finished copy of the module.
    fn inspect<T>(&self, look: impl FnOnce(&Work, ir::Module) -> Result<T>) -> Result<T> {
        let state = self.state.borrow();
        let work = state.as_ref().map_err(Error::clone)?;
        let mut module = work.draft.module.clone();
        finish(&mut module, &work.bodies);
        look(work, module).map_err(|error| locate(&work.bodies, error))
    }

    /// The front end's call that is being served.
    #[inline]
    #[track_caller]
    pub(super) fn caller(&self) -> Place {
        self.place.unwrap_or(Location::caller())
    }

    /// Does something to the module, unless that or anything before it fails.
    #[inline]
    #[track_caller]
    pub(super) fn work<T: Default>(&self, action: impl FnOnce(&mut Work) -> Result<T>) -> T {
        let mut state = self.state.borrow_mut();
        let Ok(work) = &mut *state else { return T::default() };
        match action(work) {
            Ok(value) => value,
            Err(error) => {
                fail(&mut state, error, self.caller());
                T::default()
            }
        }
    }
}

/// Adds what needs whole functions.
fn finish(module: &mut ir::Module, bodies: &IndexVec<FunctionId, Body>) {
    for (function, body) in module.functions.iter_mut().zip(bodies) {
        if !module.declarations.lines.files.is_empty() {
            body.end_line(function);
        }
        roots::list_at_calls(function, &module.declarations, &body.roots);
    }
}

#[cold]
fn fail(state: &mut Result<Work>, error: Error, place: Place) {
    *state = Err(error.called_from(Some(place)));
}

/// Traces an error that the compiler found in a function back to the front end's call.
fn locate(bodies: &IndexVec<FunctionId, Body>, error: Error) -> Error {
    let body = bodies.iter().find(|body| Some(&*body.name) == error.function());
    let place = body.and_then(|body| body.place_of(error.fault()));
    error.called_from(place)
}

impl Work {
    /// The symbol of this name.
    pub fn declare(&mut self, name: &str) -> Result<Symbol> {
        if name.is_empty() || name.contains('\0') || name.starts_with("llvm.") {
            return Err(invalid(format_args!("{name:?} cannot be a name: it is empty, holds a NUL or is LLVM's")));
        }
        Ok(self.draft.module.declarations.symbol(name))
    }

    pub fn define(&mut self, symbol: Symbol, definition: Definition) -> Result<&mut ir::SymbolData> {
        let data = &mut self.draft.module.declarations.symbols[symbol];
        if data.definition != Definition::External {
            return Err(Error::new(ErrorKind::Link, format_args!("{:?} is defined twice", data.name)));
        }
        data.definition = definition;
        Ok(data)
    }

    fn declare_function(&mut self, name: &str, source: Source, imported: bool) -> Result<Callee> {
        let first_new = self.draft.module.declarations.symbols.next_idx();
        let symbol = self.declare(name)?;
        let loaded = (imported && symbol == first_new).then(|| self.draft.engine().signature(name)).flatten();
        let declarations = &mut self.draft.module.declarations;
        let prototype = source.lower(&mut self.passed, declarations)?;
        let (wanted, declared) = (&declarations.signatures[prototype.id], &mut declarations.symbols[symbol].signature);
        let known = match *declared {
            None if symbol != first_new => return Err(invalid(format_args!("{name:?} is a datum already"))),
            Some(id) if id != prototype.id => Some(&declarations.signatures[id]),
            _ => loaded.as_ref().filter(|loaded| !wanted.can_call(loaded)),
        };
        if let Some(known) = known {
            return Err(Error::new(ErrorKind::Link, format_args!("{name:?} is a {known}, not a {wanted}")));
        }
        *declared = Some(prototype.id);
        let is_copied =
            |passed: &Passed| matches!(passed, Passed::Aggregate(Aggregate { class: Class::Reference, .. }));
        if prototype.hidden_result || self.passed[prototype.params.range()].iter().any(is_copied) {
            declarations.symbols[symbol].attributes |= ir::Attributes::TAKES_COPIES;
        }
        if loaded.is_some() {
            declarations.symbols[symbol].attributes |= ir::Attributes::NO_BUILTIN;
        }
        let address = Global { owner: self.owner, symbol }.into();
        Ok(Callee { address, module: self.owner, prototype, counts: source.counts() })
    }

    /// Gives `symbol` a body, which has an entry block without parameters.
    pub fn begin_function(&mut self, symbol: Symbol, place: Place) -> Result<FunctionId> {
        let id = self.draft.module.functions.next_idx();
        let data = self.define(symbol, Definition::Function(id))?;
        let (name, signature) = (data.name.clone(), data.signature.unwrap_or_default());
        let mut function = ir::Function { symbol, signature, ..self.draft.blank_function() };
        if id == self.bodies.next_idx() {
            self.bodies.push(Body::default());
        }
        self.bodies[id].begin(id, name, &mut function, place);
        Ok(self.draft.module.functions.push(function))
    }
}

impl fmt::Debug for ModuleBuilder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ModuleBuilder").field("error", &self.check().err()).finish_non_exhaustive()
    }
}
