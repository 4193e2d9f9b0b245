//! RET-3: one instance's minimums bind the others.

use crate::support::*;
use shredlog::testing::Sandbox;
use shredlog::{
    Act, Error, Expect, Kind, Marks, MustKeep, Policy, Rule, Scope, ScopeStatus, Since, Tenant,
};

/// An instance that keeps each subject for a year, and each claim until it is closed.
async fn officer(sandbox: &Sandbox) -> Tenant {
    let year = "1y".parse().unwrap();
    let rule = Rule::erase(Kind::subject(), year, Since::Opening).at_least(year);
    let policy = Policy::new([rule]).unwrap().must_close(["claim".parse().unwrap()]);
    sandbox.configured(|it| it.retention(policy)).await
}

#[track_caller]
fn is_kept<T>(result: Result<T, Error>) {
    assert!(matches!(result.map(drop), Err(Error::MustKeep(_))));
}

#[tokio::test]
async fn ret_3_minimums_bind_an_instance_that_was_given_none() -> Tested {
    let sandbox = two_people().await;
    let (app, ada, claim) = (&sandbox.tenant, subject(ADA), "claim:1".parse()?);
    let blob = app.blobs().put(&ada, &b"scan"[..]).await?.address;
    app.values(&ada).put("status", Expect::Any, "old").await?;
    app.open_scope(&claim, None, dpo()).await?;
    officer(&sandbox).await;

    is_kept(app.forget(ADA).await);
    is_kept(sandbox.reopen().await.tenant.forget(ADA).await);
    is_kept(app.blobs().expire(&ada, blob, dpo(), "old").await);
    is_kept(sandbox.log.erase_tenant("default", dpo(), "gone").await);
    assert_eq!(app.erase(&claim, dpo(), "asked").await, Err(MustKeep::WhileOpen.into()));
    app.values(&ada).put("status", Expect::Any, "new").await?;
    assert_eq!(app.values(&ada).kept().await?.next_page().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn ret_3_a_minimum_that_comes_before_the_deciding_commit_wins() -> Tested {
    let sandbox = two_people().await;
    let (app, mut pause) = (sandbox.tenant.clone(), sandbox.data_faults.pause_next("commit"));
    let erasure = tokio::spawn(async move { app.erase(&subject(ADA), dpo(), "asked").await });
    pause.reached().await;
    officer(&sandbox).await;
    drop(pause);
    is_kept(erasure.await?);
    Ok(())
}

#[tokio::test]
async fn ret_3_only_a_recorded_act_ends_a_minimum() -> Tested {
    let sandbox = two_people().await;
    let (app, kind) = (&sandbox.tenant, Kind::subject());
    let lifted = officer(&sandbox).await.lift_minimums(&kind, dpo(), "repealed").await?;
    assert_eq!(lifted.iter().len(), 0);
    is_kept(app.forget(ADA).await);

    app.lift_minimums(&kind, dpo(), "repealed").await?;
    let act = Act::Lift { kind, period: Some(("1y".parse()?, Since::Opening)) };
    assert_eq!(app.ledger().await?.next_page().await?[0].decision().act, act);
    let left = Vec::from_iter(app.minimums().await?.iter().map(ToString::to_string));
    assert_eq!(left, ["claim: until closed", "case: until closed"]);
    Ok(app.forget(ADA).await.map(drop)?)
}

#[tokio::test]
async fn rst_2_restored_data_gets_minimums_only_as_it_is_reconciled() -> Tested {
    let live = two_people().await;
    let backup = live.data.copy();
    live.tenant.forget(BOB).await?;
    let restored = Sandbox::over(backup, live.keys).await;
    let stored = dump(&restored.data, &restored.tenant);
    let officer = officer(&restored).await;
    assert!(dump(&restored.data, &restored.tenant) == stored);
    officer.reconcile(&[]).await?;
    is_kept(restored.tenant.forget(ADA).await);
    Ok(())
}

#[tokio::test]
async fn ret_3_a_minimum_leaves_a_purpose_and_a_party_free_to_go() -> Tested {
    let sandbox = two_people().await;
    let (tenant, purpose) = (officer(&sandbox).await, "marketing:ada".parse()?);
    tenant.link(&purpose, &subject(ADA), dpo()).await?;
    tenant.erase(&purpose, dpo(), "consent withdrawn").await?;

    let bill = tenant.raw_stream(&"bill:1".parse()?, "main");
    let bill = bill.marks(Marks::new().field("note", "by")?);
    bill.append(Expect::New, [r#"{"by":"cleo","note":"seen"}"#]).await?;
    let year = "1y".parse()?;
    let policy = Policy::new([Rule::erase("bill".parse()?, year, Since::Opening).at_least(year)])?;
    let tenant = sandbox.configured(|it| it.retention(policy)).await;
    tenant.lift_minimums(&Kind::subject(), dpo(), "repealed").await?;
    tenant.forget("cleo").await?;
    is_kept(tenant.erase(&"bill:1".parse()?, dpo(), "asked").await);
    Ok(())
}

#[tokio::test]
async fn ret_3_a_minimum_that_overtakes_a_cascade_in_steps_saves_the_rest() -> Tested {
    for kept in ["note", "subject"] {
        let sandbox = two_people().await;
        let (app, ada, year) = (&sandbox.tenant, subject(ADA), "1y".parse()?);
        let notes = Vec::from_iter((0..20).map(|number| Scope::new("note", number).unwrap()));
        for note in &notes {
            app.link(note, &ada, dpo()).await?;
        }
        // Each name that is asked for takes room from the cascade, so this needs few edges.
        let others = std::iter::repeat_n("bill:1".parse()?, 9_989);
        let erasure = app.erasure([ada].into_iter().chain(others), dpo(), "asked").unknown(true);
        assert_eq!(erasure.plan().await?.targets[0].more(), 15);

        let mut pause = sandbox.data_faults.pause_next("commit");
        let erasure = tokio::spawn(async move { erasure.run().await });
        pause.reached().await;
        let policy =
            Policy::new([Rule::erase(kept.parse()?, year, Since::Opening).at_least(year)])?;
        sandbox.configured(|it| it.retention(policy)).await;
        drop(pause);

        is_kept(erasure.await?);
        for note in &notes {
            assert_eq!(app.scope(note).await?.unwrap().status, ScopeStatus::Live, "{kept}");
        }
    }
    Ok(())
}
