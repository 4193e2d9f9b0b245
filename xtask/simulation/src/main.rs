//! `cargo xtask simulate`.

use anyhow::{Result, bail, ensure};
use shredlog_simulation::{Simulation, sabotage};
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::{Command, ExitCode};

const USAGE: &str = "\
Usage: cargo xtask simulate [--seeds N [--from S]]   Run N seeds, 10,000 by default
       cargo xtask simulate --seed S                 Replay one, and print each step
       cargo xtask simulate --sabotage [NAME...]     Put bugs in on purpose, and find each";

/// Each bug that is put in must be found within this many seeds.
const SEEDS_FOR_A_BUG: &str = "20000";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&Vec::from_iter(args.iter().map(String::as_str))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    match args {
        [] => explore(0..10_000),
        ["--seeds", count] => explore(0..count.parse()?),
        ["--seeds", count, "--from", first] => {
            let first: u64 = first.parse()?;
            explore(first..first.saturating_add(count.parse()?))
        }
        ["--seed", seed] => replay(seed.parse()?),
        ["--sabotage", names @ ..] => find_bugs(names),
        _ => bail!(USAGE),
    }
}

fn explore(seeds: Range<u64>) -> Result<()> {
    let (simulation, mut counts) = (Simulation::new()?, BTreeMap::<_, u64>::new());
    for seed in seeds.clone() {
        let run = simulation.run(seed, false);
        if let Some(violation) = run.violation {
            bail!("seed {seed} breaks {violation}\nReplay it: cargo xtask simulate --seed {seed}");
        }
        run.counts.into_iter().for_each(|(what, count)| *counts.entry(what).or_default() += count);
    }
    counts.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    println!("Seeds {seeds:?} break nothing.");
    Ok(())
}

fn replay(seed: u64) -> Result<()> {
    let run = Simulation::new()?.run(seed, true);
    run.trace.iter().for_each(|line| println!("{line}"));
    run.violation.map_or(Ok(()), |violation| bail!("seed {seed} breaks {violation}"))
}

fn find_bugs(names: &[&str]) -> Result<()> {
    let table = sabotage::table()?;
    if let Some(unknown) = names.iter().find(|name| !table.contains_key(**name)) {
        bail!("sabotage.toml has no {unknown}");
    }
    let program = sabotage::build()?;
    let finding = |name: &str, seeds: &str| -> Result<Option<String>> {
        let mut run = Command::new(&program);
        let output = run.args(["--seeds", seeds]).env(sabotage::SWITCH, name).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let finding = said.lines().find(|line| line.starts_with("seed ")).map(String::from);
        ensure!(finding.is_some() || output.status.success(), "{name} did not run: {said}");
        Ok(finding)
    };
    if let Some(finding) = finding("none", "1000")? {
        bail!("with every bug switched off, {finding}");
    }
    let mut missed = 0;
    for name in table.keys().filter(|name| names.is_empty() || names.contains(&name.as_str())) {
        let finding = finding(name, SEEDS_FOR_A_BUG)?;
        missed += usize::from(finding.is_none());
        println!("{name:<36} {}", finding.as_deref().unwrap_or("NOT FOUND"));
    }
    ensure!(missed == 0, "{missed} not found within {SEEDS_FOR_A_BUG} seeds");
    Ok(())
}
