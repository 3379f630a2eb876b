"""What rvjit costs the least host of its builder, beside cranelift-jit: size, dependencies and clean build time."""

import argparse
import json
import resource
import shutil
import tempfile
import tomllib
from pathlib import Path

from benchmark import table
from harness import tools
from harness.tools import Failure

CARGO = tools.ROOT / "scripts/rv64"
CRANELIFT = tools.ROOT / "bench/cranelift"
COMPILERS = ("rvjit", "cranelift-jit")
GOAL_BYTES = 1_500_000


def dependencies(host: str) -> str:
    if host == "rvjit":
        return f"rvjit.path = {json.dumps(str(tools.ROOT / 'jit'))}"
    if host == "cranelift-jit":
        version = tomllib.loads((CRANELIFT / "Cargo.toml").read_text())["dependencies"][host]
        return "\n".join(f'cranelift-{part} = "{version}"' for part in ("codegen", "frontend", "jit", "module"))
    return ""


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(host: str) -> tuple[int, int, float]:
    """Builds a new crate in cargo's default release profile. Gives its stripped bytes, its crates and CPU seconds."""
    tools.say(f"building the host: {host}")
    with tempfile.TemporaryDirectory() as folder:
        crate = Path(folder)
        (crate / "src").mkdir()
        shutil.copy(tools.ROOT / f"bench/footprint/{host}.rs", crate / "src/main.rs")
        shutil.copy((tools.ROOT if host == "rvjit" else CRANELIFT) / "Cargo.lock", crate)
        manifest = f'[package]\nname = "host"\nedition = "2024"\n[dependencies]\n{dependencies(host)}\n'
        (crate / "Cargo.toml").write_text(manifest)
        # This also downloads them, so that the build does not.
        tree = tools.check([CARGO, "tree", "--prefix=none", "--no-dedupe"], crate).stdout
        before = children_seconds()
        build = [CARGO, "build", "--release", "--manifest-path", crate / "Cargo.toml", "--target-dir", crate / "target"]
        program = tools.cargo_executable([*map(str, build), "--quiet"])
        seconds = children_seconds() - before
        tools.check(["riscv64-linux-gnu-strip", program])
        if tools.check([tools.QEMU, program, "two", "three"]).stdout != "9\n":
            raise Failure(f"the host of {host} does not square three")
        return program.stat().st_size, len(set(tree.splitlines())) - 1, seconds


def main() -> bool:
    parser = argparse.ArgumentParser(prog="bench/run footprint", description=__doc__)
    parser.add_argument("--only", choices=COMPILERS, help="measure one of the two")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    arguments = parser.parse_args()
    empty, _, _ = measure("empty")
    figures = {host: measure(host) for host in COMPILERS if arguments.only in (None, host)}
    rows = [["Compiler", "Added to the host, MB", "Crates built", "Clean build, CPU seconds"]]
    for host, (size, crates, seconds) in figures.items():
        rows.append([host, f"{(size - empty) / 1e6:.3f}", str(crates), f"{seconds:.0f}"])
    print((table.pipes if arguments.markdown else table.align)(rows))
    if "rvjit" in figures and figures["rvjit"][0] - empty > GOAL_BYTES:
        raise Failure(f"rvjit adds more than its goal of {GOAL_BYTES / 1e6} MB")
    return True


if __name__ == "__main__":
    tools.main(main)
