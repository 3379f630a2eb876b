"""Checks that rvjit, with default settings, runs each real program from its optimised and its naive IR."""

from harness import corpus, suite, tools


def main() -> bool:
    parser = suite.options(__doc__, "scripts/check-corpus")
    parser.add_argument("names", nargs="*", metavar="NAME", help="programs of bench/workloads (default: all)")
    given = parser.parse_args()
    programs = corpus.load(given.names)
    cases = [
        suite.Case(ir, program.expected.read_text) for program in programs for ir in (program.ir, program.naive_ir)
    ]
    return suite.run("corpus", cases, given, cpu_seconds=600)


if __name__ == "__main__":
    tools.main(main)
