//! FEN-1: copies of a fence agree, in whatever order they hear of things.

use crate::support::{ADA, erasure, life};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog_envelope::{Fingerprint, SecretKey};
use shredlog_fence::{Erasure, Fence};

#[derive(Clone, Debug)]
enum Act {
    Erase(Erasure),
    Allow(u32),
}

/// A revision has one key, which an erasure may or may not know.
fn fingerprint(revision: u32) -> Fingerprint {
    Fingerprint::of(&SecretKey::from_slice(&[revision as u8; 32]).unwrap())
}

fn acts() -> impl Strategy<Value = Vec<Act>> {
    let erase = (1..5u32, 0..3i64, "[ab]", any::<bool>()).prop_map(|(revision, at, why, knows)| {
        let mut erasure = erasure(revision, at, &why);
        erasure.fingerprint = knows.then(|| fingerprint(revision));
        Act::Erase(erasure)
    });
    prop::collection::vec(prop_oneof![erase, (1..6u32).prop_map(Act::Allow)], 0..10)
}

fn fence_of(acts: &[Act]) -> Fence {
    let mut fence = Fence::default();
    for act in acts {
        match act {
            Act::Erase(erasure) => fence.erase(erasure.clone()),
            Act::Allow(revision) => fence.allow(life(*revision)),
        }
    }
    fence
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn fen_1_fences_merge_in_any_order_and_any_number_of_times(
        (acts, shuffled) in acts().prop_flat_map(|it| (Just(it.clone()), Just(it).prop_shuffle())),
        per_copy in 1..5usize,
    ) {
        let mut merged = Fence::default();
        for copy in shuffled.chunks(per_copy).chain(shuffled.rchunks(2)) {
            merged.merge(&fence_of(copy));
        }
        prop_assert_eq!(merged, fence_of(&acts));
    }

    #[test]
    fn fen_1_fen_3_a_fence_keeps_what_its_erasures_said(acts in acts()) {
        let fence = fence_of(&acts);
        let erasures = || acts.iter().filter_map(|act| match act {
            Act::Erase(erasure) => Some(erasure),
            Act::Allow(_) => None,
        });
        for revision in 1..=6 {
            let reaching = erasures().filter(|it| it.revision >= life(revision));
            let first = reaching.map(|it| (it.revision, it.at, it.reason.clone())).min();
            let told = fence.check(ADA, life(revision)).err().map(|it| (it.at, it.reason));
            prop_assert_eq!(told, first.map(|(_, at, reason)| (at, reason)));
            let known = erasures().any(|it| it.fingerprint == Some(fingerprint(revision)));
            prop_assert_eq!(fence.bars(fingerprint(revision)), known);
        }
    }
}
