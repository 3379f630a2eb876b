"""Executed instructions of the `script` example beside Lua 5.4, from start to exit, on the same programs."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmark import measure
from benchmark.table import Column, Table, ratios
from harness import corpus, tools
from harness.tools import Command, Failure

LUA_PROGRAMS = tools.ROOT / "bench/script"
PROGRAMS = tools.ROOT / "examples/script/programs"


def build_lua(work: Path) -> Path:
    """The corpus's Lua, as llc -O2 compiles it, with a main function that runs a file."""
    ir, library, lua = work / "lua.ll", work / "lua.o", work / "lua"
    ir.write_text(corpus.load(["lua"])[0].ir.read_text().replace("@main(", "@unused_main("))
    tools.check(tools.llc_command(ir, "O2", library))
    tools.check([*tools.link_command(library, lua), LUA_PROGRAMS / "lua.c"])
    return lua


def build_script() -> Path:
    if given := os.environ.get("RVJIT_SCRIPT"):
        return Path(given)
    return tools.build_with_cargo(["--example", "script"], riscv=True, profile="release")


def count(command: Command) -> tuple[str, float]:
    done = tools.check([measure.RVCOUNT, *command], cpu_seconds=300)
    return done.stdout, int(measure.search(r"^rvcount total (\d+)", done.stderr)[1]) / 1e6


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/run script", description=__doc__)
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    script = build_script()
    ours: dict[str, float] = {}
    theirs: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        lua = build_lua(Path(folder))
        for source in sorted(LUA_PROGRAMS.glob("*.lua")):
            name = source.stem
            expected, theirs[name] = count([lua, source])
            printed, ours[name] = count([script, PROGRAMS / f"{name}.script"])
            if printed != expected:
                raise Failure(f"{name} prints {printed!r}, and in Lua {expected!r}")
    columns = [Column("script", ours, 1), Column("Lua 5.4", theirs, 1), Column("script / Lua", ratios(ours, theirs), 3)]
    table = Table("Executed instructions, millions, compilation included", columns)
    print(table.render({name: name for name in ours}, options.markdown))
    return True


if __name__ == "__main__":
    tools.main(main)
