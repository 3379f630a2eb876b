//! `rvjit cpu`: what this machine has, and so what `--cpu native` uses.

use std::fmt::Write;
use std::num::NonZero;

use rvjit::Cpu;

const USES: [(Cpu, &str, &str); 5] = [
    (Cpu::ZBA, "Zba", "scaled indices and zero extension"),
    (Cpu::ZBB, "Zbb", "bit counts, rotations, minima and maxima"),
    (Cpu::ZBS, "Zbs", "single bits"),
    (Cpu::ZICOND, "Zicond", "choices without a branch"),
    (Cpu::V, "V", "vector loops"),
];

pub fn describe() -> String {
    let detected = match Cpu::detect() {
        Some(cpu) => cpu.to_string(),
        None if cfg!(target_arch = "riscv64") => {
            "nothing, as the kernel lacks riscv_hwprobe; --cpu can name more".into()
        }
        None => format!("nothing, as this is an {} host; --cpu names a target", std::env::consts::ARCH),
    };
    let (cpu, processors) = (Cpu::native(), std::thread::available_parallelism().map_or(1, NonZero::get));
    let mut text = format!("detected    {detected}\nwill use    {cpu}\n");
    for (extension, name, purpose) in USES {
        _ = writeln!(text, "  {name:<10}{:<5}{purpose}", if cpu.contains(extension) { "yes" } else { "no" });
    }
    #[cfg(target_arch = "riscv64")]
    if cpu.contains(Cpu::V) {
        let bytes: usize;
        // SAFETY: a machine with V has `vlenb`, which is register 0xc22.
        unsafe { std::arch::asm!("csrr {}, 0xc22", out(reg) bytes, options(nomem, nostack)) };
        _ = writeln!(text, "vectors     {} bits", 8 * bytes);
    }
    text + &format!("processors  {processors}\n")
}
