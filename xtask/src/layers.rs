//! `cargo xtask layers`: crates depend only downward.

use crate::cargo::{self, Dependency, Workspace, cargo};
use anyhow::{Result, ensure};

/// The layers from the bottom up. A crate depends only on those listed before it.
const LAYERS: &[&[&str]] = &[
    &["tenancy", "envelope", "retention", "fields", "derive"],
    &["store", "keyring"],
    &["journal", "rings", TESTKIT, "fence"],
    &["scopes"],
    &["records", "blob", "state"],
    &["copies", "erasure", "audit"],
    &[FACADE],
    PROGRAMS,
];
const PROGRAMS: &[&str] = &["server", "cli"];
const ADAPTERS: &[&str] = &["redb", "keyfile", "postgres", "vault", "objects"];
/// All that an adapter may depend on.
const INTERFACES: &[&str] = &["tenancy", "envelope", "store", "keyring"];
const FACADE: &str = "shredlog";
const KIT: &str = "conformance";
const TESTKIT: &str = "testkit";

/// What a package must not compile with its default features, however indirectly. A name stands
/// for every crate whose name starts with it.
const ABSENT: &[(&str, &str, &[&str])] = &[
    ("shredlog-tenancy", "async runtime", &["tokio"]),
    ("shredlog-envelope", "async runtime", &["tokio"]),
    ("shredlog-journal", "cipher", CIPHERS),
    ("shredlog-redb", "cipher", CIPHERS),
    ("shredlog", "Postgres, HTTP or S3 code", NETWORKED),
    ("shredlog", "ring that keeps its keys in memory", &["shredlog-testkit"]),
    (
        "shredlog-conformance",
        "adapter",
        &[
            "shredlog-redb",
            "shredlog-keyfile",
            "shredlog-objects",
            "shredlog-postgres",
            "shredlog-vault",
        ],
    ),
];
const CIPHERS: &[&str] = &["shredlog-envelope", "aes", "xaes", "aead", "cipher", "chacha"];
const NETWORKED: &[&str] =
    &["tokio-postgres", "postgres", "hyper", "http", "rustls", "reqwest", "object_store"];

pub(crate) fn run() -> Result<()> {
    let workspace = Workspace::at(cargo::root())?;
    let mut faults = misplaced(&workspace);
    for (package, what, names) in ABSENT {
        let found = compiled_by(package, names)?;
        if !found.is_empty() {
            faults.push(format!("{package} must compile no {what}, but has {}", found.join(", ")));
        }
    }
    ensure!(faults.is_empty(), "the layers are broken:\n  {}", faults.join("\n  "));
    eprintln!("Every crate depends only downward.");
    Ok(())
}

/// The crates that `package` compiles and whose names start with one of `names`.
fn compiled_by(package: &str, names: &[&str]) -> Result<Vec<String>> {
    let tree = ["tree", "--quiet", "--edges=normal", "--prefix=none", "--package", package];
    let tree = cargo::read(&mut cargo(&tree))?;
    let crates = tree.lines().filter_map(|line| line.split(' ').next());
    let found = crates.filter(|it| names.iter().any(|name| it.starts_with(name)));
    Ok(found.map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}

/// Each published crate that has no layer, and each dependency that its layer forbids. Tests may
/// depend on anything.
fn misplaced(workspace: &Workspace) -> Vec<String> {
    let is_ours = |name: &str| workspace.packages.iter().any(|package| package.name == name);
    let mut faults = Vec::new();
    for package in workspace.published() {
        let from = short(&package.name);
        if height(from).is_none() && !ADAPTERS.contains(&from) && from != KIT {
            faults.push(format!("{} has no layer: add it to {}", package.name, file!()));
            continue;
        }
        for on in &package.dependencies {
            if on.kind.as_deref() != Some("dev") && is_ours(&on.name) && !may_depend(from, on) {
                faults.push(format!("{} must not depend on {}", package.name, on.name));
            }
        }
    }
    faults.sort();
    faults
}

fn may_depend(from: &str, on: &Dependency) -> bool {
    let to = short(&on.name);
    let is_a_feature_of_the_facade = from == FACADE && on.optional;
    match to {
        _ if ADAPTERS.contains(&from) => INTERFACES.contains(&to),
        _ if ADAPTERS.contains(&to) => is_a_feature_of_the_facade || PROGRAMS.contains(&from),
        TESTKIT => is_a_feature_of_the_facade,
        _ if from == KIT => height(to).is_some_and(|to| Some(to) <= height(FACADE)),
        _ => height(to).is_some_and(|to| Some(to) < height(from)),
    }
}

fn height(name: &str) -> Option<usize> {
    LAYERS.iter().copied().flatten().position(|&other| other == name)
}

fn short(package: &str) -> &str {
    package.strip_prefix("shredlog-").unwrap_or(package)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    /// The faults of a workspace of empty crates, each given as its name and its manifest's end.
    fn faults(crates: &[(&str, &str)]) -> Result<Vec<String>> {
        let root = tempfile::tempdir()?;
        fs::write(
            root.path().join("Cargo.toml"),
            "[workspace]\nresolver = '3'\nmembers = ['c/*']",
        )?;
        for (name, rest) in crates {
            let folder = root.path().join("c").join(name);
            fs::create_dir_all(folder.join("src"))?;
            fs::write(folder.join("src/lib.rs"), "")?;
            let package = format!("name = 'shredlog-{name}'\nversion = '0.1.0'\nedition = '2024'");
            fs::write(folder.join("Cargo.toml"), format!("[package]\n{package}\n{rest}"))?;
        }
        Ok(misplaced(&Workspace::at(root.path())?))
    }

    fn depends(table: &str, on: &str) -> String {
        format!("[{table}]\nshredlog-{on}.path = '../{on}'")
    }

    #[test]
    fn cnf_5_each_forbidden_dependency_is_caught() -> Result<()> {
        let forbidden = [
            ("store", "journal"),
            ("store", "keyring"),
            ("redb", "rings"),
            ("journal", "redb"),
            ("conformance", "redb"),
            ("erasure", "testkit"),
            ("cli", "conformance"),
        ];
        for (from, to) in forbidden {
            let found = faults(&[(from, &depends("dependencies", to)), (to, "")])?;
            assert_eq!(found, [format!("shredlog-{from} must not depend on shredlog-{to}")]);
            let in_tests = faults(&[(from, &depends("dev-dependencies", to)), (to, "")])?;
            assert!(in_tests.is_empty(), "{in_tests:?}");
        }
        Ok(())
    }

    #[test]
    fn cnf_5_downward_and_leftward_are_allowed() -> Result<()> {
        for (from, to) in [("journal", "store"), ("keyring", "store"), ("vault", "keyring")] {
            let found = faults(&[(from, &depends("dependencies", to)), (to, "")])?;
            assert!(found.is_empty(), "{found:?}");
        }
        Ok(())
    }

    #[test]
    fn cnf_5_a_new_crate_needs_a_layer() -> Result<()> {
        assert!(faults(&[("novel", "")])?[0].starts_with("shredlog-novel has no layer"));
        assert!(faults(&[("novel", "publish = false")])?.is_empty());
        Ok(())
    }

    #[test]
    fn each_name_of_networked_code_is_one_that_the_command_compiles() -> Result<()> {
        let found = compiled_by("shredlog-cli", NETWORKED)?;
        for name in NETWORKED {
            assert!(found.iter().any(|it| it.starts_with(name)), "{name}");
        }
        Ok(())
    }

    #[test]
    fn cnf_5_an_indirect_cipher_is_found() -> Result<()> {
        assert!(compiled_by("shredlog-rings", CIPHERS)?.contains(&"aes".to_owned()));
        assert!(compiled_by("shredlog-journal", CIPHERS)?.is_empty());
        Ok(())
    }
}
