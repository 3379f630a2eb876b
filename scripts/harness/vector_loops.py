"""Runs seeded random loops as vector code, at three vector lengths, and compares each with its scalar code."""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import tools
from harness.random_lanes import Lanes
from harness.random_loop import ARRAYS, TABLE, Loop
from harness.suite import VECTOR_LENGTHS, with_vectors

BATCH = 100
# A suite in which fewer loops get vector code would show little.
LEAST_VECTORISED = 0.4


@dataclass(frozen=True)
class Outcome:
    failures: list[str]
    remarks: Counter[str]


def module(seeds: Sequence[int]) -> str:
    """The functions with these seeds, and the driver's table of them."""
    loops = {seed: Loop(seed) if seed % 4 else Lanes(seed) for seed in seeds}
    functions = [loop.function(f"loop{seed}") for seed, loop in loops.items()]
    arrays = f"[{ARRAYS} x [3 x i64]]"
    row = f"{{ i64, ptr, {arrays} }}"
    rows = ",\n  ".join(
        f"{row} {{ i64 {seed}, ptr @loop{seed}, {arrays} [{', '.join(array.descriptor() for array in loop.arrays)}] }}"
        for seed, loop in loops.items()
    )
    table = [f"@loops = constant [{len(seeds)} x {row}] [\n  {rows}]", f"@loop_count = constant i64 {len(seeds)}"]
    table.append(f"@mask = global i64 {TABLE - 1}")
    return "\n".join([*table, *functions, *sorted(set().union(*(loop.declarations for loop in loops.values()))), ""])


def build(rvjit: Path, ir: Path, driver: Path, cpu: str) -> tuple[Path, str]:
    """Gives the program, and the remarks on its loops."""
    program, options = ir.with_name(cpu), ["--cpu", cpu, "--check", "--remarks", "--jobs", "1"]
    compiled = tools.check([rvjit, "compile", ir, *options, "--emit", "obj", "-o", program.with_suffix(".o")])
    tools.check([*tools.link_command(program.with_suffix(".o"), program), driver])
    return program, compiled.stderr


def run_batch(rvjit: Path, driver: Path, seeds: Sequence[int]) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        ir = Path(folder, "loops.ll")
        ir.write_text(module(seeds))
        scalar, _ = build(rvjit, ir, driver, tools.ISA)
        vector, remarks = build(rvjit, ir, driver, "rv64gcv_zba_zbb")
        expected, failures = tools.check([tools.QEMU, scalar]).stdout.splitlines(), []
        for length in VECTOR_LENGTHS[:1] if tools.ON_BOARD else VECTOR_LENGTHS:
            done = tools.run(["env", f"QEMU_CPU={with_vectors(length).qemu}", tools.QEMU, vector], cpu_seconds=120)
            lines, where = done.stdout.splitlines(), "" if tools.ON_BOARD else f" with {length}-bit vectors"
            failures += [f"seed {seeds[i]} differs{where}" for i, line in enumerate(lines) if line != expected[i]]
            if len(lines) < len(seeds):
                failures.append(f"seed {seeds[len(lines)]}: {tools.describe_status(done.returncode)}{where}")
    return Outcome(
        failures, Counter(re.findall(r"(?<=\d: )(?:not )?vectorised(?:: .*)?|fixed-width vectors .*", remarks))
    )


def main() -> bool:
    parser = argparse.ArgumentParser("scripts/vector-loops", description=__doc__)
    parser.add_argument("--count", type=int, default=500, metavar="N", help="how many seeds (default: 500)")
    parser.add_argument("--first", type=int, default=1, metavar="SEED", help="the first seed (default: 1)")
    parser.add_argument("--jobs", type=int, default=tools.CORES, metavar="N", help="batches at a time")
    parser.add_argument("--print", action="store_true", help="only print the IR")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.count)
    if given.print:
        print(module(seeds))
        return True
    rvjit = tools.find_rvjit(riscv=False, profile="dev")
    with tempfile.TemporaryDirectory() as folder:
        driver = Path(folder, "driver.o")
        tools.check([*tools.CLANG, "-O2", "-c", tools.ROOT / "tests/vectors/driver.c", "-o", driver])
        batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
        outcomes = list(tools.parallel(lambda batch: run_batch(rvjit, driver, batch), batches, given.jobs))
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    remarks = sum((outcome.remarks for outcome in outcomes), Counter[str]())
    print(*(f"{count:6} {remark}" for remark, count in remarks.most_common()), *failures, sep="\n")
    print(f"vector-loops: {len(seeds)} loops, {len(failures)} failures")
    shares = remarks["vectorised"] / len(seeds), remarks["fixed-width vectors use V"] * 4 / len(seeds)
    if len(seeds) >= BATCH and min(shares) < LEAST_VECTORISED:
        raise tools.Failure("too few functions got vector code")
    return not failures


if __name__ == "__main__":
    tools.main(main)
