//! Overflows one buffer towards its neighbour, which a stack protector lets through (try canary.c), and hears
//! from the canary between them which buffer it was.

use std::ffi::c_char;
use std::process;

use rvjit::canary::{self, Overflow};
use rvjit::prelude::*;

fn report(overflow: &Overflow) {
    let (function, buffer) = (overflow.function(), overflow.buffer());
    println!("canary: {function} wrote {} bytes past `{buffer}`, which holds {}", overflow.reach(), overflow.size());
    // The damaged frame never returns. Without this, rvjit would print its own report and abort.
    process::exit(0);
}

fn main() -> rvjit::Result<()> {
    canary::set_handler(Some(report));
    let engine = Engine::new()?;
    let f = engine.function::<fn(*const c_char, *const c_char)>("log_in");
    let [typed, given_role] = f.params();
    let strcpy = f.import::<fn(*mut c_char, *const c_char) -> *mut c_char>("strcpy");
    let name = f.buffer("name", CType::array(I8, 16));
    let role = f.buffer("role", CType::array(I8, 16));
    f.call(strcpy, (role, given_role));
    f.call(strcpy, (name, typed));
    f.ret(());
    let log_in = f.compile()?;

    for typed in [c"alice", c"0123456789abcdefroot"] {
        println!("logging in {typed:?}");
        // SAFETY: the second name overflows by five bytes, all within the canary, and the process ends there.
        unsafe { log_in.call(typed.as_ptr(), c"guest".as_ptr()) };
    }
    unreachable!("the canary catches the second name");
}
