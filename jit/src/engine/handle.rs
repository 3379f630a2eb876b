//! What the host holds of loaded code. Each handle keeps its code alive, and the engine too.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::slot::Slot;
use super::unit::{Definition, Unit};
use super::{Engine, FunctionType, HostResult, HostType};
use crate::ir::Signature;
use crate::{Error, ErrorKind, Result};

/// Loaded code and data.
///
/// Its destructors run, its names are released and its memory is freed when the last handle to it is dropped and no
/// other loaded code refers to it.
#[derive(Clone)]
#[must_use = "dropping a module unloads it"]
pub struct Module {
    pub(super) unit: Arc<Unit>,
    /// Its redefinable functions, sorted by name.
    pub(super) slots: Vec<Arc<Unit>>,
    pub(super) engine: Engine,
}

/// A compiled function of type `F`, which is written as in `fn(*const f32, i64) -> f32`.
#[must_use = "dropping a function frees its code"]
pub struct Function<F> {
    address: usize,
    needs_context: bool,
    pub(super) definition: Definition,
    engine: Engine,
    ty: PhantomData<F>,
}

impl Module {
    pub(super) fn find(&self, name: &str) -> Result<Definition> {
        let slot = self.slots.binary_search_by(|slot| (*slot.exports[0].name).cmp(name));
        let missing = || Error::new(ErrorKind::Link, format_args!("the module defines no public symbol {name:?}"));
        slot.map_or(&self.unit, |index| &self.slots[index]).find(name).ok_or_else(missing)
    }

    /// The function of this name, if its signature is `F`.
    pub fn function<F: FunctionType>(&self, name: &str) -> Result<Function<F>> {
        Function::new(self.find(name)?, &self.engine)
    }

    /// The address of a function or datum, which is good while the module is loaded.
    pub fn address(&self, name: &str) -> Result<*mut u8> {
        let address = self.find(name)?.export().item.address();
        let varies = || Error::new(ErrorKind::Link, format_args!("{name:?} is thread-local and has no one address"));
        Ok(address.ok_or_else(varies)? as *mut u8)
    }
}

impl<F: FunctionType> Function<F> {
    pub(super) fn new(definition: Definition, engine: &Engine) -> Result<Self> {
        let (export, wanted) = (definition.export(), F::signature());
        let message = match export.item.address().zip(export.item.signature()) {
            Some((address, signature)) if wanted.can_call(signature) => {
                let needs_context = definition.unit.needs_context;
                return Ok(Self { address, needs_context, definition, engine: engine.clone(), ty: PhantomData });
            }
            Some((_, signature)) => format!("{:?} is a {signature}, not a {wanted}", export.name),
            None => format!("{:?} is not a function", export.name),
        };
        Err(Error::new(ErrorKind::Link, message))
    }

    /// Sends every later call of this redefinable function to `body`, from the host and from compiled code alike.
    ///
    /// Other threads may be calling it meanwhile. The old body joins [`Engine::retired`].
    pub fn redefine(&self, body: &Self) -> Result<()> {
        let slot = self.definition.slot_for(body.signature())?;
        if !Arc::ptr_eq(&self.engine.0, &body.engine.0) {
            return Err(Error::new(ErrorKind::Link, format_args!("{:?} belongs to another engine", body.name())));
        }
        if body.address != self.address {
            slot.assign(body.address, &body.definition.unit);
        }
        Ok(())
    }

    /// Compiles a [lazy](Engine::lazy) function now, if no call has yet. After an error it is still lazy.
    ///
    /// To compile in the background, call this on another thread. A call that comes meanwhile waits for it.
    pub fn prepare(&self) -> Result<()> {
        self.definition.unit.slot.as_ref().map_or(Ok(()), Slot::prepare)
    }
}

impl<F> Function<F> {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.definition.export().name
    }

    /// Its entry, which follows the C calling convention and is good while a handle to it lives.
    pub fn address(&self) -> *const u8 {
        self.address as *const u8
    }

    pub(crate) fn signature(&self) -> &Signature {
        self.definition.export().item.signature().expect("a handle is made only for a function")
    }
}

macro_rules! call {
    ($($name:ident: $ty:ident)*) => {
        impl<$($ty: HostType,)* R: HostResult> Function<fn($($ty),*) -> R> {
            /// Calls it.
            ///
            /// # Panics
            /// If it needs [`call_in`](Self::call_in): its engine has [`pin_context`](crate::Options::pin_context),
            /// and its module uses the context, or refers to one that does or to a redefinable function.
            ///
            /// # Safety
            /// As for any function written in C: what it does with these arguments must be sound.
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn call(&self, $($name: $ty),*) -> R {
                if !cfg!(target_arch = "riscv64") { panic!("RISC-V code cannot be called on this machine"); }
                assert!(!self.needs_context, "a function that may use the context must be called with `call_in`");
                // SAFETY: the signature was checked when the handle was made, and the handle keeps the code alive.
                R::from_register(unsafe {
                    std::mem::transmute::<usize, extern "C-unwind" fn($($ty),*) -> R::Register>(self.address)($($name),*)
                })
            }
        }
    };
}

for_each_arity!(call);

impl<F> Clone for Function<F> {
    fn clone(&self) -> Self {
        Self { definition: self.definition.clone(), engine: self.engine.clone(), ..*self }
    }
}

impl<F> fmt::Debug for Function<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {} at {:p}", self.name(), self.signature(), self.address())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let exports = self.slots.iter().chain([&self.unit]).flat_map(|unit| &unit.exports);
        f.debug_set().entries(exports.map(|export| &export.name)).finish()
    }
}
