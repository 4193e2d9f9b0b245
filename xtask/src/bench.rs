//! `cargo xtask bench` and `survey`.

use crate::cargo::{self, Workspace, cargo};
use anyhow::Result;
use std::process::Command;

const SURVEY: &str = "shredlog-survey";

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let target = Workspace::at(cargo::root())?.target_directory.join("bench");
    let mut bench = cargo(&["run", "--release", "--manifest-path=xtask/bench/Cargo.toml"]);
    cargo::run(bench.arg("--target-dir").arg(target).arg("--").args(args))
}

pub(crate) fn survey(args: &[&str]) -> Result<()> {
    cargo::run(&mut cargo(&["build", "--release", "--package=shredlog-cli", "--package", SURVEY]))?;
    let programs = Workspace::at(cargo::root())?.target_directory.join("release");
    cargo::run(Command::new(programs.join(SURVEY)).args(args))
}
