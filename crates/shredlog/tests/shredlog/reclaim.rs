//! Deleting the ciphertext of what is erased.

use crate::shelved::*;
use crate::support::*;
use shredlog::{Error, ErrorKind, Expect, Problem, Shredlog};
use shredlog_journal::Record;
use shredlog_store::FeedEntry;

#[tokio::test]
async fn era_11_reclaiming_takes_what_is_erased_and_changes_no_answer() -> Tested {
    let (shelved, account) = Shelved::with_account().await;
    let (tenant, ada) = (&shelved.tenant, subject(ADA));
    account.folding::<Memos>().snapshot().await?;
    account.compact(dpo()).await?;
    let blob = tenant.blobs().put(&ada, &[7; 5000][..]).await?.address;
    let others = tenant.blobs().put(&subject(BOB), &b"kept"[..]).await?.address;
    tenant.values(&ada).put("status", Expect::New, "x").await?;
    tenant.write(ADA, "old").await?;
    tenant.write(BOB, "b1").await?;
    assert_eq!(tenant.reclaim(dpo()).await?.bytes(), 0);
    tenant.forget(ADA).await?;
    tenant.allow(&ada, dpo(), "came back").await?;
    tenant.write(ADA, "new").await?;

    let before = tenant.main(ADA).read().tolerant().to_vec().await?;
    let it = tenant.reclaim(dpo()).await?;
    assert_eq!(
        [it.records, it.blobs, it.values, it.snapshots, it.archived].map(|it| it.count),
        [2, 1, 1, 1, 1]
    );
    assert_eq!((tenant.reclaim(dpo()).await?.bytes(), shelved.with_bundles(|_| {}).await), (0, 0));
    assert_eq!(tenant.main(ADA).read().tolerant().to_vec().await?, before);
    assert_eq!(kind(memos(&account).await), ErrorKind::Erased);
    assert_eq!(kind(tenant.blobs().get(&ada, blob).await), ErrorKind::Erased);
    assert_eq!(tenant.blobs().get(&subject(BOB), others).await?.to_vec().await?, b"kept");
    assert_eq!((tenant.read(BOB).await?, shelved.absent().await), (vec!["b1".into()], 5));
    Ok(())
}

#[tokio::test]
async fn jrn_4_a_body_that_the_ledger_does_not_account_for_is_a_finding_and_no_erasure() -> Tested {
    let sandbox = two_people().await;
    let tenant = &sandbox.tenant;
    tenant.forget(ADA).await?;
    tenant.reclaim(dpo()).await?;
    tenant.allow(&subject(ADA), dpo(), "came back").await?;
    tenant.write(ADA, "new").await?;
    let (feed, last) = (stored_feed(&sandbox), stored_feed(&sandbox).len() as u64);
    let record = |position: u64| {
        Record::parse(FeedEntry { position, value: feed[position as usize - 1].clone().into() })
            .unwrap()
    };
    // The live record gets the note of one that really was reclaimed.
    let emptied = record(last).without_body(record(1).absence().unwrap());
    damage(&sandbox, last, |bytes| *bytes = emptied.value.to_vec());
    let Err(Error::Damaged(finding)) = tenant.verify().await else { panic!("it went unnoticed") };
    assert_eq!((finding.problem, finding.position), (Problem::BodyMissing, Some(last)));
    assert_eq!(kind(tenant.read(ADA).await), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn reclaiming_hides_no_damage_and_believes_no_row_alone() -> Tested {
    let sandbox = two_people().await;
    let tenant = &sandbox.tenant;
    tenant.forget(ADA).await?;
    damage(&sandbox, 1, |bytes| *bytes.last_mut().unwrap() ^= 1);
    let row = |name| [&b"S"[..], tenant.pseudonym(&subject(name)).as_bytes()].concat();
    sandbox
        .data
        .tamper(tenant.name(), |rows, _| rows.insert(row(BOB).into(), rows[&row(ADA)[..]].clone()));
    let bobs = stored_feed(&sandbox).remove(1);
    let reclaimed = tenant.reclaim(dpo()).await?;
    assert_eq!((reclaimed.records.count, reclaimed.damaged), (1, 1));
    assert_eq!(stored_feed(&sandbox)[1], bobs);
    assert_eq!(kind(tenant.verify().await), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn era_11_an_embedded_store_gets_smaller() -> Tested {
    for is_exclusive in [false, true] {
        let folder = tempfile::tempdir()?;
        let builder =
            Shredlog::builder().data(folder.path().join("d")).keys(folder.path().join("k"));
        let log = builder.clone().exclusive(is_exclusive).open_or_create().await?;
        let tenant = log.tenant("shop").await?;
        for _ in 0..20 {
            tenant.main(ADA).append(Expect::Any, vec![vec![7; 1500]; 200]).await?;
            tenant.write(BOB, "b").await?;
        }
        tenant.forget(ADA).await?;
        tenant.reclaim(dpo()).await?;
        log.shrink().await?;
        tenant.write(BOB, "b").await?;
        let len = folder.path().join("d/data.redb").metadata()?.len();
        assert!(len < 3 << 20, "6 MB of records left {len} bytes");
        log.close().await?;
        assert_eq!(builder.open().await?.tenant("shop").await?.verify().await?.absent, 4000);
    }
    Ok(())
}

#[tokio::test]
async fn rec_3_a_read_that_an_erasure_and_its_reclaiming_overtake_finds_no_damage() -> Tested {
    let sandbox = two_people().await;
    let (other, mut pause) =
        (sandbox.reopen().await.tenant, sandbox.data_faults.pause_next("feed"));
    let (read, reclaimed) = tokio::join!(sandbox.tenant.read(ADA), async move {
        pause.reached().await;
        other.forget(ADA).await?;
        let reclaimed = other.reclaim(dpo()).await;
        drop(pause);
        reclaimed
    });
    assert_eq!((read?, reclaimed?.records.count), (vec![ERASED.to_owned(); 2], 2));
    Ok(())
}
