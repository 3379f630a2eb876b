"""How time and memory grow when one function grows tenfold, in each of many shapes."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmark import measure, shapes
from benchmark.table import Column, Table, ratios
from harness import tools

SIZES = (10_000, 100_000)
ROUNDS = 3


def table(names: Sequence[str]) -> Table:
    rvjit = tools.find_rvjit(riscv=False, profile="release")
    times: list[dict[str, float]] = [{}, {}]
    memory: list[dict[str, float]] = [{}, {}]
    with tempfile.TemporaryDirectory() as folder:
        ir = Path(folder, "shape.ll")
        command = measure.rvjit_command(rvjit, ir, ir.with_suffix(".o"), *measure.rvjit_options("auto"))
        for name in names:
            for index, size in enumerate(SIZES):
                ir.write_text(shapes.module(name, size))
                times[index][name] = min(measure.time(command).cpu_milliseconds for _ in range(ROUNDS))
                memory[index][name] = measure.peak_megabytes(command)
    columns = [
        Column("ms", times[1], 0),
        Column("growth", ratios(times[1], times[0]), 1),
        Column("MB", memory[1], 0),
        Column("growth", ratios(memory[1], memory[0]), 1),
    ]
    title = f"CPU time and peak memory for {SIZES[1]:,} blocks or values, and their growth from {SIZES[0]:,}"
    return Table(title, columns, "shape")


def known(parser: argparse.ArgumentParser, names: Sequence[str]) -> Sequence[str]:
    if unknown := set(names) - set(shapes.SHAPES):
        parser.error(f"no such shape: {', '.join(unknown)}")
    return names


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/run scaling", description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(shapes.SHAPES))
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    names = known(parser, options.shapes or list(shapes.SHAPES))
    print(table(names).render({name: name for name in names}, options.markdown))
    return True


if __name__ == "__main__":
    tools.main(main)
