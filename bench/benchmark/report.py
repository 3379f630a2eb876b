"""Measures all that docs/performance.md shows, and rewrites its figures and its plot."""

import argparse
import os
import re
import tempfile
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmark import compare, cranelift, measure, plot, scaling, shapes
from benchmark.table import Figures, Table, pipes, ratios
from harness import corpus, tools
from harness.corpus import Program
from harness.tools import Failure

PAGE = tools.ROOT / "docs/performance.md"
# The page has a region for each, as it has for `goals`, `small` and `scaling`.
MEASURES = ("code", "naive", "time", "cranelift", "memory")


class Results:
    """Every table, by the start of its title."""

    def __init__(self, tables: Iterable[Table]) -> None:
        self.tables = list(tables)

    def table(self, title: str) -> Table:
        return next(table for table in self.tables if table.title.startswith(title))

    def column(self, title: str, heading: str) -> Figures:
        return next(column.figures for column in self.table(title).columns if column.heading == heading)


def goals(results: Results) -> Iterator[Sequence[str]]:
    def goal(label: str, figures: Figures, bound: str, limit: float, worst: bool = False) -> Sequence[str]:
        name = max(figures, key=figures.__getitem__)
        figure = figures[name] if worst else geometric_mean(figures.values())
        met = {"at most": figure <= limit, "below": figure < limit, "at least": figure >= limit}[bound]
        shown = f"{figure:.{3 if limit < 2 else 1}f}{f' ({name})' if worst and len(figures) > 1 else ''}"
        return [label, f"{bound} {limit:.3g}", shown, "yes" if met else "**no**"]

    column = results.column
    instructions = column("Executed instructions, millions", "rvjit / llc -O2")
    yield ["Measure, as a ratio", "Goal", "Measured", "Met"]
    yield goal("Executed instructions, to `llc -O2`'s", instructions, "at most", 1.03)
    yield goal("The same, worst program", instructions, "at most", 1.12, worst=True)
    yield goal("Modelled cycles, to `llc -O2`'s", column("Modelled cycles", "rvjit / llc -O2"), "at most", 1.05)
    yield goal("Code size, to `llc -O2`'s", column("Code size", "rvjit / llc -O2"), "at most", 1.1)
    naive = column("Executed instructions, millions, from naive", "rvjit / clang -O2")
    yield goal("Executed instructions from naive IR, to `clang -O2`'s", naive, "at most", 1.2)
    rival = column("Executed instructions beside", "rvjit / Cranelift")
    yield goal("Executed instructions, to Cranelift's, worst program", rival, "below", 1, worst=True)
    for label, title, peer, limit in (
        ("in memory", "Compile time in memory", "llc -O2", 100),
        ("in memory", "Compile time beside", "Cranelift", 5),
        ("from text to object", "Compile time, text", "llc -O0", 25),
        ("from text to object", "Compile time, text", "llc -O2", 80),
        ("for a small function", "A small function", "cranelift-jit", 5),
    ):
        whose = peer if peer == "Cranelift" else f"`{peer}`"
        yield goal(f"Compile speed {label}, to {whose}'s", column(title, f"{peer} / rvjit"), "at least", limit)
    if sqlite := column("Peak memory", "rvjit / llc -O0").get("sqlite"):
        yield goal("Peak memory on sqlite, to `llc -O0`'s", {"sqlite": sqlite}, "at most", 1 / 3)
    growths = (each.figures for each in results.table("CPU time and peak").columns if each.heading == "growth")
    for what, growth in zip(("Time", "Memory"), growths, strict=True):
        yield goal(f"{what} for a function ten times the size, worst shape", growth, "at most", 18, worst=True)


def draw(results: Results, programs: Sequence[Program]) -> str:
    sizes = {program.name: measure.ir_instructions(program.ir) / 1000 for program in programs}
    times, qualities = {}, {}
    best = results.column("Executed instructions, millions", "llc -O2")
    for compiler in ("rvjit", "Cranelift", "llc -O0", "llc -O2"):
        titles = ("Compile time in memory", "Executed instructions, millions")
        if compiler == "Cranelift":
            titles = ("Compile time beside", "Executed instructions beside")
        times[compiler] = ratios(results.column(titles[0], compiler), sizes)
        qualities[compiler] = ratios(results.column(titles[1], compiler), best)
    return plot.draw(times, qualities)


def left_out(compilations: Mapping[str, cranelift.Compilation]) -> str:
    lines = []
    for program, compilation in compilations.items():
        by_reason = defaultdict(list)
        for name, reason in compilation.left_out.items():
            by_reason[reason].append(f"`{name}`")
        if groups := [f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()]:
            item = f"- {program}: {'; '.join(groups)}."
            lines.append(textwrap.fill(item, 100, subsequent_indent="  ", break_long_words=False))
    return "\n".join(["### Functions left out", "", *(lines or ["None."]), ""])


def conditions(results: Results, link: bool, load: float) -> str:
    model = re.search(r"(?m)^(?:model name|uarch)\s*: (.*)$", Path("/proc/cpuinfo").read_text())
    code = "linked objects" if link else "`rvjit run`"
    sentence = (
        f"Measured on {model[1] if model else 'an unnamed CPU'}, with {tools.CORES} cores and a load average of "
        f"{load:.1f} beforehand. rvjit's counts are those of {code}."
    )
    # The part is wall time and the whole is CPU time.
    part, whole = (results.column(title, "rvjit") for title in ("Compile time in memory", "Compile time, text"))
    if max(ratios(part, whole).values()) > 1:
        sentence += " **The machine was busy, which inflates rvjit's time in memory beside `llc`, and the plot's.**"
    return textwrap.fill(sentence, 100) + "\n"


def fill(page: str, regions: Mapping[str, str]) -> str:
    for name, content in regions.items():
        before, opening, rest = page.partition(f"<!-- figures: {name} -->\n")
        _, closing, after = rest.partition("<!-- end -->\n")
        if not closing:
            raise Failure(f"{PAGE} has no region for the figures `{name}`")
        page = f"{before}{opening}\n{content}\n{closing}{after}"
    return page


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/run report", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="programs of bench/workloads (default: all)")
    parser.add_argument("--shapes", metavar="LIST", help="shapes of `bench/run scaling` (default: all)")
    parser.add_argument("--link", action="store_true", help="count linked objects: needs no riscv64 build")
    given = parser.parse_args()
    grown = scaling.known(parser, given.shapes.split(",") if given.shapes else list(shapes.SHAPES))
    programs, load, start = corpus.load(given.names), os.getloadavg()[0], time.monotonic()
    labels = compare.row_labels(programs)

    builds: list[Callable[[], object]] = [
        lambda: [tools.find_rvjit(riscv=riscv, profile="release") for riscv in {False, not given.link}],
        lambda: [cranelift.find(name) for name in ("corpus", "install")],
    ]
    list(tools.parallel(lambda build: build(), builds))
    tables: dict[str, list[Table]] = {}
    with tempfile.TemporaryDirectory() as work:
        benchmark = compare.Benchmark(compare.options(["--cached", *["--link"] * given.link]), programs, Path(work))
        steps = {name: getattr(benchmark, name) for name in MEASURES}
        steps |= {"small": lambda: [cranelift.small_function()], "scaling": lambda: [scaling.table(grown)]}
        for name, step in steps.items():
            tools.say(f"after {time.monotonic() - start:.0f} s: {name}")
            tables[name] = list(step())
            if benchmark.failed:
                raise Failure(f"{PAGE} is left as it was")

    def render(table: Table) -> str:
        return table.render({name: labels.get(name, name) for name in table.columns[0].figures}, markdown=True)

    results = Results(table for each in tables.values() for table in each)
    regions = {name: "\n".join(map(render, each)) for name, each in tables.items()}
    regions["cranelift"] += f"\n{left_out(benchmark.compilations)}"
    summary = pipes(list(goals(results)))
    regions["goals"] = f"{summary}\n\n{conditions(results, given.link, load)}"
    page, picture = fill(PAGE.read_text(), regions), draw(results, programs)
    tools.save(PAGE, page)
    tools.save(PAGE.with_suffix(".svg"), picture)
    print(regions["goals"])
    return True


if __name__ == "__main__":
    tools.main(main)
