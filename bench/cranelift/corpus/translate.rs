//! One function from rvjit's IR, as the reader leaves it, to CLIF.
//!
//! It optimises nothing, but says each thing as a careful front end for Cranelift would. An `I1` is an `I8` that
//! holds 0 or 1. Every symbol is near, as in a JIT that places code and data together.

use std::collections::HashMap;

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, ExtFuncData, ExternalName, GlobalValueData, InstBuilder, MemFlagsData, StackSlotData,
    StackSlotKind, UserExternalName,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rvjit::internals::Cfg;
use rvjit::internals::ir::{
    Attributes, Block, Declarations, Definition, ExitKind, Extension, Function, Op, Param, Signature, Symbol, Type,
    Value,
};

/// Why a function is left out.
pub type Refusal = String;

/// What stands in for the things that CLIF lacks.
pub struct Support {
    /// Holds the top of a second stack, for dynamic allocations.
    pub stack_top: Symbol,
    /// A label's address becomes its index in a jump table.
    pub labels: HashMap<Symbol, i64>,
    pub memcpy: Symbol,
    pub memmove: Symbol,
    pub memset: Symbol,
}

impl Support {
    /// A label that nothing jumps to may have any address.
    pub fn label(&self, symbol: Symbol) -> i64 {
        self.labels.get(&symbol).copied().unwrap_or(-1)
    }
}

pub struct Translator<'a> {
    pub source: &'a Function,
    pub declarations: &'a Declarations,
    pub support: &'a Support,
    pub out: FunctionBuilder<'a>,
    pub blocks: HashMap<Block, clif::Block>,
    /// The top of the second stack on entry, if the function moves it.
    pub saved_top: Option<clif::Value>,
    slots: Vec<clif::StackSlot>,
    values: HashMap<Value, clif::Value>,
    /// The constants and addresses that the current block has made.
    floating: HashMap<rvjit::internals::ir::Node, clif::Value>,
    signatures: HashMap<clif::Signature, clif::SigRef>,
    callees: HashMap<(Symbol, clif::SigRef), clif::FuncRef>,
    /// What the latest call has still to give to `Result` nodes.
    results: std::vec::IntoIter<clif::Value>,
}

pub fn translate(
    source: &Function,
    declarations: &Declarations,
    support: &Support,
    target: &dyn TargetIsa,
) -> Result<clif::Function, Refusal> {
    let declared = &declarations.signatures[source.signature];
    if declared.fixed.is_some() {
        return Err("variadic".into());
    }
    let mut function = clif::Function::with_name_signature(Default::default(), signature(declared)?);
    let (mut context, mut cfg) = (FunctionBuilderContext::new(), Cfg::default());
    cfg.analyse(source);
    let mut translator = Translator {
        source,
        declarations,
        support,
        out: FunctionBuilder::new(&mut function, &mut context),
        blocks: HashMap::new(),
        saved_top: None,
        slots: Vec::new(),
        values: HashMap::new(),
        floating: HashMap::new(),
        signatures: HashMap::new(),
        callees: HashMap::new(),
        results: Default::default(),
    };
    translator.declare(&cfg.order);
    cfg.order.iter().try_for_each(|&block| translator.block(block))?;
    translator.out.seal_all_blocks();
    translator.out.finalize(target.frontend_config());
    Ok(function)
}

pub fn clif_type(ty: Type) -> clif::Type {
    match ty {
        Type::Void => clif::types::INVALID,
        Type::I1 | Type::I8 => I8,
        Type::I16 => I16,
        Type::I32 => I32,
        Type::I64 | Type::Ptr => I64,
        Type::F32 => F32,
        Type::F64 => F64,
    }
}

/// CLIF knows nothing of variadic calls, so their floats are declared as the integers that carry them.
fn signature(source: &Signature) -> Result<clif::Signature, Refusal> {
    if source.params.iter().any(|param| param.starts_pair) {
        return Err("passes an aligned pair of registers".into());
    }
    let convert = |param: &Param| match (AbiParam::new(clif_type(param.ty)), param.extension) {
        (plain, Extension::None) => plain,
        (plain, Extension::Sign) => plain.sext(),
        (plain, Extension::Zero) => plain.uext(),
    };
    let mut params: Vec<_> = source.params.iter().map(convert).collect();
    for param in params.iter_mut().skip(source.fixed.map_or(usize::MAX, |fixed| fixed as usize)) {
        param.value_type = param.value_type.as_int();
    }
    Ok(clif::Signature { params, returns: source.results.iter().map(convert).collect(), call_conv: CallConv::SystemV })
}

impl Translator<'_> {
    fn declare(&mut self, order: &[Block]) {
        for slot in &self.source.slots {
            let data = StackSlotData::new(StackSlotKind::ExplicitSlot, slot.size as u32, slot.align.ilog2() as u8);
            self.slots.push(self.out.create_sized_stack_slot(data));
        }
        for &block in order {
            let (made, data) = (self.out.create_block(), &self.source.blocks[block]);
            for &param in self.source.params(block) {
                self.values.insert(param, self.out.append_block_param(made, clif_type(self.source.ty(param))));
            }
            if block != Block::ENTRY && (data.cold || matches!(data.exit.kind, ExitKind::Trap | ExitKind::Unreachable))
            {
                self.out.set_cold_block(made);
            }
            self.blocks.insert(block, made);
        }
    }

    fn block(&mut self, block: Block) -> Result<(), Refusal> {
        self.out.switch_to_block(self.blocks[&block]);
        self.floating.clear();
        if block == Block::ENTRY && self.source.nodes.iter().any(|node| node.op == Op::StackAllocate) {
            self.saved_top = Some(self.stack_top());
        }
        for &value in self.source.body(block) {
            let result = match self.source.nodes[value].op {
                Op::Call => self.call(value)?,
                Op::Result => self.results.next(),
                op if op.is_pure() => Some(self.pure(value)?),
                _ => self.memory(value)?,
            };
            self.values.extend(result.map(|result| (value, result)));
        }
        self.exit(self.source.blocks[block].exit);
        Ok(())
    }

    pub fn value(&mut self, value: Value) -> clif::Value {
        let value = self.source.resolve(value);
        let node = self.source.nodes[value];
        if let Some(&made) = if node.op.floats() { self.floating.get(&node) } else { Some(&self.values[&value]) } {
            return made;
        }
        let bits = node.immediate();
        let made = match (node.op, node.ty) {
            (Op::Symbol, _) => self.address(node.symbol(), bits),
            (Op::Slot, _) => {
                let start = self.out.ins().stack_addr(I64, self.slots[node.slot().index()], 0);
                if bits == 0 { start } else { self.out.ins().iadd_imm_s(start, bits) }
            }
            (_, Type::F32) => self.out.ins().f32const(Ieee32::with_bits(bits as u32)),
            (_, Type::F64) => self.out.ins().f64const(Ieee64::with_bits(bits as u64)),
            (_, ty) => self.out.ins().iconst(clif_type(ty), ty.unsigned(bits) as i64),
        };
        self.floating.insert(node, made);
        made
    }

    pub fn values(&mut self, values: &[Value]) -> Vec<clif::Value> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn name(&mut self, symbol: Symbol) -> ExternalName {
        ExternalName::user(self.out.func.declare_imported_user_function(UserExternalName::new(0, symbol.raw())))
    }

    pub fn address(&mut self, symbol: Symbol, offset: i64) -> clif::Value {
        if let Definition::Label(_) = self.declarations.symbols[symbol].definition {
            return self.out.ins().iconst(I64, self.support.label(symbol) + offset);
        }
        let data =
            GlobalValueData::Symbol { name: self.name(symbol), offset: offset.into(), colocated: true, tls: false };
        let global = self.out.create_global_value(data);
        self.out.ins().symbol_value(I64, global)
    }

    fn import(&mut self, signature: clif::Signature) -> clif::SigRef {
        *self.signatures.entry(signature).or_insert_with_key(|signature| self.out.import_signature(signature.clone()))
    }

    pub fn call_symbol(&mut self, symbol: Symbol, signature: clif::Signature, args: &[clif::Value]) -> clif::Inst {
        let (name, signature) = (self.name(symbol), self.import(signature));
        let import = || self.out.import_function(ExtFuncData { name, signature, colocated: true, patchable: false });
        let callee = *self.callees.entry((symbol, signature)).or_insert_with(import);
        self.out.ins().call(callee, args)
    }

    fn call(&mut self, value: Value) -> Result<Option<clif::Value>, Refusal> {
        let signature = signature(&self.declarations.signatures[self.source.nodes[value].signature()])?;
        let operands = self.source.operands(value);
        let mut args = self.values(&operands[1..]);
        for (arg, param) in args.iter_mut().zip(&signature.params) {
            if self.out.func.dfg.value_type(*arg) != param.value_type {
                *arg = self.out.ins().bitcast(param.value_type, MemFlagsData::new(), *arg);
            }
        }
        let callee = self.source.nodes[self.source.resolve(operands[0])];
        let call = if callee.op == Op::Symbol && callee.immediate() == 0 {
            if self.declarations.symbols[callee.symbol()].attributes.contains(Attributes::RETURNS_TWICE) {
                return Err("calls setjmp".into());
            }
            self.call_symbol(callee.symbol(), signature, &args)
        } else {
            let (signature, callee) = (self.import(signature), self.value(operands[0]));
            self.out.ins().call_indirect(signature, callee, &args)
        };
        self.results = Vec::from(self.out.inst_results(call)).into_iter();
        Ok(self.results.next())
    }
}
