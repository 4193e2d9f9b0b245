//! Forwarded stores.

use crate::shelved::*;
use crate::support::*;
use shredlog::copies::Forwarder;
use shredlog::testing::{Fault, Faults, MemoryStore, Sandbox};
use shredlog::{Builder, Error, ErrorKind, Scope, Tenant};
use std::sync::Arc;

#[derive(Clone, Default)]
struct Target {
    store: MemoryStore,
    faults: Faults,
}

impl Target {
    fn named(&self, name: &str, builder: Builder) -> Builder {
        builder.attached_in(name, self.faults.store(Arc::new(self.store.clone())))
    }

    async fn opened(&self, sandbox: &Sandbox) -> Tenant {
        Sandbox::over(self.store.clone(), sandbox.keys.clone()).await.tenant
    }

    fn feed(&self, tenant: &Tenant) -> Vec<Vec<u8>> {
        self.store.tamper(tenant.name(), |_, feed| feed.values().map(|it| it.to_vec()).collect())
    }

    /// Whether its own row says that the scope is erased, whatever the register says.
    fn has_fence(&self, tenant: &Tenant, name: &str) -> bool {
        let key = [&b"S"[..], tenant.pseudonym(&subject(name)).as_bytes()].concat();
        self.store.tamper(tenant.name(), |rows, _| {
            rows.get(&key[..]).is_some_and(|row| holds(row, "request 17"))
        })
    }
}

async fn attach(tenant: &Tenant, name: &str) -> Result<Forwarder, Error> {
    tenant.copies().attach(name, "/nowhere", dpo()).await
}

#[tokio::test]
async fn out_2_what_was_erased_before_arrives_erased_after_its_fence_and_no_key_appears() -> Tested
{
    let (sandbox, target) = (two_people().await, Target::default());
    let home = sandbox.configured(|builder| target.named("second", builder)).await;
    home.batch().claim(&Scope::new("order", 17)?, &subject(BOB)).commit().await?;
    home.forget(ADA).await?;
    let keys = sandbox.keys.slots.live_keys();
    let forwarder = attach(&home, "second").await?;
    assert!(target.has_fence(&home, ADA) && target.feed(&home).is_empty());
    assert_eq!(forwarder.catch_up().await?.copied, 5);

    let copy = target.opened(&sandbox).await;
    assert_eq!(
        (copy.read(ADA).await?, copy.read(BOB).await?),
        (vec![ERASED.into(); 2], vec!["b1".into()])
    );
    assert_eq!(copy.names(&Scope::new("order", 17)?).await?, home.names(&subject(BOB)).await?);
    assert_eq!((target.feed(&home), sandbox.keys.slots.live_keys()), (stored_feed(&sandbox), keys));
    assert_eq!(copy.verify().await?, home.verify().await?);
    assert_eq!(kind(copy.holds().await), ErrorKind::Backend);
    assert_eq!(kind(copy.values(&subject(BOB)).get("status").await), ErrorKind::Backend);
    assert_eq!(kind(copy.subject_report(&subject("cleo")).await), ErrorKind::Backend);
    assert_eq!(copy.write(BOB, "b2").await, Err(Error::Forwarded));
    assert_eq!(copy.forget(BOB).await, Err(Error::Forwarded));
    assert_eq!(copy.reconcile(&[]).await.err(), Some(Error::Forwarded));
    Ok(())
}

#[tokio::test]
async fn out_2_each_record_arrives_once_whatever_crashes_and_however_many_forward() -> Tested {
    for (step, fault) in
        (0..25).flat_map(|step| [(step, Fault::Unavailable), (step, Fault::ReplyLost)])
    {
        let (sandbox, target) = (two_people().await, Target::default());
        let open = || sandbox.configured(|builder| target.named("second", builder));
        let doomed = open().await;
        target.faults.crash_after(step, fault);
        _ = async { attach(&doomed, "second").await?.catch_up().await }.await;
        target.faults.set_down(false);
        sandbox.tenant.write(ADA, "a3").await?;
        let (one, two) = (open().await, open().await);
        let both = async |tenant| loop {
            // The crash may be yet to come.
            match async { attach(tenant, "second").await?.catch_up().await }.await {
                Err(error) if error.kind() == ErrorKind::Backend => target.faults.set_down(false),
                done => break done,
            }
        };
        tokio::try_join!(both(&one), both(&two))?;
        assert_eq!(target.feed(&one), stored_feed(&sandbox));
        assert_eq!(target.opened(&sandbox).await.read(ADA).await?, ["a1", "a2", "a3"]);
    }
    Ok(())
}

#[tokio::test]
async fn era_3_with_the_first_of_three_stores_down_the_rest_is_done() -> Tested {
    let (sandbox, targets) =
        (two_people().await, ["a", "b", "c"].map(|name| (name, Target::default())));
    let all = |builder| targets.iter().fold(builder, |builder, (name, it)| it.named(name, builder));
    let (home, keys) = (sandbox.configured(all).await, sandbox.keys.slots.live_keys().len());
    for (name, _) in &targets {
        attach(&home, name).await?.catch_up().await?;
    }
    let warm = targets[0].1.opened(&sandbox).await;
    assert_eq!(warm.read(ADA).await?, ["a1", "a2"]);
    targets[0].1.faults.set_down(true);
    let Err(Error::Incomplete(owing)) = home.forget(ADA).await else { panic!("it was reported") };
    assert_eq!(Vec::from_iter(owing.iter().map(|it| it.copy.as_deref())), [Some("a")]);
    assert_eq!(targets.each_ref().map(|(_, it)| it.has_fence(&home, ADA)), [false, true, true]);
    assert_eq!(
        (sandbox.keys.slots.live_keys().len(), warm.read(ADA).await?),
        (keys - 1, vec![ERASED.into(); 2])
    );

    // A process that cannot reach them names all three.
    let Err(Error::Incomplete(owing)) = sandbox.tenant.finish_erasures().await else {
        panic!("it was reported")
    };
    assert_eq!(owing.len(), 3);
    targets[0].1.faults.set_down(false);
    assert_eq!(home.finish_erasures().await?[0].unverified().copies, ["a", "b", "c"]);
    assert!(targets[0].1.has_fence(&home, ADA));
    Ok(())
}

#[tokio::test]
async fn era_2_and_fen_5_the_store_is_tried_before_the_key_goes_and_hears_of_a_new_key() -> Tested {
    let (sandbox, target) = (two_people().await, Target::default());
    let home = sandbox.configured(|builder| target.named("second", builder)).await;
    attach(&home, "second").await?.catch_up().await?;
    let (mut pause, keys) = (target.faults.pause_next("commit"), sandbox.keys.slots.live_keys());
    let erasing = tokio::spawn({
        let home = home.clone();
        async move { home.forget(ADA).await }
    });
    pause.reached().await;
    assert_eq!(sandbox.keys.slots.live_keys(), keys);
    drop(pause);
    erasing.await??;
    home.allow(&subject(ADA), dpo(), "came back").await?;
    let info = Sandbox::over(target.store.copy(), sandbox.keys.clone())
        .await
        .tenant
        .scope(&subject(ADA))
        .await?;
    assert_eq!(info.unwrap().revision.get(), 2);
    Ok(())
}

#[tokio::test]
async fn out_2_forks_and_removed_bodies_are_forwarded_too() -> Tested {
    let ((shelved, account), target) = (Shelved::with_account().await, Target::default());
    let home = shelved.another(|builder| target.named("second", builder)).await;
    let forwarder = attach(&home, "second").await?;
    account.fork("trial", 2).await?;
    forwarder.catch_up().await?;
    account.folding::<Memos>().snapshot().await?;
    account.compact_and_drop(dpo(), "too long").await?;
    forwarder.catch_up().await?;
    assert_eq!(target.feed(&home), stored_feed(&shelved.sandbox));
    let copy = target.opened(&shelved.sandbox).await;
    assert_eq!(memos(&copy.stream(&subject(ADA), "trial")).await?, ["m1", "m2"]);
    assert_eq!(copy.verify().await?.absent, 2);
    Ok(())
}

#[tokio::test]
async fn no_other_store_than_the_attached_one_is_written_to_or_acknowledges() -> Tested {
    let (sandbox, target, foreign) = (two_people().await, Target::default(), two_people().await);
    let with = |name, store: &MemoryStore| {
        let target = Target { store: store.clone(), ..Target::default() };
        sandbox.configured(move |builder| target.named(name, builder))
    };
    attach(&with("second", &target.store).await, "second").await?.catch_up().await?;
    let others = [&sandbox.data, &sandbox.data.copy(), &foreign.data, &target.store];
    for store in others {
        assert_eq!(kind(attach(&with("third", store).await, "third").await), ErrorKind::Refused);
    }
    let astray = with("second", &MemoryStore::new()).await;
    assert_eq!(kind(astray.forget(ADA).await), ErrorKind::Incomplete);
    assert_eq!(kind(attach(&astray, "second").await), ErrorKind::Refused);
    assert_eq!(kind(astray.copies().acknowledge("second", 5).await), ErrorKind::Refused);
    assert_eq!(sandbox.tenant.copies().list().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn after_a_restore_the_store_is_left_as_it_is_and_erasure_still_reaches_it() -> Tested {
    let (sandbox, target) = (two_people().await, Target::default());
    let backup = sandbox.data.copy();
    let home = sandbox.configured(|builder| target.named("second", builder)).await;
    home.write(BOB, "b2").await?;
    attach(&home, "second").await?.catch_up().await?;

    let restored = Sandbox::over(backup, sandbox.keys.clone()).await;
    let restored = restored.configured(|builder| target.named("second", builder)).await;
    restored.reconcile(&[]).await?;
    assert_eq!(
        kind(restored.copies().forward("second").await?.catch_up().await),
        ErrorKind::Refused
    );
    restored.forget(ADA).await?;
    assert!(target.has_fence(&home, ADA));
    assert_eq!(target.opened(&sandbox).await.read(BOB).await?, ["b1", "b2"]);
    Ok(())
}
