//! The handles through which a function is built.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use super::emitter::Emitter;
use super::{Attribute, Callee, ModuleBuilder, Signature, Value};
use crate::ir::FunctionId;
use crate::{Function, FunctionType, Module, Result};

/// Appends operations to a function. It has the methods of its [`ModuleBuilder`] too.
///
/// ```
/// use rvjit::prelude::*;
///
/// let engine = Engine::new()?;
/// let f = engine.function::<fn(u64) -> u64>("collatz_steps");
/// let [start] = f.params();
/// let (n, steps) = (f.variable(I64, start), f.variable(I64, 0));
/// f.while_loop(|f| f.gt_unsigned(n, 1), |f| {
///     let odd = f.ne(f.and(n, 1), 0);
///     f.set(n, f.select(odd, f.add(f.mul(n, 3), 1), f.shr_unsigned(n, 1)));
///     f.set(steps, f.add(steps, 1));
/// });
/// f.ret(steps);
/// println!("{}", f.listing()?);
/// # if cfg!(target_arch = "riscv64") {
/// assert_eq!(unsafe { f.compile()?.call(27) }, 111);
/// # }
/// # Ok::<(), rvjit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Builder {
    module: ModuleBuilder,
    /// Operations go to this function, or to a parallel loop that is open in it.
    pub(super) root: FunctionId,
}

impl Builder {
    /// The module that the function is in.
    pub fn module(&self) -> &ModuleBuilder {
        &self.module
    }

    /// Says which line of source, counted from one, the operations that follow come from. It does nothing unless
    /// the engine has [`Tools`](crate::Tools) that show lines, and never changes the code.
    pub fn at(&self, file: &str, line: u32) {
        self.work(|work| {
            if work.draft.engine().options().tools().need_lines() {
                let (module, id) = (&mut work.draft.module, work.bodies[self.root].active);
                work.bodies[id].end_line(&mut module.functions[id]);
                let file = module.declarations.lines.file(file);
                work.bodies[id].line = module.declarations.lines.line(file, line);
            }
            Ok(())
        })
    }

    /// A copy that blames the present caller for all its errors.
    #[track_caller]
    pub(super) fn here(&self) -> Self {
        let mut copy = self.clone();
        copy.module.place = Some(self.caller());
        copy
    }

    /// Makes one operation.
    #[inline]
    #[track_caller]
    pub(super) fn emit<T: Default>(&self, operation: impl FnOnce(&mut Emitter) -> Result<T>) -> T {
        let place = self.caller();
        self.work(|work| {
            let mut emitter = Emitter::new(work, self.root, place);
            operation(&mut emitter).map_err(|error| error.in_function(&emitter.body.name))
        })
    }
}

impl Deref for Builder {
    type Target = ModuleBuilder;

    fn deref(&self) -> &ModuleBuilder {
        &self.module
    }
}

/// A [`Builder`] that knows its function's type: a Rust `fn` type, or else [`Signature`].
pub struct FunctionBuilder<F> {
    builder: Builder,
    callee: Callee,
    name: Option<Arc<str>>,
    params: SmallVec<[Value; 8]>,
    ty: PhantomData<F>,
}

impl<F> FunctionBuilder<F> {
    #[track_caller]
    pub(super) fn new(module: &ModuleBuilder, callee: Callee) -> Self {
        let place = module.caller();
        let root = module.work(|work| work.begin_function(work.symbol(&callee.address)?, place));
        let builder = Builder { module: module.clone(), root };
        let (name, mut params) = builder.emit(|e| Ok((Some(e.body.name.clone()), e.receive_params(callee.prototype)?)));
        params.resize(callee.counts.params, Value::default());
        Self { builder, callee, name, params, ty: PhantomData }
    }

    pub(super) fn param_values(&self) -> &[Value] {
        &self.params
    }

    /// The function itself, for its module's functions to call.
    pub fn callee(&self) -> Callee {
        self.callee
    }

    /// Gives the function an attribute.
    #[track_caller]
    pub fn with(self, attribute: Attribute) -> Self {
        self.mark(self.callee, attribute);
        self
    }
}

impl<F: FunctionType> FunctionBuilder<F> {
    /// The parameters, as an array.
    pub fn params(&self) -> F::Params<Value> {
        F::params(|index| self.params[index])
    }

    /// Compiles the function, with the rest of its module, and loads it into its engine.
    pub fn compile(self) -> Result<Function<F>> {
        self.builder.module.compile()?.function(self.name.as_deref().unwrap_or_default())
    }
}

impl FunctionBuilder<Signature> {
    /// The parameters. An aggregate is the address of the function's own copy.
    pub fn params(&self) -> &[Value] {
        &self.params
    }

    /// Compiles the function's module and loads it into its engine. [`Module::address`] finds the function.
    pub fn compile(self) -> Result<Module> {
        self.builder.module.compile()
    }
}

impl<F> Deref for FunctionBuilder<F> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl<F> fmt::Debug for FunctionBuilder<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("FunctionBuilder").field("name", &self.name).field("module", self.module()).finish()
    }
}
