//! The least host of rvjit's builder: it squares the number of its arguments.

fn main() -> rvjit::Result<()> {
    let f = rvjit::Engine::new()?.function::<fn(usize) -> usize>("square");
    let [x] = f.params();
    f.ret(f.mul(x, x));
    // SAFETY: it only computes.
    println!("{}", unsafe { f.compile()?.call(std::env::args().len()) });
    Ok(())
}
