//! Snapshots, compaction and forks.

use crate::holds::hold;
use crate::shelved::*;
use crate::support::*;
use serde::{Deserialize, Serialize};
use shredlog::testing::Sandbox;
use shredlog::{Error, ErrorKind, Expect, FeedItem, Fold, Payload};

const CLEO: &str = "cleo@example.org";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Count(u64);

impl Fold for Count {
    type Event = Paid;
    const NAME: &str = "count";

    fn apply(&mut self, _: Paid) {
        self.0 += 1;
    }
}

#[tokio::test]
async fn snp_1_a_fold_reads_only_what_came_after_its_snapshot() -> Tested {
    let (_shelved, account) = Shelved::with_account().await;
    assert_eq!(account.folding::<Memos>().snapshot().await?.replayed, 4);
    pay(&account, CLEO, "m5").await?;
    let folded = account.folding::<Memos>().load().await?;
    assert_eq!((folded.version, folded.replayed), (5, 1));
    assert_eq!(folded.state.0, ["m1", "m2", "m3", "m4", "m5"]);
    assert_eq!(account.folding::<Count>().load().await?.replayed, 5);
    Ok(())
}

#[tokio::test]
async fn snp_1_a_state_that_serde_would_change_gets_no_snapshot() -> Tested {
    #[derive(Default, PartialEq, Serialize, Deserialize)]
    struct Forgetful(#[serde(skip)] u64, u8);
    impl Fold for Forgetful {
        type Event = Payload;
        const NAME: &str = "forgetful";

        fn apply(&mut self, _: Payload) {
            self.0 += 1;
        }
    }
    let sandbox = two_people().await;
    let folding = sandbox.tenant.main(ADA).folding::<Forgetful>();
    assert_eq!(kind(folding.snapshot().await), ErrorKind::Invalid);
    assert_eq!(folding.load().await?.state.0, 2);
    Ok(())
}

#[tokio::test]
async fn snp_2_a_snapshot_dies_with_any_scope_that_it_or_its_predecessor_saw() -> Tested {
    let (Shelved { sandbox, tenant, .. }, account) = Shelved::with_account().await;
    account.folding::<Memos>().snapshot().await?;
    pay(&account, CLEO, "a marker").await?;
    account.folding::<Memos>().snapshot().await?;
    account.compact_and_drop(dpo(), "too long").await?;
    let backup = sandbox.data.copy();
    assert!(!holds(&dump(&backup, &tenant), "a marker"));

    // The second snapshot never read Bob's fields itself, and no record is left to fall back on.
    tenant.forget(BOB).await?;
    let restored = Sandbox::over(backup, sandbox.keys.clone()).await.tenant;
    for account in [account, restored.stream(&subject(ADA), "account")] {
        assert!(matches!(memos(&account).await, Err(Error::Erased(_))));
    }
    Ok(())
}

#[tokio::test]
async fn snp_2_a_snapshot_without_one_of_its_shares_or_in_another_row_does_not_open() -> Tested {
    let (Shelved { sandbox, tenant, .. }, account) = Shelved::with_account().await;
    account.folding::<Memos>().snapshot().await?;
    type Row = (u8, u64, Vec<Vec<u8>>, Vec<u8>);
    let changes: [fn(&mut Row); 3] =
        [|row| drop(row.2.pop()), |row| row.2.clear(), |row| row.1 -= 1];
    for change in changes {
        let data = sandbox.data.copy();
        data.tamper(tenant.name(), |rows, _| {
            let stored = rows.iter_mut().find(|(key, _)| key[0] == b'V').unwrap().1;
            let mut row: Row = postcard::from_bytes(stored).unwrap();
            change(&mut row);
            *stored = postcard::to_stdvec(&row).unwrap().into();
        });
        let changed = Sandbox::over(data, sandbox.keys.clone()).await.tenant;
        assert_eq!(
            kind(memos(&changed.stream(&subject(ADA), "account")).await),
            ErrorKind::Integrity
        );
    }
    Ok(())
}

#[tokio::test]
async fn snp_3_compaction_keeps_the_first_record_and_archives_the_rest() -> Tested {
    let (shelved, account) = Shelved::with_account().await;
    assert_eq!(kind(account.compact(dpo()).await), ErrorKind::Refused);
    account.folding::<Memos>().snapshot().await?;
    pay(&account, BOB, "m5").await?;
    let bare = shelved.sandbox.tenant.stream::<Paid>(&subject(ADA), "account");
    assert_eq!(bare.compact(dpo()).await, Err(Error::NoArchive));

    assert_eq!(account.compact(dpo()).await?.removed.count, 3);
    assert_eq!(shelved.absent().await, 3);
    assert_eq!(memos(&bare).await?.len(), 5);
    assert!(bare.read().next().await?.is_some());
    assert_eq!(bare.read().to_vec().await.err(), Some(Error::NoArchive));

    // With its snapshot dead, the fold takes the records from the archive.
    shelved.tenant.forget(BOB).await?;
    assert_eq!(memos(&account).await?, [ERASED; 5]);
    account.close().await?;
    shelved.tenant.close_scope(&subject(ADA), None, dpo()).await?;
    account.folding::<Memos>().snapshot().await?;
    assert_eq!(account.compact(dpo()).await?.removed.count, 1);
    Ok(())
}

#[tokio::test]
async fn snp_3_dropping_stops_at_the_oldest_snapshot_and_needs_every_snapshot_to_open() -> Tested {
    let (shelved, account) = Shelved::with_account().await;
    account.folding::<Count>().snapshot().await?;
    pay(&account, CLEO, "m5").await?;
    account.folding::<Memos>().snapshot().await?;
    assert_eq!(account.compact_and_drop(dpo(), "too long").await?.through, 4);
    assert_eq!(account.folding::<Count>().load().await?.state, Count(5));
    assert!(matches!(account.read().to_vec().await, Err(Error::Dropped { .. })));
    assert_eq!(account.read().tolerant().to_vec().await?.len(), 5);

    account.folding::<Count>().forget().await?;
    shelved.tenant.forget(CLEO).await?;
    assert_eq!(kind(account.compact_and_drop(dpo(), "too long").await), ErrorKind::Erased);
    assert_eq!(shelved.absent().await, 3);
    Ok(())
}

#[tokio::test]
async fn hld_2_a_hold_on_the_owner_or_a_party_stops_dropping_and_not_archiving() -> Tested {
    for held in [ADA, BOB] {
        let (shelved, account) = Shelved::with_account().await;
        account.folding::<Memos>().snapshot().await?;
        hold(&shelved.tenant, held).await?;
        assert!(matches!(
            account.compact_and_drop(dpo(), "too long").await,
            Err(Error::Held { .. })
        ));
        assert!(matches!(account.folding::<Memos>().forget().await, Err(Error::Held { .. })));
        assert_eq!(shelved.absent().await, 0);
        assert_eq!(account.compact(dpo()).await?.removed.count, 3);
    }
    Ok(())
}

#[tokio::test]
async fn hld_3_and_snp_4_a_hold_or_a_fork_that_overtakes_a_drop_wins() -> Tested {
    for is_fork in [false, true] {
        let (shelved, account) = Shelved::with_account().await;
        account.folding::<Memos>().snapshot().await?;
        let slow = shelved.sandbox.tenant.stream::<Paid>(&subject(ADA), "account");
        let mut pause = shelved.sandbox.data_faults.pause_next("commit");
        let dropping = tokio::spawn(async move { slow.compact_and_drop(dpo(), "too long").await });
        pause.reached().await;
        match is_fork {
            true => drop(account.fork("copy", 4).await?),
            false => drop(hold(&shelved.tenant, BOB).await?),
        }
        drop(pause);
        assert_eq!(dropping.await?.is_ok(), is_fork);
        assert_eq!(shelved.absent().await, 0);
    }
    Ok(())
}

#[tokio::test]
async fn snp_4_a_fork_shares_its_prefix_which_compaction_then_leaves() -> Tested {
    let (shelved, account) = Shelved::with_account().await;
    let trial = account.fork("trial", 3).await?;
    assert_eq!((trial.version().await?, pay(&trial, CLEO, "t4").await?), (3, 4));
    let (deeper, early) = (trial.fork("deeper", 4).await?, trial.fork("early", 2).await?);
    pay(&deeper, CLEO, "d5").await?;
    account.folding::<Memos>().snapshot().await?;
    assert_eq!(account.compact_and_drop(dpo(), "too long").await?.removed.count, 1);

    assert_eq!(memos(&deeper).await?, ["m1", "m2", "m3", "t4", "d5"]);
    assert_eq!(memos(&early).await?, ["m1", "m2"]);
    let backward = deeper.read().backward().from(4).to_vec().await?;
    assert_eq!(Vec::from_iter(backward.iter().map(|it| it.seq)), [4, 3, 2, 1]);
    assert_eq!(kind(account.fork("late", 4).await), ErrorKind::Refused);
    assert_eq!(kind(account.fork("trial", 1).await), ErrorKind::Refused);
    assert_eq!(kind(account.fork("beyond", 5).await), ErrorKind::Invalid);
    assert_eq!(kind(account.clone().clear().fork("clear", 1).await), ErrorKind::Refused);
    let feed = shelved.tenant.feed().next_page().await?;
    assert_eq!(feed.iter().filter(|it| matches!(it, FeedItem::Forked(_))).count(), 3);

    let plan = shelved.tenant.erasure([subject(ADA)], dpo(), "request 17").plan().await?;
    let forks = plan.forks.iter().map(|(_, fork)| fork.name.as_ref().unwrap().as_str());
    assert_eq!(Vec::from_iter(forks), ["deeper", "early", "trial"]);
    shelved.tenant.forget(ADA).await?;
    assert_eq!(kind(memos(&early).await), ErrorKind::Erased);
    assert_eq!(shelved.absent().await, 1);
    Ok(())
}

#[tokio::test]
async fn ten_3_compacting_in_one_tenant_leaves_the_same_names_in_another() -> Tested {
    let (shelved, account) = Shelved::with_account().await;
    let other = shelved.sandbox.log.tenant("other").await?.raw_stream(&subject(ADA), "account");
    other.append(Expect::New, ["1", "2", "3", "4"]).await?;
    account.folding::<Memos>().snapshot().await?;
    account.compact_and_drop(dpo(), "too long").await?;
    assert_eq!(other.read().to_vec().await?.len(), 4);
    Ok(())
}
