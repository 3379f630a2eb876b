//! Compiles a parallel reduction whose body has a buffer with a canary, and runs it.
//!
//! With `--ir` it prints what the loop became. With `--overflow` it sums a number that is too long for the buffer.

use rvjit::prelude::*;

fn main() -> rvjit::Result<()> {
    let engine = Engine::new()?;
    let f = engine.function::<fn(*const u64, usize) -> u64>("digit_sum");
    let [numbers, len] = f.params();
    let total = f.parallel_for(0, len).schedule(Dynamic(1024)).reduce(Add, |f, i| {
        // Each thread spells its numbers into a buffer of its own, with a 16-byte canary after it.
        let digits = f.buffer_with("digits", CType::array(I8, 8), Canary::Size(16));
        let (rest, count) = (f.variable(I64, f.load_at(I64, numbers, i)), f.variable(I64, 0));
        f.repeat(|f| {
            f.store_at(I8, digits, count, f.convert(I8, f.rem_unsigned(rest, 10)));
            f.set(count, f.add(count, 1));
            f.set(rest, f.div_unsigned(rest, 10));
            f.break_if(f.eq(rest, 0));
        });
        let sum = f.variable(I64, 0);
        f.for_range(0, count, |f, j| f.set(sum, f.add(sum, f.convert(I64, f.load_at(I8, digits, j)))));
        sum
    });
    f.ret(total);

    let asked = |option| std::env::args().any(|argument| argument == option);
    if asked("--ir") {
        print!("{}", f.ir()?);
        return Ok(());
    }
    let digit_sum = f.compile()?;
    let numbers: Vec<u64> = (0..1_000_000).chain(asked("--overflow").then_some(123_456_789_012)).collect();
    // SAFETY: it reads `len` numbers, and a canary stops it if one has more than eight digits.
    let total = unsafe { digit_sum.call(numbers.as_ptr(), numbers.len()) };
    println!("the digits of all numbers below a million add up to {total}");
    Ok(())
}
