//! Calls that can be stopped from within, or from another thread, and the roots of the frames under them.
//!
//! Such a call goes through a small routine that saves the preserved registers and pins the context. Compiled code
//! stops by jumping back into that routine, as `longjmp` would; only compiled frames lie in between.

use std::cell::Cell;
use std::mem::{MaybeUninit, offset_of};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;

use rvjit_abi::{ContextHeader, RootFrame};

use super::{Function, HostResult, HostType};

/// The stack that is kept back for the frame that polls, and for the host's functions that it calls.
const STACK_RESERVE: usize = 64 << 10;
const INTERRUPTED: usize = usize::MAX;
/// Stands for the reason while a call has not been stopped.
const RUNNING: u64 = u64::MAX;

/// Why a call did not return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// A poll found the stack's limit passed.
    #[error("stack overflow")]
    StackOverflow,
    /// A poll found that an [`Interrupter`] had been used.
    #[error("interrupted")]
    Interrupted,
    /// The code stopped itself, with this number.
    #[error("stopped with code {0}")]
    Code(u32),
}

/// The state of one thread of a script, with the host's own `T`, to which it dereferences.
///
/// [`Builder::context`](crate::builder::Builder::context) gives compiled code the address of that `T`.
#[derive(Debug)]
#[repr(C)]
pub struct Context<T> {
    /// The limit that no interrupt has touched, or zero outside any call.
    floor: Cell<usize>,
    budget: usize,
    header: ContextHeader,
    data: T,
}

/// Stops the code that runs in a [`Context`], from any thread or a signal handler.
#[derive(Clone, Copy, Debug)]
pub struct Interrupter<'a>(&'a ContextHeader);

impl Interrupter<'_> {
    /// Makes the next poll stop its call with [`Stop::Interrupted`], even if that call has yet to begin.
    pub fn interrupt(&self) {
        self.0.limit.store(INTERRUPTED, Relaxed);
    }
}

impl<T> Context<T> {
    /// A context whose calls may use nearly all of the stack of the thread that makes them.
    pub fn new(data: T) -> Self {
        const {
            assert!(
                offset_of!(Self, data) == offset_of!(Self, header) + size_of::<ContextHeader>(),
                "`T` is over-aligned"
            )
        };
        Self { floor: Cell::new(0), budget: usize::MAX, header: ContextHeader::default(), data }
    }

    /// Lets a call, with all the calls within it, use at most about this many bytes of stack.
    pub fn with_stack_limit(self, bytes: usize) -> Self {
        Self { budget: bytes, ..self }
    }

    /// The context around the data that compiled code has passed to a host function.
    ///
    /// # Safety
    /// `data` is the value of `Builder::context` in a call that has not ended, made with a `Context<T>`.
    pub unsafe fn around<'a>(data: *const T) -> &'a Self {
        // SAFETY: the register was derived from a reference to the whole context.
        unsafe { &*data.byte_sub(offset_of!(Self, data)).cast() }
    }

    /// A handle for other threads.
    pub fn interrupter(&self) -> Interrupter<'_> {
        Interrupter(&self.header)
    }

    /// Walks the frames of the calls that are under way, innermost first, and gives the live roots of each. What
    /// `visit` leaves there is what the variables hold when the calls return.
    pub fn visit_roots(&self, mut visit: impl FnMut(&mut [u64])) {
        // Taking the list keeps a nested walk from lending the same words again.
        let _restore = Restore::of(self);
        let mut frame = self.header.roots.swap(0, Relaxed) as *mut RootFrame;
        while !frame.is_null() {
            // SAFETY: compiled code lists a frame only during a call, and reads it again only afterwards.
            unsafe {
                visit(std::slice::from_raw_parts_mut(frame.add(1).cast(), (*frame).count));
                frame = (*frame).outer;
            }
        }
    }

    /// Runs `enter` with the context's register and the place for a reason to stop.
    fn run<R>(&self, enter: impl FnOnce(*const T, &mut u64) -> MaybeUninit<R>) -> Result<R, Stop> {
        let (_restore, mut reason) = (Restore::of(self), RUNNING);
        if self.floor.get() == 0 {
            self.floor.set(((&raw const reason).addr().saturating_sub(self.budget)).max(stack_floor()));
            _ = self
                .header
                .limit
                .fetch_update(Relaxed, Relaxed, |limit| (limit != INTERRUPTED).then_some(self.floor.get()));
        }
        let result = enter(std::ptr::from_ref(self).wrapping_byte_add(offset_of!(Self, data)).cast(), &mut reason);
        match reason {
            // SAFETY: the function returned.
            RUNNING => Ok(unsafe { result.assume_init() }),
            ContextHeader::POLLED if self.header.limit.swap(self.floor.get(), Relaxed) == INTERRUPTED => {
                Err(Stop::Interrupted)
            }
            ContextHeader::POLLED => Err(Stop::StackOverflow),
            code => Err(Stop::Code(code as u32)),
        }
    }
}

impl<T> Deref for Context<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for Context<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

/// Puts back what belongs to an outer call, however an inner one ends.
struct Restore<'a, T> {
    context: &'a Context<T>,
    floor: usize,
    roots: usize,
    landing: usize,
}

impl<'a, T> Restore<'a, T> {
    fn of(context: &'a Context<T>) -> Self {
        let header = &context.header;
        Self {
            context,
            floor: context.floor.get(),
            roots: header.roots.load(Relaxed),
            landing: header.landing.load(Relaxed),
        }
    }
}

impl<T> Drop for Restore<'_, T> {
    fn drop(&mut self) {
        self.context.floor.set(self.floor);
        self.context.header.roots.store(self.roots, Relaxed);
        self.context.header.landing.store(self.landing, Relaxed);
    }
}

/// The lowest address that this thread's compiled frames may poll at.
fn stack_floor() -> usize {
    fn find() -> usize {
        let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only if they were filled in.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        start.addr() + STACK_RESERVE
    }
    thread_local!(static FLOOR: usize = find());
    FLOOR.with(|floor| *floor)
}

/// Takes the context register, a function and the place for a reason, and calls the function with its other
/// arguments. Its frame holds `ra`, that place, and the preserved registers.
///
/// # Safety
/// It is called with those arguments, and the function with its own is sound.
#[cfg(target_arch = "riscv64")]
#[unsafe(naked)]
unsafe extern "C-unwind" fn enter() {
    std::arch::naked_asm!(
        ".option push",
        ".option arch, +d",
        ".cfi_startproc",
        "addi sp, sp, -208",
        ".cfi_def_cfa_offset 208",
        "sd ra, 0(sp)",
        ".cfi_rel_offset ra, 0",
        "sd a2, 8(sp)",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
        "sd s\\n, 16 + 8 * \\n(sp)",
        "fsd fs\\n, 112 + 8 * \\n(sp)",
        ".endr",
        ".cfi_rel_offset s11, 104",
        "mv s11, a0",
        "mv t2, a1",
        "sd sp, {landing}(s11)",
        "lla t1, 2f",
        "sd t1, {stop}(s11)",
        "mv a0, a3",
        "mv a1, a4",
        "mv a2, a5",
        "mv a3, a6",
        "mv a4, a7",
        "jalr t2",
        ".cfi_remember_state",
        "1: ld ra, 0(sp)",
        "ld s11, 104(sp)",
        "addi sp, sp, 208",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_restore_state",
        "2: ld sp, {landing}(s11)",
        "ld t1, 8(sp)",
        "sd a0, 0(t1)",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
        "ld s\\n, 16 + 8 * \\n(sp)",
        "fld fs\\n, 112 + 8 * \\n(sp)",
        ".endr",
        "j 1b",
        ".cfi_endproc",
        ".option pop",
        landing = const ContextHeader::reach(offset_of!(ContextHeader, landing)),
        stop = const ContextHeader::reach(offset_of!(ContextHeader, stop)),
    );
}

#[cfg(not(target_arch = "riscv64"))]
extern "C-unwind" fn enter() {
    panic!("RISC-V code cannot be called on this machine");
}

macro_rules! call_in {
    ($($name:ident: $ty:ident)*) => {
        impl<$($ty: HostType,)* R: HostResult> Function<fn($($ty),*) -> R> {
            /// Calls it in a context. This is there for functions of up to five parameters.
            ///
            /// # Safety
            /// As for [`call`](Self::call). The code takes the context's data for a `T`, and writes to it only
            /// where that is a `Cell` or the like.
            #[inline]
            pub unsafe fn call_in<T>(&self, context: &Context<T>, $($name: $ty),*) -> Result<R, Stop> {
                // SAFETY: `enter` leaves the float registers alone, and hands on five integer ones.
                let result = context.run(|data, reason| unsafe {
                    std::mem::transmute::<
                        unsafe extern "C-unwind" fn(),
                        extern "C-unwind" fn(*const T, *const u8, &mut u64, $($ty),*) -> MaybeUninit<R::Register>,
                    >(enter)(data, self.address(), reason, $($name),*)
                });
                result.map(R::from_register)
            }
        }
    };
}

for_each_arity!(call_in [] a: A b: B c: C d: D e: E);
