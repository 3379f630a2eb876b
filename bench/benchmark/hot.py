"""Shows where rvjit's code executes more than llc -O2's: by function, by kind of instruction, and line by line."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmark import measure
from benchmark.profile import LIBRARIES, Line, profile
from benchmark.table import align
from harness import corpus, tools
from harness.corpus import Program
from harness.tools import Failure

Weight = Callable[[Line], int]


@dataclass(frozen=True)
class Pair:
    """One program's profile from each compiler."""

    name: str
    ours: list[Line]
    theirs: list[Line]

    def only(self, function: str) -> "Pair":
        ours, theirs = ([line for line in side if line.function == function] for side in (self.ours, self.theirs))
        if not ours and not theirs:
            raise Failure(f"no function {function} runs in {self.name}")
        return Pair(self.name, ours, theirs)


def kind(line: Line) -> str:
    """The mnemonic, with accesses to the frame apart: they are mostly spills and saved registers."""
    if line.function == LIBRARIES:
        return LIBRARIES
    return line.text.split()[0] + (" (sp)" if line.text.endswith("(sp)") else "")


def differences(heading: str, pairs: Sequence[Pair], key: Callable[[Pair, Line], str], weight: Weight, top: int) -> str:
    """The `top` largest losses and a few of the largest gains. Several programs each weigh the same."""
    sums: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])
    for pair in pairs:
        scale = 100 / len(pairs) / sum(map(weight, pair.theirs)) if len(pairs) > 1 else 1
        for side, lines in enumerate((pair.ours, pair.theirs)):
            for line in lines:
                sums[key(pair, line)][side] += scale * weight(line)
    total = [sum(both[side] for both in sums.values()) for side in (0, 1)]
    ranked = sorted(sums.items(), key=lambda item: item[1][1] - item[1][0])
    gains = max(top // 4, 1)
    shown = ranked if len(ranked) <= top + gains else [*ranked[:top], ("...", []), *ranked[-gains:]]

    def cells(ours: float, theirs: float) -> list[str]:
        style = ".2f" if len(pairs) > 1 else ",.0f"
        share = f"{(ours - theirs) / total[1]:+.2%}" if total[1] else "-"
        ratio = f"{ours / theirs:.3f}" if theirs else "-"
        return [f"{ours:{style}}", f"{theirs:{style}}", f"{ours - theirs:+{style}}", share, ratio]

    rows = [[name, *(cells(*both) if both else [""] * 5)] for name, both in [("total", total), *shown]]
    return align([[heading, "rvjit", "llc -O2", "difference", "of total", "ratio"], *rows])


def listing(lines: Sequence[Line], weight: Weight, cover: float) -> str:
    """The most often executed lines that together make `cover` percent of the weight."""
    remaining, least = sum(map(weight, lines)) * cover / 100, 0
    for line in sorted(lines, key=lambda line: -line.executions):
        if remaining <= 0:
            break
        remaining, least = remaining - weight(line), line.executions
    least = least if cover < 100 else 0
    rows, previous = [f"{'executions':>12} {'cycles each':>11} {'address':>8}"], None
    for line in lines:
        if line.executions < least:
            continue
        # No instruction is longer than four bytes.
        if previous and line.address > previous.address + 4:
            rows.append(f"{'...':>12}")
        rows.append(f"{line.executions:12,} {line.cycles / line.executions:11.1f} {line.address:8x}  {line.text}")
        previous = line
    return "\n".join(rows)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run hot",
        description=__doc__,
        epilog="RVJIT names the host binary; by default it is built, in the cargo profile RVJIT_PROFILE or `quick`.",
    )
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="a program (default: all but the held-out one, in percent of llc's)")
    add("function", nargs="?", metavar="FUNCTION", help="list this function from both compilers")
    add("--naive", action="store_true", help="give rvjit NAME.O0.ll")
    add("--cycles", action="store_true", help="rank by modelled cycles, not executed instructions")
    add("--top", type=int, default=16, metavar="N", help="losses per table (default: 16)")
    add("--cover", type=float, default=90, metavar="PERCENT", help="list the lines that make this share (default: 90)")
    return parser.parse_intermixed_args()


def main() -> bool:
    given = options()
    programs = corpus.load([given.name] if given.name else [], tuning=True)
    rvjit = tools.find_rvjit(riscv=False, profile="quick")

    def profile_both(program: Program) -> Pair:
        with tempfile.TemporaryDirectory() as work:
            executable = Path(work) / program.name
            measure.build_with_rvjit(rvjit, program.naive_ir if given.naive else program.ir, executable)
            ours = profile(program, executable, "naive" if given.naive else "rvjit")
        return Pair(program.name, ours, profile(program, program.peer, "llc"))

    def weight(line: Line) -> int:
        return line.cycles if given.cycles else line.executions

    def function(pair: Pair, line: Line) -> str:
        return line.function if given.name else f"{pair.name} {line.function}"

    pairs = list(tools.parallel(profile_both, programs))
    unit = "cycles" if given.cycles else "executions"
    if given.function:
        pairs = [pairs[0].only(given.function)]
        for compiler, lines in (("rvjit", pairs[0].ours), ("llc -O2", pairs[0].theirs)):
            body = listing(lines, weight, given.cover) if lines else "not run, or inlined everywhere"
            print(f"{given.function} from {compiler}\n{body}\n")
    else:
        print(differences(f"{unit} by function", pairs, function, weight, given.top), end="\n\n")
    print(differences(f"{unit} by kind", pairs, lambda _, line: kind(line), weight, given.top))
    return True


if __name__ == "__main__":
    tools.main(main)
