"""Runs GCC's gcc.c-torture/execute programs, with ieee, at -O0 and -O2, spread over the CPU models."""

import zlib
from pathlib import Path

from harness import suite, tools

FOLDER = tools.CACHE / "torture"
SOURCES = FOLDER / "source"
# The dialect that these old programs assume.
FLAGS = ("-std=gnu89", "-fwrapv", "-fno-strict-aliasing")


# These pass through LLVM only by chance, so no build of them is right or wrong.
UNDEFINED = {
    "921202-1.O2": "clang has reduced `main` to `unreachable`, and LLVM's code runs on into the next function",
    "941014-2.O0": "it prints uninitialised memory from `malloc`",
    "941014-2.O2": "it prints uninitialised memory from `malloc`",
}


def case(source: Path, level: str) -> suite.Case:
    name = "-".join(source.relative_to(SOURCES).with_suffix("").parts)
    ir = FOLDER / f"{name}.{level}.ll"
    cpu = suite.CPUS[zlib.crc32(ir.name.encode()) % len(suite.CPUS)]
    if ir.stem in UNDEFINED:
        return suite.Case(ir, lambda: None, cpu)
    return suite.Case(ir, lambda: suite.prepare_from_c(ir, level, lambda _: [*FLAGS, source], cpu_seconds=20), cpu)


def main() -> bool:
    parser = suite.options(__doc__, "scripts/torture")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the cases whose name contains NAME")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth program")
    given = parser.parse_args()
    sources = sorted([*SOURCES.glob("*.c"), *SOURCES.glob("ieee/*.c")])[:: given.every]
    cases = [case(source, level) for source in sources for level in ("O0", "O2")]
    cases = [each for each in cases if any(name in each.ir.name for name in given.names or [""])]
    return suite.run("torture", cases, given, cpu_seconds=60, refusals=0.01)


if __name__ == "__main__":
    tools.main(main)
