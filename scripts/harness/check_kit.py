"""Unpacks a board kit, and runs each of its programs on each CPU model."""

import argparse
import tempfile
from pathlib import Path

from harness import tools
from harness.suite import CPUS, Cpu
from harness.tools import Failure

# Each command, and a part of what it prints.
RUNS = (
    ("bin/rvjit-self-check 0.05", "No trial failed."),
    ("bin/rvjit run examples/primes.ll", "9592 primes below 100000"),
    ("examples/array_expression sum(a*b)", "= 49999\n"),
    ("examples/c_host", "add up to 29822760083883"),
    ("examples/canary", "wrote 5 bytes past `name`"),
    ("examples/hot_swap", "the last version gives 3000"),
    ("examples/mandelbrot", "wrote mandelbrot.png"),
    ("examples/parallel_sum", "add up to 27000000"),
    ("examples/script examples/recursion.script", "832040"),
)


def try_on(kit: Path, cpu: Cpu) -> None:
    # On a board there is one model, the board's own.
    runs = RUNS if tools.ON_BOARD else (("bin/rvjit cpu", f"will use    {cpu.isa}\n"), *RUNS)
    for command, expected in runs:
        program, *arguments = command.split()
        printed = tools.check(["env", f"QEMU_CPU={cpu.qemu}", tools.QEMU, kit / program, *arguments], kit).stdout
        if expected not in printed:
            raise Failure(f"on {cpu.qemu}, `{command}` does not print {expected!r}:\n{printed}")
    print(f"{len(runs)} programs passed on {'this board' if tools.ON_BOARD else cpu.isa}", flush=True)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/check-kit", description=__doc__)
    parser.add_argument("tarball", type=Path)
    tarball = parser.parse_args().tarball
    with tempfile.TemporaryDirectory() as kit:
        tools.check(["tar", "--extract", "--strip-components=1", "--file", tarball, "--directory", kit])
        for cpu in CPUS[:1] if tools.ON_BOARD else CPUS:
            try_on(Path(kit), cpu)
    return True


if __name__ == "__main__":
    tools.main(main)
