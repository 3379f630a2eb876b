//! Functions whose body can change: a stub that jumps through one word of data.
//!
//! Instructions are never rewritten, since another hart may be running them. The word changes only after the new
//! body is executable everywhere, and the old body is kept until the host says that no thread is in it.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::lock::Lock;
use super::memory::{Area, Plan};
use super::tools::Span;
use super::unit::{Definition, Export, Item, Unit, Visibility};
use super::{Core, Engine, cycles, stubs};
use crate::ir::Signature;
use crate::{Error, ErrorKind, Result};

/// Makes the body of a lazy function.
pub type Source = Arc<dyn Fn(&Engine) -> Result<Definition> + Send + Sync>;

/// The slot's data, where its stub leaves `t2` pointing.
#[repr(C)]
struct Words {
    target: AtomicUsize,
    unit: *const Unit,
}

pub struct Slot {
    words: usize,
    engine: Weak<Core>,
    state: Lock<State>,
    /// How often it has let go of a body. It changes under the lock, and can be read without.
    version: AtomicU64,
}

#[derive(Default)]
struct State {
    body: Option<Arc<Unit>>,
    /// Earlier bodies.
    retired: Vec<Arc<Unit>>,
    source: Option<Source>,
    /// Held while the source runs, with the process that it is good for: a fork may copy it held.
    turn: Option<(u32, Arc<Mutex<()>>)>,
    /// The thread that holds it.
    compiler: Option<libc::pthread_t>,
}

/// Bodies that were replaced, and that threads may still be running.
///
/// Dropping this hands them back to the engine, which keeps them until it goes or is asked again.
#[must_use]
pub struct Retired {
    bodies: Vec<Arc<Unit>>,
    engine: Engine,
}

impl Retired {
    /// Lets go of the bodies. Each is freed once no handle or other code refers to it either.
    ///
    /// # Safety
    /// Every call that reached one of them through its redefinable function has returned. That is so once each
    /// thread has been outside compiled code at some moment after [`Engine::retired`] gave them.
    pub unsafe fn free(mut self) {
        self.bodies.clear();
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        self.engine.0.kept.with(|kept| kept.retired.append(&mut self.bodies));
    }
}

impl Engine {
    /// Takes the bodies that redefinition has replaced so far, so that they can be freed when it is safe.
    ///
    /// With them come those of redefinable functions that only their own callers keep alive, as a recursive one
    /// does. These lose their names at once.
    pub fn retired(&self) -> Retired {
        let (mut bodies, slots) = self.0.kept.with(|kept| (take(&mut kept.retired), kept.slots.clone()));
        let slots: Vec<_> = slots.iter().filter_map(Weak::upgrade).collect();
        for slot in slots.iter().flat_map(|unit| &unit.slot) {
            slot.state.with(|state| bodies.append(&mut state.retired));
        }
        cycles::break_unheld(slots, &self.0.names, &mut bodies);
        Retired { bodies, engine: self.clone() }
    }

    /// A slot with no body, which is not yet published.
    pub(super) fn new_slot(
        &self,
        name: Arc<str>,
        signature: Signature,
        visibility: Visibility,
        source: Option<Source>,
    ) -> Result<Arc<Unit>> {
        let mut plan = Plan::default();
        plan.reserve(Area::Code, stubs::SLOT_SIZE, 4);
        plan.reserve(Area::Data, size_of::<Words>(), align_of::<Words>());
        let mut memory = self.0.allowance.allocate(&plan)?;
        let (stub, words) = (memory.start(Area::Code), memory.start(Area::Data));
        memory.bytes(Area::Code).copy_from_slice(&stubs::slot((words - stub) as i32));

        let export = Export { name: name.clone(), item: Item::Function(stub, signature), visibility };
        let mut unit = Unit::new(&self.0.names, vec![export], Some(memory.seal()?));
        if !self.options().tools().is_empty() {
            let span = Span::bare(format!("rvjit.slot.{name}"), stub, stubs::SLOT_SIZE);
            unit.registration = Some(self.announce(vec![span])?);
        }
        unit.needs_context = self.options().pin_context;
        let state = Lock::new(State { source, ..State::default() });
        unit.slot = Some(Slot { words, engine: Arc::downgrade(&self.0), state, version: 0.into() });
        let unit = Arc::new(unit);
        let target = (first_call as *const ()).addr().into();
        // SAFETY: the unit's data is there for this, and no code can reach it yet.
        unsafe { (words as *mut Words).write(Words { target, unit: Arc::as_ptr(&unit) }) };
        self.0.kept.with(|kept| {
            if kept.slots.len() == kept.slots.capacity() {
                kept.slots.retain(|slot| slot.strong_count() > 0);
                kept.slots.reserve(kept.slots.len());
            }
            kept.slots.push(Arc::downgrade(&unit));
        });
        Ok(unit)
    }
}

impl Slot {
    /// Sends every later call to `address`, which `body` keeps alive.
    pub fn assign(&self, address: usize, body: &Arc<Unit>) {
        self.assign_if(|_| true, address, body);
    }

    fn assign_if(&self, wanted: fn(&State) -> bool, address: usize, body: &Arc<Unit>) {
        let _dropped_outside_the_lock = self.state.with(|state| {
            wanted(state).then(|| {
                // SAFETY: the words live as long as the slot, and `target` is only ever accessed atomically.
                unsafe { &(*(self.words as *const Words)).target }.store(address, Release);
                self.version.fetch_add(1, Relaxed);
                state.retired.extend(state.body.replace(body.clone()));
                state.source.take()
            })
        });
    }

    /// Its present body, and its version with that.
    pub fn body(&self) -> (Option<Arc<Unit>>, u64) {
        self.state.with(|state| (state.body.clone(), self.version()))
    }

    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    /// Hands over its bodies. It will not be called again, except by destructors that run before they are dropped.
    pub fn give_up(&self, bodies: &mut Vec<Arc<Unit>>) {
        let _dropped_outside_the_lock = self.state.with(|state| {
            self.version.fetch_add(1, Relaxed);
            bodies.extend(state.retired.drain(..).chain(state.body.take()));
            state.source.take()
        });
    }

    /// Gives it a body if it has none. Of several threads that ask at once, one compiles and the others wait.
    pub fn prepare(&self) -> Result<()> {
        let invalid = |message| Error::new(ErrorKind::Invalid, message);
        // SAFETY: it has no preconditions.
        let (process, thread) = (std::process::id(), Some(unsafe { libc::pthread_self() }));
        let turn = self.state.with(|state| {
            if state.turn.take_if(|turn| turn.0 != process).is_some() {
                state.compiler = None;
            }
            (state.compiler != thread).then(|| state.turn.get_or_insert_with(|| (process, Arc::default())).1.clone())
        });
        let turn = turn.ok_or_else(|| invalid("a lazy function was called by what compiles it"))?;
        let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);

        let (has_body, source) = self.state.with(|state| (state.body.is_some(), state.source.clone()));
        if has_body {
            return Ok(());
        }
        let (source, core) = source.zip(self.engine.upgrade()).ok_or_else(|| invalid("the function has no body"))?;
        let engine = Engine(core);
        self.state.with(|state| state.compiler = thread);
        let body = catch_unwind(AssertUnwindSafe(|| source(&engine)));
        self.state.with(|state| state.compiler = None);
        let body = body.unwrap_or_else(|panic| resume_unwind(panic))?;

        // The source may have redefined this very function, and so may another thread meanwhile.
        if body.unit.slot.as_ref().is_none_or(|slot| !std::ptr::eq(slot, self)) {
            let address = body.export().item.address().expect("a function has an address");
            self.assign_if(|state| state.body.is_none(), address, &body.unit);
        }
        self.state.with(|state| state.body.is_some()).then_some(()).ok_or_else(|| invalid("the function has no body"))
    }
}

/// Prepares the slot that has these words, and gives its body.
#[cfg_attr(not(target_arch = "riscv64"), expect(dead_code, reason = "only RISC-V code calls it"))]
extern "C-unwind" fn resolve(words: &Words) -> usize {
    // SAFETY: whoever calls a slot keeps its unit alive.
    let unit = unsafe { &*words.unit };
    if let Some(Err(error)) = unit.slot.as_ref().map(Slot::prepare) {
        panic!("cannot make the first call to {:?}: {error}", unit.exports[0].name);
    }
    words.target.load(Acquire)
}

/// Where a slot leads until it has a body. It carries on to the address that `resolve` gives for the words at `t2`,
/// with the arguments as they were.
///
/// # Safety
/// Only a slot's stub jumps here.
#[cfg(target_arch = "riscv64")]
#[unsafe(naked)]
unsafe extern "C-unwind" fn first_call() {
    std::arch::naked_asm!(
        ".option push",
        ".option arch, +d",
        ".cfi_startproc",
        "addi sp, sp, -144",
        ".cfi_def_cfa_offset 144",
        "sd ra, 128(sp)",
        ".cfi_rel_offset ra, 128",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "sd a\\n, 8 * \\n(sp)",
        "fsd fa\\n, 64 + 8 * \\n(sp)",
        ".endr",
        "mv a0, t2",
        "call {resolve}",
        "mv t1, a0",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "ld a\\n, 8 * \\n(sp)",
        "fld fa\\n, 64 + 8 * \\n(sp)",
        ".endr",
        "ld ra, 128(sp)",
        "addi sp, sp, 144",
        ".cfi_restore ra",
        ".cfi_def_cfa_offset 0",
        "jr t1",
        ".cfi_endproc",
        ".option pop",
        resolve = sym resolve,
    );
}

#[cfg(not(target_arch = "riscv64"))]
fn first_call() {}
