"""Counts how often each instruction of a linked program runs, and the cycles that it costs."""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmark import measure
from harness import tools
from harness.corpus import Program


class Line(NamedTuple):
    """An instruction that ran. All that ran in shared libraries makes one line."""

    function: str
    address: int
    text: str
    executions: int
    cycles: int


LIBRARIES = "(shared libraries)"


def profile(program: Program, executable: Path, label: str) -> list[Line]:
    """The lines in address order. The last profile under `label` is reused if the executable is identical."""
    saved = measure.STATE / f"{program.name}.{label}.json"
    version = tools.digest(executable.read_bytes(), measure.model_version(), Path(__file__).read_bytes())
    if saved.exists() and (last := json.loads(saved.read_text()))["version"] == version:
        return [Line(*line) for line in last["lines"]]
    lines = annotate(executable, *count_by_address(program, executable))
    tools.save(saved, json.dumps({"version": version, "lines": lines}))
    return lines


def count_by_address(program: Program, executable: Path) -> tuple[Counter[int], Counter[int]]:
    """Executions and cycles of the `run` span, by address in the file."""
    with tempfile.NamedTemporaryFile("r") as output:
        log = measure.count(program, ["--profile", output.name, "-d", "page", executable]).stderr
        records = [line.split() for line in output if line.startswith("run ")]
    headers = tools.check(["llvm-objdump-22", "--private-headers", executable]).stdout
    loaded = int(measure.search(r"^start_code +(\w+)", log)[1], 16)
    linked = int(measure.search(r"LOAD .* vaddr (\w+) .*\n.* flags r-x", headers)[1], 16)
    executions: Counter[int] = Counter()
    cycles: Counter[int] = Counter()
    for _, address, times, cost in records:
        executions[int(address) - loaded + linked] += int(times)
        cycles[int(address) - loaded + linked] += int(cost)
    return executions, cycles


def annotate(executable: Path, executions: Counter[int], cycles: Counter[int]) -> list[Line]:
    listing = tools.check(["llvm-objdump-22", "--disassemble", "--no-show-raw-insn", executable]).stdout
    lines, function = [], ""
    for symbol, digits, text in re.findall(r"(?m)^(?:\w+ <(?!\.L)(.*)>:| +(\w+): +\t(.*))$", listing):
        if symbol:
            function = "(PLT)" if symbol.endswith("plt") else symbol
        elif (address := int(digits, 16)) in executions:
            # A branch within the function is clear from its address alone.
            shown = re.sub(r" <[^>]*\+0x\w+>$| <\.L.*>$", "", text).expandtabs(10)
            lines.append(Line(function, address, shown, executions.pop(address), cycles.pop(address)))
    return [*lines, Line(LIBRARIES, 0, LIBRARIES, executions.total(), cycles.total())]
