//! What an erasure leaves, for now or for good, and whether it says so.

use crate::holds::hold;
use crate::shelved::Shelved;
use crate::support::*;
use shredlog::testing::{Fault, Sandbox, back_up_keys, rotate_root};
use shredlog::{Clock, ErrorKind, Expect, Receipt, Scope, Waiting};
use std::time::Duration;

const DAY: Duration = Duration::from_secs(86_400);

fn says(receipt: &Receipt, text: &str) -> bool {
    receipt.unverified().remains.iter().any(|line| line.contains(text))
}

#[tokio::test]
async fn key_9_a_receipt_names_the_key_backup_until_its_root_is_retired() -> Tested {
    let Sandbox { log, tenant, .. } = two_people().await;
    assert!(!says(&tenant.forget(BOB).await?, "Key leftovers"));
    back_up_keys(&log).await?;
    assert!(says(&tenant.forget(ADA).await?, "until root key 1 is retired"));
    rotate_root(&log).await?;
    assert!(!says(&tenant.receipts(&subject(ADA)).await?[0], "Key leftovers"));
    Ok(())
}

#[tokio::test]
async fn era_6_a_dry_run_names_the_rings_and_the_remains_that_the_receipt_will() -> Tested {
    let (tenant, ada) = (two_people().await.tenant, subject(ADA));
    tenant.raw_stream(&ada, "plain").clear().append(Expect::New, ["stays"]).await?;
    let plan = tenant.erasure([ada], dpo(), "asked").plan().await?;
    let receipt = tenant.forget(ADA).await?;
    assert!(says(&receipt, "the scope owns 1, which stay readable"));
    assert_eq!(plan.targets[0].remains(), receipt.unverified().remains);
    assert_eq!(plan.rings, [&*receipt.unverified().destroyed[0].ring]);
    Ok(())
}

#[tokio::test]
async fn era_10_a_tenants_receipt_says_what_remains() -> Tested {
    let receipt = two_people().await.log.erase_tenant("default", dpo(), "contract ended").await?;
    for topic in ["the tenant's name", "Clear streams", "Disclosed copies", "Key backups"] {
        assert!(says(&receipt, topic), "{topic}");
    }
    Ok(())
}

#[tokio::test]
async fn out_3_a_receipt_names_a_disclosure_of_a_parent_in_a_later_life() -> Tested {
    let (tenant, ada, folder) = (two_people().await.tenant, subject(ADA), tempfile::tempdir()?);
    tenant.forget(ADA).await?;
    tenant.allow(&ada, dpo(), "came back").await?;
    tenant.write(ADA, "a3").await?;
    tenant.link(&subject(BOB), &ada, dpo()).await?;
    tenant.disclose(&ada, "the lab", dpo(), "a study").to_folder(&folder).await?;
    assert!(says(&tenant.forget(BOB).await?, "the lab"));
    Ok(())
}

#[tokio::test]
async fn out_3_each_receipt_of_a_list_names_its_disclosures_among_many() -> Tested {
    let (tenant, folder) = (two_people().await.tenant, tempfile::tempdir()?);
    // Together they have more than are read at once for two scopes.
    for (name, number) in [ADA, BOB].into_iter().flat_map(|name| (0..70).map(move |n| (name, n))) {
        let (scope, path) = (subject(name), folder.path().join(format!("{name}-{number}")));
        tenant.disclose(&scope, "the lab", dpo(), "a study").to_folder(path).await?;
    }
    tenant.erasure([subject(ADA), subject(BOB)], dpo(), "asked").run().await?;
    for name in [ADA, BOB] {
        assert_eq!(tenant.receipts(&subject(name)).await?[0].unverified().disclosures.len(), 70);
    }
    Ok(())
}

#[tokio::test]
async fn era_9_what_is_held_when_a_grace_period_ends_goes_once_it_is_released() -> Tested {
    let (tenant, ada) = (two_people().await.tenant, subject(ADA));
    tenant.link(&subject(BOB), &ada, dpo()).await?;
    tenant.erasure([ada], dpo(), "asked").run_or_defer(Waiting::Grace("0d".parse()?)).await?;
    let held = hold(&tenant, BOB).await?;
    assert!(says(&tenant.run_deferred_erasures().await?.erased[0].receipt, "Deferred: 1"));
    tenant.release(held, dpo()).await?;
    tenant.run_deferred_erasures().await?;
    assert_eq!(tenant.read(BOB).await?, [ERASED]);
    Ok(())
}

#[tokio::test]
async fn era_9_no_part_of_a_large_cascade_goes_during_its_grace_period() -> Tested {
    let Sandbox { tenant, keys, .. } = two_people().await;
    for number in 0..3 {
        tenant.link(&Scope::new("note", number)?, &subject(ADA), dpo()).await?;
    }
    // Each name that is asked for takes room from the cascade, so this needs few edges.
    let asked = [subject(ADA)].into_iter().chain(vec![subject(BOB); 9_997]);
    let (erasure, live) = (tenant.erasure(asked, dpo(), "asked"), keys.slots.live_keys());
    let settled = erasure.run_or_defer(Waiting::Grace("30d".parse()?)).await?;
    assert_eq!((settled.deferred[0].more(), keys.slots.live_keys()), (2, live));
    Ok(())
}

#[tokio::test]
async fn sta_4_and_era_3_a_sweep_that_a_ring_fails_is_incomplete_until_the_next() -> Tested {
    let Sandbox { tenant, clock, key_faults, .. } = Sandbox::new().await;
    tenant.items().put("notes", "n1").expires_at(clock.now() + DAY).commit().await?;
    clock.advance(DAY);
    key_faults.fail_next("destroy", Fault::Refused);
    assert_eq!(kind(tenant.sweep_items(dpo(), "expired").await), ErrorKind::Incomplete);
    tenant.sweep_items(dpo(), "expired").await?;
    assert!(tenant.owed_erasures().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn jrn_4_having_been_archived_once_does_not_excuse_a_body_that_is_missing() -> Tested {
    let Shelved { sandbox, tenant, .. } = Shelved::over(two_people().await).await;
    tenant.archive().move_out(&subject(ADA), dpo()).await?;
    let without_body = stored_feed(&sandbox).remove(0);
    tenant.archive().rehydrate(&subject(ADA), dpo()).await?;
    damage(&sandbox, 1, |record| *record = without_body);
    assert_eq!(kind(tenant.verify().await), ErrorKind::Integrity);
    Ok(())
}
