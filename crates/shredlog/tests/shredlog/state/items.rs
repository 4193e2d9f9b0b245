use super::*;
use shredlog::state::{PutItem, Rest};
use shredlog::testing::{Fault, Faults};
use shredlog::{Clock, ErrorKind, Expect, Timestamp, Waiting};
use std::time::Duration;

const DAY: Duration = Duration::from_secs(86_400);

fn tomorrow(sandbox: &Sandbox) -> Timestamp {
    sandbox.clock.now() + DAY
}

#[tokio::test]
async fn sta_2_each_version_has_a_key_and_forgetting_destroys_them_all() -> Tested {
    let sandbox = two_people().await;
    let (tenant, items) = (&sandbox.tenant, sandbox.tenant.items());
    items.put("Notes", "another item").commit().await?;
    let keys = live_keys(&sandbox);
    for (number, text) in [(1, "one"), (2, "two"), (3, "three")] {
        let put = items.put("notes", text).expect(Expect::Version(number - 1));
        assert_eq!(put.commit().await?.number, number);
        assert_eq!(live_keys(&sandbox), keys + 1 + number as usize);
    }
    let stale = items.put("notes", "x").expect(Expect::New).commit().await;
    assert_eq!(stale, Err(Error::Conflict { expected: 0, current: 3 }));

    tenant.forget_item("notes", dpo(), "wrong").version(2).run().await?;
    assert_eq!([version(tenant, "notes", 2).await, item(tenant, "notes").await], [ERASED, "three"]);
    let forgotten = tenant.forget_item("notes", dpo(), "asked").run().await?;
    assert_eq!((forgotten.reach.versions.len(), live_keys(&sandbox)), (2, keys));
    assert_eq!([version(tenant, "notes", 1).await, item(tenant, "notes").await], [ERASED; 2]);
    assert_eq!(item(tenant, "Notes").await, "another item");
    assert_eq!(all!(items.list()).iter().filter(|it| it.name.is_erased()).count(), 1);
    assert_eq!(kind(tenant.forget_item("ntoes", dpo(), "asked").run().await), ErrorKind::NotFound);

    // The name is free again, and no number comes back.
    assert_eq!(items.put("notes", "anew").expect(Expect::New).commit().await?.number, 4);
    let erased: Vec<_> =
        all!(items.versions("notes")?).iter().map(|it| it.erased.is_some()).collect();
    assert_eq!(
        (erased, item(tenant, "notes").await),
        (vec![true, true, true, false], "anew".into())
    );
    Ok(())
}

#[tokio::test]
async fn sta_2_erasing_a_subject_forgets_its_items_until_it_is_allowed_again() -> Tested {
    let Sandbox { tenant, .. } = &Sandbox::new().await;
    let (items, ada, bob) = (tenant.items(), subject(ADA), subject(BOB));
    items.put("request", "a1").about(&ada).commit().await?;
    items.put("request", "a2").commit().await?;
    items.put("call", "both").about(&ada).about(&bob).commit().await?;
    items.put("bob's", "b1").about(&bob).commit().await?;
    assert_eq!(kind(items.put("request", "x").about(&bob).commit().await), ErrorKind::Refused);

    tenant.forget(ADA).await?;
    assert_eq!([item(tenant, "request").await, item(tenant, "call").await], [ERASED; 2]);
    assert_eq!(item(tenant, "bob's").await, "b1");
    assert_eq!(kind(items.put("request", "names nobody").commit().await), ErrorKind::Erased);

    tenant.allow(&ada, dpo(), "came back").await?;
    items.put("request", "a3").commit().await?;
    assert_eq!(
        [version(tenant, "request", 2).await, item(tenant, "request").await],
        [ERASED, "a3"]
    );
    items.put("call", "only bob").about(&bob).commit().await?;
    tenant.forget(ADA).await?;
    assert_eq!([item(tenant, "request").await, item(tenant, "call").await], [ERASED, "only bob"]);
    Ok(())
}

#[tokio::test]
async fn sta_2_racing_first_puts_make_one_item_with_one_subject() -> Tested {
    let sandbox = two_people().await;
    let put = |name: &'static str| {
        let sandbox = &sandbox;
        async move {
            let items = sandbox.reopen().await.tenant.items();
            items
                .put("notes", name)
                .about(&subject(name))
                .commit()
                .await
                .map(|it| (name, it.number))
        }
    };
    let (a, b, c, d) = tokio::join!(put(ADA), put(BOB), put(ADA), put(BOB));
    let mut landed: Vec<_> = [a, b, c, d].into_iter().flatten().collect();
    landed.sort();
    let winner = landed[0].0;
    assert_eq!(landed, [(winner, 1), (winner, 2)]);
    sandbox.tenant.forget(if winner == ADA { BOB } else { ADA }).await?;
    assert_eq!(item(&sandbox.tenant, "notes").await, winner);
    Ok(())
}

#[tokio::test]
async fn sta_2_many_versions_do_not_fill_the_entry_of_their_item_or_subject() -> Tested {
    let sandbox = two_people().await;
    let (tenant, keys) = (&sandbox.tenant, live_keys(&sandbox));
    for _ in 0..400 {
        tenant.items().put("notes", "x").about(&subject(ADA)).commit().await?;
    }
    let digest = (1..=PutItem::MAX_SOURCES as u64)
        .fold(tenant.items().put("digest", "x"), |put, number| put.derived_from("notes", number));
    assert_eq!(kind(digest.clone().derived_from("notes", 400).commit().await), ErrorKind::Invalid);
    let digest = digest.commit().await?.scope;
    for scope in [digest, tenant.items().scope("notes", None).await?, subject(ADA)] {
        tenant.release(hold(tenant, &scope).await, dpo()).await?;
    }
    tenant.forget(ADA).await?;
    // Ada's key is gone, and that of the digest's name is left.
    assert_eq!(live_keys(&sandbox), keys);
    Ok(())
}

#[tokio::test]
async fn sta_3_a_cascade_destroys_only_the_versions_that_were_derived_and_reports_them() -> Tested {
    let Sandbox { tenant, .. } = &Sandbox::new().await;
    let items = tenant.items();
    items.put("source", "s1").commit().await?;
    items.put("digest", "d1").derived_from("source", 1).commit().await?;
    items.put("digest", "d2").commit().await?;
    items.put("report", "r1").commit().await?;
    items.put("report", "r2").derived_from("digest", 1).commit().await?;
    assert_eq!(items.get("report").await?.unwrap().derived_from[0].to_string(), "digest@1");
    assert_eq!(
        kind(items.put("x", "").derived_from("source", 2).commit().await),
        ErrorKind::NotFound
    );

    let forget = tenant.forget_item("source", dpo(), "asked");
    let planned = forget.plan().await?;
    assert_eq!(item(tenant, "source").await, "s1");
    assert_eq!(forget.run().await?.reach, planned);
    let report =
        planned.versions.iter().map(|it| (it.name.as_ref().unwrap().to_string(), it.rest.unwrap()));
    let expected = [
        ("digest@1", Rest::Unchanged),
        ("report@2", Rest::WithoutLatest),
        ("source@1", Rest::Forgotten),
    ];
    assert_eq!(report.collect::<Vec<_>>(), expected.map(|(name, rest)| (name.to_owned(), rest)));

    assert_eq!([version(tenant, "digest", 1).await, item(tenant, "digest").await], [ERASED, "d2"]);
    assert_eq!([version(tenant, "report", 1).await, item(tenant, "report").await], ["r1", ERASED]);
    assert_eq!(
        kind(items.put("x", "").derived_from("digest", 1).commit().await),
        ErrorKind::Erased
    );
    Ok(())
}

#[tokio::test]
async fn sta_3_forgetting_a_name_also_covers_what_a_deferred_erasure_left_under_it() -> Tested {
    let Sandbox { tenant, .. } = &Sandbox::new().await;
    let items = tenant.items();
    items.put("notes", "held").commit().await?;
    let id = hold(tenant, &items.scope("notes", Some(1)).await?).await;
    let forget = tenant.forget_item("notes", dpo(), "asked");
    forget.erasure().await?.run_or_defer(Waiting::WhileBlocked).await?;
    items.put("notes", "anew").commit().await?;
    assert!(matches!(forget.run().await, Err(Error::Held { .. })));
    tenant.release(id, dpo()).await?;
    forget.run().await?;
    assert_eq!([version(tenant, "notes", 1).await, item(tenant, "notes").await], [ERASED; 2]);
    Ok(())
}

#[tokio::test]
async fn sta_4_hld_2_the_sweep_erases_the_expired_that_no_hold_covers() -> Tested {
    let sandbox = Sandbox::new().await;
    let (tenant, items) = (&sandbox.tenant, sandbox.tenant.items());
    for number in 0..70 {
        items.put(number, "due").expires_at(tomorrow(&sandbox)).commit().await?;
    }
    for name in ["held", "source of held", "extended"] {
        items.put(name, "kept").expires_at(tomorrow(&sandbox)).commit().await?;
    }
    items.put("ada's", "kept").about(&subject(ADA)).expires_at(tomorrow(&sandbox)).commit().await?;
    items.put("digest", "kept").derived_from("source of held", 1).commit().await?;
    items.put(0, "keeps its expiry").commit().await?;
    items.set_expiry("extended", None).await?;
    let mut holds = Vec::new();
    for scope in
        [items.scope("held", None).await?, items.scope("digest", None).await?, subject(ADA)]
    {
        holds.push(hold(tenant, &scope).await);
    }
    assert_eq!(tenant.sweep_items(dpo(), "expired").await?, Default::default());
    assert!(matches!(
        tenant.forget_item("held", dpo(), "asked").run().await,
        Err(Error::Held { .. })
    ));

    sandbox.clock.advance(DAY);
    assert_eq!(kind(items.put(1, "would be lost").commit().await), ErrorKind::Refused);
    let (planned, keys) = (tenant.plan_item_sweep().await?, live_keys(&sandbox));
    assert_eq!((planned.items, planned.versions, planned.held), (70, 71, 3));
    assert_eq!(tenant.sweep_items(dpo(), "expired").await?, planned);
    assert_eq!((item(tenant, "69").await, live_keys(&sandbox)), (ERASED.into(), keys - 141));
    for name in ["held", "source of held", "extended", "ada's", "digest"] {
        assert_eq!(item(tenant, name).await, "kept");
    }

    items.set_expiry("ada's", Some(tomorrow(&sandbox))).await?;
    for id in holds {
        tenant.release(id, dpo()).await?;
    }
    let swept = tenant.sweep_items(dpo(), "expired").await?;
    assert_eq!((swept.items, swept.versions, swept.held), (2, 3, 0));
    assert!(items.expired().next_page().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn sta_4_a_new_expiry_that_races_the_sweep_is_refused_or_honoured() -> Tested {
    let mut outcomes = Vec::new();
    for commits_before in 0..2 {
        let sandbox = Sandbox::new().await;
        sandbox.tenant.items().put("notes", "n1").expires_at(tomorrow(&sandbox)).commit().await?;
        sandbox.clock.advance(DAY);
        let other = sandbox.reopen().await.tenant.items();
        let mut pauses: Vec<_> =
            (0..=commits_before).map(|_| sandbox.data_faults.pause_next("commit")).collect();
        let extend = async {
            let mut last = pauses.pop().unwrap();
            drop(pauses);
            last.reached().await;
            other.set_expiry("notes", None).await
        };
        let (swept, extended) = tokio::join!(sandbox.tenant.sweep_items(dpo(), "expired"), extend);
        outcomes.push((swept?.items, extended.is_ok(), item(&sandbox.tenant, "notes").await));
    }
    assert_eq!(outcomes, [(0, true, "n1".into()), (1, false, ERASED.into())]);
    Ok(())
}

#[tokio::test]
async fn sta_4_a_sweep_that_is_cut_short_is_finished_by_the_next() -> Tested {
    for step in 0.. {
        let (sandbox, faults) = (Sandbox::new().await, Faults::new());
        let keys = live_keys(&sandbox);
        sandbox.tenant.items().put("notes", "n1").expires_at(tomorrow(&sandbox)).commit().await?;
        sandbox.clock.advance(DAY);
        let doomed = sandbox.reopen_with(&faults).await.tenant;
        faults.crash_after(step, Fault::ReplyLost);
        let swept = doomed.sweep_items(dpo(), "expired").await;
        assert!(swept.is_err() || live_keys(&sandbox) == keys);
        sandbox.tenant.sweep_items(dpo(), "expired").await?;
        assert_eq!((live_keys(&sandbox), sandbox.tenant.owed_erasures().await?.len()), (keys, 0));
        if !faults.is_down() {
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn sta_2_an_item_with_more_versions_than_a_plan_lists_is_forgotten_whole() -> Tested {
    let sandbox = Sandbox::new().await;
    let (tenant, keys) = (&sandbox.tenant, live_keys(&sandbox));
    let mut writers = tokio::task::JoinSet::new();
    for items in vec![tenant.items(); 51] {
        writers.spawn(async move {
            for _ in 0..100 {
                items.put("notes", "x").commit().await.unwrap();
            }
        });
    }
    writers.join_all().await;
    assert_eq!(tenant.items().info("notes").await?.latest, 5100);
    let before = live_keys(&sandbox);
    let reach = tenant.forget_item("notes", dpo(), "asked").run().await?.reach;
    assert_eq!((reach.versions.len() as u64 + reach.more, reach.more > 0), (5100, true));
    assert!(all!(tenant.items().versions("notes")?).iter().all(|it| it.erased.is_some()));
    // Those that lost the race for the first version left two empty scopes each.
    assert!(before - live_keys(&sandbox) == 5101 && live_keys(&sandbox) <= keys + 100);
    Ok(())
}
