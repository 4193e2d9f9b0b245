//! Destroyed keys that come back, and get into newer backups than their receipts know of.

use super::rotating::restored;
use super::{Kind, Place, interleaved, is_final, three_people};
use crate::holds::hold;
use crate::support::*;
use shredlog::testing::{Fault, Faults, rotate_root};

/// A snapshot of the keys, taken by outside means.
fn snapshot(place: &Place) -> Place {
    Place { keys: place.keys.copy(), ..place.clone() }
}

#[tokio::test]
async fn key_9_a_key_from_a_replaced_history_waits_for_the_root_that_it_was_last_under() -> Tested {
    let (replaced, place) = three_people(Kind::File).await;
    let (data, tenant) = (replaced.copy(), place.tenant(&replaced).await?);
    // The restore loses the note of the reclaiming, so the repaired ledger has other hashes.
    tenant.reclaim(dpo()).await?;
    hold(&tenant, BOB).await?;
    let revived = snapshot(&place);
    let tenant = place.tenant(&data).await?;
    tenant.reconcile(&[]).await?;
    tenant.forget(ADA).await?;

    let backup = rotate_root(&revived.beside(&replaced).open().await?).await?;
    assert!(restored(&backup, &revived).await?.has_key_of(&tenant, ADA).await);
    let (log, tenant) = revived.open(&data, &Faults::new()).await?;
    assert!(!revived.has_key_of(&tenant, ADA).await && !is_final(&tenant, ADA).await);
    rotate_root(&log).await?;
    assert!(is_final(&tenant, ADA).await);
    Ok(())
}

#[tokio::test]
async fn key_9_a_backup_of_stale_data_counts_at_any_step_of_destroying_a_key_again() -> Tested {
    for (kind, crashes) in [Kind::File, Kind::Stored].map(|it| [(it, false), (it, true)]).concat() {
        for step in 0.. {
            let ((data, place), slow) = (three_people(kind).await, Faults::new());
            let (stale, revived) = (data.copy(), snapshot(&place));
            place.tenant(&data).await?.forget(ADA).await?;
            let rival = async {
                if crashes {
                    let destroying = if kind == Kind::File { "destroy_slots" } else { "commit" };
                    slow.fail_next(destroying, Fault::ReplyLost);
                }
                rotate_root(&revived.beside(&stale).open().await?).await
            };
            let both = interleaved(&slow, step, revived.open(&data, &slow), rival).await;
            let Some((_, backup)) = both else {
                assert!(step > 10);
                break;
            };
            let (log, tenant) = revived.open(&data, &Faults::new()).await?;
            let is_held = restored(&backup?, &revived).await?.has_key_of(&tenant, ADA).await;
            assert!(!(is_held && is_final(&tenant, ADA).await), "{kind:?} {crashes} at {step}");
            rotate_root(&log).await?;
            assert!(is_final(&tenant, ADA).await, "{kind:?} {crashes} at {step}");
        }
    }
    Ok(())
}
