//! Playing a page's scene, in a folder and with servers that are thrown away.

use crate::page::{self, Page};
use crate::support::{PROGRAM, Said};
use shredlog_test_servers::{Minio, Postgres, Program, Vault};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

const SHOWN_LINES: usize = 40;

pub(crate) fn page_of(test: &str) -> &str {
    test.split("_on_").next().unwrap()
}

pub(crate) fn play(test: &str) {
    let (name, stage) = (page_of(test), tempfile::tempdir().unwrap());
    let page = Page::all().into_iter().find(|page| page.name() == name).unwrap();
    let blocks = stage.path().join("blocks");
    fs::create_dir(&blocks).unwrap();
    let played = page.blocks().into_iter().filter(|it| !it.is_rust() && it.language != "text");
    for (number, block) in played.enumerate() {
        fs::write(blocks.join(format!("{number:02}.{}", block.language)), block.code).unwrap();
    }

    let mut bash = Command::new("bash");
    bash.env_clear().env("PROGRAM", PROGRAM).env("CHECKOUT", page::root());
    let mut path = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    let mut add_tools_of = |it: Program| path.insert(0, it.locate().unwrap().with_file_name(""));
    let postgres = test.contains("postgres").then(|| Postgres::start().unwrap());
    if let Some(postgres) = &postgres {
        add_tools_of(Program::POSTGRES);
        bash.env("POSTGRES", postgres.url().trim_end_matches("/postgres"));
    }
    let vault = test.contains("vault").then(|| Vault::start().unwrap());
    if let Some(vault) = &vault {
        add_tools_of(Program::VAULT);
        bash.env("VAULT_ADDR", vault.address()).env("VAULT_TOKEN", vault.token());
    }
    let minio = test.contains("minio").then(|| Minio::start().unwrap());
    if let Some(minio) = &minio {
        bash.env("S3", minio.url("manual")).envs(minio.credentials());
    }
    bash.env("PATH", std::env::join_paths(path).unwrap()).current_dir(&stage).stdin(Stdio::null());

    let scenes = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/manual/scenes");
    bash.args(["-c", r#"source "$0/stage.bash"; source "$0/$1.bash""#]).arg(scenes).arg(name);
    let Said { code, err, .. } = bash.output().unwrap().into();
    let trace = Vec::from_iter(err.lines());
    assert_eq!(code, Some(0), "{}", trace[trace.len().saturating_sub(SHOWN_LINES)..].join("\n"));
    let left = blocks.read_dir().unwrap().count();
    assert_eq!(left, 0, "scenes/{name}.bash leaves out the last blocks of {}", page.path);
}
