//! A module divided into the functions that Cranelift takes and the rest, and joined again as assembly.

use std::collections::HashMap;
use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{self as clif, ExternalName};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, FinalizedRelocTarget, verify_function};
use rvjit::internals::Driver;
use rvjit::internals::ir::{
    Attributes, Data, Declarations, Definition, ExitKind, FunctionId, Linkage, Module, Op, Pointer, Symbol,
};
use rvjit::{Emit, Options};

use crate::Result;
use crate::translate::{Refusal, Support, translate};

/// The bytes of the stack that dynamic allocations come from.
const SIDE_STACK: u64 = 8 << 20;

pub struct Program {
    module: Module,
    support: Support,
    /// Those that Cranelift takes, and their code as assembly.
    pub functions: Vec<clif::Function>,
    code: String,
    refusals: HashMap<FunctionId, Refusal>,
}

impl Program {
    pub fn new(mut module: Module, target: &dyn TargetIsa) -> Result<Self> {
        let support = add_support(&mut module);
        let (mut functions, mut code, mut refusals) = (Vec::new(), String::new(), HashMap::new());
        for (id, function) in module.functions.iter_enumerated() {
            let translated = translate(function, &module.declarations, &support, target);
            match translated.and_then(|translated| Ok((compile(&translated, target)?, translated))) {
                Ok((context, translated)) => {
                    write_function(&mut code, function.symbol, &context, &module.declarations)?;
                    functions.push(translated);
                }
                Err(refusal) => _ = refusals.insert(id, refusal),
            }
        }
        Ok(Self { module, support, functions, code, refusals })
    }

    /// The name of each function that Cranelift does not take, and why.
    pub fn left_out(&self) -> impl Iterator<Item = (&str, &Refusal)> {
        self.module.functions.iter_enumerated().filter_map(|(id, function)| {
            Some((&*self.module.declarations.symbols[function.symbol].name, self.refusals.get(&id)?))
        })
    }

    /// The module without the functions that are left out. What they use is public, so that rvjit cannot drop it.
    pub fn shared_part(&self) -> Module {
        let mut module = self.part(|id| !self.refusals.contains_key(&id));
        let nodes = self.refusals.keys().flat_map(|&id| &self.module.functions[id].nodes);
        for node in nodes.filter(|node| node.op == Op::Symbol) {
            module.declarations.symbols[node.symbol()].linkage = Linkage::Public;
        }
        module
    }

    /// The module with mere declarations of the functions that are not kept.
    fn part(&self, keep: impl Fn(FunctionId) -> bool) -> Module {
        let kept: Vec<_> = self.module.functions.indices().filter(|&id| keep(id)).collect();
        let mut module = self.module.clone();
        module.functions = kept.iter().map(|&id| self.module.functions[id].clone()).collect();
        for symbol in &mut module.declarations.symbols {
            if let Definition::Function(id) | Definition::Label(id) = &mut symbol.definition {
                match kept.binary_search(id) {
                    Ok(index) => *id = FunctionId::new(index),
                    Err(_) => (symbol.definition, symbol.linkage) = (Definition::External, Linkage::Public),
                }
            }
        }
        module
    }

    /// The whole program, to be linked at a fixed address.
    pub fn assembly(&self, options: &Options) -> Result<Vec<u8>> {
        let mut rest = self.part(|id| self.refusals.contains_key(&id));
        let symbols = &mut rest.declarations.symbols;
        for symbol in symbols.iter_mut().filter(|symbol| symbol.linkage == Linkage::Internal) {
            symbol.linkage = Linkage::Public;
            symbol.attributes |= Attributes::HIDDEN;
        }
        let mut text = Vec::new();
        Driver::default().emit(&mut rest, options, Emit::Asm, &mut text)??;

        let mut ours = String::from("\t.text\n\t.option norelax\n");
        for (symbol, declared) in self.module.declarations.symbols.iter_enumerated() {
            if matches!(declared.definition, Definition::Label(id) if !self.refusals.contains_key(&id)) {
                writeln!(ours, "\t.set \"{}\", {}", declared.name, self.support.label(symbol))?;
            }
        }
        Ok([&text, ours.as_bytes(), self.code.as_bytes()].concat())
    }
}

fn add_support(module: &mut Module) -> Support {
    let mut define = |name, data| {
        let symbol = module.declarations.symbol(name);
        module.declarations.symbols[symbol].definition = Definition::Data(Box::new(data));
        symbol
    };
    let target = define("side.stack", Data { size: SIDE_STACK, align: 64, ..Data::default() });
    let top = Pointer { offset: 0, target, addend: SIDE_STACK as i64, relative_to: None, bytes: 8 };
    let stack_top = define("side.top", Data { size: 8, align: 8, bytes: vec![0; 8], pointers: vec![top] });

    let mut labels = HashMap::new();
    for function in &module.functions {
        for exit in function.blocks.iter().map(|block| block.exit).filter(|exit| exit.kind == ExitKind::Indirect) {
            let cases = function.cases[exit.list.range()].iter();
            labels.extend(cases.map(|case| (Symbol::new(case.key as usize), i64::from(case.edge))));
        }
    }
    // Both halves of the listing must spell a label alike.
    for (symbol, declared) in module.declarations.symbols.iter_mut_enumerated() {
        if let Definition::Label(_) = declared.definition {
            declared.name = format!("label.{}", symbol.raw()).into();
        }
    }
    let [memcpy, memmove, memset] = ["memcpy", "memmove", "memset"].map(|name| module.declarations.symbol(name));
    Support { stack_top, labels, memcpy, memmove, memset }
}

/// The verifier runs only here, to check the translation.
fn compile(function: &clif::Function, target: &dyn TargetIsa) -> std::result::Result<Context, Refusal> {
    verify_function(function, target).unwrap_or_else(|errors| panic!("a wrong translation: {errors}\n{function}"));
    let mut context = Context::for_function(function.clone());
    let attempt = || context.compile(target, &mut Default::default()).map(drop).map_err(|error| error.inner);
    match panic::catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Ok(())) => Ok(context),
        Ok(Err(error)) => Err(format!("Cranelift fails with {:?}", error.to_string())),
        Err(_) => Err("Cranelift panics".into()),
    }
}

fn write_function(out: &mut String, symbol: Symbol, context: &Context, declarations: &Declarations) -> Result<()> {
    let buffer = &context.compiled_code().ok_or("the function is not compiled")?.buffer;
    let (name, start) = (&declarations.symbols[symbol].name, format!(".Lclif{}", symbol.raw()));
    writeln!(out, "\t.balign {}\n\t.globl \"{name}\"\n\t.type \"{name}\", @function", buffer.alignment)?;
    writeln!(out, "\"{name}\":\n{start}:")?;
    for line in buffer.data().chunks(32) {
        writeln!(out, "\t.byte {}", line.iter().map(u8::to_string).collect::<Vec<_>>().join(","))?;
    }
    writeln!(out, "\t.size \"{name}\", .-{start}")?;

    for relocation in buffer.relocs() {
        let kind = match relocation.kind {
            Reloc::RiscvCallPlt => "R_RISCV_CALL_PLT",
            Reloc::RiscvPCRelHi20 => "R_RISCV_PCREL_HI20",
            Reloc::RiscvPCRelLo12I => "R_RISCV_PCREL_LO12_I",
            other => return Err(format!("{name} needs the relocation {other}").into()),
        };
        let target = match &relocation.target {
            FinalizedRelocTarget::ExternalName(ExternalName::User(user)) => {
                let target = Symbol::from_raw(context.func.params.user_named_funcs()[*user].index);
                format!("\"{}\"{:+}", declarations.symbols[target].name, relocation.addend)
            }
            // The second instruction of a pair names the first, which needs a symbol of its own.
            FinalizedRelocTarget::Func(offset) => {
                let label = format!("{start}_{offset}");
                writeln!(out, "\t.set {label}, {start}+{offset}")?;
                label
            }
            other => return Err(format!("{name} refers to {other:?}").into()),
        };
        writeln!(out, "\t.reloc {start}+{}, {kind}, {target}", relocation.offset)?;
    }
    Ok(())
}
