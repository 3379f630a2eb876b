//! Installs the C API into a temporary folder, builds `c_host.c` against it as a C project would, and runs that.

use std::error::Error;
use std::process::{Command, ExitCode};

const STEPS: &str = r#"
    source scripts/common.sh
    need pkg-config
    prefix=$(mktemp -d)
    trap 'rm -rf "$prefix"' EXIT
    jit/capi/install "$prefix" "$1"
    flags=$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs rvjit)
    riscv64-linux-gnu-gcc -O2 examples/c_host.c $flags -Wl,-rpath,"$prefix/lib" -o "$prefix/c_host"
    scripts/qemu "$prefix/c_host"
"#;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (root, profile) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/.."), if cfg!(debug_assertions) { "dev" } else { "release" });
    let status = Command::new("bash").args(["-c", STEPS, "c_host", profile]).current_dir(root).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
