# shellcheck shell=bash
# Sourced by every script: where things are kept, and how missing tools arrive.
# Each need_* function is cheap once its tools are there, and talks on stderr only.
set -euo pipefail
shopt -s inherit_errexit

root=$(realpath "${BASH_SOURCE[0]%/*}/..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rvjit
riscv_libraries=/usr/riscv64-linux-gnu

say() { echo "${0##*/}: $*" >&2; }
fail() { say "$@" && exit 1; }
on_board() { [ "$HOSTTYPE" = riscv64 ]; }

# need PROBE=PACKAGE...: installs each Debian package whose probe, a command or
# an absolute path, is missing. A lone word is both the command and the package.
need() {
    local pair missing=() sudo=()
    for pair; do
        case $pair in
        /*) [ -e "${pair%=*}" ] ;;
        *) type -P "${pair%=*}" >/dev/null ;;
        esac || missing+=("${pair#*=}")
    done
    ((${#missing[@]})) || return 0
    type -P apt-get >/dev/null || fail "install what Debian calls: ${missing[*]}"
    ((EUID == 0)) || sudo=(sudo)
    say "installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    # One unreachable repository fails the update, but rarely the installation.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null </dev/null
}

# provide PATH COMMAND...: unless PATH exists, runs COMMAND in an empty folder and
# moves the `result` that it leaves there to PATH. Concurrent callers wait for the
# first, and an interrupted one leaves nothing half-made.
provide() {
    [ -e "$1" ] && return
    mkdir -p "${1%/*}"
    (
        flock 9
        [ -e "$1" ] && exit
        made=$1 work=$(mktemp -d "$1.XXXXXX")
        trap 'rm -rf "$work"; [ -e "$made" ] || say "could not make $made"' EXIT
        cd "$work"
        "${@:2}" >&2 9>&-
        mv -T result "$1"
    ) 9>"$1.lock"
}

# The codename of this Debian release; empty on other systems.
debian_release() {
    # shellcheck source=/dev/null
    (source /etc/os-release && [ "$ID" = debian ] && echo "${VERSION_CODENAME:-}") || true
}

need_riscv_gcc() {
    if on_board; then
        need riscv64-linux-gnu-gcc=gcc /usr/include/stdio.h=libc6-dev
    else
        need cc=gcc /usr/include/stdio.h=libc6-dev riscv64-linux-gnu-gcc=gcc-riscv64-linux-gnu \
            "$riscv_libraries/include/stdio.h=libc6-dev-riscv64-cross"
    fi
}

need_llvm() {
    need clang-22 llc-22=llvm-22 ld.lld-22=lld-22
}

need_openmp() {
    need gcc clang-22 /usr/lib/llvm-22/lib/clang/22/include/omp.h=libomp-22-dev
}

# link_openmp SOURCE FOLDER PROGRAM [FLAG...]: builds a C program for this machine,
# on the librvjit_rt.so in FOLDER.
link_openmp() {
    clang-22 -O2 -fopenmp "${@:4}" -c "$1" -o "$3.o" &&
        gcc "$3.o" -o "$3" -L "$2" -Wl,-rpath,"$2" -lrvjit_rt -lm -latomic -pthread
}

# Leaves $cache/qemu-riscv64. Debian 12's own QEMU lacks hwprobe and Zicond, so
# there the static one from backports is unpacked instead.
need_qemu() {
    on_board && return
    need "$riscv_libraries/lib/libc.so.6=libc6-riscv64-cross" \
        "$riscv_libraries/lib/libgcc_s.so.1=libgcc-s1-riscv64-cross" \
        "$riscv_libraries/lib/libatomic.so.1=libatomic1-riscv64-cross"
    provide "$cache/qemu-riscv64" fetch_qemu
}

fetch_qemu() {
    if [ "$(debian_release)" = bookworm ]; then
        say "unpacking QEMU from bookworm-backports into $cache"
        "$root/scripts/debian-source" --binary qemu-user bookworm-backports
        dpkg-deb --fsys-tarfile qemu-user_*.deb | tar x ./usr/bin/qemu-riscv64
        mv usr/bin/qemu-riscv64 result
    else
        need qemu-riscv64=qemu-user
        ln -s "$(type -P qemu-riscv64)" result
    fi
}

# harness MODULE ARGS...: becomes one of the Python programs in scripts/harness or bench.
harness() {
    need python3
    need_riscv_gcc
    need_llvm
    need_qemu
    PYTHONPATH=$root/scripts:$root/bench PYTHONPYCACHEPREFIX=$cache/python RVJIT_CACHE=$cache \
        exec python3 -m "$@"
}
