//! From IR to a module that is ready to load, or to a file that shows or saves it.

use std::{fmt, io};

use super::{Driver, Options, Product, Source};
use crate::emit::{Destination, Image, Listing};
use crate::timer::Pass;
use crate::{Cpu, Result, ir, text};

/// A module that is compiled but not loaded. Any host can make one.
#[derive(Clone)]
pub struct Compiled {
    /// For its symbols, signatures, constructors and destructors only.
    pub(crate) module: ir::Module,
    pub(crate) image: Image,
    pub(crate) cpu: Cpu,
    pub(crate) pin_context: bool,
}

impl Compiled {
    /// Compiles a module of LLVM IR text without an engine, so also for a CPU that this machine could not run.
    pub fn new(text: impl AsRef<[u8]>, options: &Options) -> Result<Self> {
        Source::compile(text.as_ref(), options)
    }

    /// Tells [`Tools`](crate::Tools) which file its text came from. Unless the text has `!dbg` locations, they show
    /// that file's lines.
    #[must_use]
    pub fn with_file_name(mut self, name: &str) -> Self {
        let files = &mut self.module.declarations.lines.files;
        files.iter_mut().filter(|file| file.is_empty()).for_each(|file| *file = name.into());
        self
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

impl Driver {
    /// Compiles a module for an engine to load.
    pub fn compile(&mut self, mut module: ir::Module, options: &Options) -> Result<Compiled> {
        let mut image = Image::default();
        image.begin(Destination::Memory);
        self.run(&mut module, options, Product::Image(&mut image))?;
        module.functions = Default::default();
        for symbol in &mut module.declarations.symbols {
            if let ir::Definition::Data(data) = &mut symbol.definition {
                **data = ir::Data::default();
            }
        }
        Ok(Compiled { module, image, cpu: options.cpu, pin_context: options.pin_context })
    }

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
                self.run(
                    module,
                    options,
                    Product::Shown(&mut |compiler, function, context| compiler.draw(function, context, &mut graphs)),
                )?;
                Ok(self.timer().time(Pass::Write, || write!(out, "digraph rvjit {{\n{graphs}}}\n")))
            }
            Emit::Asm => {
                let mut listing = Listing::new(options.cpu);
                self.run(
                    module,
                    options,
                    Product::Shown(&mut |compiler, function, context| compiler.list(function, context, &mut listing)),
                )?;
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
