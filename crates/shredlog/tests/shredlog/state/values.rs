use super::*;
use shredlog::state::{Data, Value, ValueList};
use shredlog::{ErrorKind, Expect, Personal};
use std::time::Duration;

async fn listed(list: ValueList) -> Result<Vec<String>, Error> {
    let show = |value: Personal<Value>| match value.get() {
        Some(it) => format!("{}@{}={}", it.key.as_str(), it.version, text(&it.data)),
        None => ERASED.into(),
    };
    let mut all: Vec<_> = all!(list).into_iter().map(show).collect();
    all.sort();
    Ok(all)
}

#[tokio::test]
async fn sta_1_a_put_lands_only_on_the_version_that_it_expects() -> Tested {
    let sandbox = Sandbox::new().await;
    let (values, keys) = (sandbox.tenant.values(&subject(ADA)), live_keys(&sandbox));
    assert!(!values.delete("state", Expect::Any).await?);
    assert_eq!((values.get("state").await?, live_keys(&sandbox)), (None, keys));

    assert_eq!(values.put("state", Expect::New, "open").await?, 1);
    let conflict = |expected, current| Error::Conflict { expected, current };
    assert_eq!(values.put("state", Expect::New, "x").await, Err(conflict(0, 1)));
    assert_eq!(values.put(" state ", Expect::Version(1), "").await?, 2);
    assert_eq!(values.delete("state", Expect::Version(1)).await, Err(conflict(1, 2)));
    assert_eq!(value(&sandbox.tenant, ADA, "state").await, "");
    assert_eq!(value(&sandbox.tenant, BOB, "state").await, "(none)");

    // A writer that read version 1 or 2 long ago must not match a later value.
    assert!(values.delete("state", Expect::Version(2)).await?);
    assert!(listed(values.list().await?).await?.is_empty());
    assert_eq!(values.put("state", Expect::Version(2), "x").await, Err(conflict(2, 0)));
    assert_eq!(values.put("state", Expect::New, "again").await?, 3);

    values.put("large", Expect::New, vec![7; Data::MAX_LEN]).await?;
    assert_eq!(
        kind(values.put("large", Expect::Any, vec![7; Data::MAX_LEN + 1]).await),
        ErrorKind::Invalid
    );
    assert_eq!(kind(values.put(" ", Expect::Any, "x").await), ErrorKind::Invalid);
    Ok(())
}

#[tokio::test]
async fn sta_1_racing_processes_lose_no_update() -> Tested {
    let sandbox = Sandbox::new().await;
    let mut writers = tokio::task::JoinSet::new();
    for _ in 0..4 {
        let values = sandbox.reopen().await.tenant.values(&subject(ADA));
        writers.spawn(async move {
            let mut done = 0;
            while done < 10 {
                let read = values.get("tally").await.unwrap();
                let (version, data) = read.map_or((0, vec![]), |it| (it.version, it.data.to_vec()));
                match values
                    .put("tally", Expect::Version(version), [&data[..], b"|"].concat())
                    .await
                {
                    Err(Error::Conflict { .. }) => {}
                    put => done += put.map(|_| 1).unwrap(),
                }
            }
        });
    }
    writers.join_all().await;
    assert_eq!(value(&sandbox.tenant, ADA, "tally").await, "|".repeat(40));
    Ok(())
}

#[tokio::test]
async fn sta_1_listings_go_on_past_erased_values_and_not_past_an_outage() -> Tested {
    let Sandbox { tenant, clock, key_faults, .. } = Sandbox::new().await;
    let values = tenant.values(&subject(ADA));
    for key in ["a", "b", "c"] {
        values.put(key, Expect::New, "old").await?;
    }
    tenant.forget(ADA).await?;
    assert_eq!(listed(values.list().await?).await?, [ERASED; 3]);
    tenant.allow(&subject(ADA), dpo(), "came back").await?;
    assert_eq!(values.put("b", Expect::New, "new").await?, 2);
    assert_eq!(value(&tenant, ADA, "a").await, ERASED);

    clock.advance(Duration::from_secs(3600));
    key_faults.set_down(true);
    assert_eq!(kind(values.get("b").await), ErrorKind::Backend);
    let mut list = values.list().await?;
    assert_eq!(kind(list.next_page().await), ErrorKind::Backend);
    key_faults.set_down(false);
    assert_eq!(listed(list).await?, [ERASED, ERASED, "b@2=new"]);
    Ok(())
}

#[tokio::test]
async fn hld_6_a_hold_keeps_what_is_overwritten_or_deleted_while_it_stands() -> Tested {
    let sandbox = Sandbox::new().await;
    let (tenant, purpose) = (&sandbox.tenant, Scope::new("purpose", "ada/marketing")?);
    let (values, bystander) = (tenant.values(&purpose), tenant.values(&subject(BOB)));
    tenant.write(ADA, "a1").await?;
    tenant.link(&purpose, &subject(ADA), dpo()).await?;
    for text in ["before", "when held"] {
        values.put("k", Expect::Any, text).await?;
        bystander.put("k", Expect::Any, text).await?;
    }
    // The hold is another process's, and on the scope that this one is erased with.
    let id = hold(&sandbox.reopen().await.tenant, &subject(ADA)).await;
    values.put("k", Expect::Any, "during").await?;
    values.delete("k", Expect::Any).await?;
    values.put("k", Expect::New, "last").await?;
    bystander.put("k", Expect::Any, "free").await?;
    assert!(matches!(values.discard_kept().await, Err(Error::Held { .. })));

    tenant.release(id, dpo()).await?;
    values.put("k", Expect::Any, "after").await?;
    assert_eq!(listed(values.kept().await?).await?, ["k@2=when held", "k@3=during"]);
    assert!(listed(bystander.kept().await?).await?.is_empty());
    assert_eq!(values.discard_kept().await?, 2);
    assert!(listed(values.kept().await?).await?.is_empty());
    assert_eq!(listed(values.list().await?).await?, ["k@5=after"]);
    Ok(())
}

#[tokio::test]
async fn hld_6_a_hold_that_lands_after_the_check_still_keeps_the_value() -> Tested {
    let (sandbox, ada) = (two_people().await, subject(ADA));
    let (values, other) = (sandbox.tenant.values(&ada), sandbox.reopen().await.tenant);
    values.put("k", Expect::New, "evidence").await?;
    hold(&sandbox.tenant, &subject(BOB)).await;
    let mut unchecked = sandbox.data_faults.pause_next("commit");
    let race = async {
        unchecked.reached().await;
        let mut cleared = sandbox.data_faults.pause_next("commit");
        drop(unchecked);
        cleared.reached().await;
        hold(&other, &ada).await;
    };
    tokio::join!(values.put("k", Expect::Any, "nothing"), race).0?;
    assert_eq!(listed(values.kept().await?).await?, ["k@1=evidence"]);
    Ok(())
}

#[tokio::test]
async fn ret_3_a_minimum_keeps_values_as_a_hold_does() -> Tested {
    let sandbox = Sandbox::new().await;
    let rule =
        r#"{"kind":"subject","action":"erase","older_than":"2y","minimum":"1d","since":"opening"}"#;
    let policy = shredlog::Policy::new([serde_json::from_str(rule)?])?;
    let values = sandbox.configured(|it| it.retention(policy)).await.values(&subject(ADA));
    values.put("k", Expect::Any, "first").await?;
    values.put("k", Expect::Any, "second").await?;
    assert!(matches!(values.discard_kept().await, Err(Error::MustKeep(_))));
    sandbox.clock.advance(Duration::from_secs(86_400));
    values.put("k", Expect::Any, "third").await?;
    assert_eq!(listed(values.kept().await?).await?, ["k@1=first"]);
    Ok(())
}
