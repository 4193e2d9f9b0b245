//! `cargo xtask test`.

use crate::cargo::{self, Workspace, cargo};
use crate::conformance::MATRIX;
use crate::{clauses, layers};
use anyhow::{Error, Result, bail};
use shredlog_test_servers::Program;
use std::collections::BTreeSet;

/// A server is needed by the package `shredlog-NAME`, by every test target called `NAME`, and by
/// each test, and each backend of the matrix, that has `NAME` in its name.
const SERVERS: [(&str, &[Program]); 3] = [
    ("postgres", &[Program::POSTGRES, Program::PGBOUNCER]),
    ("vault", &[Program::VAULT]),
    ("minio", &[Program::MINIO]),
];

pub(crate) fn run() -> Result<()> {
    let missing = missing_servers();
    if let Some((server, error)) = missing.first()
        && std::env::var("CI").is_ok_and(|ci| ci == "true")
    {
        bail!("with CI=true the {server} tests must run, but {error:#}");
    }

    let workspace = Workspace::at(cargo::root())?;
    let names: Vec<&str> = missing.iter().map(|(server, _)| *server).collect();
    let mut outcomes = vec![layers::run(), clauses::run()];
    for args in cargo_runs(&workspace, &names) {
        outcomes.push(cargo::run(cargo(&[]).args(args)));
    }

    for (server, error) in &missing {
        eprintln!("\nThe {server} tests did not run: {error:#}");
    }
    let failures: Vec<String> =
        outcomes.into_iter().filter_map(Result::err).map(|it| format!("{it:#}")).collect();
    if !failures.is_empty() {
        bail!("{}", failures.join("\nerror: "));
    }
    eprintln!("\n{} passed.", if missing.is_empty() { "Every test" } else { "Every other test" });
    Ok(())
}

/// Installs what can be installed, so that no test has to wait for it.
fn missing_servers() -> Vec<(&'static str, Error)> {
    let missing = |(server, programs): (_, &[Program])| {
        Some((server, programs.iter().find_map(|program| program.locate().err())?))
    };
    SERVERS.into_iter().filter_map(missing).collect()
}

/// The arguments of each run of cargo. Those on the workspace select the same packages and
/// features, so that they share one build.
fn cargo_runs(workspace: &Workspace, missing: &[&str]) -> [Vec<String>; 4] {
    let mut excluded: Vec<String> =
        missing.iter().map(|server| format!("shredlog-{server}")).collect();
    excluded.retain(|name| workspace.packages.iter().any(|package| package.name == *name));
    let in_workspace = |args: Vec<String>| {
        let common = ["test", "--workspace", "--all-features", "--no-fail-fast"].map(String::from);
        let exclusions = excluded.iter().map(|package| format!("--exclude={package}"));
        common.into_iter().chain(exclusions).chain(args).collect()
    };

    let packages = workspace.packages.iter().filter(|package| !excluded.contains(&package.name));
    let targets = packages.flat_map(|package| &package.targets).filter(|it| it.kind == ["test"]);
    let mut tests: BTreeSet<&str> = targets.map(|target| &*target.name).collect();
    tests.retain(|name| *name != MATRIX && !missing.contains(name));
    let tests = tests.iter().map(|name| format!("--test={name}"));
    let skips: Vec<String> = missing.iter().map(|server| format!("--skip={server}")).collect();

    let words = |words: &str| words.split(' ').map(String::from).collect::<Vec<_>>();
    let target_dir = format!("--target-dir={}", workspace.target_directory.display());
    [
        in_workspace(
            [words("--lib --bins --examples"), tests.collect(), words("--"), skips.clone()]
                .concat(),
        ),
        in_workspace([words(&format!("--test={MATRIX} -- --matrix")), skips].concat()),
        in_workspace(words("--doc")),
        [words("test --manifest-path=conformance/sqlite/Cargo.toml"), vec![target_dir]].concat(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_without(missing: &[&str]) -> Result<[String; 4]> {
        Ok(cargo_runs(&Workspace::at(cargo::root())?, missing).map(|args| args.join(" ") + " "))
    }

    #[test]
    fn with_every_server_nothing_is_left_out() -> Result<()> {
        let runs = runs_without(&[])?;
        assert!(runs[0].contains("--test=postgres ") && runs[0].contains("--test=vault "));
        assert!(runs.iter().all(|run| !run.contains("--exclude") && !run.contains("--skip")));
        Ok(())
    }

    #[test]
    fn a_missing_server_takes_out_its_own_tests_alone() -> Result<()> {
        let [tests, matrix, docs, _] = runs_without(&["vault"])?;
        assert!(tests.contains("--test=postgres ") && !tests.contains("--test=vault "));
        assert!(matrix.ends_with("-- --matrix --skip=vault "));
        assert!([tests, docs].iter().all(|run| run.contains("--exclude=shredlog-vault ")));
        Ok(())
    }
}
