use super::*;
use shredlog::ErrorKind;
use shredlog::state::{DeadReason, MessageStatus, Received};
use shredlog::testing::Fault;
use std::time::Duration;

/// The bank has sent "m1", "m2" and "m3" for one order. The first is about Ada.
async fn three_messages() -> Result<Sandbox, Error> {
    let sandbox = Sandbox::new().await;
    let inbox = sandbox.tenant.inbox();
    inbox.receive("bank", 1, "order", "m1").about(&subject(ADA)).commit().await?;
    inbox.receive("bank", 2, "order", "m2").commit().await?;
    inbox.receive("bank", 3, "order", "m3").commit().await?;
    Ok(sandbox)
}

#[tokio::test]
async fn sta_5_a_message_is_taken_in_once() -> Tested {
    let sandbox = Sandbox::new().await;
    let (tenant, other) = (&sandbox.tenant, sandbox.reopen().await.tenant.inbox());
    let inbox = tenant.inbox();
    let racers = [&inbox, &other].map(|it| it.receive("a/b", "c", "order", "first").commit());
    let [one, two] = racers;
    let (one, two) = tokio::try_join!(one, two)?;
    assert_ne!(one, two);
    sandbox.data_faults.fail_next("commit", Fault::ReplyLost);
    assert_eq!(inbox.receive("a", "b/c", "order", "second").commit().await?, Received::New);
    assert!(tenant.ledger().await?.next_page().await?.is_empty());

    assert_eq!(claim(tenant, "order", "w").await, "first");
    inbox.acknowledge("a/b", "c", "w").await?;
    tenant.erase(&inbox.scope("a", "b/c")?, dpo(), "spam").await?;
    for (source, id) in [("a/b", "c"), ("a", "b/c")] {
        assert_eq!(
            inbox.receive(source, id, "order", "again").commit().await?,
            Received::Duplicate
        );
    }
    assert_eq!(claim(tenant, "order", "w").await, "(none)");
    assert_eq!(&*inbox.info("a/b", "c").await?.message.get().unwrap().data, b"first");
    Ok(())
}

#[tokio::test]
async fn sta_5_a_claim_is_one_waiters_until_it_is_acknowledged_or_requeued() -> Tested {
    let sandbox = three_messages().await?;
    let (tenant, inbox) = (&sandbox.tenant, sandbox.tenant.inbox());
    assert_eq!(claim(tenant, "another order", "w1").await, "(none)");
    assert_eq!(
        [claim(tenant, "order", "w1").await, claim(tenant, "order", "w2").await],
        ["m1", "m2"]
    );
    assert_eq!(claim(&sandbox.reopen().await.tenant, "order", "w1").await, "m1");
    assert_eq!(kind(inbox.acknowledge("bank", 1, "w2").await), ErrorKind::Refused);
    assert_eq!(kind(inbox.acknowledge("bank", 4, "w1").await), ErrorKind::NotFound);
    for _ in 0..2 {
        inbox.acknowledge("bank", 1, "w1").await?;
    }
    assert_eq!(kind(inbox.requeue("bank", 1).await), ErrorKind::Refused);
    inbox.requeue("bank", 2).await?;
    assert_eq!(
        [claim(tenant, "order", "w1").await, claim(tenant, "order", "w2").await],
        ["m2", "m3"]
    );

    let late = async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        inbox.receive("bank", 4, "order", "m4").commit().await
    };
    let (waited, _) = tokio::try_join!(inbox.wait("order", "w3", Duration::from_secs(600)), late)?;
    assert_eq!(&*waited.unwrap().data, b"m4");
    assert_eq!(inbox.wait("order", "w4", Duration::from_millis(1)).await?, None);
    Ok(())
}

#[tokio::test]
async fn sta_5_racing_waiters_each_get_another_message() -> Tested {
    let sandbox = Sandbox::new().await;
    let tenants = [sandbox.tenant.clone(), sandbox.reopen().await.tenant];
    let mut waiters = tokio::task::JoinSet::new();
    for id in 0..100 {
        sandbox.tenant.inbox().receive("bank", id, "order", format!("{id:02}")).commit().await?;
    }
    for (waiter, tenant) in (0..100).zip(tenants.into_iter().cycle()) {
        waiters.spawn(async move { claim(&tenant, "order", &waiter.to_string()).await });
    }
    let mut claimed = waiters.join_all().await;
    claimed.sort();
    assert_eq!(claimed, (0..100).map(|id| format!("{id:02}")).collect::<Vec<_>>());
    Ok(())
}

#[tokio::test]
async fn sta_5_an_unclaimed_message_becomes_a_dead_letter_that_keeps_its_payload() -> Tested {
    let sandbox = three_messages().await?;
    let (tenant, inbox) = (&sandbox.tenant, sandbox.tenant.inbox());
    claim(tenant, "order", "w1").await;
    assert_eq!(inbox.expire("1h".parse()?).await?, 0);
    sandbox.clock.advance(Duration::from_secs(3600));
    inbox.receive("bank", 4, "order", "m4").commit().await?;
    assert_eq!(inbox.expire("1h".parse()?).await?, 2);

    let dead = all!(inbox.dead_letters());
    assert!(dead.iter().all(|it| it.status == MessageStatus::Dead(DeadReason::Unclaimed)));
    let mut payloads: Vec<_> =
        dead.iter().map(|it| text(&it.message.get().unwrap().data)).collect();
    payloads.sort();
    assert_eq!(payloads, ["m2", "m3"]);
    assert_eq!(claim(tenant, "order", "w2").await, "m4");

    inbox.requeue("bank", 3).await?;
    assert_eq!(inbox.expire("1h".parse()?).await?, 0);
    assert_eq!(
        kind(inbox.dismiss(inbox.info("bank", 3).await?.pseudonym).await),
        ErrorKind::Refused
    );
    inbox.dismiss(inbox.info("bank", 2).await?.pseudonym).await?;
    assert_eq!((all!(inbox.dead_letters()).len(), all!(inbox.list()).len()), (0, 3));
    assert_eq!(claim(tenant, "order", "w3").await, "m3");
    Ok(())
}

#[tokio::test]
async fn sta_6_an_erased_message_is_never_delivered_and_the_waiter_gets_the_next() -> Tested {
    let sandbox = three_messages().await?;
    let (tenant, inbox) = (&sandbox.tenant, sandbox.tenant.inbox());
    assert_eq!(claim(tenant, "order", "w").await, "m1");
    let other = sandbox.reopen().await.tenant;
    other.forget(ADA).await?;
    other.erase(&inbox.scope("bank", 2)?, dpo(), "spam").await?;
    let statuses = async || {
        Ok::<_, Error>(Vec::from_iter(all!(inbox.dead_letters()).iter().map(|it| it.status)))
    };
    assert_eq!(statuses().await?, [MessageStatus::Dead(DeadReason::Erased); 2]);

    assert_eq!(claim(tenant, "order", "w").await, "m3");
    assert_eq!(statuses().await?, [MessageStatus::Dead(DeadReason::Erased); 2]);
    assert_eq!(kind(inbox.acknowledge("bank", 1, "w").await), ErrorKind::Erased);
    assert_eq!(kind(inbox.requeue("bank", 2).await), ErrorKind::Erased);
    Ok(())
}

#[tokio::test]
async fn sta_6_an_outage_makes_no_dead_letter() -> Tested {
    let sandbox = three_messages().await?;
    sandbox.clock.advance(Duration::from_secs(3600));
    sandbox.key_faults.set_down(true);
    assert_eq!(kind(sandbox.tenant.inbox().claim("order", "w").await), ErrorKind::Backend);
    sandbox.key_faults.set_down(false);
    assert_eq!(claim(&sandbox.tenant, "order", "w").await, "m1");
    Ok(())
}

#[tokio::test]
async fn sta_5_a_waiter_that_loses_its_message_takes_one_that_came_meanwhile() -> Tested {
    let sandbox = Sandbox::new().await;
    let other = sandbox.reopen().await.tenant;
    other.inbox().receive("bank", 1, "order", "m1").commit().await?;
    let mut pause = sandbox.data_faults.pause_next("commit");
    let (slow, quick) = tokio::join!(claim(&sandbox.tenant, "order", "slow"), async move {
        pause.reached().await;
        other.inbox().receive("bank", 2, "order", "m2").commit().await.unwrap();
        claim(&other, "order", "quick").await
    });
    assert_eq!([quick, slow], ["m1", "m2"]);
    Ok(())
}
