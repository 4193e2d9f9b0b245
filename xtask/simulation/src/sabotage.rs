//! Bugs that are put in on purpose, in a copy of the sources, to show that each is found.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names the one bug that is switched on in the sabotaged build.
const SWITCH: &str = "SHREDLOG_SABOTAGE";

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
    /// The test that must fail, for a bug that the simulation cannot meet.
    pub test: Option<Test>,
}

/// An ordinary test, written `FILE::FUNCTION`, with the file under `crates`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Test {
    file: String,
    /// The function's name.
    pub name: String,
}

impl TryFrom<String> for Test {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (file, name) = text.split_once("::").ok_or("a test is written FILE::FUNCTION")?;
        Ok(Self { file: file.into(), name: name.into() })
    }
}

impl Test {
    fn package(&self) -> String {
        match self.file.split('/').next().unwrap_or_default() {
            "shredlog" => "shredlog".into(),
            folder => format!("shredlog-{folder}"),
        }
    }

    fn exists(&self) -> bool {
        let source = fs::read_to_string(workspace().join("crates").join(&self.file));
        source.is_ok_and(|source| source.contains(&format!("fn {}(", self.name)))
    }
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
    for (name, Sabotage { file, old, new, test }) in table()? {
        ensure!(test.as_ref().is_none_or(Test::exists), "{name}: there is no {test:?}");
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

/// A copy of the sources that has every bug, each switched off.
#[derive(Debug)]
pub struct Sabotaged {
    folder: PathBuf,
    /// Those that have a test in the table. Cargo gets all each time, so that it builds them once.
    packages: BTreeSet<String>,
}

impl Sabotaged {
    /// Makes the copy, or brings it up to date.
    pub fn new() -> Result<Self> {
        let (folder, mut changed) = (workspace().join("target/sabotage"), sabotaged_files()?);
        // Another version keeps the two builds apart, should they share a folder.
        let manifest = fs::read_to_string(workspace().join("Cargo.toml"))?;
        let version = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"));
        changed
            .insert("Cargo.toml".into(), manifest.replacen(version, &format!("{version}+bugs"), 1));
        for part in ["Cargo.toml", "Cargo.lock", "README.md", "crates", "conformance", "xtask"] {
            copy(Path::new(part), &folder, &changed)?;
        }
        let tests = table()?.into_values().filter_map(|bug| bug.test);
        Ok(Self { folder, packages: tests.map(|test| test.package()).collect() })
    }

    fn cargo(&self, command: &str) -> Command {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args([command, "--target-dir=target"]).current_dir(&self.folder);
        cargo
    }

    /// Builds the simulation, which [`simulate`](Self::simulate) needs.
    pub fn build(&self) -> Result<()> {
        let package = ["--quiet", "--release", "--package", env!("CARGO_PKG_NAME")];
        let is_built = self.cargo("build").args(package).status()?.success();
        ensure!(is_built, "the sabotaged sources in {} do not build", self.folder.display());
        Ok(())
    }

    /// What the first of so many seeds that finds anything says, with `bug` switched on.
    pub fn simulate(&self, bug: &str, seeds: u64) -> Result<Option<String>> {
        let mut run = Command::new(self.folder.join("target/release").join(env!("CARGO_PKG_NAME")));
        let output = run.args(["--seeds", &seeds.to_string()]).env(SWITCH, bug).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let finding = said.lines().find(|line| line.starts_with("seed ")).map(String::from);
        ensure!(finding.is_some() || output.status.success(), "{bug} did not run: {said}");
        Ok(finding)
    }

    /// Whether `test` passes with `bug` switched on. It is an error if it does not run.
    pub fn passes(&self, test: &Test, bug: &str) -> Result<bool> {
        let mut run = self.cargo("test");
        run.args(self.packages.iter().flat_map(|package| ["--package", package]));
        let output = run.args(["--tests", "--", &test.name]).env(SWITCH, bug).output()?;
        let said = String::from_utf8_lossy(&output.stdout);
        let ended = |how: &str| said.contains(&format!("{} ... {how}\n", test.name));
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(ended("ok") != ended("FAILED"), "{} did not run: {errors}", test.name);
        Ok(ended("ok"))
    }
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
