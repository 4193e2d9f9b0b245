//! Deciding an erasure, and what it leaves behind.

use crate::support::*;
use shredlog::testing::{Fault, MemoryKeys, Sandbox};
use shredlog::{Act, Actor, Error, ErrorKind, Expect, FeedItem, Receipt, Standing};
use std::sync::Arc;
use std::time::Duration;

#[tokio::test]
async fn era_1_the_cost_does_not_grow_with_the_data() -> Tested {
    let mut calls = Vec::new();
    for records in [1, 5_000] {
        let sandbox = Sandbox::new().await;
        for stream in 0..records.min(50) {
            let stream = sandbox.tenant.raw_stream(&subject(ADA), stream);
            stream.append(Expect::New, vec!["x"; records.min(100)]).await?;
        }
        let cold = sandbox.reopen().await;
        cold.tenant.forget(ADA).await?;
        calls.push((cold.data_faults.calls(), cold.key_faults.calls()));
    }
    assert_eq!(calls[0], calls[1]);
    Ok(())
}

#[tokio::test]
async fn era_2_both_fences_are_durable_before_a_key_is_destroyed() -> Tested {
    let sandbox = two_people().await;
    let (backup, keys) = (sandbox.data.copy(), sandbox.keys.slots.live_keys().len());
    let mut pause = sandbox.key_faults.pause_next("destroy");
    let tenant = sandbox.tenant.clone();
    let erasure = tokio::spawn(async move { tenant.erase(&subject(ADA), dpo(), "asked").await });
    pause.reached().await;
    assert_eq!(sandbox.keys.slots.live_keys().len(), keys);
    assert!(matches!(sandbox.tenant.feed().next_page().await?[..], [.., FeedItem::Act(_)]));
    // The backup has no fence of its own, so only the register can be what stops it.
    let restored = Sandbox::over(backup, sandbox.keys.copy()).await;
    assert_eq!(restored.tenant.read(ADA).await?, [ERASED, ERASED]);
    drop(pause);
    erasure.await??;

    let stored = dump(&sandbox.data, &sandbox.tenant);
    sandbox.reopen().await.tenant.read(ADA).await?;
    assert!(dump(&sandbox.data, &sandbox.tenant) == stored, "a read wrote something");
    Ok(())
}

#[tokio::test]
async fn era_3_a_process_that_lacks_a_registered_ring_cannot_complete_an_erasure() -> Tested {
    let (sandbox, second) = (Sandbox::new().await, MemoryKeys::default());
    let root = shredlog_keyring::SecretKey::random();
    let ring = Arc::new(shredlog_rings::SlotRing::new(Arc::new(second.slots.clone()), root));
    let both = sandbox.keys.beside(&sandbox.data).also_ring("spare", ring).open().await?;
    let both = both.tenant("default").await?;
    both.write(ADA, "a1").await?;
    let keys = second.slots.live_keys().len();

    let Err(Error::Incomplete(owing)) = sandbox.tenant.forget(ADA).await else { panic!() };
    assert_eq!(owing[0].ring.as_deref(), Some("spare"));
    assert_eq!(sandbox.tenant.receipts(&subject(ADA)).await?, []);
    assert_eq!(both.read(ADA).await?, [ERASED]);

    assert_eq!(both.finish_erasures().await?[0].unverified().destroyed.len(), 2);
    assert_eq!(second.slots.live_keys().len(), keys - 1);
    Ok(())
}

#[tokio::test]
async fn era_4_and_fen_1_erasing_again_gives_the_first_receipt() -> Tested {
    let Sandbox { tenant, clock, .. } = two_people().await;
    let first = tenant.forget(ADA).await?;
    clock.advance(Duration::from_secs(60));
    assert_eq!(tenant.erase(&subject(ADA), Actor::asserted("other"), "asked again").await?, first);
    assert_eq!(tenant.receipts(&subject(ADA)).await?, [first]);
    assert_eq!(tenant.ledger().await?.next_page().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn era_4_a_cancelled_erasure_is_owed_and_finished_elsewhere() -> Tested {
    let sandbox = two_people().await;
    let (other, mut pause) = (sandbox.reopen().await, sandbox.key_faults.pause_next("destroy"));
    tokio::select! {
        _ = sandbox.tenant.forget(ADA) => panic!("it was held"),
        () = pause.reached() => {}
    }
    assert_eq!(other.tenant.owed_erasures().await?[0].decision().act, Act::Erase);
    assert_eq!(other.tenant.finish_erasures().await?.len(), 1);
    assert!(sandbox.tenant.owed_erasures().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn era_5_a_receipt_verifies_offline_and_no_change_to_it_does() -> Tested {
    let sandbox = two_people().await;
    let (json, key) = (sandbox.tenant.forget(ADA).await?.to_json(), sandbox.tenant.public_key());
    let check =
        |json: &[u8], key: &shredlog::PublicKey| Receipt::from_json(json)?.verify(key).cloned();
    let stated = check(json.as_bytes(), &key)?;
    assert_eq!((stated.actor, &*stated.reason, stated.is_final), (dpo(), "request 17", true));
    assert_eq!(stated.scope, sandbox.tenant.pseudonym(&subject(ADA)));
    for topic in ["Metadata", "Clear streams", "Disclosed copies", "Key backups", "Copies made by"]
    {
        assert!(stated.remains.iter().any(|it| it.starts_with(topic)), "{topic}");
    }
    assert!(!json.contains(ADA));

    assert!(check(json.as_bytes(), &sandbox.log.tenant("other").await?.public_key()).is_err());
    for index in 0..json.len() {
        let mut changed = json.clone().into_bytes();
        changed[index] ^= 1;
        assert!(check(&changed, &key).is_err(), "byte {index}");
    }
    let padded = json.replacen("\"reason\"", "\"note\":\"unsigned\",\"reason\"", 1);
    assert!(check(padded.as_bytes(), &key).is_err());
    Ok(())
}

#[tokio::test]
async fn era_5_a_reason_or_an_actor_that_names_the_person_is_refused() -> Tested {
    let tenant = two_people().await.tenant;
    for (actor, reason) in [("dpo", "mail from ADA@example.org"), (ADA, "asked"), ("dpo", " ")] {
        let erased = tenant.erase(&subject(ADA), Actor::asserted(actor), reason).await;
        assert_eq!(kind(erased), ErrorKind::Invalid);
    }
    assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
    tenant.write("17", "too short to tell").await?;
    Ok(tenant.forget("17").await.map(drop)?)
}

#[tokio::test]
async fn era_6_a_dry_run_names_the_reach_and_the_blocker_and_changes_nothing() -> Tested {
    let Sandbox { tenant, data, .. } = two_people().await;
    tenant.forget(BOB).await?;
    let (erasure, stored) =
        (tenant.erasure([ADA, BOB, "typo"].map(subject), dpo(), "asked"), dump(&data, &tenant));
    let plan = erasure.plan().await?;
    let seen: Vec<_> =
        plan.targets.iter().map(|it| (it.standing, it.streams(), it.blocker().is_some())).collect();
    assert_eq!(
        seen,
        [(Standing::Live, 1, false), (Standing::Erased, 1, false), (Standing::Unknown, 0, true)]
    );
    assert_eq!(Some(&erasure.run().await.unwrap_err()), plan.blocker());
    assert!(dump(&data, &tenant) == stored);
    Ok(())
}

#[tokio::test]
async fn fen_2_a_scope_that_was_never_seen_can_be_fenced() -> Tested {
    let sandbox = Sandbox::new().await;
    let keys = sandbox.keys.slots.live_keys().len();
    sandbox.tenant.erasure([subject(ADA)], dpo(), "asked").unknown(true).run().await?;
    assert_eq!(kind(sandbox.reopen().await.tenant.write(ADA, "a1").await), ErrorKind::Erased);
    assert_eq!(sandbox.keys.slots.live_keys().len(), keys);
    Ok(())
}

#[tokio::test]
async fn fen_4_a_write_that_an_erasure_overtakes_fails() -> Tested {
    for (name, step) in [(ADA, "commit"), ("new", "commit"), ("new", "wrap"), ("new", "swap")] {
        let sandbox = two_people().await;
        let faults = if step == "commit" { &sandbox.data_faults } else { &sandbox.key_faults };
        let (mut pause, eraser) = (faults.pause_next(step), sandbox.reopen().await.tenant);
        let stream = sandbox.tenant.main(name);
        let write = tokio::spawn(async move { stream.append(Expect::Any, ["late"]).await });
        pause.reached().await;
        eraser.erasure([subject(name)], dpo(), "asked").unknown(true).run().await?;
        let keys = sandbox.keys.slots.live_keys().len();
        drop(pause);
        assert_eq!(kind(write.await?), ErrorKind::Erased, "{name} at {step}");
        assert_eq!(sandbox.keys.slots.live_keys().len(), keys, "{name} at {step}");
    }
    Ok(())
}

#[tokio::test]
async fn fen_5_a_late_retry_of_an_old_erasure_spares_the_new_life() -> Tested {
    let sandbox = two_people().await;
    sandbox.key_faults.fail_next("destroy", Fault::Unavailable);
    assert_eq!(kind(sandbox.tenant.forget(ADA).await), ErrorKind::Incomplete);
    let allowed = sandbox.tenant.allow(&subject(ADA), dpo(), "came back").await?;
    assert_eq!((allowed.revision.get(), allowed.was_live), (2, false));
    sandbox.tenant.write(ADA, "a3").await?;

    assert_eq!(sandbox.tenant.finish_erasures().await?[0].unverified().revision.get(), 1);
    assert_eq!(sandbox.reopen().await.tenant.read(ADA).await?, [ERASED, ERASED, "a3"]);
    Ok(())
}
