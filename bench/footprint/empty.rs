//! A host with no compiler in it, which the other two are measured against.

fn main() {
    println!("{}", std::env::args().len().pow(2));
}
