//! What holds for values, items and messages alike.

use super::*;
use shredlog::state::Sort;
use shredlog::testing::{Fault, Faults};
use shredlog::{ErrorKind, Expect};

/// Gives the person a value, an item and a message, each of which is named after them and says "secret".
async fn fill(tenant: &Tenant, name: &str) -> Result<(), Error> {
    let person = subject(name);
    tenant.values(&person).put(name, Expect::Any, "secret").await?;
    tenant.items().put(name, "secret").about(&person).commit().await?;
    tenant.inbox().receive(name, name, name, "secret").about(&person).commit().await.map(drop)
}

async fn read(tenant: &Tenant, name: &str) -> [String; 3] {
    let message = match tenant.inbox().info(name, name).await {
        Err(Error::NotFound(_)) => "(none)".into(),
        info => info.unwrap().message.get().map_or(ERASED.into(), |it| text(&it.data)),
    };
    [value(tenant, name, name).await, item(tenant, name).await, message]
}

async fn filled() -> Result<Sandbox, Error> {
    let sandbox = Sandbox::new().await;
    fill(&sandbox.tenant, ADA).await?;
    fill(&sandbox.tenant, BOB).await.map(|()| sandbox)
}

#[tokio::test]
async fn era_1_fen_2_fen_4_one_erasure_reaches_all_three_in_every_process_and_backup() -> Tested {
    let sandbox = filled().await?;
    let (warm, backup) = (sandbox.reopen().await.tenant, sandbox.data.copy());
    assert_eq!(read(&warm, ADA).await, ["secret"; 3]);
    sandbox.tenant.forget(ADA).await?;
    let restored = Sandbox::over(backup, sandbox.keys.clone()).await.tenant;
    for tenant in [&sandbox.tenant, &warm, &restored] {
        assert_eq!(read(tenant, ADA).await, [ERASED; 3]);
        assert_eq!(read(tenant, BOB).await, ["secret"; 3]);
    }
    assert!(all!(restored.items().versions(ADA)?)[0].erased.is_some());
    assert_eq!(restored.inbox().claim(BOB, "w").await, Err(Error::NotReconciled));

    let (ada, keys) = (subject(ADA), live_keys(&sandbox));
    assert_eq!(kind(warm.values(&ada).put("k", Expect::Any, "x").await), ErrorKind::Erased);
    assert_eq!(kind(warm.items().put("new", "x").about(&ada).commit().await), ErrorKind::Erased);
    assert_eq!(
        kind(warm.inbox().receive("s", 1, "c", "x").about(&ada).commit().await),
        ErrorKind::Erased
    );
    assert_eq!(live_keys(&sandbox), keys);
    Ok(())
}

#[tokio::test]
async fn fen_4_a_write_that_races_the_erasure_fails_or_is_erased_with_the_rest() -> Tested {
    for commits_before in 0.. {
        let sandbox = two_people().await;
        let other = sandbox.reopen().await.tenant;
        let mut pauses: Vec<_> =
            (0..=commits_before).map(|_| sandbox.data_faults.pause_next("commit")).collect();
        let mut last = pauses.pop().unwrap();
        drop(pauses);
        let mut filling = Box::pin(fill(&sandbox.tenant, ADA));
        tokio::select! {
            filled = &mut filling => return Ok(filled.map(|()| assert!(commits_before >= 5))?),
            () = last.reached() => other.forget(ADA).await?,
        };
        drop(last);
        assert_eq!(kind(filling.await), ErrorKind::Erased);
        assert!(!read(&other, ADA).await.contains(&"secret".into()));
    }
    unreachable!("the writes make only so many commits")
}

#[tokio::test]
async fn era_1_no_crash_leaves_content_or_a_key_that_the_subjects_erasure_misses() -> Tested {
    for fault in [Fault::Unavailable, Fault::ReplyLost] {
        for step in 0.. {
            let (sandbox, faults) = (two_people().await, Faults::new());
            let (keys, doomed) = (live_keys(&sandbox), sandbox.reopen_with(&faults).await.tenant);
            faults.crash_after(step, fault);
            _ = fill(&doomed, ADA).await;
            let tenant = sandbox.reopen().await.tenant;
            if step % 2 == 0 {
                fill(&tenant, ADA).await?;
                assert_eq!(read(&tenant, ADA).await, ["secret"; 3]);
            }
            tenant.forget(ADA).await?;
            assert!(!read(&tenant, ADA).await.contains(&"secret".into()));
            assert_eq!(live_keys(&sandbox), keys - 1, "{fault:?} at step {step}");
            if !faults.is_down() {
                break;
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn hld_2_a_hold_on_an_item_or_a_message_stops_the_subjects_erasure() -> Tested {
    let Sandbox { tenant, .. } = &filled().await?;
    for scope in [tenant.items().scope(ADA, Some(1)).await?, tenant.inbox().scope(ADA, ADA)?] {
        let id = hold(tenant, &scope).await;
        assert!(matches!(tenant.forget(ADA).await, Err(Error::Held { .. })));
        assert_eq!(read(tenant, ADA).await, ["secret"; 3]);
        tenant.release(id, dpo()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn ten_5_no_name_or_payload_is_stored_or_debugged_in_the_clear() -> Tested {
    let sandbox = filled().await?;
    let (tenant, inbox) = (&sandbox.tenant, sandbox.tenant.inbox());
    let (values, items) = (tenant.values(&subject(ADA)), tenant.items());
    let put = items.put("digest", "secret").derived_from(ADA, 1);
    put.clone().commit().await?;
    let read = (values.get(ADA).await?, items.get("digest").await?, inbox.claim(ADA, ADA).await?);
    let forget = tenant.forget_item(ADA, dpo(), &format!("asked by {ADA}"));
    assert_eq!(kind(forget.run().await), ErrorKind::Invalid);
    let debugged =
        format!("{:?}", (read, put, forget, values, all!(items.list()), all!(inbox.list())));
    for bytes in [dump(&sandbox.data, tenant), debugged.into_bytes()] {
        assert!(
            !holds(&bytes, "example.org") && !holds(&bytes, "secret") && !holds(&bytes, "digest")
        );
    }
    Ok(())
}

/// Ada is erased, so a row of hers that is moved to Bob could pass for an erasure.
#[tokio::test]
async fn env_3_a_row_that_is_moved_or_changed_is_damage_and_never_an_erasure() -> Tested {
    let sandbox = filled().await?;
    let (tenant, name) = (&sandbox.tenant, sandbox.tenant.name());
    tenant.values(&subject(BOB)).put("other", Expect::New, "secret").await?;
    tenant.forget(ADA).await?;
    let failures = async || {
        let (values, items) = (tenant.values(&subject(BOB)), tenant.items());
        let results = [
            values.get(BOB).await.map(drop),
            values.get("other").await.map(drop),
            items.get(BOB).await.map(drop),
            items.info(BOB).await.map(drop),
            tenant.inbox().info(BOB, BOB).await.map(drop),
        ];
        Vec::from_iter(results.into_iter().filter_map(Result::err).map(|error| error.kind()))
    };
    let rows = sandbox.data.tamper(name, |rows, _| rows.clone());
    let mut damaged_rows = 0;
    for (key, stored) in rows.iter().filter(|(key, _)| b"acdefhi".contains(&key[0])) {
        let others = rows.iter().filter(|(other, _)| other[0] == key[0] && *other != key);
        let mut changed = stored.to_vec();
        changed[1] ^= 2;
        let mut noticed = Vec::new();
        for forged in others.map(|(_, value)| value.clone()).chain([changed.into()]) {
            sandbox.data.tamper(name, |rows, _| rows.insert(key.clone(), forged));
            let kinds = failures().await;
            assert!(kinds.iter().all(|it| *it == ErrorKind::Integrity), "{kinds:?}");
            noticed.push(!kinds.is_empty());
        }
        sandbox.data.tamper(name, |rows, _| rows.insert(key.clone(), stored.clone()));
        assert!(noticed.iter().all(|it| *it == noticed[0]));
        damaged_rows += usize::from(noticed[0]);
    }
    // Each of Bob's rows: two values, four of his item and two of his message.
    assert_eq!(damaged_rows, 8);
    Ok(())
}

#[tokio::test]
async fn a_scope_lists_what_it_holds_itself() -> Tested {
    let Sandbox { tenant, .. } = &filled().await?;
    hold(tenant, &subject(ADA)).await;
    tenant.values(&subject(ADA)).put(ADA, Expect::Any, "new").await?;
    let scopes =
        [subject(ADA), tenant.items().scope(ADA, Some(1)).await?, tenant.inbox().scope(ADA, ADA)?];
    let mut found = Vec::new();
    for scope in scopes {
        found.extend(all!(tenant.holdings(tenant.pseudonym(&scope))).into_iter().map(|it| {
            let content = it.content.into_result().unwrap();
            (it.sort, format!("{}: {} ({})", content.label, text(&content.data), it.size))
        }));
    }
    let expected = [
        (Sort::Value, format!("{ADA}: new (3)")),
        (Sort::KeptValue, format!("{ADA}: secret (6)")),
        (Sort::ItemVersion, format!("{ADA}@1: secret (6)")),
        (Sort::Message, format!("{ADA} from {ADA}: secret (6)")),
    ];
    assert_eq!(found, expected);
    Ok(())
}

/// Runs the erasure of Ada, and lets `between` in before each of its calls of that name.
async fn erase_beside(
    sandbox: &Sandbox,
    call: &'static str,
    between: impl AsyncFn(),
) -> Result<(), Error> {
    let mut erasure = Box::pin(sandbox.tenant.forget(ADA));
    let mut pause = sandbox.data_faults.pause_next(call);
    loop {
        tokio::select! {
            erased = &mut erasure => return erased.map(drop),
            () = pause.reached() => between().await,
        }
        pause = sandbox.data_faults.pause_next(call);
    }
}

#[tokio::test]
async fn era_1_writes_about_other_people_do_not_starve_an_erasure() -> Tested {
    let sandbox = filled().await?;
    let other = sandbox.reopen().await.tenant.items();
    let put = async || drop(other.put(BOB, "secret").commit().await.unwrap());
    erase_beside(&sandbox, "scan", put).await?;
    assert!(other.info(BOB).await?.latest > 1);
    assert_eq!(read(&sandbox.tenant, ADA).await, [ERASED; 3]);
    Ok(())
}

#[tokio::test]
async fn era_7_a_version_that_lands_after_the_plan_is_erased_with_the_rest() -> Tested {
    let sandbox = filled().await?;
    let (other, is_first) = (sandbox.reopen().await.tenant, std::cell::Cell::new(true));
    let put = async || {
        if is_first.take() {
            other.items().put("digest", "secret").derived_from(ADA, 1).commit().await.unwrap();
        }
    };
    erase_beside(&sandbox, "commit", put).await?;
    assert_eq!(item(&other, "digest").await, ERASED);
    Ok(())
}
