//! Calling the runtime as compiled code does.

#![allow(dead_code, reason = "each test program uses a part")]

/// Calls the entry `name`, whose location and thread arguments are written `..`.
#[macro_export]
macro_rules! call {
    ($name:ident(.. $(, $argument:expr)*) $(-> $result:ty)?) => {
        call!($name(0_usize, 0_i32 $(, $argument)*) $(-> $result)?)
    };
    ($name:ident($($argument:expr),*) $(-> $result:ty)?) => {{
        let name = stringify!($name);
        let address = rvjit_rt::symbol(name).or(rvjit_rt::atomic_symbol(name)).expect(name);
        // SAFETY: each test passes what the entry takes.
        let entry = unsafe { (&raw const address).cast::<extern "C" fn($(call!(@infer $argument)),*) $(-> $result)?>().read() };
        entry($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}

/// Runs `body` as a parallel region, and gives it the thread's number.
pub fn parallel(threads: i32, body: impl Fn(i32) + Sync) {
    extern "C" fn outlined(_: &i32, number: &i32, body: &&dyn Fn(i32)) {
        body(*number);
    }
    call!(__kmpc_push_num_threads(.., threads));
    call!(__kmpc_fork_call(0_usize, 1_i32, outlined as *const (), &(&body as &dyn Fn(i32))));
}
