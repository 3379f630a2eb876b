//! From text to a module that is ready to load, or to a file that shows or saves it.

use std::{fmt, io};

use super::{Driver, Options, Pass, Product, Timer};
use crate::cfg::{Cfg, Dominators};
use crate::emit::{Destination, Image, Listing};
use crate::ir::{self, Fault, Verifier};
use crate::{Cpu, Error, ErrorKind, Result, text};

/// A module that is compiled but not loaded. Any host can make one.
#[derive(Clone)]
pub struct Compiled {
    /// For its symbols, signatures, constructors and destructors only.
    pub(crate) module: ir::Module,
    pub(crate) image: Image,
    pub(crate) cpu: Cpu,
}

impl Compiled {
    /// Compiles a module of LLVM IR text.
    pub fn new(text: impl AsRef<[u8]>, options: &Options) -> Result<Self> {
        Session::new(options, Timer::default()).compile(text.as_ref())
    }

    /// Compiles a module of IR.
    #[doc(hidden)]
    pub fn of_module(module: ir::Module, options: &Options) -> Result<Self> {
        Session::new(options, Timer::default()).compile_module(module)
    }

    /// What a machine needs to run it.
    pub fn cpu(&self) -> Cpu {
        self.cpu
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Compiled").field("cpu", &self.cpu).finish_non_exhaustive()
    }
}

/// The forms in which a module can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// LLVM IR, as it enters the back end.
    Ir,
    /// Graphviz, showing the nodes that each instruction covers.
    Dag,
    /// Assembly.
    Asm,
    /// An ELF object.
    #[cfg(feature = "object")]
    Obj,
}

/// Compiles text, and keeps count of the work.
pub struct Session<'a> {
    options: &'a Options,
    driver: Driver,
    /// How many instructions have been read, if the timer is on.
    pub instructions: usize,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options, timer: Timer) -> Self {
        let mut driver = Driver::default();
        *driver.timer() = timer;
        Self { options, driver, instructions: 0 }
    }

    pub fn timer(&mut self) -> &mut Timer {
        self.driver.timer()
    }

    pub fn compile(&mut self, text: &[u8]) -> Result<Compiled> {
        let module = self.read(text)?;
        self.compile_module(module).map_err(|error| locate(error, text))
    }

    fn compile_module(&mut self, mut module: ir::Module) -> Result<Compiled> {
        let mut image = Image::default();
        image.begin(Destination::Memory);
        self.driver.run(&mut module, self.options, Product::Image(&mut image))?;
        module.functions = Default::default();
        for symbol in &mut module.declarations.symbols {
            if let ir::Definition::Data(data) = &mut symbol.definition {
                **data = ir::Data::default();
            }
        }
        Ok(Compiled { module, image, cpu: self.options.cpu })
    }

    /// Compiles all that was read from `text` before it writes anything. The inner result is that of writing.
    pub fn emit(
        &mut self,
        module: &mut ir::Module,
        text: &[u8],
        form: Emit,
        out: &mut dyn io::Write,
    ) -> Result<io::Result<()>> {
        self.driver.emit(module, self.options, form, out).map_err(|error| locate(error, text))
    }

    pub fn read(&mut self, text: &[u8]) -> Result<ir::Module> {
        let module = self.timer().time(Pass::Read, || text::read(text)).map_err(|error| error.in_text(text))?;
        if self.timer().is_on() {
            let blocks = module.functions.iter().flat_map(|function| &function.blocks);
            self.instructions += blocks.map(|block| (block.params.len + block.body.len + 1) as usize).sum::<usize>();
        }
        Ok(module)
    }
}

impl Driver {
    /// Compiles a module and writes it in some form. The inner result is that of writing.
    pub fn emit(
        &mut self,
        module: &mut ir::Module,
        options: &Options,
        form: Emit,
        out: &mut dyn io::Write,
    ) -> Result<io::Result<()>> {
        match form {
            Emit::Ir => {
                self.run(module, options, Product::Ir)?;
                Ok(self.timer().time(Pass::Write, || write!(out, "{}", fmt::from_fn(|f| text::print(module, f)))))
            }
            Emit::Dag => {
                let mut graphs = String::new();
                self.run(module, options, Product::Graphs(&mut graphs))?;
                Ok(self.timer().time(Pass::Write, || write!(out, "digraph rvjit {{\n{graphs}}}\n")))
            }
            Emit::Asm => {
                let mut listing = Listing::new(options.cpu);
                self.run(module, options, Product::Listing(&mut listing))?;
                Ok(self.timer().time(Pass::Write, || out.write_all(listing.finish(module).as_bytes())))
            }
            #[cfg(feature = "object")]
            Emit::Obj => {
                let mut image = Image::default();
                image.begin(Destination::Object);
                self.run(module, options, Product::Image(&mut image))?;
                Ok(self.timer().time(Pass::Write, || crate::emit::write_object(&image, module, options.cpu, out)))
            }
        }
    }
}

/// Gives an error its line. Only an invalid module pays for knowing where each instruction stands: it is read again.
fn locate(error: Error, text: &[u8]) -> Error {
    let first_fault = || {
        let (module, positions) = text::read_with_positions(text).ok()?;
        let (mut verifier, mut cfg, mut dominators) = (Verifier::default(), Cfg::default(), Dominators::default());
        module.functions.iter().zip(&positions).find_map(|(function, positions)| {
            let fault = verifier.check(function, &module.declarations, &mut cfg, &mut dominators).err()?;
            let Fault { block, node, .. } = fault;
            let offset = positions.nodes.get(node).or(positions.exits.get(block)).copied();
            let symbol = &module.declarations.symbols[function.symbol];
            Some(Error::from(fault).in_function(&symbol.name).at(offset).at(symbol.origin))
        })
    };
    (error.kind() == ErrorKind::Invalid).then(first_fault).flatten().unwrap_or(error).in_text(text)
}
