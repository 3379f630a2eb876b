"""Runs seeded Csmith programs, spread over the CPU models and clang's optimisation levels."""

from pathlib import Path

from harness import suite, tools

# Five levels and four CPUs share no factor, so consecutive seeds meet every pair.
LEVELS = ("O0", "O1", "O2", "O3", "Os")


def case(seed: int) -> suite.Case:
    level = LEVELS[seed % len(LEVELS)]
    ir = tools.CACHE / f"csmith/{seed}.{level}.ll"

    def generate(work: Path) -> tools.Command:
        source = ir.with_name(f"{seed}.c")
        tools.save(source, tools.check(["csmith", "--seed", str(seed)], work).stdout)
        return ["-I/usr/include/csmith", source]

    # A program either ends at once or practically never.
    cpu = suite.CPUS[seed % len(suite.CPUS)]
    return suite.Case(ir, lambda: suite.prepare_from_c(ir, level, generate, cpu_seconds=1), cpu)


def main() -> bool:
    parser = suite.options(__doc__, "scripts/csmith")
    parser.add_argument("--count", type=int, default=100, metavar="N", help="how many seeds (default: 100)")
    parser.add_argument("--first", type=int, default=1, metavar="SEED", help="the first seed (default: 1)")
    given = parser.parse_args()
    cases = [case(seed) for seed in range(given.first, given.first + given.count)]
    return suite.run("csmith", cases, given, cpu_seconds=30)


if __name__ == "__main__":
    tools.main(main)
