//! RST-5: what each release stored still opens, and what a later one stored is left alone.

mod newer;
mod vectors;

use anyhow::{Context, Result};
use shredlog::access::{Grant, Placement, Secret};
use shredlog::audit::{Checkpoint, Proof};
use shredlog::{Actor, Builder, Error, Expect, Receipt, Scope};
use shredlog_frozen::{ADA, BOB, Set, TENANT, contents, import_row};
use std::fs;

/// Everything reads as it was written, and the tenant goes on from there.
async fn is_whole(set: &Set, builder: Builder) -> Result<()> {
    let log = builder.open().await?;
    let (shop, ada, bob) = (log.tenant(TENANT).await?, ADA.parse::<Scope>()?, BOB.parse()?);
    let (found, listed) = (contents(&shop).await?, fs::read_to_string(set.listing())?);
    found.lines().zip(listed.lines()).for_each(|(found, listed)| assert_eq!(found, listed));
    assert_eq!(found.len(), listed.len());
    let checkpoint = set.text("checkpoint.txt")?.parse()?;
    assert!(shop.auditor().verify(Some(&checkpoint)).await?.is_intact());
    assert_eq!(log.drill(TENANT).await?.findings, []);

    let (columns, read) = (shop.columns(), |file| fs::read(set.path(file)));
    assert_eq!(columns.open(&ada, "phone", read("ada.column")?).await?, b"555-0100");
    assert!(matches!(
        columns.open(&bob, "phone", read("bob.column")?).await,
        Err(Error::Erased(_))
    ));
    let write = shop.raw_stream(&bob, "main").append(Expect::Any, ["back"]).await;
    assert!(matches!(write, Err(Error::Erased(_))));
    shop.open_package(set.path("ada.package"), set.path("unpacked")).await?;
    assert!(set.text("unpacked/index.jsonl")?.contains("visits"));

    let main = shop.raw_stream(&"order:1".parse()?, "main");
    let again = shop.batch().append(&main, Expect::New, ["two pencils"]).idempotency_key("order-1");
    assert_eq!(again.commit().await?[0].version, 1);
    assert!(shop.import(import_row).run().await?.was_finished);
    assert_eq!(main.append(Expect::Version(3), ["later"]).await?.version, 4);
    for id in ["claimed", "waiting"] {
        let message = shop.inbox().claim(format!("about {id}"), "worker").await?;
        assert_eq!(message.context("no message")?.id.as_str(), id);
    }
    let done = shop.inbox().get("bank", "done").await?;
    assert_eq!(
        (&*done.data, shop.inbox().claim("about done", "worker").await?.is_none()),
        (&b"is done"[..], true)
    );
    let dpo = || Actor::asserted("dpo");
    assert!(matches!(shop.erase(&"case:114".parse()?, dpo(), "r").await, Err(Error::Held { .. })));
    shop.copies().retire("search", dpo(), "switched off").await?;
    assert_eq!(shop.finish_erasures().await?.len(), 1);
    assert_eq!(shop.erasure([ada], dpo(), "request 20").run().await?.len(), 6);
    assert!(matches!(main.read().to_vec().await, Err(Error::Erased(_))));
    shop.full_checkpoint().await?;
    Ok(log.close().await?)
}

#[tokio::test]
async fn rst_5_a_data_folder_a_key_folder_and_an_archive_open_whole() -> Result<()> {
    for set in Set::all()? {
        let log = set.builder().open().await?;
        assert!(matches!(log.tenant("gone").await, Err(Error::Erased(_))));
        log.tenant_or_remains("gone").await?.verify().await?;
        let secret = Secret::parse(&set.text("token.txt")?).context("no token")?;
        let caller = Placement::new(log.clone()).authenticate(&secret).await?.context("refused")?;
        assert!(caller.clone().admit(Grant::Audit, None, None).is_ok());
        assert!(caller.admit(Grant::Erase, None, None).is_err());
        log.close().await?;
        is_whole(&set, set.builder()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn rst_5_a_redo_log_is_replayed() -> Result<()> {
    for set in Set::all()? {
        assert!(set.path("crashed/data.redb.redo").exists());
        is_whole(&set, set.builder().data(set.path("crashed"))).await?;
    }
    Ok(())
}

#[tokio::test]
async fn rst_5_an_export_and_a_key_backup_restore_whole() -> Result<()> {
    for set in Set::all()? {
        let builder = set.builder().data(set.path("new data")).keys(set.path("new keys"));
        builder.clone().root(set.path("root.key")).restore_keys(set.path("keys.backup")).await?;
        builder.restore(&fs::read(set.path("shop.export"))?[..], None).await?;
        is_whole(&set, builder).await?;
    }
    Ok(())
}

#[tokio::test]
async fn rst_5_postgres_dumps_of_the_data_and_the_keys_open_whole() -> Result<()> {
    for set in Set::all()? {
        let (server, builder) = set.on_postgres()?;
        set.with_dumps(&server, "psql", &["--no-psqlrc", "--set=ON_ERROR_STOP=1"])?;
        is_whole(&set, builder).await?;
    }
    Ok(())
}

#[tokio::test]
async fn rst_5_a_forwarded_store_reads_and_takes_no_writes() -> Result<()> {
    for set in Set::all()? {
        let shop = set.builder().data(set.path("forwarded")).open().await?.tenant(TENANT).await?;
        let [ada, bob] = [ADA.parse()?, BOB.parse()?].map(|it| shop.raw_stream(&it, "main"));
        assert_eq!(*ada.read().to_vec().await?[0].data, *b"two pencils");
        assert!(matches!(bob.read().to_vec().await, Err(Error::Erased(_))));
        assert_eq!(ada.append(Expect::Any, ["more"]).await, Err(Error::Forwarded));
        assert!(shop.auditor().verify(Some(&set.text("earlier.txt")?.parse()?)).await?.is_intact());
    }
    Ok(())
}

#[test]
fn rst_5_a_receipt_a_checkpoint_and_proofs_check_offline() -> Result<()> {
    for set in Set::all()? {
        let key = set.text("public-key.txt")?.parse()?;
        let receipt = Receipt::from_json(set.text("receipt.json")?.as_bytes())?;
        let receipt = receipt.verify(&key)?;
        assert_eq!((&*receipt.reason, &*receipt.disclosures[0].recipient), ("request 17", "court"));
        set.text("checkpoint.txt")?.parse::<Checkpoint>()?.check(&key)?;
        match (set.text("record.proof")?.parse()?, set.text("consistency.proof")?.parse()?) {
            (Proof::Inclusion(record), Proof::Consistency(history)) => {
                assert_eq!(record.check(&key)?.position, 1);
                history.check(&set.text("earlier.txt")?.parse()?, &key)?;
            }
            _ => panic!("the proofs are of the wrong sorts"),
        }
    }
    Ok(())
}
