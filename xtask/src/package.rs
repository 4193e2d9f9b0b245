//! `cargo xtask package`: what a user gets from the registry, or from git, does the main job.

use crate::cargo::{self, Package, Workspace, cargo};
use crate::demo;
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const COMMAND: &str = "shredlog-cli";
const IN_EVERY_PACKAGE: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let builds = match args {
        [] => true,
        ["--no-build"] => false,
        _ => bail!("usage: cargo xtask package [--no-build]"),
    };
    let workspace = Workspace::at(cargo::root())?;
    let unpacked = pack_and_unpack(&workspace)?;
    let faults = Vec::from_iter(workspace.published().flat_map(|it| lacks(it, &unpacked)));
    ensure!(faults.is_empty(), "the packages are not complete:\n  {}", faults.join("\n  "));
    if builds {
        join(&workspace, &unpacked)?;
        let path = unpacked.join(COMMAND);
        demo::on_sample(install(&workspace, &["--path", &path.to_string_lossy()])?)?;
        let mut rest = cargo(&["check", "--workspace", "--all-features"]);
        cargo::run(in_shared_build(&workspace, &mut rest).current_dir(&unpacked))?;

        let url = format!("file://{}", cargo::root().display());
        let mut head = Command::new("git");
        let head = cargo::read(head.args(["rev-parse", "HEAD"]).current_dir(cargo::root()))?;
        demo::on_sample(install(&workspace, &["--git", &url, "--rev", head.trim(), COMMAND])?)?;
    }
    eprintln!("{} packages are in {}.", workspace.published().count(), out(&workspace).display());
    Ok(())
}

fn out(workspace: &Workspace) -> PathBuf {
    workspace.target_directory.join("package")
}

/// Cargo's own verification would build the crates below each package again, for each package.
fn pack_and_unpack(workspace: &Workspace) -> Result<PathBuf> {
    let mut pack = cargo(&["package", "--quiet", "--locked", "--allow-dirty", "--no-verify"]);
    cargo::run(pack.args(workspace.published().map(|it| format!("--package={}", it.name))))?;

    let unpacked = out(workspace).join("unpacked");
    _ = fs::remove_dir_all(&unpacked);
    for Package { name, version, .. } in workspace.published() {
        fs::create_dir_all(unpacked.join(name))?;
        let mut tar = Command::new("tar");
        // Without -m the files get a fixed old time, and an earlier build would pass for fresh.
        tar.arg("-xmzf").arg(out(workspace).join(format!("{name}-{version}.crate")));
        cargo::run(tar.arg("--strip-components=1").current_dir(unpacked.join(name)))?;
    }
    Ok(unpacked)
}

fn lacks(package: &Package, unpacked: &Path) -> Vec<String> {
    let fields = [
        ("description", package.description.is_some()),
        ("license", package.license.is_some()),
        ("rust-version", package.rust_version.is_some()),
        ("keywords", !package.keywords.is_empty()),
        ("categories", !package.categories.is_empty()),
    ];
    let files = IN_EVERY_PACKAGE.map(|it| (it, unpacked.join(&package.name).join(it).is_file()));
    let lacking = fields.into_iter().chain(files).filter(|(_, is_there)| !is_there);
    lacking.map(|(what, _)| format!("{} has no {what}", package.name)).collect()
}

/// Makes the packages a workspace in which each stands in for its place in the registry. It has our
/// versions and profiles, so that no dependency is built anew.
fn join(workspace: &Workspace, unpacked: &Path) -> Result<()> {
    let ours = fs::read_to_string(cargo::root().join("Cargo.toml"))?;
    let profiles = &ours[ours.find("[profile.").context("the manifest has no profiles")?..];
    let names = Vec::from_iter(workspace.published().map(|package| &package.name));
    let patches = String::from_iter(names.iter().map(|name| format!("{name}.path = '{name}'\n")));
    let manifest = format!("[workspace]\nresolver = '3'\nmembers = {names:?}\n");
    let manifest = format!("{manifest}[patch.crates-io]\n{patches}{profiles}");
    fs::write(unpacked.join("Cargo.toml"), manifest)?;
    fs::copy(cargo::root().join("Cargo.lock"), unpacked.join("Cargo.lock"))?;
    cargo::run(cargo(&["update", "--quiet", "--workspace"]).current_dir(unpacked))
}

/// Installs the command from `source`, and returns its path.
fn install(workspace: &Workspace, source: &[&str]) -> Result<PathBuf> {
    let root = out(workspace).join("installed");
    _ = fs::remove_dir_all(&root);
    let mut install = cargo(&[&["install", "--debug", "--locked"], source].concat());
    cargo::run(in_shared_build(workspace, &mut install).arg("--root").arg(&root))?;
    Ok(root.join("bin/shredlog"))
}

fn in_shared_build<'a>(workspace: &Workspace, cargo: &'a mut Command) -> &'a mut Command {
    cargo.env("CARGO_BUILD_BUILD_DIR", &workspace.build_directory);
    cargo.arg("--target-dir").arg(out(workspace).join("built"))
}
