"""Counts OpenMP kernels, vectorised by rvjit from scalar IR, beside clang's own vectorised build of the same file."""

import argparse
import re
import tempfile
from pathlib import Path

from benchmark import measure
from benchmark.table import Column, Figures, Table, ratios
from harness import corpus, tools
from harness.tools import Command, Failure

ISA = "rv64gcv_zba_zbb"
MODEL = "rva23u64,vlen=256"
REPEATS = 40
CLANG = ("clang-22", "--target=riscv64-linux-gnu", "-O2", "-fno-math-errno")
REORDERING = ("-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math")


def count(command: Command) -> tuple[Figures, Figures, str]:
    """The instructions and cycles of each kernel on one thread, and what the program prints."""
    done = tools.check(["env", "OMP_NUM_THREADS=1", measure.RVCOUNT, "-cpu", MODEL, *command], cpu_seconds=300)
    spans = re.findall(r"(?m)^rvcount (?!setup |total )(\S+) (\d+) (\d+)$", done.stderr)
    return {span[0]: int(span[1]) for span in spans}, {span[0]: int(span[2]) for span in spans}, done.stdout


def kernels(source: Path, work: Path) -> Table:
    rvjit = tools.find_rvjit(riscv=True, profile="quick")
    ir, peer = work / "kernels.ll", work / "kernels"
    clang: Command = [*CLANG, *REORDERING, source]
    tools.check([*clang, f"-march={tools.ISA}", "-fopenmp", "-fno-unroll-loops", "-S", "-emit-llvm", "-o", ir])
    tools.check([*clang, f"-march={ISA}", "-fuse-ld=lld-22", "-lm", "-o", peer])
    instructions, cycles, output = count([rvjit, "run", "--cpu", ISA, ir])
    peer_instructions, peer_cycles, expected = count([peer])
    if output != expected:
        raise Failure(f"rvjit's build prints\n{output}and clang's prints\n{expected}".rstrip())
    columns = [
        Column("instructions", instructions, 0),
        Column("times clang's", ratios(instructions, peer_instructions), 2),
        Column("cycles", cycles, 0),
        Column("times clang's", ratios(cycles, peer_cycles), 2),
    ]
    return Table("Vectorised kernels", columns, "kernel")


def whole_programs(work: Path) -> Table:
    """What V changes for the corpus, as linked objects."""
    rvjit = tools.find_rvjit(riscv=False, profile="release")
    times: dict[str, float] = {}
    cycles: dict[str, float] = {}
    for program in corpus.load([]):
        objects = {cpu: work / f"{cpu}.o" for cpu in (ISA, tools.ISA)}
        commands = [measure.rvjit_command(rvjit, program.ir, output, "--cpu", cpu) for cpu, output in objects.items()]
        # In turns, so that a busy spell slows both alike.
        rounds = [[measure.time(command).cpu_milliseconds for command in commands] for _ in range(REPEATS)]
        times[program.name] = min(each[0] for each in rounds) / min(each[1] for each in rounds)
        counts = []
        for output in objects.values():
            tools.check(tools.link_command(output, work / "program"))
            counts.append(measure.run_span(program, ["-cpu", MODEL, work / "program"])[1])
        cycles[program.name] = counts[0] / counts[1]
    columns = [Column("compile time", times, 1, as_change=True), Column("cycles", cycles, 2, as_change=True)]
    return Table("The change with V", columns)


def main() -> bool:
    parser = argparse.ArgumentParser("bench/run vectors", description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=tools.ROOT / "bench/vectors/kernels.c")
    parser.add_argument("--corpus", action="store_true", help="instead, compare the corpus with and without V")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = whole_programs(Path(folder)) if given.corpus else kernels(given.source, Path(folder))
    print(table.render({name: name for name in table.columns[0].figures}, given.markdown))
    return True


if __name__ == "__main__":
    tools.main(main)
