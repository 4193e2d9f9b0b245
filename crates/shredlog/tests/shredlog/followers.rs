//! Derived copies.

use crate::support::*;
use shredlog::copies::Projection;
use shredlog::testing::Sandbox;
use shredlog::{Error, ErrorKind, Expect, Marks, Record, ScopeId, Tenant};
use std::collections::BTreeMap;
use std::time::Duration;

/// It loses what was not flushed at each failure, as a process that dies does.
#[derive(Default)]
struct Index {
    entries: BTreeMap<u64, (String, Vec<ScopeId>)>,
    flushed: BTreeMap<u64, (String, Vec<ScopeId>)>,
    calls_left: Option<usize>,
}

impl Index {
    fn call(&mut self) -> Result<(), Error> {
        if self.calls_left == Some(0) {
            (self.entries, self.calls_left) = (self.flushed.clone(), None);
            return Err(Error::invalid("killed"));
        }
        self.calls_left = self.calls_left.map(|left| left - 1);
        Ok(())
    }

    fn texts(&self) -> Vec<&str> {
        self.flushed.values().map(|(text, _)| text.split("$erased").next().unwrap()).collect()
    }
}

impl Projection for Index {
    type Error = Error;

    async fn put(&mut self, record: Record) -> Result<(), Error> {
        let text = String::from_utf8_lossy(&record.data).into();
        self.entries.insert(record.position, (text, record.scopes().collect()));
        self.call()
    }

    async fn remove(&mut self, position: u64) -> Result<(), Error> {
        self.entries.remove(&position);
        self.call()
    }

    async fn positions_of(&mut self, scope: ScopeId) -> Result<Vec<u64>, Error> {
        self.call()?;
        Ok(self.entries.iter().filter(|(_, it)| it.1.contains(&scope)).map(|(at, _)| *at).collect())
    }

    async fn clear(&mut self) -> Result<(), Error> {
        self.entries.clear();
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Error> {
        self.flushed = self.entries.clone();
        self.call()
    }
}

async fn impatient(sandbox: &Sandbox) -> Tenant {
    sandbox.configured(|builder| builder.copy_wait(Duration::ZERO)).await
}

async fn catch_up(tenant: &Tenant, index: &mut Index) -> Result<(), Error> {
    tenant.copies().follow("search", dpo()).await?.catch_up(index).await
}

fn waits_for(result: Result<impl std::fmt::Debug, Error>) -> Vec<String> {
    let Err(Error::Incomplete(owing)) = result else { panic!("{result:?} is not incomplete") };
    owing.into_iter().filter_map(|it| it.copy).collect()
}

#[tokio::test]
async fn out_1_an_erasure_is_complete_only_once_the_projection_has_forgotten() -> Tested {
    for calls in 0.. {
        let sandbox = two_people().await;
        let (tenant, mut index) = (impatient(&sandbox).await, Index::default());
        let replies = tenant.main(BOB).marks(Marks::new().field("quote", "of")?);
        replies.append(Expect::Any, [format!(r#"{{"quote":"a1","of":"{ADA}"}}"#)]).await?;
        catch_up(&sandbox.tenant, &mut index).await?;
        assert_eq!(waits_for(tenant.forget(ADA).await), ["search"]);
        tenant.allow(&subject(ADA), dpo(), "came back").await?;
        tenant.write(ADA, "a3").await?;

        index.calls_left = Some(calls);
        let mut follower = sandbox.tenant.copies().follow("search", dpo()).await?;
        let is_whole = follower.catch_up(&mut index).await.is_ok();
        if !is_whole {
            assert_eq!(waits_for(tenant.finish_erasures().await), ["search"]);
            follower.catch_up(&mut index).await?;
        }
        assert_eq!(tenant.finish_erasures().await?[0].unverified().copies, ["search"]);
        assert_eq!(index.texts(), ["b1", r#"{"quote":{""#, "a3"]);
        if is_whole {
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn out_1_an_erasure_waits_for_a_running_follower_and_not_for_a_later_one() -> Tested {
    let sandbox = two_people().await;
    let (copies, mut index) = (sandbox.reopen().await.tenant.copies(), Index::default());
    let mut follower = copies.follow("search", dpo()).await?;
    follower.catch_up(&mut index).await?;
    tokio::select! {
        failed = follower.run(&mut index) => failed.map(drop)?,
        erased = sandbox.tenant.forget(ADA) => erased.map(drop)?,
    }
    assert_eq!(index.texts(), ["b1"]);
    copies.register("later", dpo()).await?;
    assert_eq!(sandbox.tenant.forget(ADA).await?.unverified().copies, ["search"]);
    Ok(())
}

#[tokio::test]
async fn era_3_each_copy_that_is_behind_is_named_and_retiring_one_is_on_the_record() -> Tested {
    let sandbox = two_people().await;
    let (tenant, keys) = (impatient(&sandbox).await, sandbox.keys.slots.live_keys().len());
    let copies = sandbox.tenant.copies();
    for name in ["cache", "search"] {
        copies.register(name, dpo()).await?;
    }
    assert_eq!(waits_for(tenant.forget(ADA).await), ["cache", "search"]);
    assert_eq!(sandbox.keys.slots.live_keys().len(), keys - 1);
    let end = copies.end().await?;
    copies.acknowledge("search", end - 1).await?;
    assert_eq!(kind(copies.acknowledge("search", end + 1).await), ErrorKind::Invalid);
    assert_eq!(kind(copies.acknowledge("serch", end).await), ErrorKind::NotFound);
    assert_eq!(waits_for(tenant.finish_erasures().await), ["cache", "search"]);

    copies.acknowledge("search", end).await?;
    copies.retire("cache", dpo(), "switched off").await?;
    let receipt = tenant.finish_erasures().await?.remove(0);
    assert!(
        receipt.unverified().remains.iter().any(|it| it.starts_with("Copy \"cache\" was retired"))
    );
    assert_eq!(kind(copies.acknowledge("cache", end).await), ErrorKind::NotFound);
    assert_eq!(copies.register("cache", dpo()).await?.cursor, 0);
    Ok(())
}

#[tokio::test]
async fn era_3_a_copy_is_still_waited_for_after_the_data_is_restored_from_before_it() -> Tested {
    let sandbox = two_people().await;
    let (backup, mut index) = (sandbox.data.copy(), Index::default());
    sandbox.tenant.write(ADA, "lost with the restore").await?;
    catch_up(&sandbox.tenant, &mut index).await?;

    let restored = impatient(&Sandbox::over(backup, sandbox.keys.clone()).await).await;
    restored.reconcile(&[]).await?;
    assert_eq!(waits_for(restored.forget(ADA).await), ["search"]);
    catch_up(&restored, &mut index).await?;
    assert_eq!((restored.finish_erasures().await?.len(), index.texts()), (1, vec!["b1"]));
    Ok(())
}

#[tokio::test]
async fn era_10_a_tenants_erasure_destroys_every_key_and_waits_for_its_copies() -> Tested {
    let sandbox = two_people().await;
    let (mut index, keys) = (Index::default(), sandbox.keys.slots.live_keys().len());
    sandbox.tenant.raw_stream(&subject(ADA), "plain").clear().append(Expect::New, ["x"]).await?;
    sandbox.tenant.forget(ADA).await?;
    catch_up(&sandbox.tenant, &mut index).await?;
    let open = || sandbox.keys.beside(&sandbox.data).copy_wait(Duration::ZERO).open();
    assert!(!waits_for(open().await?.erase_tenant("default", dpo(), "ended").await).is_empty());
    assert_eq!(sandbox.keys.slots.live_keys().len(), keys - 3);

    open()
        .await?
        .tenant_or_remains("default")
        .await?
        .copies()
        .follow("search", dpo())
        .await?
        .catch_up(&mut index)
        .await?;
    assert!(index.texts().is_empty());
    assert_eq!(
        open().await?.finish_tenant_erasure("default").await?.unverified().copies,
        ["search"]
    );
    Ok(())
}

#[tokio::test]
async fn era_3_a_copy_that_is_retired_and_registered_again_is_still_waited_for() -> Tested {
    let tenant = impatient(&two_people().await).await;
    tenant.copies().register("search", dpo()).await?;
    assert_eq!(waits_for(tenant.forget(ADA).await), ["search"]);
    tenant.copies().retire("search", dpo(), "stuck").await?;
    tenant.copies().register("search", dpo()).await?;
    assert_eq!(waits_for(tenant.finish_erasures().await), ["search"]);
    Ok(())
}
