//! A whole module through the compiler: callees first, on as many threads as pay.
//!
//! Functions reach the product in an order that depends on the module alone, and so does the first error. Each body
//! is freed as soon as it is compiled, unless it waits to be inlined.

use std::mem::take;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rvjit_rt::{Schedule, parallel_for};

use super::Options;
use super::compiler::{Compiler, Context};
use crate::Result;
use crate::emit::{Code, Image};
use crate::ir::{Definition, Function, FunctionId, Linkage, Module};
use crate::opt::{Callees, Summary};
use crate::order::Order;
use crate::timer::{Pass, Timer};

/// How many nodes a module needs before threads are worth starting, and a wave before they are worth waking.
const PARALLEL_MODULE: usize = 20_000;
const PARALLEL_WAVE: usize = 500;

/// What becomes of each function.
pub enum Product<'a> {
    /// It is optimised, and stays in its module.
    Ir,
    /// It is drawn or listed. A closure does that, so that a host which shows no code links no printer.
    Shown(&'a mut dyn FnMut(&mut Compiler, &mut Function, Context) -> Result<()>),
    /// The image has been begun, and is finished by the driver.
    Image(&'a mut Image),
    /// Its code is left with the caller.
    Code,
}

/// One function's way through the compiler.
struct Task {
    id: FunctionId,
    function: Function,
    /// Set once it is optimised.
    summary: Option<Summary>,
}

/// Compiles modules, and keeps its buffers from one to the next.
#[derive(Default)]
pub struct Driver {
    compiler: Compiler,
    /// Those of other threads.
    helpers: Mutex<Vec<Compiler>>,
    code: Code,
}

impl Driver {
    pub fn timer(&mut self) -> &mut Timer {
        &mut self.compiler.timer
    }

    /// Compiles all that is reached from outside the module, and verifies the rest.
    pub fn run(&mut self, module: &mut Module, options: &Options, mut product: Product) -> Result<()> {
        options.validate()?;
        let Module { declarations, functions, .. } = module;
        match &mut functions.raw[..] {
            // A lone function needs no call graph, and keeps its buffers for the next.
            [function] if declarations.symbols[function.symbol].linkage != Linkage::Internal => {
                let context = Context { declarations, callees: &Callees::default(), options };
                let optimised = self.compiler.optimise(function, context);
                let done =
                    optimised.and_then(|_| self.compiler.generate(function, context, &mut product, &mut self.code));
                done.map_err(|error| context.blame(function, error))?;
            }
            _ => self.run_waves(module, options, &mut product)?,
        }
        self.timer().pause();
        match product {
            Product::Image(image) => self.timer().time(Pass::Link, || image.finish(&module.declarations)),
            _ => Ok(()),
        }
    }

    fn run_waves(&mut self, module: &mut Module, options: &Options, product: &mut Product) -> Result<()> {
        let is_large = module.functions.iter().map(|function| function.nodes.len()).sum::<usize>() >= PARALLEL_MODULE;
        let options = &Options { jobs: if is_large { options.jobs } else { 1 }, ..*options };
        let mut callees = self.timer().time(Pass::Inline, || Callees::new(module));
        let Module { declarations, functions, .. } = module;
        let mut unreached = vec![true; functions.len()];
        let mut finished = Vec::new();

        for wave in callees.waves() {
            let mut tasks: Vec<_> =
                wave.into_iter().map(|id| Task { id, function: take(&mut functions[id]), summary: None }).collect();
            self.run_tasks(&mut tasks, Context { declarations, callees: &callees, options }, product)?;
            for Task { id, function, summary } in tasks {
                let summary = summary.expect("a task that succeeds has a summary");
                let (lent, compiled) = if summary.lends() { (Some(function), None) } else { (None, Some(function)) };
                callees.record(id, summary, lent);
                finished.extend(compiled.filter(|_| matches!(product, Product::Ir)).map(|function| (id, function)));
                unreached[id.index()] = false;
            }
        }

        let context = Context { declarations, callees: &Callees::default(), options };
        let needed = callees.into_needed().into_iter();
        let mut tasks: Vec<_> =
            needed.map(|(id, function)| Task { id, function, summary: Some(Summary::default()) }).collect();
        self.run_tasks(&mut tasks, context, product)?;
        for function in functions.iter_mut().zip(unreached).filter(|each| each.1).map(|each| take(each.0)) {
            self.compiler.verify(&function, context).map_err(|error| context.blame(&function, error))?;
        }

        if let Product::Ir = product {
            finished.extend(tasks.into_iter().map(|task| (task.id, task.function)));
            keep_only(module, finished);
        }
        Ok(())
    }

    fn run_tasks(&mut self, tasks: &mut [Task], context: Context, product: &mut Product) -> Result<()> {
        let nodes: usize = tasks.iter().map(|task| task.function.nodes.len()).sum();
        match product {
            Product::Image(image) if context.options.jobs != 1 && tasks.len() > 1 && nodes >= PARALLEL_WAVE => {
                let codes = self.run_in_parallel(tasks, context);
                let add = |code: Result<Option<Code>>| code?.map_or(Ok(()), |code| image.add(&code));
                self.timer().time(Pass::Link, || codes.into_iter().try_for_each(add))
            }
            _ => tasks.iter_mut().try_for_each(|task| {
                task.run(&mut self.compiler, context, product, &mut self.code)?;
                Ok(())
            }),
        }
    }

    /// Gives the code of each task that made some.
    fn run_in_parallel(&mut self, tasks: &mut [Task], context: Context) -> Vec<Result<Option<Code>>> {
        let timing = self.timer().is_on();
        let mut codes: Vec<_> = tasks.iter().map(|_| Ok(None)).collect();
        let mut queue: Vec<_> = tasks.iter_mut().zip(&mut codes).collect();
        // The largest go first, so that no thread is left alone with one at the end.
        queue.order_by_key(|(task, _)| task.function.nodes.len());
        let (count, queue) = (queue.len(), Mutex::new(queue));

        let start = || lock(&self.helpers).pop().unwrap_or_else(|| Compiler::new(Timer::new(timing)));
        let work = parallel_for(0..count).threads(context.options.jobs).schedule(Schedule::Dynamic(1));
        let compilers = work.fold(start, |compiler, _| {
            let Some((task, result)) = lock(&queue).pop() else { return };
            let mut code = Code::default();
            *result = task.run(compiler, context, &mut Product::Code, &mut code).map(|made| made.then_some(code));
        });
        for mut compiler in compilers {
            self.compiler.timer.take_from(&mut compiler.timer);
            lock(&self.helpers).push(compiler);
        }
        drop(queue);
        self.timer().pause();
        codes
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Task {
    /// Takes the function as far as it can go now, and says whether that was to the end.
    fn run(
        &mut self,
        compiler: &mut Compiler,
        context: Context,
        product: &mut Product,
        code: &mut Code,
    ) -> Result<bool> {
        let function = &mut self.function;
        compiler.timer.pause();
        if self.summary.is_some() {
            compiler.resume(function);
        } else {
            let summary = compiler.optimise(function, context).map_err(|error| context.blame(function, error))?;
            if self.summary.insert(summary).lends() {
                return Ok(false);
            }
        }
        compiler.generate(function, context, product, code).map_err(|error| context.blame(function, error))?;
        if !matches!(product, Product::Ir) {
            *function = Function::default();
        }
        Ok(true)
    }
}

/// Makes these the module's functions, in their old order, and leaves mere declarations of the others.
fn keep_only(module: &mut Module, mut functions: Vec<(FunctionId, Function)>) {
    functions.order_by_key(|&(id, _)| id);
    for symbol in &mut module.declarations.symbols {
        if let Definition::Function(id) | Definition::Label(id) = &mut symbol.definition {
            match functions.binary_search_by_key(id, |&(id, _)| id) {
                Ok(index) => *id = FunctionId::new(index),
                Err(_) => (symbol.definition, symbol.linkage) = (Definition::External, Linkage::Public),
            }
        }
    }
    module.functions = functions.into_iter().map(|(_, function)| function).collect();
}
