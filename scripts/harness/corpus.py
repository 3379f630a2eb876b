"""Builds real programs from the drivers in bench/workloads and the C libraries that they name.

A driver opens with `// KEY: VALUE` lines: `crate` (name and version of the crate that holds
the library), `folder` (where in it the other paths start), `sources` (globs), `cflags`, and
`held out` for a program that is never used for tuning.
"""

import argparse
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import tools
from harness.tools import Failure

WORKLOADS = tools.ROOT / "bench/workloads"
FOLDER = tools.CACHE / "corpus" / tools.ISA


class Program:
    def __init__(self, driver: Path) -> None:
        self.driver = driver
        self.name = driver.stem
        self.header: dict[str, str] = dict(re.findall(r"^// ([a-z ]+): (.*)$", driver.read_text(), re.MULTILINE))
        self.held_out = "held out" in self.header
        # One whole-program module from clang -O2, and the same from -O0, as a naive front end would emit it.
        self.ir = FOLDER / f"{self.name}.ll"
        self.naive_ir = FOLDER / f"{self.name}.O0.ll"
        # The first through llc -O2, linked, and what that prints.
        self.peer = FOLDER / f"{self.name}.llvm"
        self.expected = FOLDER / f"{self.name}.expected"
        # Changes whenever those files would.
        recipe = (driver, WORKLOADS / "workload.h")
        self.version = tools.digest(tools.quote(tools.CLANG).encode(), *(path.read_bytes() for path in recipe))

    def build(self) -> None:
        stamp = FOLDER / f"{self.name}.version"
        if stamp.exists() and stamp.read_text() == self.version:
            return
        tools.say(f"building {self.name} in {FOLDER}")
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as downloads, tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            work = Path(folder)
            library = self.download(Path(downloads))
            tools.save(self.ir, self.link_ir(library, "O2", work))
            # clang -O0 forbids all inlining, which is no part of being naive.
            naive = re.sub(r"(?m)^(attributes #.*?) noinline", r"\1", self.link_ir(library, "O0", work))
            tools.save(self.naive_ir, naive)
            tools.build_with_llc(self.ir, "O2", work / "peer")
            (work / "peer").replace(self.peer)
        tools.save(self.expected, tools.check([tools.QEMU, self.peer], cpu_seconds=60).stdout)
        tools.save(stamp, self.version)

    def download(self, work: Path) -> Path:
        crate, version = self.header["crate"].split()
        tools.check(["cargo", "init", "--vcs", "none", "--name", "corpus"], work)
        tools.check(["cargo", "add", f"{crate}@={version}"], work)
        tools.check(["cargo", "vendor"], work)
        return work / "vendor" / crate / self.header.get("folder", "")

    def link_ir(self, library: Path, level: str, work: Path) -> str:
        globs = self.header["sources"].split()
        sources = [self.driver, *(path.relative_to(library) for glob in globs for path in sorted(library.glob(glob)))]
        modules = [work / f"{index}.bc" for index in range(len(sources))]
        flags = [f"-{level}", "-Xclang", "-disable-O0-optnone", *self.header["cflags"].split()]
        for source, module in zip(sources, modules, strict=True):
            tools.check([*tools.CLANG, *flags, "-c", "-emit-llvm", source, "-o", module], library)
        return tools.check(["llvm-link-22", "-S", *modules]).stdout


def load(names: Sequence[str], *, tuning: bool = False) -> list[Program]:
    """The named programs, built. No names means all, or for `tuning` all that are not held out."""
    known = {driver.stem: Program(driver) for driver in sorted(WORKLOADS.glob("*.c"))}
    for name in names:
        if name not in known:
            raise Failure(f"there is no program {name}; there are {', '.join(known)}")
        if tuning and known[name].held_out:
            raise Failure(f"{name} is held out from tuning")
    programs = [known[name] for name in names] or [each for each in known.values() if not (tuning and each.held_out)]
    list(tools.parallel(Program.build, programs))
    return programs


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/corpus", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    load(parser.parse_args().names)
    print(FOLDER)
    return True


if __name__ == "__main__":
    tools.main(main)
