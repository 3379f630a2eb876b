//! The least host of cranelift-jit: it squares the number of its arguments.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut module = JITModule::new(JITBuilder::new(default_libcall_names())?);
    let (mut context, mut builder) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature.params.push(AbiParam::new(I64));
    context.func.signature.returns.push(AbiParam::new(I64));
    let id = module.declare_function("square", Linkage::Export, &context.func.signature)?;

    let mut f = FunctionBuilder::new(&mut context.func, &mut builder);
    let entry = f.create_block();
    f.append_block_params_for_function_params(entry);
    f.switch_to_block(entry);
    let x = f.block_params(entry)[0];
    let product = f.ins().imul(x, x);
    f.ins().return_(&[product]);
    f.seal_all_blocks();
    f.finalize(module.target_config());

    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    // SAFETY: that is its signature.
    let square: extern "C" fn(usize) -> usize = unsafe { std::mem::transmute(module.get_finalized_function(id)) };
    println!("{}", square(std::env::args().len()));
    Ok(())
}
