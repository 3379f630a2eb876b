//! The instruction-set extensions that compiled code may use, by name and by detection.

use std::fmt;
use std::str::FromStr;

use once_cell::sync::Lazy;

bitflags::bitflags! {
    /// A processor, described by what it has beyond RV64GC.
    ///
    /// It parses from an ISA string as `-march` takes it, from a profile, or from `native`, and prints as an ISA
    /// string. Extensions that rvjit has no use for are accepted and dropped.
    ///
    /// ```
    /// # use rvjit_abi::Cpu;
    /// assert_eq!("rv64gc_zba_zbb".parse(), Ok(Cpu::ZBA | Cpu::ZBB));
    /// assert_eq!("rva22u64".parse::<Cpu>().unwrap().to_string(), "rv64gc_zba_zbb_zbs");
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cpu: u32 {
        /// Address generation.
        const ZBA = 1 << 0;
        /// Basic bit manipulation.
        const ZBB = 1 << 1;
        /// Single-bit instructions.
        const ZBS = 1 << 2;
        /// Conditional zeroing.
        const ZICOND = 1 << 3;
        /// Vectors, version 1.0.
        const V = 1 << 4;
    }
}

/// Each extension with its name and its bit in the answer of `riscv_hwprobe`, in the order of an ISA string.
const EXTENSIONS: [(Cpu, &str, u32); 5] =
    [(Cpu::V, "v", 2), (Cpu::ZICOND, "zicond", 35), (Cpu::ZBA, "zba", 3), (Cpu::ZBB, "zbb", 4), (Cpu::ZBS, "zbs", 5)];

const BIT_MANIPULATION: Cpu = Cpu::ZBA.union(Cpu::ZBB).union(Cpu::ZBS);

/// What a name starts with: the single-letter extensions that it implies, and the others.
const BASES: [(&str, &str, Cpu); 5] = [
    ("rv64", "", Cpu::empty()),
    ("rva20u64", "gc", Cpu::empty()),
    ("rva22u64", "gcb", Cpu::empty()),
    ("rva23u64", "gcbv", Cpu::ZICOND),
    ("rvb23u64", "gcb", Cpu::ZICOND),
];

/// The other standard unprivileged extensions, known by name so that a misspelt one is an error.
const UNUSED: &str = "za64rs za128rs zaamo zabha zacas zalasr zalrsc zama16b zawrs zbc zbkb zbkc zbkx zca zcb zcd \
    zcmop zfa zfbfmin zfh zfhmin zic64b zicbom zicbop zicboz ziccamoa ziccamoc ziccif zicclsm ziccrse zicfilp zicfiss \
    zicntr zicsr zifencei zihintntl zihintpause zihpm zimop zk zkn zknd zkne zknh zkr zks zksed zksh zkt zmmul ztso";

/// Why a name describes no processor that rvjit can compile for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseCpuError {
    /// It has none of the three forms.
    #[error("expected an ISA string such as rv64gc_zba_zbb, a profile such as rva22u64, or native")]
    Malformed,
    /// It names a 32-bit processor.
    #[error("unsupported: RV32; rvjit compiles for RV64GC and its extensions")]
    Narrow,
    /// It names an extension that does not exist.
    #[error("unknown extension {0:?}")]
    Unknown(String),
    /// It lacks this part of RV64GC.
    #[error("unsupported: a CPU without the {0:?} extension; rvjit needs at least rv64gc")]
    Lacks(char),
}

impl Cpu {
    /// What this machine has, if it is a RISC-V one whose kernel can tell.
    pub fn detect() -> Option<Self> {
        static DETECTED: Lazy<Option<Cpu>> = Lazy::new(|| ask_kernel().map(|(probed, hwcap)| decode(probed, hwcap)));
        *DETECTED
    }

    /// What this machine has, or plain RV64GC where that cannot be told.
    pub fn native() -> Self {
        Self::detect().unwrap_or_default()
    }
}

fn decode(probed: u64, hwcap: u64) -> Cpu {
    let cpu: Cpu = EXTENSIONS.iter().filter(|(_, _, bit)| probed >> bit & 1 != 0).map(|row| row.0).collect();
    // Some vendors' kernels advertise the incompatible draft of V in one of the two places.
    if hwcap >> (b'v' - b'a') & 1 == 0 { cpu - Cpu::V } else { cpu }
}

/// The extensions that all harts have according to `riscv_hwprobe`, and `AT_HWCAP`.
fn ask_kernel() -> Option<(u64, u64)> {
    const HWPROBE: libc::c_long = 258;
    const EXTENSIONS_KEY: u64 = 4;
    if !cfg!(target_arch = "riscv64") {
        return None;
    }
    let mut pair = [EXTENSIONS_KEY, 0];
    // SAFETY: the kernel writes one key and value to `pair`; an empty set of harts stands for all of them.
    let (status, hwcap) = unsafe {
        (libc::syscall(HWPROBE, &raw mut pair, 1usize, 0usize, 0usize, 0usize), libc::getauxval(libc::AT_HWCAP))
    };
    (status == 0 && pair[0] == EXTENSIONS_KEY).then_some((pair[1], hwcap))
}

impl FromStr for Cpu {
    type Err = ParseCpuError;

    fn from_str(name: &str) -> Result<Self, ParseCpuError> {
        let name = name.to_ascii_lowercase();
        if name == "native" {
            return Ok(Self::native());
        }
        let (rest, implied, mut cpu) = BASES
            .iter()
            .find_map(|&(base, implied, cpu)| Some((name.strip_prefix(base)?, implied, cpu)))
            .ok_or(if name.starts_with("rv32") { ParseCpuError::Narrow } else { ParseCpuError::Malformed })?;

        let mut letters = String::from(implied);
        for part in rest.split('_') {
            let (short, long) = part.split_at(part.find(['z', 's', 'x']).unwrap_or(part.len()));
            // The drafts of V are another instruction set.
            let short = short.replace("v0p", "0p");
            let named: String = short.split_inclusive(char::is_numeric).flat_map(single_letters).collect();
            if let Some(unknown) = named.find(|letter| !"gimafdqcbvh".contains(letter)) {
                return Err(ParseCpuError::Unknown(format!("{}{long}", &named[unknown..])));
            }
            letters += &named;
            cpu |= long_extension(without_version(long))?;
        }
        let letters = letters.replace('g', "imafd");
        if let Some(missing) = "imafdc".chars().find(|&letter| !letters.contains(letter)) {
            return Err(ParseCpuError::Lacks(missing));
        }
        cpu.set(Self::V, letters.contains('v'));
        Ok(if letters.contains('b') { cpu | BIT_MANIPULATION } else { cpu })
    }
}

/// The letters of a run that ends with at most one digit; a lone `p` before that digit is a version's point.
fn single_letters(run: &str) -> std::str::Chars<'_> {
    match run.strip_suffix(char::is_numeric) {
        Some("p") => "".chars(),
        letters => letters.unwrap_or(run).chars(),
    }
}

/// A name without a trailing version such as `1` or `1p0`.
fn without_version(name: &str) -> &str {
    let name = name.trim_end_matches(char::is_numeric);
    let major = name.strip_suffix('p').filter(|major| major.ends_with(char::is_numeric));
    major.map_or(name, |major| major.trim_end_matches(char::is_numeric))
}

fn long_extension(name: &str) -> Result<Cpu, ParseCpuError> {
    // Vector subsets, privileged extensions and vendors' own are too many to list.
    let in_unused_family = ["zv", "s", "x"].iter().any(|family| name.starts_with(family));
    match EXTENSIONS.iter().find(|row| row.1 == name) {
        Some(row) => Ok(row.0),
        None if name.is_empty() || in_unused_family || UNUSED.split(' ').any(|known| known == name) => Ok(Cpu::empty()),
        None => Err(ParseCpuError::Unknown(name.into())),
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("rv64gc")?;
        let mut names = EXTENSIONS.iter().filter(|row| self.contains(row.0)).map(|row| row.1);
        names.try_for_each(|name| write!(f, "{}{name}", if name.len() > 1 { "_" } else { "" }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse() {
        for (name, cpu) in [
            ("rv64gc", Cpu::empty()),
            ("RV64IMAFDC", Cpu::empty()),
            ("rv64gcv_zba_zbb", Cpu::V | Cpu::ZBA | Cpu::ZBB),
            ("rv64gczba", Cpu::ZBA),
            ("rv64gcb", BIT_MANIPULATION),
            ("rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zbb1p0_zicbop1", Cpu::ZBB),
            ("rv64imafdc_zve32x_zvl128b_zic64b_sscofpmf_xtheadvector", Cpu::empty()),
            ("rv64gcv0p7_zfh", Cpu::empty()),
            ("rv64gc_v0p7", Cpu::empty()),
            ("rv64gcv1p0", Cpu::V),
            ("rva20u64", Cpu::empty()),
            ("rva22u64_v", BIT_MANIPULATION | Cpu::V),
            ("rva23u64", Cpu::all()),
        ] {
            assert_eq!(name.parse(), Ok(cpu), "{name}");
        }
    }

    #[test]
    fn bad_names_are_refused() {
        for (name, error) in [
            ("", ParseCpuError::Malformed),
            ("sifive-u74", ParseCpuError::Malformed),
            ("rv32gc", ParseCpuError::Narrow),
            ("rv64g", ParseCpuError::Lacks('c')),
            ("rv64imac", ParseCpuError::Lacks('f')),
            ("rv64gc_zbq", ParseCpuError::Unknown("zbq".into())),
            ("rv64gc_zbb_typo", ParseCpuError::Unknown("typo".into())),
            ("rv64gcé", ParseCpuError::Unknown("é".into())),
        ] {
            assert_eq!(name.parse::<Cpu>(), Err(error), "{name}");
        }
    }

    #[test]
    fn every_cpu_parses_from_its_name() {
        for cpu in (0..=Cpu::all().bits()).map(Cpu::from_bits_truncate) {
            assert_eq!(cpu.to_string().parse(), Ok(cpu));
        }
    }

    #[test]
    fn vectors_need_both_answers() {
        assert_eq!(decode(0b1_1111 | 1 << 35, 0), Cpu::ZBA | Cpu::ZBB | Cpu::ZICOND);
        assert_eq!(decode(0b11, 1 << 21), Cpu::empty());
        assert_eq!(decode(0b111, 1 << 21), Cpu::V);
    }
}
