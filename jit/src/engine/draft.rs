//! A module on its way from the builder into an engine. Each thread keeps the buffers of its last one, so that
//! compiling small functions one after another hardly allocates.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use super::link::Part;
use super::resolve::Bindings;
use super::{Engine, Function, Module};
use crate::emit::{Destination, Image};
use crate::ir::{self, Symbol};
use crate::pipeline::{Driver, Product};
use crate::{Compiled, Error, ErrorKind, Result};

/// Buffers that held more nodes than this are given back to the allocator.
const WORTH_KEEPING: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Workspace {
    pub module: ir::Module,
    bindings: Bindings,
    driver: Driver,
    image: Image,
    blank: Option<ir::Function>,
}

thread_local! {
    static SPARE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

pub(crate) struct Draft {
    workspace: Box<Workspace>,
    engine: Engine,
}

impl Engine {
    /// An empty module.
    pub(crate) fn draft(&self) -> Draft {
        Draft { workspace: SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default(), engine: self.clone() }
    }
}

impl Draft {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// An empty function, for the caller to add to the module.
    pub fn blank_function(&mut self) -> ir::Function {
        self.blank.take().unwrap_or_default()
    }

    /// Makes an external symbol mean `function`, whatever its name.
    pub fn bind<F>(&mut self, symbol: Symbol, function: &Function<F>) {
        self.bindings.insert(symbol, function.definition.clone());
    }

    /// Compiles a finished copy of its module.
    pub fn compile(&self, module: ir::Module) -> Result<Compiled> {
        if let Some((_, definition)) = self.bindings.first_key_value() {
            let name = &definition.export().name;
            let message =
                format_args!("a module that is not loaded at once must import {name:?} by name, not by handle");
            return Err(Error::new(ErrorKind::Link, message));
        }
        Driver::default().compile(module, self.engine.options())
    }

    /// Compiles and links it. It has no constructors, so none of it runs.
    pub fn install(self) -> Result<Module> {
        let Self { mut workspace, engine } = self;
        let Workspace { module, bindings, driver, image, blank } = &mut *workspace;
        let nodes: usize = module.functions.iter().map(|function| function.nodes.len()).sum();

        image.begin(Destination::Memory);
        driver.run(module, engine.options(), Product::Image(image))?;
        engine.check_host()?;
        let (installed, _) = engine.link_parts(&mut [Part { module, image, bindings, extras: |_| None }])?;

        *blank = module.functions.pop();
        blank.iter_mut().for_each(ir::Function::clear);
        module.functions.clear();
        module.declarations.clear();
        bindings.clear();
        if nodes <= WORTH_KEEPING {
            _ = SPARE.try_with(|spare| spare.set(Some(workspace)));
        }
        Ok(installed)
    }
}

impl Deref for Draft {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}
