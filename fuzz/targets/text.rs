//! Reads any bytes, then compiles and prints whatever the reader accepts. `docs/ir.md` has the command.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rvjit::Options;
use rvjit::internals::{Driver, ir, text};

fn printed(module: &ir::Module) -> String {
    let mut printed = String::new();
    text::print(module, &mut printed).unwrap();
    printed
}

fuzz_target!(|data: &[u8]| {
    // The express lane needs text ahead of it, and takes no line that ends with a tab.
    let source = [data, b"\n", &[b';'; 600]].concat();
    let lines: Vec<_> = source.split(|&byte| byte == b'\n').collect();
    let one_line_strings = lines.iter().all(|line| line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0);
    let general = one_line_strings.then(|| text::read(&lines.join(&b"\t\n"[..])));

    let module = match text::read(&source) {
        Ok(module) => module,
        Err(error) => {
            assert!(error.offset().is_some_and(|offset| offset <= source.len()), "no place for: {error}");
            assert!(general.is_none_or(|general| general.is_err()), "only the express lane says: {error}");
            return;
        }
    };
    let general = general.map(|general| general.expect("only the express lane accepts this"));

    let cpu = ["rv64gc", "rva23u64"][data.len() % 2].parse().unwrap();
    let options = Options { cpu, check: true, ..Options::default() };
    if Driver::default().compile(module.clone(), &options).is_ok() {
        let once = printed(&module);
        assert!(general.is_none_or(|general| printed(&general) == once), "the two lanes differ");
        let again = text::read(once.as_bytes()).unwrap_or_else(|error| panic!("{error} in:\n{once}"));
        assert_eq!(once, printed(&again));
    }
});

// Changing bytes mostly makes syntax errors, so three times in four this moves whole words or lines about.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let (ends, like): (&[u8], bool) = match random.u8(..4) {
        0 => return fuzzer_mutate(data, size, max_size),
        1 => (b"\n", false),
        _ => (b" ,()\n", true),
    };
    let mut pieces: Vec<_> = data[..size].split_inclusive(|byte| ends.contains(byte)).collect();
    let Some(place) = random.choice(0..pieces.len()) else { return fuzzer_mutate(data, size, max_size) };
    let sort = |piece: &[u8]| (if piece[0].is_ascii_digit() { b'0' } else { piece[0] }, piece[piece.len() - 1]);
    let others: Vec<_> = pieces.iter().filter(|piece| !like || sort(piece) == sort(pieces[place])).copied().collect();
    let other = others[random.usize(..others.len())];
    match random.u8(..3) {
        0 if !like => _ = pieces.remove(place),
        1 if !like => pieces.insert(place, other),
        _ => pieces[place] = other,
    }
    let changed = pieces.concat();
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
});
