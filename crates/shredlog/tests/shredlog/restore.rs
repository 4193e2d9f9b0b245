//! Data and keys that come back from a backup.

use crate::holds::hold;
use crate::support::*;
use shredlog::testing::{Fault, Sandbox};
use shredlog::{Error, ErrorKind, Expect, Waiting};

#[tokio::test]
async fn rst_2_restored_data_reads_as_erased_and_is_not_written_to() -> Tested {
    let sandbox = two_people().await;
    let backup = sandbox.data.copy();
    let stored = dump(&backup, &sandbox.tenant);
    sandbox.tenant.forget(ADA).await?;

    let tenant = Sandbox::over(backup.clone(), sandbox.keys).await.tenant;
    assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
    assert_eq!(tenant.read(BOB).await?, ["b1"]);
    assert!(tenant.needs_reconciling());
    let refusals = [
        tenant.write(BOB, "b2").await.map(drop),
        tenant.forget(BOB).await.map(drop),
        tenant.allow(&subject(ADA), dpo(), "asked").await.map(drop),
        tenant.main(BOB).close().await,
        tenant.set_ceiling(None).await,
        tenant.columns().seal(&subject(BOB), "phone", "555").await.map(drop),
    ];
    assert_eq!(refusals, [const { Err(Error::NotReconciled) }; 6]);
    assert!(dump(&backup, &tenant) == stored);

    assert_eq!(tenant.reconcile(&[]).await?.erasures, 1);
    assert_eq!(tenant.write(BOB, "b2").await?, 2);
    assert_eq!(kind(tenant.write(ADA, "a3").await), ErrorKind::Erased);
    Ok(())
}

#[tokio::test]
async fn rst_2_a_backup_that_was_open_during_the_erasure_reads_as_erased_when_cold() -> Tested {
    let sandbox = two_people().await;
    let copy = Sandbox::over(sandbox.data.copy(), sandbox.keys.clone()).await;
    sandbox.tenant.forget(ADA).await?;
    assert_eq!(copy.tenant.read(ADA).await?, [ERASED, ERASED]);
    Ok(())
}

#[tokio::test]
async fn rst_2_a_backup_asks_for_a_repair_once_the_register_has_any_of_an_erasure() -> Tested {
    for step in 0.. {
        let sandbox = two_people().await;
        let backup = sandbox.data.copy();
        sandbox.key_faults.crash_after(step, Fault::Unavailable);
        let is_complete = sandbox.tenant.forget(ADA).await.is_ok();
        let tenant = Sandbox::over(backup, sandbox.keys).await.tenant;
        assert!(tenant.needs_reconciling() || tenant.read(ADA).await? == ["a1", "a2"], "at {step}");
        if is_complete {
            assert!(step > 3);
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn rst_2_data_from_before_a_scope_existed_learns_its_erasure() -> Tested {
    let sandbox = Sandbox::new().await;
    let backup = sandbox.data.copy();
    sandbox.tenant.write(ADA, "a1").await?;
    sandbox.tenant.forget(ADA).await?;
    let tenant = Sandbox::over(backup, sandbox.keys).await.tenant;
    tenant.reconcile(&[]).await?;
    assert_eq!(kind(tenant.write(ADA, "a2").await), ErrorKind::Erased);
    Ok(())
}

#[tokio::test]
async fn era_1_an_erasure_on_old_data_reaches_a_life_that_only_a_newer_backup_holds() -> Tested {
    let sandbox = two_people().await;
    let old = sandbox.data.copy();
    sandbox.tenant.forget(ADA).await?;
    sandbox.tenant.allow(&subject(ADA), dpo(), "came back").await?;
    sandbox.tenant.write(ADA, "a3").await?;

    let restored = Sandbox::over(old, sandbox.keys.clone()).await.tenant;
    assert_eq!(restored.reconcile(&[]).await?.allowances, 1);
    assert_eq!(restored.forget(ADA).await?.unverified().revision.get(), 2);
    assert_eq!(sandbox.reopen().await.tenant.read(ADA).await?, [ERASED; 3]);
    Ok(())
}

#[tokio::test]
async fn era_1_no_life_takes_a_write_before_the_register_has_its_permission() -> Tested {
    let sandbox = two_people().await;
    let (old, tenant, ada) = (sandbox.data.copy(), &sandbox.tenant, subject(ADA));
    // Both are decided, and the register hears only of the act that follows.
    sandbox.key_faults.fail_next("swap", Fault::Unavailable);
    assert_eq!(kind(tenant.forget(ADA).await), ErrorKind::Incomplete);
    sandbox.key_faults.fail_next("swap", Fault::Unavailable);
    assert_eq!(kind(tenant.allow(&ada, dpo(), "came back").await), ErrorKind::Backend);
    tenant.erasure([ada], dpo(), "later").run_or_defer(Waiting::Grace("30d".parse()?)).await?;
    tenant.write(ADA, "a3").await?;

    let restored = Sandbox::over(old, sandbox.keys.clone()).await.tenant;
    restored.reconcile(&[]).await?;
    restored.forget(ADA).await?;
    assert_eq!(sandbox.reopen().await.tenant.read(ADA).await?, [ERASED; 3]);
    Ok(())
}

#[tokio::test]
async fn rst_3_restored_keys_are_destroyed_again_before_anything_is_served() -> Tested {
    let sandbox = two_people().await;
    let (old_keys, old_data) = (sandbox.keys.copy(), sandbox.data.copy());
    sandbox.tenant.forget(ADA).await?;

    let mut old_ring = sandbox.keys.copy();
    old_ring.slots = old_keys.slots.copy();
    for keys in [old_keys, old_ring] {
        assert_eq!(keys.slots.live_keys().len(), sandbox.keys.slots.live_keys().len() + 1);
        Sandbox::over(sandbox.data.copy(), keys.clone()).await;
        assert_eq!(keys.slots.live_keys().len(), sandbox.keys.slots.live_keys().len());
        let backup = Sandbox::over(old_data.copy(), keys).await.tenant;
        assert_eq!(backup.read(ADA).await?, [ERASED, ERASED]);
        assert_eq!(backup.read(BOB).await?, ["b1"]);
    }
    Ok(())
}

/// The keys' history is shorter than the repaired one, as long, or longer.
#[tokio::test]
async fn rst_3_keys_from_before_a_restore_of_the_data_are_destroyed_again() -> Tested {
    for lost_notes in 1..=3 {
        let sandbox = two_people().await;
        let old_data = sandbox.data.copy();
        // The restore loses each note of a reclaiming, so the repaired ledger has other hashes.
        for _ in 0..lost_notes {
            sandbox.tenant.forget(BOB).await?;
            sandbox.tenant.reclaim(dpo()).await?;
            sandbox.tenant.allow(&subject(BOB), dpo(), "came back").await?;
            sandbox.tenant.write(BOB, "again").await?;
        }
        let old_keys = sandbox.keys.copy();

        let repaired = Sandbox::over(old_data, sandbox.keys).await;
        repaired.tenant.reconcile(&[]).await?;
        for name in [ADA, BOB] {
            repaired.tenant.forget(name).await?;
        }
        assert_ne!(old_keys.slots.live_keys(), repaired.keys.slots.live_keys());
        assert!(Sandbox::over(repaired.data, old_keys.clone()).await.tenant.needs_reconciling());
        assert_eq!(old_keys.slots.live_keys(), repaired.keys.slots.live_keys(), "{lost_notes}");
    }
    Ok(())
}

#[tokio::test]
async fn hld_5_a_repair_merges_both_ways_and_leaves_nothing_owed() -> Tested {
    let sandbox = two_people().await;
    let (oldest, fork) =
        (sandbox.data.copy(), Sandbox::over(sandbox.data.copy(), sandbox.keys.copy()).await);
    sandbox.tenant.forget(ADA).await?;
    hold(&fork.tenant, BOB).await?;

    let merged = Sandbox::over(fork.data, sandbox.keys.clone()).await.tenant;
    assert_eq!(merged.reconcile(&[]).await?.receipts.len(), 1);
    assert!(merged.owed_erasures().await?.is_empty());
    // Only the keys can tell this data of the hold.
    let restored = Sandbox::over(oldest, sandbox.keys).await.tenant;
    restored.reconcile(&[]).await?;
    assert!(matches!(restored.forget(BOB).await, Err(Error::Held { .. })));
    Ok(())
}

#[tokio::test]
async fn hld_5_a_hold_that_the_old_copy_takes_during_a_repair_is_merged_too() -> Tested {
    let sandbox = two_people().await;
    let copy = Sandbox::over(sandbox.data.copy(), sandbox.keys.clone()).await;
    let [mut first_page, mut end] = [(); 2].map(|()| copy.key_faults.pause_next("list"));
    let (repaired, held) = tokio::join!(copy.tenant.reconcile(&[]), async {
        first_page.reached().await;
        drop(first_page);
        end.reached().await;
        let held = hold(&sandbox.tenant, BOB).await;
        drop(end);
        held
    });
    held.and(repaired)?;
    assert!(matches!(copy.tenant.forget(BOB).await, Err(Error::Held { .. })));
    Ok(())
}

#[tokio::test]
async fn rst_3_a_ledger_entry_that_is_not_signed_destroys_nothing() -> Tested {
    let sandbox = two_people().await;
    let old_keys = sandbox.keys.copy();
    sandbox.tenant.forget(ADA).await?;
    let [ada, bob] = [ADA, BOB].map(|name| sandbox.tenant.pseudonym(&subject(name)).to_string());
    // The entry is turned against Bob, and its hash made to fit.
    damage(&sandbox, 4, |record| {
        use sha2::{Digest, Sha256};
        let body = record.windows(9).position(|it| it == b"{\"format\"").unwrap();
        let forged = str::from_utf8(&record[body..]).unwrap().replace(&ada, &bob);
        let hash =
            Sha256::new().chain_update(&record[..body - 33]).chain_update(Sha256::digest(&forged));
        record[body - 33..body - 1].copy_from_slice(&hash.finalize());
        record[body..].copy_from_slice(forged.as_bytes());
    });
    let keys = old_keys.slots.live_keys().len();
    let opened = old_keys.beside(&sandbox.data).open().await?.tenant("default").await;
    assert!(matches!(opened, Err(Error::BadSignature(_))), "{opened:?}");
    assert_eq!(old_keys.slots.live_keys().len(), keys);
    Ok(())
}

#[tokio::test]
async fn rst_4_receipts_erase_again_when_both_were_restored() -> Tested {
    let sandbox = two_people().await;
    let restored = Sandbox::over(sandbox.data.copy(), sandbox.keys.copy()).await;
    let receipt = sandbox.tenant.forget(ADA).await?;
    let other = sandbox.log.tenant("other").await?;
    other.main(BOB).append(Expect::New, ["b1"]).await?;
    let foreign = other.forget(BOB).await?;

    let mixed = restored.tenant.reconcile(&[receipt.clone(), foreign]).await;
    assert!(matches!(mixed, Err(Error::BadSignature(_))));
    assert_eq!(restored.tenant.read(ADA).await?, ["a1", "a2"]);
    assert_eq!(restored.tenant.reconcile(&[receipt]).await?.erasures, 1);
    assert_eq!(restored.tenant.read(ADA).await?, [ERASED, ERASED]);
    assert_eq!(restored.tenant.read(BOB).await?, ["b1"]);
    Ok(())
}
