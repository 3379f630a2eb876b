"""The programs that the harness drives: LLVM, the linker, QEMU and rvjit itself."""

import hashlib
import json
import os
import platform
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

Command = Sequence[str | Path]
Item = TypeVar("Item")
Result = TypeVar("Result")

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ["RVJIT_CACHE"])
QEMU = ROOT / "scripts/qemu"
ON_BOARD = platform.machine() == "riscv64"
CORES = len(os.sched_getaffinity(0))

# The CPU that all IR is made for, and that the benchmark compiles for.
ISA = "rv64gc_zba_zbb"
CLANG = ("clang-22", "--target=riscv64-linux-gnu", f"-march={ISA}", "-mtune=sifive-u74", "-fPIC", "-Wno-everything")


class Failure(Exception):
    """A step that could not be done, with a message for the user."""


def run(command: Command, cwd: Path | None = None, cpu_seconds: int = 1200) -> subprocess.CompletedProcess[str]:
    """Runs a command and captures its output. The limit is on CPU time, so that a busy machine changes no verdict."""
    limits = ["prlimit", "--core=0", f"--cpu={cpu_seconds}:{cpu_seconds + 1}"]
    deadlock_guard = ["timeout", "--foreground", "--signal=KILL", str(300 + 10 * cpu_seconds)]
    return subprocess.run(
        [*limits, *deadlock_guard, *command],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="backslashreplace",
        check=False,
    )


def check(command: Command, cwd: Path | None = None, cpu_seconds: int = 1200) -> subprocess.CompletedProcess[str]:
    """Like `run`, for a command that must succeed."""
    return require(run(command, cwd, cpu_seconds), command)


def require(done: subprocess.CompletedProcess[str], command: Command) -> subprocess.CompletedProcess[str]:
    if done.returncode:
        raise Failure(f"{describe_status(done.returncode)} from {quote(command)}\n{done.stderr[-2000:]}".rstrip())
    return done


def describe_status(status: int) -> str:
    if status < 0:
        return signal.strsignal(-status) or f"signal {-status}"
    return f"exit status {status}"


def quote(command: Command) -> str:
    return shlex.join(map(str, command))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def save(path: Path, text: str) -> None:
    """Writes a file in one step, because other runs may be reading the same cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    partial.write_text(text)
    partial.replace(path)


def parallel(work: Callable[[Item], Result], items: Iterable[Item], jobs: int = CORES) -> Iterator[Result]:
    """Yields the results in order; an error or an interrupt cancels what has not started."""
    with ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(work, items)


def llc_command(ir: Path, level: str, output: Path) -> Command:
    # The other extensions come from each function's attributes.
    features = "-mattr=+m,+a,+f,+d,+c"
    return ["llc-22", f"-{level}", features, "-relocation-model=pic", "-filetype=obj", ir, "-o", output]


def link_command(object_file: Path, output: Path) -> Command:
    # Binding at start-up keeps the dynamic linker out of the measured span.
    return [*CLANG, "-fuse-ld=lld-22", object_file, "-lm", "-Wl,-z,now,--as-needed", "-latomic", "-o", output]


def build_with_llc(ir: Path, level: str, output: Path) -> None:
    object_file = output.with_name(f"{output.name}.o")
    check(llc_command(ir, level, object_file))
    check(link_command(object_file, output))


@cache
def find_rvjit(*, riscv: bool, profile: str) -> Path:
    """The binary that RVJIT_RISCV or RVJIT names, or else a fresh build in RVJIT_PROFILE or `profile`."""
    if given := os.environ.get("RVJIT_RISCV" if riscv else "RVJIT"):
        if not Path(given).is_file():
            raise Failure(f"there is no rvjit at {given}")
        return Path(given).absolute()
    return build_with_cargo(["-p", "rvjit-cli"], riscv=riscv, profile=profile)


def build_with_cargo(target: Command, *, riscv: bool, profile: str) -> Path:
    """Builds one program, in RVJIT_PROFILE or `profile`, and gives its path."""
    cargo = ROOT / "scripts/rv64" if riscv else "cargo"
    profile = os.environ.get("RVJIT_PROFILE", profile)
    return cargo_executable([cargo, "build", "--profile", profile, *target])


def cargo_executable(build: Command) -> Path:
    """Runs a cargo command that builds one program, and gives its path."""
    command: Command = [*build, "--message-format=json-render-diagnostics"]
    built = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode:
        raise Failure(f"the build fails: {quote(build)}")
    messages = map(json.loads, built.stdout.splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def main(body: Callable[[], bool]) -> None:
    """Runs a program's body, which tells whether all was well."""
    try:
        sys.exit(0 if body() else 1)
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # Skips the final flush, which would complain about the same pipe.
        os._exit(128 + signal.SIGPIPE)
