"""Measures rvjit beside llc -O2, llc -O0 and Cranelift: compile time, memory, and the quality of the code."""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from benchmark import cranelift, measure
from benchmark.table import Column, Figures, Table, ratios
from harness import corpus, tools
from harness.corpus import Program
from harness.tools import Command, Failure

# One program's figures by name, and the same for all programs.
Sample = Mapping[str, float]
Samples = Mapping[str, Figures]

MEASURES = ("time", "passes", "memory", "code", "naive", "canary", "cranelift")
# A run this long varies little, so it is not repeated.
LONG_MILLISECONDS = 1000
QUALITIES = (
    ("instructions", "Executed instructions, millions", 2),
    ("cycles", "Modelled cycles, millions", 2),
    ("size", "Code size, kB", 1),
)


class Benchmark:
    def __init__(self, given: argparse.Namespace, programs: list[Program], work: Path) -> None:
        self.given = given
        self.programs = programs
        self.work = work
        self.failed = False
        self.compilations: dict[str, cranelift.Compilation] = {}
        self.levels = ("O2",) if given.quick else ("O2", "O0")
        # A peer's time and memory cannot be cached, so the quick loop does without.
        self.timed_levels = () if given.quick else self.levels
        # Several tables share these runs.
        self.ours = cache(self.count_ours)
        self.theirs = cache(self.count_theirs)

    @cached_property
    def rvjit(self) -> Path:
        return tools.find_rvjit(riscv=False, profile="quick" if self.given.quick else "release")

    def collect(self, sample: Callable[[Program], Sample], jobs: int = tools.CORES) -> Samples:
        """Samples every program. One that fails is reported, and leaves a gap in the tables."""

        def attempt(program: Program) -> Sample:
            try:
                return sample(program)
            except Failure as failure:
                tools.say(f"error: {program.name}: {failure}")
                self.failed = True
                return {}

        samples: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for program, figures in zip(self.programs, tools.parallel(attempt, self.programs, jobs), strict=True):
            for key, figure in figures.items():
                samples[key][program.name] = figure
        return samples

    def compilers(self, rvjit: Path, ir: Path) -> dict[str, Command]:
        output = self.work / "timed.o"
        ours = measure.rvjit_command(rvjit, ir, output, "--cpu", tools.ISA)
        return {"rvjit": ours} | {level: tools.llc_command(ir, level, output) for level in self.timed_levels}

    def fastest_passes(self, rvjit: Path, ir: Path) -> Sample:
        command = [*self.compilers(rvjit, ir)["rvjit"], "--time"]
        runs = (measure.pass_milliseconds(measure.time(command).stderr) for _ in range(self.given.repeat))
        return min(runs, key=lambda passes: passes["total"])

    def time(self) -> Iterator[Table]:
        rvjit = self.rvjit

        def sample(program: Program) -> Sample:
            commands = self.compilers(rvjit, program.ir)
            if self.timed_levels:
                commands["parse"] = ["llvm-as-22", "-disable-verify", "-disable-output", program.ir]
            # Interleaved, so that a busy spell slows every compiler alike.
            best = {who: measure.time(command).cpu_milliseconds for who, command in commands.items()}
            for who, command in [*commands.items()] * (self.given.repeat - 1):
                if best[who] < LONG_MILLISECONDS:
                    best[who] = min(best[who], measure.time(command).cpu_milliseconds)
            passes = self.fastest_passes(rvjit, program.ir)
            best["memory rvjit"] = passes["total"] - passes["read"] - passes["write"]
            return best | {f"memory {level}": best[level] - best["parse"] for level in self.timed_levels}

        samples = self.collect(sample, jobs=1)
        for title, prefix in (("Compile time, text to object, CPU ms", ""), ("Compile time in memory, ms", "memory ")):
            peers = {f"llc -{level}": samples[prefix + level] for level in self.timed_levels}
            yield beside(title, samples[prefix + "rvjit"], peers, 1, speed_up=True)

    def passes(self) -> Iterator[Table]:
        rvjit = self.rvjit

        def table(naive: bool) -> Table:
            def sample(program: Program) -> Sample:
                ir = program.naive_ir if naive else program.ir
                scale = 1e6 / measure.ir_instructions(ir)
                return {name: time * scale for name, time in self.fastest_passes(rvjit, ir).items()}

            samples = self.collect(sample, jobs=1)
            columns = [Column(name, samples[name], 0) for name in dict.fromkeys(["total", *samples])]
            return Table(f"Time per pass{', naive IR' if naive else ''}, ns per IR instruction", columns)

        return map(table, (False, True))

    def memory(self) -> Iterator[Table]:
        rvjit = self.rvjit

        def sample(program: Program) -> Sample:
            return {who: measure.peak_megabytes(command) for who, command in self.compilers(rvjit, program.ir).items()}

        samples = self.collect(sample)
        peers = {f"llc -{level}": samples[level] for level in self.timed_levels}
        yield beside("Peak memory, MB", samples["rvjit"], peers, 1)

    def count_ours(self, naive: bool, canary: str) -> Samples:
        rvjit = self.rvjit
        engine = None if self.given.link else tools.find_rvjit(riscv=True, profile="release")

        def sample(program: Program) -> Sample:
            ir, executable = program.naive_ir if naive else program.ir, self.work / program.name
            measure.build_with_rvjit(rvjit, ir, executable, canary)
            command: Command = [engine, "run", *measure.rvjit_options(canary), ir] if engine else [executable]
            return quality(program, executable, command)

        return self.collect(sample)

    def count_theirs(self, naive: bool, level: str) -> Samples:
        def sample(program: Program) -> Sample:
            ir, executable = program.naive_ir if naive else program.ir, program.peer
            version = tools.digest(program.peer.read_bytes(), measure.model_version())
            saved = tools.CACHE / f"bench/{ir.stem}-{level}-{version}.json"
            if self.given.cached and saved.exists():
                return dict(json.loads(saved.read_text()))
            if (naive, level) != (False, "O2"):
                executable = self.work / program.name
                tools.build_with_llc(ir, level, executable)
            figures = quality(program, executable, [executable])
            tools.save(saved, json.dumps(figures))
            return figures

        return self.collect(sample)

    def code(self, naive: bool = False) -> Iterator[Table]:
        ours = self.ours(naive, "off")
        # From naive IR the peers are all of clang: its optimiser as well as llc.
        tool = "clang" if naive else "llc"
        peers = {f"{tool} -{level}": self.theirs(naive and level == "O0", level) for level in self.levels}
        for key, title, decimals in QUALITIES:
            figures = {peer: samples[key] for peer, samples in peers.items()}
            yield beside(f"{title}, from naive IR" if naive else title, ours[key], figures, decimals)

    def naive(self) -> Iterator[Table]:
        return self.code(naive=True)

    def canary(self) -> Iterator[Table]:
        rvjit = self.rvjit

        def count_protected(program: Program) -> Sample:
            ir, executable = self.work / program.ir.name, self.work / program.name
            # All that -fstack-protector-strong does before llc is to mark every function.
            ir.write_text(re.sub(r"(?m)^(attributes #\d+ = \{)", r"\1 sspstrong", program.ir.read_text()))
            tools.build_with_llc(ir, "O2", executable)
            return quality(program, executable, [executable])

        def time(program: Program) -> Sample:
            def once(mode: str) -> float:
                options = [*measure.rvjit_options(mode), "--time"]
                command = measure.rvjit_command(rvjit, program.ir, self.work / "timed.o", *options)
                passes = measure.pass_milliseconds(measure.time(command).stderr)
                return passes["total"] - passes["read"] - passes["write"]

            rounds = [{mode: once(mode) for mode in ("auto", "off")} for _ in range(self.given.repeat)]
            return {mode: min(each[mode] for each in rounds) for mode in ("auto", "off")}

        auto, off = (self.ours(False, mode) for mode in ("auto", "off"))
        protected, plain = self.collect(count_protected), self.theirs(False, "O2")
        times = self.collect(time, jobs=1)
        changes = {
            "instructions": ratios(auto["instructions"], off["instructions"]),
            "code size": ratios(auto["size"], off["size"]),
            "compile time": ratios(times["auto"], times["off"]),
            "instructions, clang strong": ratios(protected["instructions"], plain["instructions"]),
        }
        yield Table("Cost of --canary auto", [Column(name, each, 2, True) for name, each in changes.items()])

    def cranelift(self) -> Iterator[Table]:
        cranelift.find("corpus")

        def time(program: Program) -> Sample:
            done = cranelift.compile_program(program.ir, self.work / f"{program.name}.s", self.given.repeat)
            self.compilations[program.name] = done
            for name, reason in done.left_out.items():
                tools.say(f"{program.name}: left out {name}: {reason}")
            counts = {"functions": done.functions, "left out": len(done.left_out)}
            return {"rvjit": done.rvjit_milliseconds, "Cranelift": done.milliseconds, **counts}

        def count(program: Program) -> Sample:
            if program.name not in self.compilations:
                return {}
            executable = self.work / program.name
            cranelift.link(self.work / f"{program.name}.s", executable)
            return quality(program, executable, [executable])

        times = self.collect(time, jobs=1)
        title, peer = "Compile time beside Cranelift, ms", {"Cranelift": times["Cranelift"]}
        counts = [Column(heading, times[heading], 0, averaged=False) for heading in ("functions", "left out")]
        yield Table(title, [*beside(title, times["rvjit"], peer, 1, speed_up=True).columns, *counts])
        ours, theirs = self.ours(False, "off"), self.collect(count)
        for key, title, decimals in QUALITIES:
            yield beside(title.replace(",", " beside Cranelift,"), ours[key], {"Cranelift": theirs[key]}, decimals)


def quality(program: Program, executable: Path, command: Command) -> Sample:
    instructions, cycles = measure.run_span(program, command)
    size = len(measure.text_section(executable))
    return {"instructions": instructions / 1e6, "cycles": cycles / 1e6, "size": size / 1e3}


def beside(title: str, ours: Figures, peers: Samples, decimals: int, speed_up: bool = False) -> Table:
    columns = [Column("rvjit", ours, decimals), *(Column(peer, peers[peer], decimals) for peer in peers)]
    for peer, theirs in peers.items():
        if speed_up:
            columns.append(Column(f"{peer} / rvjit", ratios(theirs, ours), 1))
        else:
            columns.append(Column(f"rvjit / {peer}", ratios(ours, theirs), 3))
    return Table(title, columns)


def with_change(table: Table) -> Table:
    """Adds how rvjit's figures moved since they were last measured, and records them for next time."""
    record = measure.STATE / f"{table.title}.json"
    before, now = json.loads(record.read_text()) if record.exists() else {}, table.columns[0].figures
    tools.save(record, json.dumps({**before, **now}))
    return Table(table.title, [*table.columns, Column("since last run", ratios(now, before), 2, True)])


def row_labels(programs: Sequence[Program]) -> dict[str, str]:
    return {each.name: f"{each.name} (held out)" if each.held_out else each.name for each in programs}


def options(arguments: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=f"{__doc__} `bench/run hot` shows where the code loses.",
        epilog="RVJIT and RVJIT_RISCV name the host and riscv64 binaries; by default they are built, "
        "in the cargo profile RVJIT_PROFILE, or else `release` (with --quick, `quick`).",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="programs of bench/workloads (default: all)")
    add("-m", "--measure", metavar="LIST", help=f"some of {','.join(MEASURES)} (default: all; with --quick, code)")
    add("--link", action="store_true", help="count linked objects, not `rvjit run`: needs only the host binary")
    add("--cached", action="store_true", help="reuse llc's instructions, cycles and sizes from an earlier run")
    add(
        "-q",
        "--quick",
        action="store_true",
        help="for tuning: --link --cached, with the change since the last run, "
        "and without llc -O0, llc's time and memory, or the held-out program",
    )
    add("--repeat", type=int, default=3, metavar="N", help="take the best of N timings (default: 3)")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    given = parser.parse_intermixed_args(arguments)
    given.link |= given.quick
    given.cached |= given.quick
    given.measure = given.measure.split(",") if given.measure else ["code"] if given.quick else MEASURES
    if unknown := set(given.measure) - set(MEASURES):
        parser.error(f"there is no measure {unknown.pop()}; there are {', '.join(MEASURES)}")
    if given.repeat < 1:
        parser.error("--repeat must be at least 1")
    return given


def main() -> bool:
    given = options()
    programs = corpus.load(given.names, tuning=given.quick)
    labels = row_labels(programs)
    with tempfile.TemporaryDirectory() as work:
        benchmark = Benchmark(given, programs, Path(work))
        for name in given.measure:
            for table in getattr(benchmark, name)():
                print((with_change(table) if given.quick else table).render(labels, given.markdown), flush=True)
    return not benchmark.failed


if __name__ == "__main__":
    tools.main(main)
