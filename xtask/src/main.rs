//! The chores of the workspace, run as `cargo xtask TASK`.

mod bench;
mod cargo;
mod clauses;
mod conformance;
mod demo;
mod features;
mod layers;
mod package;
mod service;
mod simulate;
mod test;

use anyhow::{Result, bail};
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  demo [FILE --scope-from PATH]   Import, back up and erase with the real command, step by step
  bench [ROW...] [--json]         Run shredlog and its peers on the same work
  survey [STORY...] [--on STORE]  Time every feature through the library, the command and HTTP
  test                            Run every test, with throwaway servers
  conformance [BACKEND] [--json]  Run the conformance kit on every adapter, and print a matrix
  openapi                         Test a running service against its OpenAPI document, with schemathesis
  scale-out [SECONDS]             Load three instances on two databases, while killing and erasing
  simulate [--seeds N|--seed S]   Run the library over backends that fail, or replay one seed
  simulate --sabotage             Put bugs in on purpose, and require the simulation to find each
  freeze                          Write this version's files, which every later one must open
  layers                          Check that crates depend only downward
  clauses                         Check that each clause of the guarantees has a test
  features                        Check that each crate, and each feature, builds alone
  package [--no-build]            Pack every crate, and try the command as installed from them and from git";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    match args {
        ["demo", args @ ..] => demo::run(args),
        ["bench", args @ ..] => bench::run(args),
        ["test"] => test::run(),
        ["conformance", args @ ..] => conformance::run(args),
        ["openapi" | "scale-out", ..] => service::run(args),
        ["survey", args @ ..] => bench::survey(args),
        ["simulate", args @ ..] => simulate::run(args),
        ["freeze"] => cargo::run(&mut cargo::cargo(&["run", "--package=shredlog-frozen"])),
        ["layers"] => layers::run(),
        ["clauses"] => clauses::run(),
        ["features"] => features::run(),
        ["package", args @ ..] => package::run(args),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("there is no task {:?}\n\n{USAGE}", args.join(" ")),
    }
}
