//! `cargo xtask features`: each crate builds by itself, with no feature and with each one alone.
//!
//! A build of the whole workspace cannot show that, since there one crate's features serve all.

use crate::cargo::{self, Workspace, cargo};
use anyhow::{Result, ensure};

pub(crate) fn run() -> Result<()> {
    let (workspace, mut failed) = (Workspace::at(cargo::root())?, Vec::new());
    for package in workspace.published() {
        let features = package.features.keys().map(String::as_str).filter(|it| *it != "default");
        for feature in [""].into_iter().chain(features) {
            eprintln!("{} {feature}", package.name);
            let mut check = cargo(&["check", "--quiet", "--no-default-features"]);
            check.args(["--package", &package.name, "--features", feature]);
            failed.extend(cargo::run(&mut check).err().map(|error| error.to_string()));
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join("\nerror: "));
    eprintln!("Each crate and each feature builds alone.");
    Ok(())
}
