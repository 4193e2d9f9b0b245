//! `cargo xtask openapi`, `scale-out` and `bench-http`. The package in `xtask/service` does the work.

use crate::cargo::{self, Workspace, cargo};
use anyhow::Result;
use std::process::Command;

const CHECKS: &str = "shredlog-service-checks";

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let is_measured = args.first() == Some(&"bench-http");
    let mut build = cargo(&["build", "--package=shredlog-cli", "--package", CHECKS]);
    cargo::run(build.args(is_measured.then_some("--release")))?;
    let target = Workspace::at(cargo::root())?.target_directory;
    let programs = target.join(if is_measured { "release" } else { "debug" });
    cargo::run(Command::new(programs.join(CHECKS)).args(args))
}
