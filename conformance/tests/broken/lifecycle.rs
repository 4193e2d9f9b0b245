//! The whole stack, with one flaw in one of its three backends.

use crate::{Proofs, register, ring, store};
use Flaw::*;
use shredlog_conformance::Suite;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Flaw {
    Store(store::Flaw),
    Ring(ring::Flaw),
    Register(register::Flaw),
}

pub(crate) const PROOFS: Proofs<Flaw> = &[
    (Ring(ring::Flaw::ForgetsOnClose), &["lifecycle.write.restart"]),
    (Ring(ring::Flaw::KeepsKeysInTheHandle), &["lifecycle.write.first"]),
    (Store(store::Flaw::IgnoresValueChecks), &["lifecycle.write.race", "lifecycle.erase.race"]),
    (Ring(ring::Flaw::OutageIsMissing), &["lifecycle.read.outage"]),
    (Store(store::Flaw::IgnoresTheTenant), &["lifecycle.tenants"]),
    (
        Register(register::Flaw::DropsUpdates),
        &["lifecycle.erase.backup", "lifecycle.restore", "lifecycle.hold"],
    ),
    (
        Ring(ring::Flaw::DestroysNothing),
        &["lifecycle.erase.key", "lifecycle.erase.outage", "lifecycle.erase.tenant"],
    ),
    (Store(store::Flaw::CutsValuesAtNul), &["lifecycle.erase.blob"]),
    (
        Store(store::Flaw::IgnoresRewrites),
        &["lifecycle.archive", "lifecycle.compact", "lifecycle.reclaim"],
    ),
    (Store(store::Flaw::CachesViews), &["lifecycle.erase.warm", "lifecycle.erase.everywhere"]),
    (Ring(ring::Flaw::IgnoresTheRevision), &["lifecycle.allow"]),
];

pub(crate) fn suite(flaw: Option<Flaw>) -> Suite {
    let (store, ring, register) = match flaw {
        Some(Store(flaw)) => (Some(flaw), None, None),
        Some(Ring(flaw)) => (None, Some(flaw), None),
        Some(Register(flaw)) => (None, None, Some(flaw)),
        None => (None, None, None),
    };
    let (store, ring) = (store::backend(store), ring::backend(ring));
    Suite::new().lifecycle("broken", store, ring, register::backend(register))
}
