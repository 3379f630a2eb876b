"""Shows which kinds of small stack overflow rvjit's canaries catch, beside clang's and GCC's stack protectors."""

import argparse
import tempfile
from pathlib import Path

from benchmark import measure, table
from harness import tools
from harness.tools import Failure

SOURCE = tools.ROOT / "tests/canaries/overflows.c"
PEERS = {
    "clang strong": [*tools.CLANG, "-fuse-ld=lld-22", "-fstack-protector-strong"],
    "clang all": [*tools.CLANG, "-fuse-ld=lld-22", "-fstack-protector-all"],
    "GCC strong": ["riscv64-linux-gnu-gcc", "-w", "-fstack-protector-strong"],
}


def build(work: Path) -> dict[str, Path]:
    programs = {who: work / who for who in ("rvjit", *PEERS)}
    ir = work / "overflows.ll"
    tools.check([*tools.CLANG, "-O2", "-fno-discard-value-names", "-S", "-emit-llvm", SOURCE, "-o", ir])
    measure.build_with_rvjit(tools.find_rvjit(riscv=False, profile="quick"), ir, programs["rvjit"], "auto")
    for who, compiler in PEERS.items():
        tools.check([*compiler, "-O2", SOURCE, "-o", programs[who]])
    return programs


def verdict(program: Path, kind: str) -> str:
    tools.check([tools.QEMU, program, kind, "0"])
    done = tools.run([tools.QEMU, program, kind, "1"])
    if "canary" in done.stderr or "stack smashing" in done.stderr:
        return "caught"
    return "crashed" if done.returncode else "missed"


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/run detection", description=__doc__)
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    render = table.pipes if parser.parse_args().markdown else table.align
    with tempfile.TemporaryDirectory() as work:
        programs = build(Path(work))
        kinds = dict(line.split("\t") for line in tools.check([tools.QEMU, programs["rvjit"]]).stdout.splitlines())
        columns = {who: [verdict(program, kind) for kind in kinds] for who, program in programs.items()}
    totals = [f"{column.count('caught')} of {len(kinds)}" for column in columns.values()]
    print(render([["Overflow", *columns], *zip(kinds.values(), *columns.values(), strict=True), ["Caught", *totals]]))
    if set(columns["rvjit"]) != {"caught"}:
        raise Failure("rvjit let an overflow through")
    return True


if __name__ == "__main__":
    tools.main(main)
