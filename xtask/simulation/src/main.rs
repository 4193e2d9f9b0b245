//! `cargo xtask simulate`.

use anyhow::{Result, bail, ensure};
use shredlog_simulation::Simulation;
use shredlog_simulation::sabotage::{self, Sabotaged};
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask simulate [--seeds N [--from S]]   Run N seeds, 10,000 by default
       cargo xtask simulate --seed S                 Replay one, and print each step
       cargo xtask simulate --sabotage [NAME...]     Put bugs in on purpose, and find each";

/// Each bug that is put in must be found within this many seeds.
const SEEDS_FOR_A_BUG: u64 = 50_000;
/// The name of no bug.
const NONE: &str = "none";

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
    let (sources, mut missed) = (Sabotaged::new()?, 0);
    sources.build()?;
    if let Some(finding) = sources.simulate(NONE, 1000)? {
        bail!("with every bug switched off, {finding}");
    }
    let chosen =
        table.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.as_str()));
    for (name, bug) in chosen.clone() {
        let finding = match &bug.test {
            Some(test) => {
                ensure!(
                    sources.passes(test, NONE)?,
                    "with no bug switched on, {} fails",
                    test.name
                );
                (!sources.passes(test, name)?).then(|| format!("test {} fails", test.name))
            }
            None => sources.simulate(name, SEEDS_FOR_A_BUG)?,
        };
        missed += usize::from(finding.is_none());
        println!("{name:<40} {}", finding.as_deref().unwrap_or("NOT FOUND"));
    }
    ensure!(missed == 0, "{missed} not found, by their tests or within {SEEDS_FOR_A_BUG} seeds");
    println!("All {} bugs are found.", chosen.count());
    Ok(())
}
