"""Runs programs through rvjit and compares each with LLVM's build of the same IR.

A case's IR and LLVM's verdict are cached beside each other, so a second run starts only rvjit.
"""

import argparse
import math
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from subprocess import CompletedProcess

from harness import tools
from harness.tools import Command, Failure


@dataclass(frozen=True)
class Cpu:
    """A kind of board: what QEMU emulates, and what rvjit is told where it cannot detect it."""

    qemu: str
    isa: str


# QEMU takes every freedom that the specification of V gives it.
HOSTILE = "rva22u64,v=true,rvv_ta_all_1s=true,rvv_ma_all_1s=true,rvv_vl_half_avl=true"
VECTOR_LENGTHS = (128, 256, 1024)


def with_vectors(length: int) -> Cpu:
    return Cpu(f"{HOSTILE},vlen={length}", "rv64gcv_zba_zbb_zbs")


CPUS = (
    Cpu("sifive-u54", "rv64gc"),
    Cpu("rv64,zbs=false,zbc=false,zfa=false,zawrs=false,zicbom=false,zicboz=false,zihintntl=false", "rv64gc_zba_zbb"),
    with_vectors(256),
    Cpu("rva23u64", "rv64gcv_zicond_zba_zbb_zbs"),
)


@dataclass(frozen=True)
class Case:
    ir: Path
    # Makes `ir` if need be, and returns what it must print; None if LLVM's build fails too.
    prepare: Callable[[], str | None]
    # None leaves the choice to QEMU_CPU.
    cpu: Cpu | None = None


class Verdict(Enum):
    PASSED = "passed"
    REFUSED = "refused as unsupported"
    WRONG = "wrong"
    SKIPPED = "skipped (no pass through LLVM)"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str = ""
    command: Command = ()


def prepare_from_c(ir: Path, level: str, clang_input: Callable[[Path], Command], cpu_seconds: int) -> str | None:
    """A `Case.prepare` for a C program. `clang_input` may make the source in the folder that it is given."""
    expected, skipped = ir.with_suffix(".expected"), ir.with_suffix(".skipped")
    if not expected.exists() and not skipped.exists():
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            clang: Command = [*tools.CLANG, f"-{level}", "-S", "-emit-llvm", *clang_input(work), "-o", "-"]
            try:
                tools.save(ir, tools.check(clang).stdout)
                tools.build_with_llc(ir, "O0" if level == "O0" else "O2", work / "peer")
                tools.save(expected, tools.check([tools.QEMU, work / "peer"], work, cpu_seconds).stdout)
            except Failure as failure:
                # An interrupt reaches the tools first, and says nothing about the case.
                if str(failure).startswith("Interrupt"):
                    raise
                tools.save(skipped, f"{failure}\n")
    return expected.read_text() if expected.exists() else None


def steps(case: Case, rvjit: Path, link: bool) -> list[Command]:
    """The commands that run a case, from a scratch folder."""
    cpu = None if tools.ON_BOARD else case.cpu
    emulator: Command = ["env", f"QEMU_CPU={cpu.qemu}", tools.QEMU] if cpu else [tools.QEMU]
    if not link:
        return [[*emulator, rvjit, "run", case.ir]]
    isa = "native" if tools.ON_BOARD else cpu.isa if cpu else tools.ISA
    return [
        [rvjit, "compile", case.ir, "--cpu", isa, "--emit", "obj", "-o", "case.o"],
        tools.link_command(Path("case.o"), Path("case")),
        [*emulator, "./case"],
    ]


def judge(case: Case, rvjit: Path, link: bool, cpu_seconds: int) -> Outcome:
    expected = case.prepare()
    if expected is None:
        return Outcome(Verdict.SKIPPED)
    commands = steps(case, rvjit, link)
    again = ["sh", "-c", " && ".join(map(tools.quote, commands))] if link else commands[0]
    with tempfile.TemporaryDirectory() as work:
        for command in commands:
            done = tools.run(command, Path(work), cpu_seconds)
            if done.returncode:
                refused = rvjit in command and 0 < done.returncode < 100 and "unsupported" in done.stderr
                return Outcome(Verdict.REFUSED if refused else Verdict.WRONG, complaint(done), again)
    if without_addresses(done.stdout) != without_addresses(expected):
        return Outcome(Verdict.WRONG, "output differs from LLVM's", again)
    return Outcome(Verdict.PASSED)


def without_addresses(output: str) -> str:
    """Masks what `%p` prints, since no two builds place their data alike."""
    return re.sub(r"\b0x[0-9a-f]{9,12}\b", "ADDRESS", output)


def complaint(done: CompletedProcess[str]) -> str:
    """Why a command failed, in a line that failures of one kind share."""
    if panic := re.search(r"panicked at (.*)\n(.*)", done.stderr):
        return f"panic at {panic[1]} {panic[2]}"[:200]
    if error := re.search(r"(?:error: |unsupported).*", done.stderr):
        return error[0][:200]
    return tools.describe_status(done.returncode)


def options(description: str | None, script: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=script,
        description=description,
        epilog="RVJIT_RISCV (with --link, RVJIT) names the binary to test; "
        "by default it is built, in the cargo profile RVJIT_PROFILE or `quick`.",
    )
    parser.add_argument("--link", action="store_true", help="use `compile --emit obj` and a linker, not `run`")
    parser.add_argument(
        "--vectors", type=int, choices=VECTOR_LENGTHS, help="run every case on a CPU with vectors of this many bits"
    )
    parser.add_argument("--failed", action="store_true", help="only the cases that failed when last run")
    parser.add_argument("--prepare", action="store_true", help="only fill the cache")
    parser.add_argument("-j", "--jobs", type=int, default=tools.CORES, help="cases at a time (default: every core)")
    return parser


def run(name: str, cases: Sequence[Case], given: argparse.Namespace, *, cpu_seconds: int, refusals: float = 0) -> bool:
    """Reports on the cases. All is well if none is wrong, and at most the share `refusals` is refused."""
    if given.prepare:
        usable = sum(text is not None for text in tools.parallel(lambda case: case.prepare(), cases, given.jobs))
        print(f"{name}: {usable} of {len(cases)} cases pass through LLVM")
        return usable > 0

    record = tools.ROOT / f"target/{name}-failures"
    failing = set(record.read_text().splitlines()) if record.exists() else set()
    cases = [case for case in cases if not given.failed or case.ir.name in failing]
    if given.vectors:
        cases = [replace(case, cpu=with_vectors(given.vectors)) for case in cases]
    if not cases:
        raise Failure("no case is selected")
    rvjit = tools.find_rvjit(riscv=not given.link, profile="quick")

    verdicts: Counter[Verdict] = Counter()
    reasons: Counter[str] = Counter()
    outcomes = tools.parallel(lambda case: judge(case, rvjit, given.link, cpu_seconds), cases, given.jobs)
    try:
        for case, outcome in zip(cases, outcomes, strict=True):
            verdicts[outcome.verdict] += 1
            failing.discard(case.ir.name)
            if outcome.reason:
                failing.add(case.ir.name)
                reasons[outcome.reason] += 1
                print(f"{outcome.verdict.name.lower()} {case.ir.stem}: {outcome.reason}")
                print(f"    {tools.quote(outcome.command)}", flush=True)
    finally:
        tools.save(record, "\n".join(sorted(failing)))
    return summarise(name, verdicts, reasons, refusals)


def summarise(name: str, verdicts: Counter[Verdict], reasons: Counter[str], refusals: float) -> bool:
    for reason, count in reasons.most_common(20):
        print(f"{count:6} {reason}")
    judged = verdicts.total() - verdicts[Verdict.SKIPPED]
    if not judged:
        raise Failure("no case passes through LLVM; each .skipped file in the cache says why")
    counts = ", ".join(f"{verdicts[verdict]} {verdict.value}" for verdict in Verdict)
    print(f"{name}: {counts}; {verdicts[Verdict.PASSED] / judged:.2%} of {judged} pass")
    return not verdicts[Verdict.WRONG] and verdicts[Verdict.REFUSED] <= math.ceil(refusals * judged)
