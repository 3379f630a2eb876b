//! One small function, built, compiled for RV64GC and made callable, by rvjit and by cranelift-jit in turn.
//!
//! Both start warm, use their front end's variables, and keep the code. Cranelift runs at `opt_level=speed` with its
//! verifier off; rvjit's cannot be turned off. Nothing is called, so it runs on any host.

use std::time::{Duration, Instant};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, isa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};
use rvjit::builder::Type;
use rvjit::{Cpu, Engine, Function, Options};

const BATCHES: usize = 400;
const BATCH: usize = 25;

#[derive(Clone, Copy, Debug)]
enum Shape {
    /// The step of the loop below, twice in a row.
    Straight,
    /// `for i in 0..len { hash = step(hash, data[i], i) }`
    Loop,
}

fn with_rvjit(engine: &Engine, shape: Shape, name: &str) -> Function<fn(*const i64, i64) -> i64> {
    let f = engine.function::<fn(*const i64, i64) -> i64>(name);
    let [data, len] = f.params();
    let hash = f.variable(Type::I64, len);
    let step = |f: &rvjit::builder::Builder, i| {
        let x = f.load_at(Type::I64, data, i);
        let mixed = f.xor(f.mul(hash, 31), f.add(x, f.shr_unsigned(hash, 7)));
        f.set(hash, f.select(f.lt(x, 0), f.sub(mixed, i), f.or(mixed, 1)));
    };
    match shape {
        Shape::Straight => (0..2).for_each(|_| step(&f, f.get(hash))),
        Shape::Loop => f.for_range(0, len, step),
    }
    f.ret(f.and(hash, 0xffff));
    f.compile().unwrap()
}

struct Cranelift {
    module: JITModule,
    context: Context,
    builder: FunctionBuilderContext,
}

impl Cranelift {
    fn new() -> Self {
        let mut flags = settings::builder();
        flags.set("opt_level", "speed").unwrap();
        flags.set("enable_verifier", "false").unwrap();
        flags.set("unwind_info", "false").unwrap();
        let isa = isa::lookup_by_name("riscv64gc-unknown-linux-gnu").unwrap().finish(settings::Flags::new(flags));
        let module = JITModule::new(JITBuilder::with_isa(isa.unwrap(), default_libcall_names()));
        Self { context: module.make_context(), module, builder: FunctionBuilderContext::new() }
    }

    fn install(&mut self, shape: Shape, name: &str) -> *const u8 {
        let Self { module, context, builder } = self;
        context.func.signature.params.extend([AbiParam::new(I64); 2]);
        context.func.signature.returns.push(AbiParam::new(I64));
        let id = module.declare_function(name, Linkage::Export, &context.func.signature).unwrap();
        let mut f = FunctionBuilder::new(&mut context.func, builder);
        build_clif(&mut f, shape);
        f.seal_all_blocks();
        f.finalize(module.target_config());
        module.define_function(id, context).unwrap();
        module.clear_context(context);
        module.finalize_definitions().unwrap();
        module.get_finalized_function(id)
    }
}

fn build_clif(f: &mut FunctionBuilder, shape: Shape) {
    let entry = f.create_block();
    f.append_block_params_for_function_params(entry);
    f.switch_to_block(entry);
    let (data, len, hash) = (f.block_params(entry)[0], f.block_params(entry)[1], f.declare_var(I64));
    f.def_var(hash, len);
    let step = |f: &mut FunctionBuilder, i| {
        let (old, offset) = (f.use_var(hash), f.ins().ishl_imm_u(i, 3));
        let address = f.ins().iadd(data, offset);
        let x = f.ins().load(I64, MemFlagsData::trusted(), address, 0);
        let (product, shifted) = (f.ins().imul_imm_s(old, 31), f.ins().ushr_imm_u(old, 7));
        let sum = f.ins().iadd(x, shifted);
        let (mixed, negative) = (f.ins().bxor(product, sum), f.ins().icmp_imm_s(IntCC::SignedLessThan, x, 0));
        let (less, odd) = (f.ins().isub(mixed, i), f.ins().bor_imm_u(mixed, 1));
        let new = f.ins().select(negative, less, odd);
        f.def_var(hash, new);
    };
    match shape {
        Shape::Straight => (0..2).for_each(|_| {
            let i = f.use_var(hash);
            step(f, i);
        }),
        Shape::Loop => {
            let [header, body, end] = [(); 3].map(|()| f.create_block());
            let (i, zero) = (f.append_block_param(header, I64), f.ins().iconst(I64, 0));
            f.ins().jump(header, &[zero.into()]);
            f.switch_to_block(header);
            let more = f.ins().icmp(IntCC::SignedLessThan, i, len);
            f.ins().brif(more, body, &[], end, &[]);
            f.switch_to_block(body);
            step(f, i);
            let next = f.ins().iadd_imm_s(i, 1);
            f.ins().jump(header, &[next.into()]);
            f.switch_to_block(end);
        }
    }
    let last = f.use_var(hash);
    let result = f.ins().band_imm_u(last, 0xffff);
    f.ins().return_(&[result]);
}

fn mean(names: &[String], install: impl FnMut(&String)) -> Duration {
    let start = Instant::now();
    names.iter().for_each(install);
    start.elapsed() / names.len() as u32
}

fn main() {
    println!("median of {BATCHES} batches    rvjit  cranelift-jit  ratio");
    for shape in [Shape::Straight, Shape::Loop] {
        let options = Options { cpu: Cpu::empty(), link_anywhere: true, ..Options::default() };
        let (engine, mut cranelift, mut kept) = (Engine::with_options(options).unwrap(), Cranelift::new(), Vec::new());
        let names: Vec<_> = (0..BATCHES * BATCH).map(|number| format!("f{number}")).collect();
        let mut times = [Vec::new(), Vec::new()];
        for batch in names.chunks(BATCH) {
            times[0].push(mean(batch, |name| kept.push(with_rvjit(&engine, shape, name))));
            times[1].push(mean(batch, |name| _ = cranelift.install(shape, name)));
        }
        let [ours, theirs] = times.map(|mut times| *times.select_nth_unstable(BATCHES / 2).1);
        println!("{:<21} {ours:>8.1?} {theirs:>14.1?} {:>6.1}", format!("{shape:?}"), theirs.div_duration_f64(ours));
    }
}
