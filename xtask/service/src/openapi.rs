//! schemathesis makes requests from the OpenAPI document, and checks each answer against it.

use anyhow::{Context, Result, ensure};
use shredlog::access::{Grant, Grants};
use shredlog_test_servers::Site;
use std::path::PathBuf;
use std::process::Command;

const VERSION: &str = "4.32.5";

/// A schema cannot say that a reason must not hold a name, or count a name's length in bytes, so some
/// requests that fit it are rightly refused. A random tenant would get only refusals, and a control
/// character in a header is no HTTP.
const CONFIG: &str = r#"
seed = 1
generation.max-examples = 25
generation.database = "none"
checks.positive_data_acceptance.enabled = false
generation.exclude-header-characters = "CONTROLS"
parameters."header.shredlog-tenant" = "default"
parameters."header.shredlog-scope" = "subject:files"
"#;

pub(crate) fn run() -> Result<()> {
    let (program, site) = (install()?, Site::embedded()?);
    let grants = Grants::from_iter(Grant::ALL);
    let token = site.run(&format!("token create schemathesis --grant {grants}"))?;
    std::fs::write(site.path().join("rows"), r#"{"who":"ada@example.org"}"#)?;
    site.run("import rows --scope-from who")?;
    let controls = (0..32).chain([127]).map(|code| format!("\\u{code:04x}"));
    let config = CONFIG.replace("CONTROLS", &String::from_iter(controls));
    std::fs::write(site.path().join("schemathesis.toml"), config)?;

    let instance = site.serve()?;
    // The copies come last, since every erasure would wait for one that is registered at random.
    for routes in ["--exclude-path-regex=^/v1/copies", "--include-path-regex=^/v1/copies"] {
        let mut run = Command::new(&program);
        run.current_dir(site.path()).env("NO_PROXY", "127.0.0.1");
        run.args(["run", &format!("{}/openapi.json", instance.url), routes]);
        run.args(["--phases=examples,coverage,fuzzing", "--warnings=off"]);
        let status = run.arg(format!("--header=Authorization: Bearer {token}")).status()?;
        ensure!(status.success(), "the service and its document disagree");
    }
    drop(instance);
    site.run("verify").map(drop)
}

/// Installs schemathesis into `target/tools`, unless it is there.
fn install() -> Result<PathBuf> {
    let home = std::env::current_exe()?.with_file_name(format!("../tools/schemathesis-{VERSION}"));
    let program = home.join("bin/schemathesis");
    if !program.exists() {
        let made = Command::new("python3").args(["-m", "venv"]).arg(&home).status();
        ensure!(made.context("this needs python3")?.success(), "this needs Python's venv module");
        let mut pip = Command::new(home.join("bin/pip"));
        let status =
            pip.args(["install", "--quiet", &format!("schemathesis=={VERSION}")]).status()?;
        ensure!(status.success(), "cannot install schemathesis");
    }
    Ok(program)
}
