//! Writing and reading sealed records.

use crate::support::*;
use shredlog::testing::{Fault, Sandbox};
use shredlog::{Draft, Error, ErrorKind, Expect, FeedItem, Personal, Sensitivity, Timestamp};
use std::time::Duration;

#[tokio::test]
async fn rec_1_records_are_sealed_unless_their_stream_is_declared_clear() -> Tested {
    let Sandbox { tenant, data, .. } = Sandbox::new().await;
    let prices = tenant.raw_stream(&subject(ADA), "prices");
    tenant.write(ADA, "sealed words").await?;
    prices.clone().clear().append(Expect::New, ["clear words"]).await?;
    let stored = dump(&data, &tenant);
    assert!(holds(&stored, "clear words") && !holds(&stored, "sealed words"));

    assert_eq!(kind(prices.append(Expect::Any, ["x"]).await), ErrorKind::Refused);
    assert_eq!(kind(tenant.main(ADA).clear().append(Expect::Any, ["x"]).await), ErrorKind::Refused);
    let receipt = tenant.forget(ADA).await?;
    assert!(receipt.unverified().remains.iter().any(|it| it.contains("owns 1, which stay")));
    assert_eq!(*prices.read().to_vec().await?[0].data, *b"clear words");
    Ok(())
}

#[tokio::test]
async fn rec_2_every_read_path_gives_one_answer() -> Tested {
    let tenant = two_people().await.tenant;
    tenant.forget(ADA).await?;
    tenant.allow(&subject(ADA), dpo(), "came back").await?;
    let time: Timestamp = "1999-12-31T23:59:59.123456Z".parse()?;
    let every_byte = Draft::new(Vec::from_iter(0..=255)).of_type("Bytes", 3).at(time);
    tenant.main(ADA).append(Expect::Version(2), [every_byte, Draft::new("")]).await?;

    let reader = || tenant.main(ADA).read().tolerant();
    let forward = reader().to_vec().await?;
    assert!(forward[2].data.get().unwrap().iter().copied().eq(0..=255));
    assert_eq!(
        (&*forward[2].type_name, forward[2].type_version, forward[2].time),
        ("Bytes", 3, time)
    );
    assert!(reader().backward().to_vec().await?.iter().eq(forward.iter().rev()));
    assert_eq!(reader().from(2).to_vec().await?, forward[1..]);
    assert_eq!(reader().current_revision().to_vec().await?, forward[2..]);
    let feed = tenant.feed().next_page().await?.into_iter().filter_map(|item| match item {
        FeedItem::Record(record) if record.owner == forward[0].owner => Some(record),
        _ => None,
    });
    assert!(feed.eq(forward.clone()));
    Ok(())
}

#[tokio::test]
async fn rec_3_a_strict_read_fails_with_when_and_why_and_a_tolerant_one_goes_on() -> Tested {
    let tenant = two_people().await.tenant;
    let at = tenant.forget(ADA).await?.unverified().erased_at;
    let Err(Error::Erased(erased)) = tenant.main(ADA).read().next().await else { panic!() };
    assert_eq!((erased.at, &*erased.reason), (at, "request 17"));
    assert_eq!(kind(tenant.feed().strict().next_page().await), ErrorKind::Erased);

    let records = tenant.main(ADA).read().tolerant().to_vec().await?;
    let Personal::Erased(tombstone) = &records[1].data else { panic!() };
    assert_eq!((tombstone.at, &*tombstone.reason), (at, "request 17"));
    Ok(())
}

/// ENV-3 for the live scope, and REC-3 for the erased one.
#[tokio::test]
async fn no_damaged_byte_reads_as_other_data_or_as_an_erasure() -> Tested {
    for is_erased in [false, true] {
        let sandbox = two_people().await;
        if is_erased {
            sandbox.tenant.forget(ADA).await?;
        }
        let sound = sandbox.tenant.read(ADA).await?;
        for index in 0..stored_feed(&sandbox)[0].len() {
            damage(&sandbox, 1, |bytes| bytes[index] ^= 1);
            // The stored hash is no part of what a live record's envelope authenticates.
            match sandbox.tenant.read(ADA).await {
                Ok(read) => assert!(!is_erased && read == sound, "byte {index}"),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Integrity, "byte {index}"),
            }
            assert_eq!(kind(sandbox.tenant.verify().await), ErrorKind::Integrity, "byte {index}");
            damage(&sandbox, 1, |bytes| bytes[index] ^= 1);
        }
    }
    Ok(())
}

#[tokio::test]
async fn env_3_a_sealed_body_cannot_be_swapped_for_a_clear_one() -> Tested {
    const KIND: usize = 2 + 20 + 8 + 8;
    const BODY: usize = KIND + 5 + 32 + 33;
    let sandbox = two_people().await;
    sandbox
        .tenant
        .raw_stream(&subject(ADA), "open")
        .clear()
        .append(Expect::New, ["forged"])
        .await?;
    let clear = stored_feed(&sandbox).remove(3);
    damage(&sandbox, 1, |bytes| {
        bytes[KIND] = clear[KIND];
        bytes.splice(BODY.., clear[BODY..].iter().copied());
    });
    assert_eq!(kind(sandbox.tenant.read(ADA).await), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn env_5_and_jrn_3_no_act_changes_a_stored_record_and_the_chain_needs_no_key() -> Tested {
    let sandbox = two_people().await;
    let before = stored_feed(&sandbox);
    sandbox.tenant.forget(ADA).await?;
    sandbox.tenant.allow(&subject(ADA), dpo(), "came back").await?;
    sandbox.tenant.reconcile(&[]).await?;
    assert_eq!(stored_feed(&sandbox)[..3], before);

    let data = shredlog::Shredlog::builder().store(std::sync::Arc::new(sandbox.data.copy()));
    assert_eq!(data.open_without_keys().await?.verify("default").await?.records, 5);
    Ok(())
}

#[tokio::test]
async fn jrn_1_a_batch_with_one_erased_scope_lands_nowhere() -> Tested {
    let sandbox = two_people().await;
    let tenant = &sandbox.tenant;
    tenant.forget(ADA).await?;
    let keys = sandbox.keys.slots.live_keys().len();
    let names = ["new", BOB, ADA].into_iter();
    let batch =
        names.fold(tenant.batch(), |it, name| it.append(&tenant.main(name), Expect::Any, ["x"]));
    assert_eq!(kind(batch.commit().await), ErrorKind::Erased);
    assert_eq!(tenant.read(BOB).await?, ["b1"]);
    assert_eq!(sandbox.keys.slots.live_keys().len(), keys);
    Ok(())
}

#[tokio::test]
async fn jrn_7_a_lost_reply_lands_once_with_a_key_and_is_admitted_without() -> Tested {
    let Sandbox { tenant, data_faults, data, .. } = two_people().await;
    let keyed =
        || tenant.batch().append(&tenant.main(BOB), Expect::Any, ["b2"]).idempotency_key(ADA);
    data_faults.fail_next("commit", Fault::ReplyLost);
    assert_eq!(keyed().commit().await?[0].version, 2);
    assert!(keyed().commit().await?[0].replayed);
    assert!(!holds(&dump(&data, &tenant), ADA));

    data_faults.fail_next("commit", Fault::ReplyLost);
    assert!(tenant.write(BOB, "b3").await.unwrap_err().may_have_landed());
    assert_eq!(tenant.read(BOB).await?, ["b1", "b2", "b3"]);
    Ok(())
}

#[tokio::test]
async fn key_1_a_key_that_is_lost_is_missing_and_is_not_replaced() -> Tested {
    let sandbox = Sandbox::new().await;
    let before = sandbox.keys.copy();
    sandbox.tenant.write(ADA, "a1").await?;
    let keys = before.slots.live_keys().len();
    let tenant = Sandbox::over(sandbox.data, before.clone()).await.tenant;
    assert!(matches!(tenant.read(ADA).await, Err(Error::KeyMissing { .. })));
    assert!(matches!(tenant.write(ADA, "a2").await, Err(Error::KeyMissing { .. })));
    assert_eq!(before.slots.live_keys().len(), keys);
    Ok(())
}

#[tokio::test]
async fn cnf_7_the_sandbox_has_a_clock_and_outages() -> Tested {
    let Sandbox { tenant, clock, key_faults, data_faults, .. } = two_people().await;
    clock.advance(Duration::from_secs(3600));
    key_faults.set_down(true);
    assert_eq!(kind(tenant.read(ADA).await), ErrorKind::Backend);
    key_faults.set_down(false);
    data_faults.set_down(true);
    assert_eq!(kind(tenant.write(ADA, "a3").await), ErrorKind::Backend);
    data_faults.set_down(false);

    tenant.write(ADA, "a3").await?;
    let records = tenant.main(ADA).read().to_vec().await?;
    assert_eq!(records[2].time.duration_since(records[1].time).as_secs(), 3600);
    Ok(())
}

#[tokio::test]
async fn rec_6_the_strictest_ceiling_binds() -> Tested {
    let [lowest, low, high, highest] = Sensitivity::ALL;
    let sandbox = Sandbox::new().await;
    let log = sandbox.keys.beside(&sandbox.data).ceiling(high).open().await?;
    let stream = log.tenant("default").await?.main(ADA);
    let append = async |level| stream.clone().classified(level).append(Expect::Any, ["x"]).await;
    let check = async |ceiling, sensitivity| {
        assert_eq!(append(sensitivity).await, Err(Error::AboveCeiling { sensitivity, ceiling }));
        assert!(append(ceiling).await.is_ok());
    };
    sandbox.tenant.set_ceiling(Some(highest)).await?;
    check(high, highest).await;
    sandbox.tenant.set_ceiling(Some(low)).await?;
    check(low, high).await;
    sandbox.tenant.main(ADA).set_ceiling(Some(lowest)).await?;
    check(lowest, low).await;
    assert_eq!(stream.read().backward().next().await?.unwrap().sensitivity, lowest);
    Ok(())
}

#[tokio::test]
async fn rec_8_a_stream_can_be_closed_after_its_erasure() -> Tested {
    let tenant = two_people().await.tenant;
    tenant.forget(ADA).await?;
    tenant.main(ADA).close().await?;
    tenant.main(ADA).close().await?;
    assert_eq!(tenant.main(ADA).version().await?, 3);
    assert!(matches!(
        tenant.feed().next_page().await?[..],
        [.., FeedItem::Act(_), FeedItem::Closed(_)]
    ));
    tenant.allow(&subject(ADA), dpo(), "came back").await?;
    assert_eq!(tenant.write(ADA, "a3").await, Err(Error::Closed));
    assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
    Ok(tenant.verify().await.map(drop)?)
}
