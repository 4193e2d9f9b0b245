//! `cargo xtask openapi` and `scale-out`. The package in `xtask/service` does the work.

use crate::cargo::{self, Workspace, cargo};
use anyhow::Result;
use std::process::Command;

const CHECKS: &str = "shredlog-service-checks";

pub(crate) fn run(args: &[&str]) -> Result<()> {
    cargo::run(&mut cargo(&["build", "--package=shredlog-cli", "--package", CHECKS]))?;
    let programs = Workspace::at(cargo::root())?.target_directory.join("debug");
    cargo::run(Command::new(programs.join(CHECKS)).args(args))
}
