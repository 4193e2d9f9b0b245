//! `cargo xtask clauses`: each clause of the guarantees has a test that names it.

use crate::cargo;
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

const GUARANTEES: &str = "docs/guarantees.md";

pub(crate) fn run() -> Result<()> {
    let guarantees = fs::read_to_string(cargo::root().join(GUARANTEES))?;
    let clauses = clauses(&guarantees);
    ensure!(!clauses.is_empty(), "{GUARANTEES} has no line that starts like `- **TEN-1**`");
    let mut tests = Vec::new();
    for folder in ["crates", "conformance", "xtask"] {
        tests.extend(tests_under(&cargo::root().join(folder))?);
    }
    let untested = untested(&clauses, &tests);
    ensure!(
        untested.is_empty(),
        "no test names {}. A test for TEN-1 has `ten_1_` in its name",
        untested.join(", ")
    );
    eprintln!("Each of the {} clauses has a test.", clauses.len());
    Ok(())
}

fn clauses(guarantees: &str) -> Vec<&str> {
    guarantees.lines().filter_map(|line| line.strip_prefix("- **")?.split("**").next()).collect()
}

fn untested<'a>(clauses: &[&'a str], tests: &[String]) -> Vec<&'a str> {
    let is_tested = |clause: &str| {
        let words = format!("_{}_", clause.to_lowercase().replace('-', "_"));
        tests.iter().any(|test| format!("_{test}").contains(&words))
    };
    clauses.iter().copied().filter(|clause| !is_tested(clause)).collect()
}

fn tests_under(path: &Path) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if path.extension().is_some_and(|extension| extension == "rs") {
        found = tests_in(&fs::read_to_string(path)?);
    } else if path.is_dir() && !path.ends_with("target") {
        for entry in path.read_dir()? {
            found.extend(tests_under(&entry?.path())?);
        }
    }
    Ok(found)
}

/// The names of the tests that run. It goes by the lines that rustfmt makes, since a parser would
/// not see into `proptest!`.
fn tests_in(source: &str) -> Vec<String> {
    let (mut names, mut is_test, mut is_ignored) = (Vec::new(), false, false);
    for line in source.lines().map(str::trim) {
        is_test |= line == "#[test]" || line.starts_with("#[tokio::test");
        is_ignored |= line.starts_with("#[ignore");
        if let Some(signature) = line.trim_start_matches("async ").strip_prefix("fn ") {
            if is_test && !is_ignored {
                names.extend(signature.split('(').next().map(String::from));
            }
            (is_test, is_ignored) = (false, false);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_a_test_that_runs_counts() {
        let guarantees: String = (1..=6).map(|n| format!("- **ABC-{n}** A promise.\n")).collect();
        let source = [
            "#[tokio::test]\nasync fn abc_1_and_abc_2_hold() {}",
            "fn abc_3_is_only_a_helper() {}",
            "#[test]\n#[ignore]\nfn abc_4_does_not_run() {}",
            "/// ABC-5\n#[test]\nfn abc_60_is_another_clause() {}",
        ];
        let untested = untested(&clauses(&guarantees), &tests_in(&source.join("\n")));
        assert_eq!(untested, ["ABC-3", "ABC-4", "ABC-5", "ABC-6"]);
    }
}
