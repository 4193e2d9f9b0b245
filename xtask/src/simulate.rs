//! `cargo xtask simulate`: more seeds than the tests run, in a release build.

use crate::cargo::{cargo, run as run_command};
use anyhow::Result;

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let simulation = ["run", "--quiet", "--release", "--package=shredlog-simulation", "--"];
    run_command(cargo(&simulation).args(args))
}
