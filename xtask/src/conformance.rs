//! `cargo xtask conformance`. The fixtures are a package of their own, so that the other tasks
//! compile no adapter.

use crate::cargo::{self, cargo};
use anyhow::{Result, bail};

/// The test target that holds every adapter's fixture.
pub(crate) const MATRIX: &str = "matrix";

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let (flags, backends): (Vec<&str>, Vec<&str>) = args.iter().partition(|it| it.starts_with('-'));
    let format = match (&flags[..], backends.len()) {
        ([], 0 | 1) => "--matrix",
        (["--json"], 0 | 1) => "--json",
        _ => bail!(
            "usage: cargo xtask conformance [BACKEND] [--json]\n\nBACKEND is memory, redb, keyfile, \
             stored, postgres, vault, or any other part of a case's name"
        ),
    };
    let mut test = cargo(&["test", "--package=shredlog-matrix", "--test", MATRIX, "--", format]);
    cargo::run(test.args(backends))
}
