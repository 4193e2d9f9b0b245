//! The seeds that every change must pass.

use shredlog_simulation::{Simulation, sabotage};
use std::collections::BTreeSet;

/// Every sort of op, restore and fault, and the calls themselves.
const SORTS: usize = 21 + 4 + 5 + 1;

/// FEN-4, HLD-3, HLD-5, KEY-1, KEY-9, ERA-3, ERA-4, ERA-7, ERA-10, OUT-1, RST-2, RST-3 and RST-4.
#[test]
fn no_history_breaks_a_promise() {
    let (simulation, mut seen) = (Simulation::new().unwrap(), BTreeSet::new());
    for seed in 0..400 {
        let run = simulation.run(seed, false);
        assert_eq!(run.violation, None, "cargo xtask simulate --seed {seed}");
        seen.extend(run.counts.into_keys());
    }
    assert_eq!(seen.len(), SORTS, "{seen:?}");
}

#[test]
fn a_seed_takes_the_same_steps_under_other_keys_and_ids() {
    let [first, second] = [(); 2].map(|()| Simulation::new().unwrap());
    for seed in 0..20 {
        let run = first.run(seed, true);
        assert!(run.trace.len() > 50);
        assert_eq!(run, second.run(seed, true), "seed {seed}");
    }
}

#[test]
fn every_sabotage_still_fits_the_sources() {
    let files = sabotage::sabotaged_files().unwrap();
    for name in sabotage::table().unwrap().keys() {
        assert!(files.values().any(|source| source.contains(name)), "{name} has no switch");
    }
}
