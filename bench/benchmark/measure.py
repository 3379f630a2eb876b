"""Takes single measurements of a compiler, and of the code that it makes."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from harness import tools
from harness.corpus import Program
from harness.tools import Command, Failure

RVCOUNT = tools.ROOT / "bench/rvcount"
# What one run of the benchmark leaves for the next.
STATE = tools.ROOT / "target/bench"


@dataclass(frozen=True)
class Timing:
    cpu_milliseconds: float
    stderr: str


def rvjit_options(canary: str = "off") -> Command:
    return ["--cpu", tools.ISA, "--canary", canary]


def rvjit_command(rvjit: Path, ir: Path, output: Path, *options: str | Path) -> Command:
    return [rvjit, "compile", ir, "--jobs", "1", *options, "--emit", "obj", "-o", output]


def build_with_rvjit(rvjit: Path, ir: Path, output: Path, canary: str = "off") -> None:
    object_file = output.with_suffix(".o")
    tools.check(rvjit_command(rvjit, ir, object_file, *rvjit_options(canary)))
    tools.check(tools.link_command(object_file, output))


def count(program: Program, command: Command) -> CompletedProcess[str]:
    """Runs one build of a program under rvcount, and checks what it prints."""
    done = tools.check([RVCOUNT, *command], cpu_seconds=300)
    if done.stdout != program.expected.read_text():
        raise Failure(f"wrong output from {tools.quote(command)}:\n{done.stdout[:500]}".rstrip())
    return done


def run_span(program: Program, command: Command) -> tuple[int, int]:
    """The executed instructions and modelled cycles of a program's measured work."""
    span = search(r"^rvcount run (\d+) (\d+)$", count(program, command).stderr)
    return int(span[1]), int(span[2])


def model_version() -> bytes:
    """Changes whenever the counts of an unchanged program could."""
    return RVCOUNT.with_suffix(".c").read_bytes()


def text_section(executable: Path) -> range:
    section = search(r"^\.text +(\d+) +(\d+)$", tools.check(["llvm-size-22", "-A", executable]).stdout)
    return range(int(section[2]), int(section[2]) + int(section[1]))


def time(command: Command) -> Timing:
    """Times a command with no wrapper around it, since a small program compiles in milliseconds."""
    with tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.Popen(command, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        timing = Timing(1000 * (usage.ru_utime + usage.ru_stime), stderr.read())
    tools.require(CompletedProcess(command, process.returncode, "", timing.stderr), command)
    return timing


def peak_megabytes(command: Command) -> float:
    # A child of this process would inherit its high-water mark; GNU time is small.
    return int(tools.check(["/usr/bin/time", "--format=%M", *command]).stderr.split()[-1]) * 1024 / 1e6


def pass_milliseconds(table: str) -> dict[str, float]:
    """Reads the table that `rvjit compile --time` prints."""
    passes = {name: float(value) for name, value in re.findall(r"(?m)^ *(\S.*?) +([\d.]+) ms\b", table)}
    if not passes.keys() >= {"read", "write", "total"}:
        raise Failure(f"`rvjit compile --time` printed no `read`, `write` and `total`:\n{table}")
    return passes


def ir_instructions(ir: Path) -> int:
    return len(re.findall(rb"\n  [%a-z]", ir.read_bytes()))


def search(pattern: str, output: str) -> re.Match[str]:
    if found := re.search(pattern, output, re.MULTILINE):
        return found
    raise Failure(f"a tool printed nothing like /{pattern}/:\n{output[-500:]}")
