//! `cargo xtask bench`.

use crate::cargo::{self, Workspace, cargo};
use anyhow::Result;

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let target = Workspace::at(cargo::root())?.target_directory.join("bench");
    let mut bench = cargo(&["run", "--release", "--manifest-path=xtask/bench/Cargo.toml"]);
    cargo::run(bench.arg("--target-dir").arg(target).arg("--").args(args))
}
