//! Cascades, open scopes, deferral, lists and receipts.

use crate::holds::hold;
use crate::support::*;
use shredlog::testing::Sandbox;
use shredlog::{Error, ErrorKind, Expect, MustKeep, Receipt, Scope, Tenant, Timestamp, Waiting};
use std::time::Duration;

const DAY: Duration = Duration::from_secs(86_400);

async fn link(tenant: &Tenant, edges: &[(&str, &str)]) -> Tested {
    for (child, parent) in edges {
        tenant.link(&subject(child), &subject(parent), dpo()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn era_7_erasure_follows_edges_through_cycles_also_on_data_from_before_them() -> Tested {
    let sandbox = two_people().await;
    for name in ["c1", "c2", "c3"] {
        sandbox.tenant.write(name, "x").await?;
    }
    let backup = sandbox.data.copy();
    link(&sandbox.tenant, &[("c1", ADA), ("c2", "c1"), ("c3", "c2"), ("c1", "c3"), (ADA, BOB)])
        .await?;
    let tenant = Sandbox::over(backup, sandbox.keys).await.tenant;
    tenant.reconcile(&[]).await?;

    assert_eq!(tenant.erasure([subject(ADA)], dpo(), "asked").run().await?.len(), 4);
    assert_eq!([tenant.read("c3").await?, tenant.read(BOB).await?], [[ERASED], ["b1"]]);
    assert_eq!(tenant.receipts(&subject("c3")).await?.len(), 1);
    assert_eq!(kind(tenant.link(&subject("c4"), &subject(ADA), dpo()).await), ErrorKind::Erased);
    assert_eq!(
        kind(tenant.link(&subject(BOB), &subject("typo"), dpo()).await),
        ErrorKind::NotFound
    );
    Ok(())
}

#[tokio::test]
async fn fen_5_a_retry_of_a_cascade_spares_a_child_that_has_come_back() -> Tested {
    let tenant = two_people().await.tenant;
    link(&tenant, &[(BOB, ADA)]).await?;
    tenant.forget(ADA).await?;
    tenant.allow(&subject(BOB), dpo(), "came back").await?;
    tenant.write(BOB, "b2").await?;
    tenant.forget(ADA).await?;
    assert_eq!(tenant.read(BOB).await?, [ERASED, "b2"]);
    Ok(())
}

#[tokio::test]
async fn era_7_an_edge_that_is_made_during_an_erasure_is_followed() -> Tested {
    let sandbox = two_people().await;
    let (other, mut pause) =
        (sandbox.reopen().await.tenant, sandbox.data_faults.pause_next("commit"));
    let erasure =
        tokio::spawn(async move { sandbox.tenant.erase(&subject(ADA), dpo(), "asked").await });
    pause.reached().await;
    link(&other, &[(BOB, ADA)]).await?;
    drop(pause);
    erasure.await??;
    assert_eq!(other.read(BOB).await?, [ERASED]);
    Ok(())
}

#[tokio::test]
async fn era_8_and_ret_2_a_case_is_erased_only_once_closed_and_written_only_while_open() -> Tested {
    let (tenant, case) = (two_people().await.tenant, "case:17".parse::<Scope>()?);
    let write = async || tenant.raw_stream(&case, "main").append(Expect::Any, ["c"]).await;
    write().await?;
    tenant.link(&case, &subject(ADA), dpo()).await?;
    assert_eq!(tenant.forget(ADA).await, Err(MustKeep::WhileOpen.into()));
    assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);

    assert_eq!(
        [
            tenant.close_scope(&case, None, dpo()).await?,
            tenant.close_scope(&case, None, dpo()).await?
        ],
        [true, false]
    );
    assert!(matches!(write().await, Err(Error::ScopeClosed { .. })));
    assert_eq!(kind(tenant.blobs().put(&case, &b"x"[..]).await), ErrorKind::Refused);
    tenant.open_scope(&case, None, dpo()).await?;
    write().await?;
    assert_eq!(
        kind(tenant.close_scope(&case, Some(Timestamp::MAX), dpo()).await),
        ErrorKind::Invalid
    );
    tenant.close_scope(&case, None, dpo()).await?;
    Ok(tenant.forget(ADA).await.map(drop)?)
}

#[tokio::test]
async fn era_9_what_is_free_goes_now_and_the_rest_after_a_restart_once_its_hold_ends() -> Tested {
    let sandbox = two_people().await;
    link(&sandbox.tenant, &[(BOB, ADA)]).await?;
    let id = hold(&sandbox.tenant, BOB).await?;
    let erasure = sandbox.tenant.erasure([subject(ADA)], dpo(), "request 17");
    let settled = erasure.run_or_defer(Waiting::WhileBlocked).await?;
    assert_eq!((settled.erased.len(), settled.deferred.len()), (1, 1));

    let tenant = sandbox.reopen().await.tenant;
    assert_eq!(tenant.run_deferred_erasures().await?.deferred.len(), 1);
    assert_eq!((tenant.read(BOB).await?.len(), tenant.deferred_erasures().await?.len()), (1, 1));
    assert_eq!(tenant.read(BOB).await?, ["b1"]);
    tenant.release(id, dpo()).await?;
    assert_eq!(
        tenant.run_deferred_erasures().await?.erased[0].receipt.unverified().reason,
        "request 17"
    );
    assert!(tenant.deferred_erasures().await?.is_empty());
    assert_eq!(kind(tenant.cancel_erasure(&subject(BOB), dpo()).await), ErrorKind::Erased);
    Ok(())
}

#[tokio::test]
async fn era_9_a_grace_period_is_waited_out_and_a_cancellation_survives_a_restore() -> Tested {
    let sandbox = two_people().await;
    let erasure = sandbox.tenant.erasure([ADA, BOB].map(subject), dpo(), "asked");
    assert_eq!(erasure.run_or_defer(Waiting::Grace("30d".parse()?)).await?.deferred.len(), 2);
    let backup = sandbox.data.copy();
    sandbox.tenant.cancel_erasure(&subject(BOB), dpo()).await?;
    assert_eq!(
        kind(sandbox.tenant.cancel_erasure(&subject(BOB), dpo()).await),
        ErrorKind::NotFound
    );

    let Sandbox { tenant, clock, .. } = Sandbox::over(backup, sandbox.keys).await;
    tenant.reconcile(&[]).await?;
    clock.advance(30 * DAY - Duration::from_secs(1));
    assert!(tenant.run_deferred_erasures().await?.erased.is_empty());
    clock.advance(Duration::from_secs(1));
    assert_eq!(tenant.run_deferred_erasures().await?.erased.len(), 1);
    assert_eq!(
        (tenant.read(ADA).await?, tenant.read(BOB).await?),
        (vec![ERASED.into(); 2], vec!["b1".into()])
    );
    Ok(())
}

#[tokio::test]
async fn era_9_a_cancellation_that_overtakes_the_run_wins() -> Tested {
    let sandbox = two_people().await;
    sandbox
        .tenant
        .erasure([subject(ADA)], dpo(), "asked")
        .run_or_defer(Waiting::Grace("0d".parse()?))
        .await?;
    let (other, mut pause) =
        (sandbox.reopen().await.tenant, sandbox.data_faults.pause_next("commit"));
    let run = tokio::spawn(async move { sandbox.tenant.run_deferred_erasures().await });
    pause.reached().await;
    other.cancel_erasure(&subject(ADA), dpo()).await?;
    drop(pause);
    assert!(run.await??.erased.is_empty());
    assert_eq!(other.read(ADA).await?, ["a1", "a2"]);
    Ok(())
}

#[tokio::test]
async fn era_12_receipts_are_found_by_date_copied_to_a_folder_and_named_only_in_a_copy() -> Tested {
    let (sandbox, folder) = (two_people().await, tempfile::tempdir()?);
    let path = folder.path().join("receipts");
    let tenant = sandbox.configured(|it| it.receipts(&path)).await;
    std::fs::write(&path, "in the way")?;
    assert_eq!(kind(tenant.forget(ADA).await), ErrorKind::Incomplete);
    std::fs::remove_file(&path)?;
    let first = tenant.finish_erasures().await?.remove(0);
    assert_eq!(Receipt::from_json(&files(&path))?, first);

    sandbox.clock.advance(DAY);
    let second = tenant.forget(BOB).await?;
    let since = second.unverified().erased_at;
    assert_eq!(tenant.receipts_between(since..Timestamp::MAX).next_page().await?, [second]);
    let named = tenant.named_receipts(&subject(ADA)).await?.remove(0);
    assert_eq!(named.verify(&tenant.public_key())?.name, Some(subject(ADA).to_string()));
    assert!(!holds(&dump(&sandbox.data, &tenant), ADA) && !holds(&files(&path), ADA));
    Ok(())
}

#[tokio::test]
async fn era_13_each_name_of_a_list_is_decided_by_itself() -> Tested {
    let tenant = two_people().await.tenant;
    hold(&tenant, BOB).await?;
    let list = tenant.erasure([BOB, ADA, "typo", ADA].map(subject), dpo(), "asked");
    let settled = list.run_each(Waiting::Never).await?;
    let seen = settled.iter().map(|it| (it.erased.len(), it.blocker().map(Error::kind)));
    assert!(seen.eq([
        (0, Some(ErrorKind::Refused)),
        (1, None),
        (0, Some(ErrorKind::NotFound)),
        (1, None)
    ]));
    assert_eq!(tenant.ledger().await?.next_page().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn era_9_cancelling_a_request_cancels_its_cascade() -> Tested {
    let tenant = two_people().await.tenant;
    link(&tenant, &[(BOB, ADA)]).await?;
    let id = hold(&tenant, ADA).await?;
    tenant.erasure([subject(ADA)], dpo(), "asked").run_or_defer(Waiting::WhileBlocked).await?;
    tenant.cancel_erasure(&subject(ADA), dpo()).await?;
    tenant.release(id, dpo()).await?;
    assert!(tenant.run_deferred_erasures().await?.erased.is_empty());
    assert_eq!(tenant.read(BOB).await?, ["b1"]);
    Ok(())
}

#[tokio::test]
async fn era_7_erasing_again_does_not_succeed_while_a_child_still_reads() -> Tested {
    let tenant = two_people().await.tenant;
    link(&tenant, &[(BOB, ADA)]).await?;
    let id = hold(&tenant, BOB).await?;
    tenant.erasure([subject(ADA)], dpo(), "asked").run_or_defer(Waiting::WhileBlocked).await?;
    assert!(matches!(tenant.forget(ADA).await, Err(Error::Held { .. })));
    tenant.release(id, dpo()).await?;
    tenant.forget(ADA).await?;
    assert_eq!(tenant.read(BOB).await?, [ERASED]);
    Ok(())
}

#[tokio::test]
async fn era_7_a_child_in_the_wrong_case_is_not_linked() -> Tested {
    let tenant = two_people().await.tenant;
    let linked = tenant.link(&subject("Bob@example.org"), &subject(ADA), dpo()).await;
    assert_eq!(linked, Err(Error::CaseVariants { count: 1 }));
    Ok(())
}

#[tokio::test]
async fn era_8_a_copy_that_never_saw_an_open_case_cannot_erase_it() -> Tested {
    let (sandbox, case) = (Sandbox::new().await, "case:17".parse::<Scope>()?);
    let copy = Sandbox::over(sandbox.data.copy(), sandbox.keys.clone()).await.tenant;
    sandbox.tenant.raw_stream(&case, "main").append(Expect::Any, ["c"]).await?;
    assert_eq!(copy.erase(&case, dpo(), "asked").await, Err(MustKeep::WhileOpen.into()));
    Ok(())
}

#[tokio::test]
async fn era_9_an_alias_that_was_added_later_does_not_stop_a_deferred_erasure() -> Tested {
    let tenant = two_people().await.tenant;
    tenant
        .erasure([subject(ADA)], dpo(), "ticket 884213")
        .run_or_defer(Waiting::Grace("0d".parse()?))
        .await?;
    tenant.batch().claim(&"ticket:884213".parse()?, &subject(ADA)).commit().await?;
    assert_eq!(tenant.run_deferred_erasures().await?.erased.len(), 1);
    Ok(())
}

#[tokio::test]
async fn era_9_cancelling_one_request_leaves_another_that_reached_the_same_scope() -> Tested {
    for (is_one_call, is_bob_held) in [(false, false), (true, false), (false, true)] {
        let Sandbox { tenant, .. } = two_people().await;
        let (ada, bob, note) = (subject(ADA), subject(BOB), subject("note"));
        tenant.write("note", "about both").await?;
        for parent in [&ada, &bob] {
            tenant.link(&note, parent, dpo()).await?;
        }
        let mut holds = vec![crate::holds::hold(&tenant, ADA).await?];
        if is_bob_held {
            holds.push(crate::holds::hold(&tenant, BOB).await?);
        }
        for asked in [ada.clone(), bob.clone()].chunks(1 + usize::from(is_one_call)) {
            tenant
                .erasure(asked.to_vec(), dpo(), "request")
                .run_or_defer(Waiting::WhileBlocked)
                .await?;
        }
        tenant.run_deferred_erasures().await?;
        tenant.cancel_erasure(&ada, dpo()).await?;
        match is_bob_held {
            true => tenant.cancel_erasure(&bob, dpo()).await?,
            false => {
                let remains = tenant.receipts(&bob).await?[0].unverified().remains.concat();
                assert!(remains.contains("Deferred: 1 of the scopes"), "{remains}");
            }
        }
        for hold in holds {
            tenant.release(hold, dpo()).await?;
        }
        tenant.run_deferred_erasures().await?;
        assert_eq!(tenant.read("note").await? == [ERASED], !is_bob_held);
        assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
    }
    Ok(())
}
