//! The real command, in a folder of its own.

#![allow(dead_code, reason = "each test program uses a part of it")]

pub(crate) mod story;

use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_shredlog");

pub(crate) struct Shell {
    folder: TempDir,
    pub(crate) variables: Vec<(&'static str, String)>,
}

/// What a command said.
#[derive(Debug)]
pub(crate) struct Said {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Shell {
    pub(crate) fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: vec![("SHREDLOG_ACTOR", "dpo".into())] }
    }

    /// With data in `d` and keys in `k`.
    pub(crate) fn initialised() -> Self {
        let shell = Self::new();
        shell.ok("init --data d --keys k");
        shell
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Starts a line of `sh`, in which `shredlog` is the command and takes over the process.
    pub(crate) fn spawn(&self, line: &str) -> Child {
        let mut sh = Command::new("sh");
        sh.arg("-c").arg(format!("shredlog() {{ exec '{PROGRAM}' \"$@\"; }}; {line}"));
        sh.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(self.variables.clone());
        sh.current_dir(&self.folder).stdin(Stdio::piped());
        sh.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub(crate) fn sh(&self, line: &str) -> Said {
        self.spawn(line).wait_with_output().unwrap().into()
    }

    pub(crate) fn run(&self, args: &str) -> Said {
        self.sh(&format!("shredlog {args}"))
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, args: &str) -> Said {
        let mut child = self.spawn(&format!("shredlog {args}"));
        // A command that refuses may not read it all.
        _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn ok(&self, args: &str) -> String {
        self.run(args).exits(0).out
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{args} --json"))).unwrap()
    }

    #[track_caller]
    pub(crate) fn list(&self, args: &str) -> Vec<Value> {
        self.ok(&format!("{args} --json")).lines().map(|it| it.parse().unwrap()).collect()
    }

    /// Runs each line, and shows it with what it said.
    pub(crate) fn transcript(&self, lines: &[&str]) -> String {
        let show = |line: &&str| {
            let Said { code, out, .. } = self.sh(&format!("exec 2>&1; {line}"));
            let exit = code.filter(|code| *code != 0).map(|code| format!("[exit {code}]\n"));
            format!("$ {line}\n{out}{}\n", exit.unwrap_or_default())
        };
        lines.iter().map(show).collect()
    }

    /// The `--help` of every command and subcommand, by its words, as in "hold place".
    pub(crate) fn helps(&self) -> BTreeMap<String, String> {
        let (mut helps, mut unvisited) = (BTreeMap::new(), vec![String::new()]);
        while let Some(command) = unvisited.pop() {
            let help = self.ok(&format!("{command} --help"));
            let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
            let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
            let names = names.filter(|name| !["", "help"].contains(name));
            unvisited.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
            helps.insert(command, help);
        }
        helps
    }

    /// Whether any file under `name` holds `text`.
    pub(crate) fn holds(&self, name: &str, text: &str) -> bool {
        fn search(path: &Path, text: &[u8]) -> bool {
            match path.is_dir() {
                true => path.read_dir().unwrap().any(|it| search(&it.unwrap().path(), text)),
                false => memchr::memmem::find(&std::fs::read(path).unwrap(), text).is_some(),
            }
        }
        search(&self.path(name), text.as_bytes())
    }
}

impl From<Output> for Said {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [out, err] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        Self { code: status.code(), out, err }
    }
}

impl Said {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    /// Checks that it failed, and that its message has `words`.
    #[track_caller]
    pub(crate) fn fails(self, code: i32, words: &str) -> Self {
        assert!(self.err.contains(words), "{:?} lacks {words:?}", self.err);
        self.exits(code)
    }
}

/// `rows` lines of JSON, which name `people` in turn.
pub(crate) fn visits(rows: usize, people: usize) -> String {
    let line = |row| {
        let (person, padding) = (row % people, "lorem ipsum ".repeat(row % 40));
        format!(
            "{{\"subject\": {{\"reference\":\"Patient/{person}-secret\"}}, \"row\":{row}.0, \"note\":\"caf\\u00e9 é {padding}\"}}\n"
        )
    };
    (0..rows).map(line).collect()
}

pub(crate) const IMPORT: &str = "import visits.jsonl --scope-from '$.subject.reference'";

/// Takes a snapshot of a transcript.
#[allow(unused_macros, reason = "as for the rest")]
macro_rules! snapshot {
    ($transcript:expr) => {
        insta::with_settings!({ omit_expression => true, filters => vec![
            (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
            (r"[0-9a-f]{16,}", "[hex]"),
        ]}, { insta::assert_snapshot!($transcript) })
    };
}
#[allow(unused_imports, reason = "as for the rest")]
pub(crate) use snapshot;
