//! Archiving and rehydrating.

use crate::holds::hold;
use crate::shelved::*;
use crate::support::*;
use shredlog::testing::{Fault, MemoryStore, Sandbox};
use shredlog::{Error, ErrorKind, Expect, FeedItem, Policy, Rule, Since};
use shredlog_store::StoreObjects;
use std::sync::Arc;
use std::time::Duration;

#[tokio::test]
async fn ret_6_archiving_is_recorded_and_rehydration_is_byte_identical() -> Tested {
    let shelved = Shelved::over(two_people().await).await;
    let (tenant, before) = (&shelved.tenant, stored_feed(&shelved.sandbox));
    assert_eq!(
        shelved.sandbox.tenant.archive().move_out(&subject(ADA), dpo()).await,
        Err(Error::NoArchive)
    );
    assert_eq!(tenant.archive().move_out(&subject(ADA), dpo()).await?.count, 2);
    assert_eq!(tenant.archive().move_out(&subject(ADA), dpo()).await?.count, 0);
    assert_eq!(
        (shelved.absent().await, tenant.read(ADA).await?),
        (2, vec!["a1".into(), "a2".into()])
    );
    assert_eq!(shelved.sandbox.tenant.read(BOB).await?, ["b1"]);

    let backup = shelved.sandbox.data.copy();
    assert_eq!(tenant.archive().rehydrate(&subject(ADA), dpo()).await?.count, 2);
    assert_eq!(stored_feed(&shelved.sandbox)[..3], before);
    assert_eq!(
        (shelved.absent().await, acts(tenant).await),
        (0, vec!["archive", "remove", "rehydrate"])
    );
    let restored = shelved.another(|builder| builder.store(Arc::new(backup))).await;
    assert_eq!(restored.read(ADA).await?, ["a1", "a2"]);
    Ok(())
}

#[tokio::test]
async fn ret_6_nothing_is_deleted_unless_the_copy_reads_back_equal() -> Tested {
    let shelved = Shelved::over(two_people().await).await;
    shelved.tenant.archive().move_out(&subject(BOB), dpo()).await?;
    let (archive, mut pause) = (shelved.tenant.archive(), shelved.archive_faults.pause_next("get"));
    let moving = tokio::spawn(async move { archive.move_out(&subject(ADA), dpo()).await });
    pause.reached().await;
    assert_eq!(shelved.with_bundles(|bytes| bytes[90] ^= 1).await, 2);
    drop(pause);
    assert!(matches!(moving.await?, Err(Error::ArchiveAltered { .. })));
    assert_eq!(shelved.sandbox.tenant.read(ADA).await?, ["a1", "a2"]);
    assert_eq!(kind(shelved.tenant.read(BOB).await), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn ret_6_a_crash_at_any_step_loses_nothing() -> Tested {
    for (step, fault) in
        (0..30).flat_map(|step| [(step, Fault::Unavailable), (step, Fault::ReplyLost)])
    {
        let shelved = Shelved::over(two_people().await).await;
        let (faults, data) = (&shelved.archive_faults, Arc::new(shelved.sandbox.data.clone()));
        let doomed = shelved.another(|builder| builder.store(faults.store(data))).await.archive();
        faults.crash_after(step, fault);
        _ = doomed.move_out(&subject(ADA), dpo()).await;
        _ = doomed.rehydrate(&subject(ADA), dpo()).await;
        faults.set_down(false);
        let tenant = shelved.another(|builder| builder).await;
        assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
        assert!([0, 2].contains(&shelved.absent().await));
    }
    Ok(())
}

#[tokio::test]
async fn another_location_than_the_first_is_refused() -> Tested {
    let shelved = Shelved::over(two_people().await).await;
    shelved.tenant.archive().move_out(&subject(ADA), dpo()).await?;
    let empty = Arc::new(StoreObjects::new(Arc::new(MemoryStore::new())));
    let astray = shelved.another(|builder| builder.archive_in(empty)).await;
    assert_eq!(astray.read(ADA).await, Err(Error::WrongArchive));
    assert_eq!(astray.archive().move_out(&subject(BOB), dpo()).await, Err(Error::WrongArchive));
    Ok(())
}

#[tokio::test]
async fn rec_2_the_feed_and_the_stream_give_one_answer_from_the_archive() -> Tested {
    let shelved = Shelved::over(Sandbox::new().await).await;
    let (tenant, texts) =
        (&shelved.tenant, Vec::from_iter((0..9).map(|n| n.to_string().repeat(700_000))));
    for text in &texts {
        tenant.write(ADA, text).await?;
        tenant.write(BOB, "b").await?;
    }
    let plain = tenant.raw_stream(&subject(ADA), "plain").clear();
    plain.append(Expect::New, ["outlives"]).await?;
    tenant.archive().move_out(&subject(ADA), dpo()).await?;
    for is_erased in [false, true] {
        let (mut feed, mut fed) = (tenant.feed(), Vec::new());
        while let page @ [_, ..] = &feed.next_page().await?[..] {
            assert!(is_erased || !fed.is_empty() || page.len() < 14, "a page must stay small");
            fed.extend(page.iter().filter_map(|it| {
                if let FeedItem::Record(it) = it { Some(it.clone()) } else { None }
            }));
        }
        let read = tenant.main(ADA).read().tolerant().to_vec().await?;
        assert!(fed.iter().step_by(2).take(9).eq(&read) && fed.len() == 19);
        assert_eq!(tenant.read(ADA).await? == texts, !is_erased);
        assert_eq!(&*plain.read().to_vec().await?[0].data, b"outlives");
        tenant.forget(ADA).await?;
        tenant.reclaim(dpo()).await?;
    }
    // What is erased needs no archive to say so.
    assert_eq!(shelved.sandbox.tenant.read(ADA).await?, [ERASED; 9]);
    Ok(())
}

#[tokio::test]
async fn ret_2_a_pass_archives_once_spares_what_is_held_and_erases_later() -> Tested {
    let shelved = Shelved::over(two_people().await).await;
    let (tenant, clock, day) =
        (&shelved.tenant, &shelved.sandbox.clock, Duration::from_secs(86_400));
    let archive = Rule::archive("subject".parse()?, "1d".parse()?, Since::Closing);
    let policy =
        Policy::new([archive, Rule::erase("subject".parse()?, "3d".parse()?, Since::Closing)])?;
    for name in [ADA, BOB] {
        tenant.close_scope(&subject(name), None, dpo()).await?;
    }
    hold(tenant, BOB).await?;
    clock.advance(day);
    let pass = || tenant.retention().rules(policy.clone());
    let bare = shelved.sandbox.tenant.retention().rules(policy.clone());
    assert_eq!((bare.apply(dpo(), "old").await?.failed, shelved.absent().await), (1, 0));
    let (plan, done) = (pass().plan().await?, pass().apply(dpo(), "old").await?);
    assert_eq!(
        [plan.to_archive, plan.archived, done.archived, done.held, shelved.absent().await],
        [1, 0, 1, 1, 2]
    );
    assert_eq!(pass().plan().await?.to_archive, 0);

    tenant.archive().rehydrate(&subject(ADA), dpo()).await?;
    assert_eq!(pass().apply(dpo(), "old").await?.archived, 1);
    clock.advance(2 * day);
    assert_eq!(pass().apply(dpo(), "old").await?.erased, 1);
    assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
    Ok(())
}
