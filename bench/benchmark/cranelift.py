"""Builds and runs the programs of bench/cranelift."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmark import measure
from benchmark.table import Column, Table, ratios
from harness import tools

MICROSECONDS = {"ns": 1e-3, "µs": 1.0, "ms": 1e3}


@cache
def find(name: str) -> Path:
    """One of the programs, from the folder that RVJIT_CRANELIFT names, or else freshly built."""
    if given := os.environ.get("RVJIT_CRANELIFT"):
        return Path(given, name).absolute()
    # Cranelift takes minutes to build, so its build outlives `cargo clean`.
    package = ["--manifest-path", "bench/cranelift/Cargo.toml", "--target-dir", str(tools.CACHE / "cranelift")]
    return tools.cargo_executable(["cargo", "build", "--release", *package, "--bin", name])


@dataclass(frozen=True)
class Compilation:
    # Each compiler's CPU time on the functions that both take, and how many those are.
    rvjit_milliseconds: float
    milliseconds: float
    functions: int
    # Why each of the others is left out.
    left_out: dict[str, str]


def compile_program(ir: Path, assembly: Path, rounds: int) -> Compilation:
    printed = tools.check([find("corpus"), ir, assembly, str(rounds)]).stdout
    ours, theirs, functions = (
        int(measure.search(rf"^{label} (\d+)", printed)[1]) for label in ("rvjit", "cranelift", "functions")
    )
    return Compilation(ours / 1e6, theirs / 1e6, functions, dict(re.findall(r"(?m)^left out (\S+): (.*)$", printed)))


def link(assembly: Path, output: Path) -> None:
    # At a fixed address the C library's symbols are near too, so Cranelift needs no table of addresses.
    tools.check([*tools.link_command(assembly, output), "-no-pie"])


def small_function() -> Table:
    printed = tools.check([find("install")]).stdout
    rows = re.findall(r"(?m)^(\w+) +([\d.]+)(\ws) +([\d.]+)(\ws) ", printed)
    ours = {row[0].lower(): float(row[1]) * MICROSECONDS[row[2]] for row in rows}
    theirs = {row[0].lower(): float(row[3]) * MICROSECONDS[row[4]] for row in rows}
    columns = [
        Column("rvjit", ours, 1),
        Column("cranelift-jit", theirs, 1),
        Column("cranelift-jit / rvjit", ratios(theirs, ours), 1),
    ]
    return Table("A small function built, compiled and installed, µs", columns, "shape")
