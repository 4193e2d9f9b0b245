//! CNF-3: every case fails against an adapter that is broken on purpose, and passes once the flaw
//! is taken out.

mod lifecycle;
mod objects;
mod register;
mod ring;
mod site;
mod slots;
mod store;

use shredlog_conformance::{Suite, Verdict};
use std::collections::BTreeSet;
use std::fmt::Debug;

/// Each flaw, with the cases that must find it.
type Proofs<F> = &'static [(F, &'static [&'static str])];

fn prove<F: Copy + Debug>(suite: fn(Option<F>) -> Suite, proofs: Proofs<F>) {
    let proven: BTreeSet<_> = proofs.iter().flat_map(|(_, cases)| *cases).copied().collect();
    let unproven: Vec<_> = suite(None).case_ids().filter(|id| !proven.contains(id)).collect();
    assert!(unproven.is_empty(), "no broken adapter is shown to fail {unproven:?}");

    let sound = suite(None).run(|_| true);
    assert!(sound.results.iter().all(|result| result.verdict == Verdict::Passed), "{sound}");

    let mut missed = Vec::new();
    for &(flaw, cases) in proofs {
        for case in cases {
            let report = suite(Some(flaw)).run(|name| name.ends_with(&format!("::{case}")));
            let verdicts: Vec<_> = report.results.iter().map(|result| result.verdict).collect();
            if !matches!(verdicts[..], [Verdict::Failed | Verdict::TimedOut]) {
                missed.push((flaw, case, verdicts));
            }
        }
    }
    assert!(missed.is_empty(), "these cases missed a flaw: {missed:?}");
}

#[test]
fn cnf_3_every_store_case_can_fail() {
    prove(store::suite, store::PROOFS);
}

#[test]
fn cnf_3_every_ring_case_can_fail() {
    prove(ring::suite, ring::PROOFS);
}

#[test]
fn cnf_3_every_slots_case_can_fail() {
    prove(slots::suite, slots::PROOFS);
}

#[test]
fn cnf_3_every_register_case_can_fail() {
    prove(register::suite, register::PROOFS);
}

#[test]
fn cnf_3_every_lifecycle_scenario_can_fail() {
    prove(lifecycle::suite, lifecycle::PROOFS);
}

#[test]
fn cnf_3_every_objects_case_can_fail() {
    prove(objects::suite, objects::PROOFS);
}
