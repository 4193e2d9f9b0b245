//! `cargo xtask demo`: the real command, in a folder that is thrown away, with each step printed.

use crate::cargo::{self, Workspace, cargo};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

const SHOWN_LINES: usize = 8;
const SHOWN_WIDTH: usize = 110;
const DONE: i32 = 0;
const ERASED: i32 = 3;

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let (file, flags) = match args {
        [] => sample(),
        [file, flags @ ..] if flags.iter().any(|flag| flag.starts_with("--scope-from")) => {
            (std::path::absolute(file)?, flags)
        }
        _ => bail!("say `cargo xtask demo`, or `cargo xtask demo FILE --scope-from PATH`"),
    };
    cargo::run(&mut cargo(&["build", "--package", "shredlog-cli"]))?;
    let program = Workspace::at(cargo::root())?.target_directory.join("debug/shredlog");
    Demo { program, folder: TempDir::new()? }.tell(&file, flags)
}

/// The same, with another build of the command.
pub(crate) fn on_sample(program: PathBuf) -> Result<()> {
    let (file, flags) = sample();
    Demo { program, folder: TempDir::new()? }.tell(&file, flags)
}

fn sample() -> (PathBuf, &'static [&'static str]) {
    (cargo::root().join("xtask/demo/visits.jsonl"), &["--scope-from", "patient"])
}

struct Demo {
    program: PathBuf,
    folder: TempDir,
}

impl Demo {
    fn tell(&self, file: &Path, flags: &[&str]) -> Result<()> {
        println!("\n# The data and the keys go in separate folders.");
        self.show(DONE, &["init", "--data", "d", "--keys", "k"])?;
        println!("\n# Each row is sealed under the key of the person that it names.");
        self.show(DONE, &[&["import", &*file.to_string_lossy()], flags].concat())?;
        let scopes = self.ask(&["scope", "list"])?;
        let owners = scopes.iter().filter(|scope| scope["streams"] != 0);
        let person = owners.filter_map(|scope| scope["scope"].as_str()).min();
        let person = person.context("the file has no rows")?;
        let streams = &self.ask(&["scope", "show", person])?[0]["stream_list"];
        let stream = streams[0]["name"].as_str().filter(|name| *name != "main");
        let stream = stream.into_iter().flat_map(|name| ["--stream", name]);
        let read: Vec<&str> = ["read", person].into_iter().chain(stream).collect();
        self.show(DONE, &read)?;

        println!("\n# Someone takes a backup.\n$ cp -r d backup");
        cargo::run(Command::new("cp").args(["-r", "d", "backup"]).current_dir(&self.folder))?;
        println!("\n# The person asks to be forgotten.");
        let why = ["--reason", "request 17", "--actor", "dpo"];
        let flags = ["--case-variants", "ignore", "--receipt", "r", "--yes"];
        self.show(DONE, &[&["erase", person], &why[..], &flags].concat())?;

        println!("\n# Their records no longer open, not even in the backup. The others still do.");
        self.show(ERASED, &read)?;
        self.show(ERASED, &[&read[..], &["--data", "backup"]].concat())?;
        self.show(DONE, &["read", "--all", "--data", "backup"])?;
        println!("\n# Both chains verify. That needs no keys.");
        self.show(DONE, &["verify"])?;
        self.show(DONE, &["verify", "--data", "backup"])?;
        println!("\n# Anyone with the public key can check the receipt, offline.");
        let key = self.ask(&["init"])?.remove(0)["public_key"].take();
        self.show(DONE, &["receipt", "verify", "r", "--public-key", key.as_str().unwrap_or("")])?;

        println!("\n# A new write is refused, until a new key is allowed.");
        self.show(ERASED, &["append", person])?;
        self.show(DONE, &["allow", person, "--reason", "new consent", "--actor", "dpo"])?;
        self.show(DONE, &["append", person])?;
        println!("\n# The demo's folder is now removed.");
        Ok(())
    }

    /// Runs a step, prints the start of what it says, and checks its exit code.
    fn show(&self, exit_code: i32, args: &[&str]) -> Result<()> {
        println!("$ shredlog {}", shlex::try_join(args.iter().copied())?);
        let Output { status, stdout, stderr } = self.output(args)?;
        let said = String::from_utf8([stdout, stderr].concat())?;
        let shown = if status.code() == Some(exit_code) { SHOWN_LINES } else { usize::MAX };
        for line in said.lines().take(shown) {
            let cut = line.char_indices().nth(SHOWN_WIDTH).filter(|_| shown == SHOWN_LINES);
            let line = cut.map_or(line.to_owned(), |(at, _)| format!("{}…", &line[..at]));
            println!("{}", line.replace(char::is_control, " "));
        }
        if let more @ 1.. = said.lines().count().saturating_sub(shown) {
            println!("… and {more} more lines");
        }
        ensure!(status.code() == Some(exit_code), "the step ended with {status}");
        Ok(())
    }

    fn ask(&self, args: &[&str]) -> Result<Vec<Value>> {
        let output = self.output(&[args, &["--json"]].concat())?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .collect::<Result<_, _>>()?)
    }

    /// The user's own variables could point the demo at real data.
    fn output(&self, args: &[&str]) -> Result<Output> {
        Ok(Command::new(&self.program).args(args).env_clear().current_dir(&self.folder).output()?)
    }
}
