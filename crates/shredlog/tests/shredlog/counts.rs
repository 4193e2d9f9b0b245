//! The counts that explain the speed. A call to the data is a round trip to Postgres.

use crate::shelved::Shelved;
use crate::support::*;
use shredlog::testing::{Faults, Sandbox};
use shredlog::{Error, Expect, Scope, Tenant};
use tokio::task::JoinSet;

/// The names of the calls that `work` makes.
async fn calls<T>(
    faults: &Faults,
    work: impl Future<Output = Result<T, Error>>,
) -> Vec<&'static str> {
    let before = faults.calls().len();
    work.await.unwrap();
    faults.calls().split_off(before)
}

fn count(calls: &[&str], name: &str) -> usize {
    calls.iter().filter(|call| **call == name).count()
}

fn person(number: usize) -> Scope {
    subject(&number.to_string())
}

async fn at_once<T: Send + 'static, F>(
    tenant: &Tenant,
    people: usize,
    work: impl Fn(Tenant, Scope) -> F,
) -> Result<Vec<T>, Error>
where
    F: Future<Output = Result<T, Error>> + Send + 'static,
{
    let tasks = JoinSet::from_iter((0..people).map(|it| work(tenant.clone(), person(it))));
    tasks.join_all().await.into_iter().collect()
}

async fn append(tenant: Tenant, scope: Scope) -> Result<(), Error> {
    tenant.raw_stream(&scope, "main").append(Expect::Any, ["x"]).await.map(drop)
}

async fn with_people(people: usize) -> Sandbox {
    let sandbox = Sandbox::new().await;
    at_once(&sandbox.tenant, people, append).await.unwrap();
    sandbox
}

#[tokio::test]
async fn a_warm_append_is_one_commit_and_no_other_call_also_for_64_writers() {
    let Sandbox { tenant, data_faults, key_faults, .. } = &with_people(64).await;
    let to_keys = key_faults.calls().len();
    assert_eq!(calls(data_faults, tenant.write("7", "x")).await, ["commit"]);
    assert_eq!(calls(data_faults, at_once(tenant, 64, append)).await, ["commit"]);
    assert_eq!(key_faults.calls().len(), to_keys);
}

#[tokio::test]
async fn first_writes_that_wait_together_share_one_wrap_and_one_swap() {
    let Sandbox { tenant, key_faults, .. } = &Sandbox::new().await;
    let calls = calls(key_faults, at_once(tenant, 64, append)).await;
    // The first writer does not wait for the others.
    assert_eq!([count(&calls, "wrap"), count(&calls, "swap")], [2, 2]);
}

#[tokio::test]
async fn a_short_stream_is_two_reads_and_one_unwrap() -> Tested {
    let warm = Sandbox::new().await;
    warm.tenant.main(ADA).append(Expect::New, vec!["x"; 100]).await?;
    let Sandbox { tenant, data_faults, key_faults, .. } = &warm.reopen().await;
    assert_eq!(calls(key_faults, tenant.read(ADA)).await, ["read", "unwrap"]);
    assert_eq!(calls(data_faults, tenant.read(ADA)).await, ["get", "feed"]);
    Ok(())
}

#[tokio::test]
async fn a_long_stream_is_two_reads_a_page_and_its_newest_record_is_no_page() -> Tested {
    let Sandbox { tenant, data_faults, .. } = &Sandbox::new().await;
    for _ in 0..80 {
        tenant.main(ADA).append(Expect::Any, vec!["x"; 128]).await?;
    }
    let calls = calls(data_faults, tenant.read(ADA)).await;
    assert_eq!(["get", "scan", "feed"].map(|name| count(&calls, name)), [10, 1, 10]);

    let mut reader = tenant.main(ADA).read().backward();
    assert_eq!(reader.next().await?.map(|record| record.seq), Some(10_240));
    assert_eq!(reader.next_page().await?.len(), 15);
    assert_eq!(reader.to_vec().await?.len(), 10_240 - 16);
    Ok(())
}

#[tokio::test]
async fn era_1_a_page_that_was_read_ahead_does_not_outlast_an_erasure() -> Tested {
    let Sandbox { tenant, .. } = &Sandbox::new().await;
    tenant.main(ADA).append(Expect::New, vec!["x"; 5000]).await?;
    let mut reader = tenant.main(ADA).read();
    for _ in 0..3 {
        assert_eq!(reader.next_page().await?.len(), 1024);
    }
    tenant.forget(ADA).await?;
    assert!(matches!(reader.next_page().await, Err(Error::Erased(_))));
    Ok(())
}

#[tokio::test]
async fn an_erasure_makes_the_same_calls_for_ten_records_as_for_ten_thousand() -> Tested {
    let Sandbox { tenant, data_faults, .. } = &with_people(1).await;
    tenant.forget("0").await?;
    tenant.main(ADA).append(Expect::New, vec!["x"; 10]).await?;
    tenant.main(BOB).append(Expect::New, vec!["x"; 10_000]).await?;
    let few = calls(data_faults, tenant.forget(ADA)).await;
    assert_eq!(calls(data_faults, tenant.forget(BOB)).await, few);
    assert_eq!((few.len(), count(&few, "commit")), (15, 2));
    Ok(())
}

#[tokio::test]
async fn a_cascade_makes_the_same_calls_for_ten_children_as_for_a_hundred() -> Tested {
    let mut made = Vec::new();
    for children in [10, 100] {
        let Sandbox { tenant, data_faults, .. } = &with_people(children).await;
        tenant.write(ADA, "x").await?;
        let link = async |it: Tenant, child| it.link(&child, &subject(ADA), dpo()).await;
        at_once(tenant, children, link).await?;
        made.push(calls(data_faults, tenant.forget(ADA)).await);
    }
    assert_eq!(made[0], made[1]);
    Ok(())
}

#[tokio::test]
async fn concurrent_holds_move_the_marks_once_and_are_listed_in_a_few_reads() -> Tested {
    let Sandbox { tenant, data_faults, key_faults, .. } = &with_people(64).await;
    let place = async |it: Tenant, scope| it.hold(&scope, dpo(), "a case").place().await;
    assert_eq!(count(&calls(key_faults, at_once(tenant, 64, place)).await, "set_applied"), 1);
    assert_eq!(calls(data_faults, tenant.holds()).await, ["scan", "get", "feed", "get", "get"]);
    Ok(())
}

#[tokio::test]
async fn a_feed_of_interleaved_archived_scopes_fetches_no_object_more_than_twice() -> Tested {
    // Together they are more than a reader keeps in memory.
    let (people, records, sandbox) = (24, 8, Sandbox::new().await);
    let text = |number: usize| format!("{number:50000}{number:50000}");
    for number in 0..people * records {
        sandbox.tenant.write(&(number % people).to_string(), &text(number)).await?;
    }
    let Shelved { tenant, archive_faults, .. } = &Shelved::over(sandbox).await;
    for number in 0..people {
        tenant.archive().move_out(&person(number), dpo()).await?;
    }
    let read = async {
        let (mut feed, mut expected) = (tenant.feed(), (0..people * records).map(text));
        while let page @ [_, ..] = &feed.next_page().await?[..] {
            for item in page {
                let shredlog::FeedItem::Record(record) = item else { continue };
                let payload = record.data.get().map(|it| it.to_vec());
                assert!(payload == expected.next().map(String::into_bytes));
            }
        }
        assert_eq!(expected.next(), None);
        Ok(())
    };
    let fetches = count(&calls(archive_faults, read).await, "get");
    assert!((people + 1..=2 * people).contains(&fetches), "{fetches}");
    Ok(())
}

#[tokio::test]
async fn an_erasure_scans_once_for_disclosures_and_once_for_its_names() -> Tested {
    let (Sandbox { tenant, data_faults, .. }, folder) =
        (&with_people(3).await, tempfile::tempdir()?);
    let plain = calls(data_faults, tenant.forget("0")).await;

    let disclose = tenant.disclose(&person(1), "the court", dpo(), "order 9");
    disclose.to_folder(folder.path().join("court")).await?;
    let disclosed = calls(data_faults, tenant.forget("1")).await;
    assert_eq!(count(&disclosed, "scan"), count(&plain, "scan"));

    tenant.batch().claim(&"order:17".parse()?, &person(2)).commit().await?;
    let aliased = calls(data_faults, tenant.forget("2")).await;
    assert_eq!(count(&aliased, "scan"), count(&plain, "scan") + 1);
    Ok(())
}
