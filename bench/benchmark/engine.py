"""Executed instructions of the engine's operations, and of the builder from Rust and from C."""

import argparse
import os
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmark import measure
from benchmark.table import align, pipes
from harness import tools
from harness.tools import Command


def build_c_builder(work: Path) -> Path:
    tools.check([tools.ROOT / "jit/capi/install", work, os.environ.get("RVJIT_PROFILE", "release")])
    source, program = tools.ROOT / "jit/benches/builder.c", work / "builder"
    tools.check(
        [
            "riscv64-linux-gnu-gcc",
            "-O2",
            "-I",
            work / "include",
            source,
            work / "lib/librvjit_c.a",
            "-lm",
            "-o",
            program,
        ]
    )
    return program


def count(command: Command) -> dict[str, float]:
    """The median of the spans of each name, whose label also says how many times the span did its work."""
    spans: dict[str, list[float]] = defaultdict(list)
    printed = tools.check([measure.RVCOUNT, "-cpu", "rva22u64", *command]).stderr
    for times, name, instructions in re.findall(r"^rvcount (\d+) (.+) (\d+) \d+$", printed, re.MULTILINE):
        spans[name].append(int(instructions) / int(times))
    return {name: median(counts) for name, counts in spans.items()}


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/run engine", description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE.ll", help="count instead the loading of each, saved or not")
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    target = ["-p", "rvjit", "--all-features", "--bench", "engine"]
    counts = count([tools.build_with_cargo(target, riscv=True, profile="release"), "--count", *options.files])
    if not options.files:
        with tempfile.TemporaryDirectory() as folder:
            counts |= count([build_c_builder(Path(folder))])
    rows = [["operation", "instructions"], *([name, f"{figure:,.0f}"] for name, figure in counts.items())]
    print(pipes(rows) if options.markdown else align(rows))
    return True


if __name__ == "__main__":
    tools.main(main)
