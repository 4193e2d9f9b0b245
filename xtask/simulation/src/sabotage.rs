//! Bugs that are put in on purpose, in a copy of the sources, to show that the simulation finds them.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names the one bug that is switched on in the sabotaged build.
pub const SWITCH: &str = "SHREDLOG_SABOTAGE";

/// One entry of `sabotage.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sabotage {
    /// The file, under `crates`.
    file: PathBuf,
    /// Text that is in it exactly once.
    old: String,
    /// What replaces it. `ON` is true while this bug is switched on, and `OLD` is the old text.
    new: String,
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("it lies in xtask")
}

/// Every bug, by name.
pub fn table() -> Result<BTreeMap<String, Sabotage>> {
    Ok(toml::from_str(include_str!("../sabotage.toml"))?)
}

/// Each file that has a bug, with all of them put in. It fails if one no longer fits its file.
pub fn sabotaged_files() -> Result<BTreeMap<PathBuf, String>> {
    let mut files = BTreeMap::new();
    for (name, Sabotage { file, old, new }) in table()? {
        let file = Path::new("crates").join(file);
        let source = match files.remove(&file) {
            Some(changed) => changed,
            None => fs::read_to_string(workspace().join(&file)).context(name.clone())?,
        };
        let count = source.matches(&old).count();
        ensure!(count == 1, "{name}: {} has {count} times, and not once: {old}", file.display());
        let is_on = format!("std::env::var({SWITCH:?}).is_ok_and(|it| it == {name:?})");
        files.insert(file, source.replace(&old, &new.replace("ON", &is_on).replace("OLD", &old)));
    }
    Ok(files)
}

/// Builds the simulation from sabotaged sources, and gives the program's path.
pub fn build() -> Result<PathBuf> {
    let (folder, mut changed) = (workspace().join("target/sabotage"), sabotaged_files()?);
    // Another version keeps the two builds apart, should they share a folder.
    let manifest = fs::read_to_string(workspace().join("Cargo.toml"))?;
    let version = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"));
    changed.insert("Cargo.toml".into(), manifest.replacen(version, &format!("{version}+bugs"), 1));
    for part in ["Cargo.toml", "Cargo.lock", "README.md", "crates", "conformance", "xtask"] {
        copy(Path::new(part), &folder, &changed)?;
    }
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--quiet", "--release", "--target-dir=target", "--package"]);
    let status = cargo.arg(env!("CARGO_PKG_NAME")).current_dir(&folder).status()?;
    ensure!(status.success(), "the sabotaged sources in {} do not build", folder.display());
    Ok(folder.join("target/release").join(env!("CARGO_PKG_NAME")))
}

/// A file that is the same as last time is left alone, so that it is not built again.
fn copy(path: &Path, folder: &Path, changed: &BTreeMap<PathBuf, String>) -> Result<()> {
    let (from, to) = (workspace().join(path), folder.join(path));
    if from.is_dir() {
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            if name != "target" {
                copy(&path.join(name), folder, changed)?;
            }
        }
        return Ok(());
    }
    let content = changed.get(path).map_or_else(|| fs::read(from), |it| Ok(it.clone().into()))?;
    if fs::read(&to).ok().as_ref() != Some(&content) {
        fs::create_dir_all(to.parent().unwrap_or(folder))?;
        fs::write(to, content)?;
    }
    Ok(())
}
