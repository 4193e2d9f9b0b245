//! Tests of the examples in `--help`.

use crate::Arguments;
use clap::{Command, CommandFactory};

/// Words that stand for what an earlier command printed, and a value of each one's shape.
const PLACEHOLDERS: [(&str, &str); 4] = [
    ("KEY", "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"),
    ("ADDRESS", "0000000000000000000000000000000000000000000000000000000000000000"),
    ("LAST_POSITION", "17"),
    ("PSEUDONYM", "000000000000000000000000000000000000000000000000"),
];

/// The arguments of each call of `shredlog` in the help's examples.
fn calls(help: &str) -> Vec<Vec<String>> {
    let lines = help.lines().skip_while(|line| !matches!(*line, "Example:" | "Examples:")).skip(1);
    let lines: Vec<_> =
        lines.take_while(|line| line.starts_with("  ") || line.is_empty()).collect();
    let lines = lines.join("\n").replace("\\\n", "");
    let filled = |word: &String| {
        let placeholder = PLACEHOLDERS.iter().find(|(name, _)| name == word);
        placeholder.map_or(word.clone(), |(_, value)| value.to_string())
    };
    let mut calls = Vec::new();
    for line in lines.lines() {
        let words = shlex::split(line).unwrap_or_else(|| panic!("no shell can read {line:?}"));
        let commands = words.split(|word| matches!(&**word, "|" | "&&" | "&" | "<" | ">"));
        let ours = commands.filter(|words| words.first().is_some_and(|it| it == "shredlog"));
        calls.extend(ours.map(|words| words.iter().map(filled).collect()));
    }
    calls
}

fn faults(command: &mut Command, path: &[String]) -> Vec<String> {
    let path = [path, &[command.get_name().to_owned()]].concat();
    let calls = calls(&command.render_long_help().to_string());
    let mut found = Vec::new();
    if !calls.iter().any(|call| call.starts_with(&path)) {
        found.push(format!("`{} --help` has no example of it", path.join(" ")));
    }
    for call in calls {
        if let Err(error) = Arguments::command().try_get_matches_from(&call) {
            found.push(format!("`{}` does not parse: {error}", call.join(" ")));
        }
    }
    for subcommand in command.get_subcommands_mut().filter(|it| it.get_name() != "help") {
        found.extend(faults(subcommand, &path));
    }
    found
}

#[test]
fn every_command_has_an_example_that_parses() {
    let faults = faults(&mut Arguments::command(), &[]);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_missing_or_stale_example_is_found() {
    let found = |help| faults(&mut Command::new("ledger").after_help(help), &["shredlog".into()]);
    assert!(found("Example:\n  shredlog ledger --json | head").is_empty());
    assert!(found("Example:\n  shredlog verify")[0].contains("no example"));
    assert!(found("Example:\n  true && shredlog ledger --jsno")[0].contains("does not parse"));
}
