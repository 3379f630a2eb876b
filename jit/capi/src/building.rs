//! A module's functions and data, and the ways to finish it.

use std::ffi::c_char;
use std::ops::Deref;

use rvjit::builder::{Attribute, Builder, CType, Data, FunctionBuilder, ModuleBuilder, Signature, Type, Value};
use rvjit::{Emit, Engine, Module};

use crate::boundary::{Array, Choice, Failure, Out, Text, attempt, for_c, given, guard, output};
use crate::engine::free;

/// `rvjit_builder`.
pub struct Handle(FunctionBuilder<Signature>);

impl Handle {
    /// A builder that holds the error if an argument is wrong.
    fn new(module: &ModuleBuilder, name: Text, signature: Option<&Signature>) -> Box<Self> {
        let begun = guard(|| Ok(module.function_with(name.get()?, given(signature)?)));
        Box::new(Self(begun.unwrap_or_else(|failure| {
            module.refuse(failure.message.to_string_lossy());
            module.function_with("", &Signature::new())
        })))
    }

    /// Makes a failure of one of the header's functions the module's error.
    #[cold]
    pub fn keep<T: Default>(&self, function: &str, failure: &Failure) -> T {
        self.refuse(format_args!("{function}: {}", failure.message.to_string_lossy()));
        T::default()
    }
}

impl Deref for Handle {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.0
    }
}

export! {
    fn rvjit_function(engine: Option<&Engine>, name: Text, signature: Option<&Signature>) -> Option<Box<Handle>> {
        Some(Handle::new(&engine?.module(), name, signature))
    }

    fn rvjit_add_function(f: Option<&Handle>, name: Text, signature: Option<&Signature>) -> Option<Box<Handle>> {
        Some(Handle::new(f?, name, signature))
    }

    fn rvjit_check(f: Option<&Handle>) -> Option<Box<Failure>> {
        attempt(|| Ok(given(f)?.check()?))
    }

    fn rvjit_print(f: Option<&Handle>, form: Choice, text: Out<*mut c_char>) -> Option<Box<Failure>> {
        attempt(|| {
            let (place, f) = (given(text)?.write(std::ptr::null_mut()), given(f)?);
            let bytes = match form.of(&[None, Some(Emit::Ir), Some(Emit::Asm)])? {
                Some(form) => f.output(form)?,
                None => f.ir()?.into_bytes(),
            };
            for_c(&bytes).map(|text| *place = text)
        })
    }

    fn rvjit_compile(f: Option<&Handle>, module: Out<Option<Box<Module>>>) -> Option<Box<Failure>> {
        output(module, || Ok(given(f)?.module().clone().compile()?))
    }

    fn rvjit_builder_free(f: Option<Box<Handle>>) {
        free(f);
    }
}

export_building! {
    fn rvjit_param(f, index: usize) -> Value {
        *f.0.params().get(index).ok_or_else(|| Failure::invalid(&format!("there is no parameter {index}")))?
    }

    fn rvjit_at(f, file: Text, line: u32) {
        f.at(&String::from_utf8_lossy(file.bytes()?), line);
    }

    fn rvjit_mark(f, name: Text, attribute: Choice) {
        use Attribute::*;
        let linkages = [Internal, Private, Weak, Redefinable];
        let others = [NeverInline, AlwaysInline, Cold, NoReturn, ReturnsTwice, ReadOnly, Protected];
        f.mark(f.symbol(name.get()?), attribute.of(&[&linkages[..], &others].concat())?);
    }

    fn rvjit_data(f, name: Text, bytes: Array<u8>, size: usize, align: u32, flags: u32) -> Value {
        let data = match bytes.is_null() {
            true => Data::zeroed(CType::array(Type::I8, size as u64)),
            false => Data::new(bytes.first(size)?),
        };
        let (read_only, thread_local) = Choice(flags).flags()?;
        let data = if read_only { data.read_only() } else { data };
        f.get(f.data(name.get()?, if thread_local { data.thread_local() } else { data }.aligned(align)))
    }

    fn rvjit_string(f, text: Text) -> Value {
        f.get(f.string(text.bytes()?))
    }

    fn rvjit_import_data(f, name: Text, thread_local: bool) -> Value {
        f.get(if thread_local { f.import_thread_local(name.get()?) } else { f.import_data(name.get()?) })
    }

    fn rvjit_import(f, name: Text, signature: Option<&Signature>) -> Value {
        f.get(f.import_with(name.get()?, given(signature)?))
    }
}
