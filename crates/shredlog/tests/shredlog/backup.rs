//! Export and restore.

use crate::support::*;
use shredlog::backup::{Contents, Export, Restore};
use shredlog::testing::{Fault, Faults, MemoryStore, Sandbox};
use shredlog::{BlobAddress, Error, ErrorKind, Scope, Shredlog, Tenant};
use shredlog_tenancy::TenantName;
use std::io::Cursor;
use std::sync::Arc;

async fn export(sandbox: &Sandbox, tenant: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    sandbox.log.export(tenant).await?.write_to(&mut bytes).await?;
    Ok(bytes)
}

async fn restore(data: &MemoryStore, export: &[u8]) -> Result<Contents, Error> {
    Shredlog::builder().store(Arc::new(data.clone())).restore(export, None).await
}

/// The export in a new store, beside the sandbox's keys as they are now.
async fn restored(sandbox: &Sandbox, export: &[u8]) -> Result<Sandbox, Error> {
    let data = MemoryStore::new();
    restore(&data, export).await?;
    Ok(Sandbox::over(data, sandbox.keys.clone()).await)
}

/// Three chunks.
fn scan() -> Vec<u8> {
    (0..2_500_000u32).map(|number| (number % 251) as u8).collect()
}

async fn put(tenant: &Tenant, name: &str, content: &[u8]) -> Result<BlobAddress, Error> {
    Ok(tenant.blobs().put(&subject(name), content).await?.address)
}

async fn get(tenant: &Tenant, name: &str, address: BlobAddress) -> Result<Vec<u8>, Error> {
    tenant.blobs().get(&subject(name), address).await?.to_vec().await
}

async fn take(export: &mut Export, chunks: usize, into: &mut Vec<u8>) -> Result<(), Error> {
    for _ in 0..chunks {
        into.extend(export.next_chunk().await?.unwrap_or_default());
    }
    Ok(())
}

#[tokio::test]
async fn rst_1_an_export_is_one_snapshot_whatever_is_written_meanwhile() -> Tested {
    let sandbox = two_people().await;
    let (address, empty) =
        (put(&sandbox.tenant, ADA, &scan()).await?, put(&sandbox.tenant, BOB, b"").await?);
    let before = dump(&sandbox.data, &sandbox.tenant);
    let (mut export, mut bytes) = (sandbox.log.export("default").await?, Vec::new());
    while let Some(chunk) = export.next_chunk().await? {
        bytes.extend(chunk);
        sandbox.tenant.write(BOB, "later").await?;
    }

    let copy = restored(&sandbox, &bytes).await?;
    assert!(dump(&copy.data, &copy.tenant) == before);
    assert_eq!(copy.tenant.verify().await?.records, 3);
    assert!(get(&copy.tenant, ADA, address).await? == scan());
    assert_eq!(get(&copy.tenant, BOB, empty).await?, b"");
    assert_eq!(copy.tenant.write(BOB, "b2").await?, 2);
    Ok(())
}

#[tokio::test]
async fn rst_1_an_export_holds_no_name_or_payload_and_opens_with_no_other_keys() -> Tested {
    let sandbox = two_people().await;
    sandbox.tenant.write(ADA, "a private matter").await?;
    put(&sandbox.tenant, ADA, b"a private matter").await?;
    let bytes = export(&sandbox, "default").await?;
    assert!(!holds(&bytes, ADA) && !holds(&bytes, "a private matter"));

    let data = MemoryStore::new();
    restore(&data, &bytes).await?;
    let other_keys = Sandbox::new().await.keys.beside(&data).open_or_create().await;
    assert!(matches!(other_keys, Err(Error::WrongKeys(_))));
    Ok(())
}

#[tokio::test]
async fn rst_1_every_changed_byte_every_cut_and_any_addition_is_refused() -> Tested {
    let sandbox = two_people().await;
    put(&sandbox.tenant, ADA, b"a letter").await?;
    let bytes = export(&sandbox, "default").await?;
    let flipped = (0..bytes.len()).map(|at| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 1;
        bytes
    });
    let cut = (0..bytes.len()).map(|len| bytes[..len].to_vec());
    for (number, bad) in flipped.chain(cut).chain([[&bytes[..], b"\n"].concat()]).enumerate() {
        let checked = async { Restore::open(&bad[..]).await?.check().await };
        assert_eq!(kind(checked.await), ErrorKind::Integrity);
        if number % 37 == 0 || bad.len() > bytes.len() {
            let data = MemoryStore::new();
            let target = sandbox.keys.beside(&data);
            assert!(target.check_and_restore(Cursor::new(&bad), None).await.is_err());
            assert!(data.tamper(&TenantName::system(), |rows, _| rows.is_empty()));
            assert_eq!(kind(target.restore(&bad[..], None).await), ErrorKind::Integrity);
            assert!(async { target.open().await?.tenant("default").await }.await.is_err());
            restore(&data, &bytes).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn rst_1_frames_cannot_be_dropped_and_a_newer_format_is_named() -> Tested {
    let sandbox = two_people().await;
    let (mut export, mut frames) = (sandbox.log.export("default").await?, Vec::new());
    while let Some(chunk) = export.next_chunk().await? {
        frames.push(chunk);
    }
    let mut newer = frames.concat();
    newer[16] = 2;
    let refusal = restore(&MemoryStore::new(), &newer).await.unwrap_err().to_string();
    assert!(refusal.contains("format version 2"), "{refusal}");
    frames.remove(1);
    assert_eq!(kind(restore(&MemoryStore::new(), &frames.concat()).await), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn rst_1_a_target_with_the_tenant_or_of_another_deployment_is_left_alone() -> Tested {
    let (sandbox, stranger) = (two_people().await, Sandbox::new().await);
    sandbox.log.tenant("shop").await?;
    let [default, shop] = [export(&sandbox, "default").await?, export(&sandbox, "shop").await?];
    sandbox.tenant.write(BOB, "b2").await?;
    let before = dump(&sandbox.data, &sandbox.tenant);
    assert_eq!(kind(restore(&sandbox.data, &default).await), ErrorKind::Refused);
    assert!(dump(&sandbox.data, &sandbox.tenant) == before);
    assert_eq!(kind(restore(&stranger.data, &shop).await), ErrorKind::Refused);
    let renamed = sandbox.keys.beside(&MemoryStore::new());
    assert_eq!(kind(renamed.restore(&shop[..], Some("other")).await), ErrorKind::Invalid);
    Ok(())
}

#[tokio::test]
async fn rst_1_tenants_are_restored_one_by_one_into_one_store() -> Tested {
    let sandbox = two_people().await;
    sandbox.log.tenant("shop").await?.write(ADA, "s1").await?;
    let data = MemoryStore::new();
    for tenant in ["shop", "default"] {
        restore(&data, &export(&sandbox, tenant).await?).await?;
    }
    let log = sandbox.keys.beside(&data).open().await?;
    assert_eq!(log.tenant("shop").await?.read(ADA).await?, ["s1"]);
    assert_eq!(log.tenant("default").await?.read(ADA).await?, ["a1", "a2"]);
    assert_eq!(log.export("shop").await?.other_tenants(), 1);
    Ok(())
}

#[tokio::test]
async fn rst_1_a_restore_that_dies_at_any_step_leaves_no_tenant_and_is_run_again() -> Tested {
    let sandbox = two_people().await;
    let address = put(&sandbox.tenant, ADA, b"a letter").await?;
    let older = export(&sandbox, "default").await?;
    sandbox.tenant.write(BOB, "b2").await?;
    sandbox.tenant.blobs().expire(&subject(ADA), address, dpo(), "superseded").await?;
    let address = put(&sandbox.tenant, ADA, b"another letter").await?;
    let newer = export(&sandbox, "default").await?;

    for (first, fault) in [(&newer, Fault::Unavailable), (&older, Fault::ReplyLost)] {
        for step in 0.. {
            let (data, faults) = (MemoryStore::new(), Faults::new());
            faults.crash_after(step, fault);
            let dying = Shredlog::builder().store(faults.store(Arc::new(data.clone())));
            if dying.restore(&first[..], None).await.is_ok() {
                assert!(step > 10);
                break;
            }
            let opened = async { sandbox.keys.beside(&data).open().await?.tenant("default").await };
            if let Ok(whole) = opened.await {
                assert_eq!((fault, whole.verify().await?.records), (Fault::ReplyLost, 3));
                continue;
            }
            if !dump(&data, &sandbox.tenant).is_empty() {
                let log = sandbox.keys.beside(&data).open_or_create().await?;
                assert_eq!(kind(log.tenant("default").await), ErrorKind::Refused);
            }
            restore(&data, &newer).await?;
            assert!(dump(&data, &sandbox.tenant) == dump(&sandbox.data, &sandbox.tenant));
            let tenant = Sandbox::over(data, sandbox.keys.clone()).await.tenant;
            assert_eq!(get(&tenant, ADA, address).await?, b"another letter");
        }
    }
    Ok(())
}

#[tokio::test]
async fn rst_1_an_unfinished_restore_is_never_mixed_with_another_history() -> Tested {
    let sandbox = two_people().await;
    let (shorter, fork) = (
        export(&sandbox, "default").await?,
        Sandbox::over(sandbox.data.copy(), sandbox.keys.clone()).await,
    );
    sandbox.tenant.write(BOB, "one").await?;
    fork.tenant.write(BOB, "other").await?;
    let (data, bytes) = (MemoryStore::new(), export(&sandbox, "default").await?);
    assert!(restore(&data, &bytes[..bytes.len() - 1]).await.is_err());
    assert_eq!(kind(restore(&data, &shorter).await), ErrorKind::Refused);
    restore(&data, &export(&fork, "default").await?).await?;
    assert!(dump(&data, &fork.tenant) == dump(&fork.data, &fork.tenant));
    Ok(())
}

#[tokio::test]
async fn rst_1_a_restore_that_was_taken_over_writes_nothing_more() -> Tested {
    use tokio::io::AsyncWriteExt;
    let sandbox = two_people().await;
    let (mut export, mut start) = (sandbox.log.export("default").await?, Vec::new());
    take(&mut export, 2, &mut start).await?;
    let mut rest = Vec::new();
    export.write_to(&mut rest).await?;

    let (data, (mut pipe, input)) = (MemoryStore::new(), tokio::io::duplex(1));
    let target = sandbox.keys.beside(&data);
    let (slow, fast) = tokio::join!(target.restore(input, None), async {
        pipe.write_all(&start).await.unwrap();
        let fast = restore(&data, &[&start[..], &rest].concat()).await;
        _ = pipe.write_all(&rest).await;
        fast
    });
    assert_eq!((kind(slow), fast?.records), (ErrorKind::Refused, 3));
    assert!(dump(&data, &sandbox.tenant) == dump(&sandbox.data, &sandbox.tenant));
    Ok(())
}

#[tokio::test]
async fn rst_1_a_blob_that_is_expired_during_the_export_is_whole_or_expired() -> Tested {
    let mut outcomes = Vec::new();
    for chunks in [0, 2, 4] {
        let sandbox = Sandbox::new().await;
        let address = put(&sandbox.tenant, ADA, &scan()).await?;
        let (mut export, mut bytes) = (sandbox.log.export("default").await?, Vec::new());
        take(&mut export, chunks, &mut bytes).await?;
        sandbox.tenant.blobs().expire(&subject(ADA), address, dpo(), "superseded").await?;
        assert_eq!(export.write_to(&mut bytes).await?.damaged_blobs, 0);

        let copy = restored(&sandbox, &bytes).await?.tenant;
        let swept = copy.blobs().sweep(shredlog::Blobs::MIN_IDLE).await?;
        outcomes.push((
            get(&copy, ADA, address).await.map(|it| it == scan()).map_err(|it| it.kind()),
            swept,
        ));
    }
    let expired = (Err(ErrorKind::Erased), 1);
    assert_eq!(outcomes, [expired, expired, (Ok(true), 0)]);
    Ok(())
}

#[tokio::test]
async fn rst_1_a_blob_that_is_reclaimed_during_the_export_reads_as_erased() -> Tested {
    let sandbox = two_people().await;
    let address = put(&sandbox.tenant, ADA, &scan()).await?;
    let (mut running, mut during) = (sandbox.log.export("default").await?, Vec::new());
    take(&mut running, 2, &mut during).await?;
    sandbox.tenant.forget(ADA).await?;
    sandbox.tenant.reclaim(dpo()).await?;
    assert_eq!(running.write_to(&mut during).await?.damaged_blobs, 0);

    let after = export(&sandbox, "default").await?;
    assert!(after.len() < 10_000);
    for bytes in [during, after] {
        let tenant = restored(&sandbox, &bytes).await?.tenant;
        assert_eq!(kind(get(&tenant, ADA, address).await), ErrorKind::Erased);
        assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
        tenant.verify().await?;
    }
    Ok(())
}

#[tokio::test]
async fn rst_1_lost_chunks_are_counted_and_the_wrong_objects_are_refused() -> Tested {
    let (sandbox, folder) = (two_people().await, tempfile::tempdir()?);
    let builder = sandbox.keys.beside(&sandbox.data).objects(folder.path());
    put(&builder.clone().open().await?.tenant("default").await?, ADA, &scan()).await?;
    let elsewhere = sandbox.log.export("default").await?.write_to(Vec::new()).await;
    assert_eq!(elsewhere, Err(Error::WrongObjects));

    for object in folder.path().read_dir()?.next().unwrap()?.path().read_dir()? {
        _ = std::fs::remove_file(object?.path().join("1"));
    }
    let mut bytes = Vec::new();
    assert_eq!(builder.export("default").await?.write_to(&mut bytes).await?.damaged_blobs, 1);
    assert_eq!(restore(&MemoryStore::new(), &bytes).await?.damaged_blobs, 1);
    Ok(())
}

#[tokio::test]
async fn jrn_3_a_feed_with_a_gap_is_not_renumbered() {
    let sandbox = two_people().await;
    sandbox.data.tamper(sandbox.tenant.name(), |_, feed| feed.remove(&2));
    assert_eq!(kind(export(&sandbox, "default").await), ErrorKind::Integrity);
}

#[tokio::test]
async fn rst_2_an_export_from_before_an_erasure_reads_as_erased() -> Tested {
    let sandbox = two_people().await;
    let address = put(&sandbox.tenant, ADA, b"a letter").await?;
    let bytes = export(&sandbox, "default").await?;
    sandbox.tenant.forget(ADA).await?;

    let tenant = restored(&sandbox, &bytes).await?.tenant;
    assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
    assert_eq!(kind(get(&tenant, ADA, address).await), ErrorKind::Erased);
    assert_eq!(tenant.write(BOB, "b2").await, Err(Error::NotReconciled));
    assert_eq!(tenant.reconcile(&[]).await?.erasures, 1);
    assert_eq!(tenant.write(BOB, "b2").await?, 2);
    assert_eq!(kind(tenant.write(ADA, "a3").await), ErrorKind::Erased);
    Ok(())
}

#[tokio::test]
async fn rst_3_a_newer_export_destroys_restored_keys_again() -> Tested {
    let sandbox = two_people().await;
    let (old_keys, older) = (sandbox.keys.copy(), export(&sandbox, "default").await?);
    sandbox.tenant.forget(ADA).await?;
    let data = MemoryStore::new();
    restore(&data, &export(&sandbox, "default").await?).await?;

    let keys = old_keys.slots.live_keys().len();
    let newer = Sandbox::over(data, old_keys).await;
    assert_eq!(newer.keys.slots.live_keys().len(), keys - 1);
    assert_eq!(restored(&newer, &older).await?.tenant.read(ADA).await?, [ERASED, ERASED]);
    Ok(())
}

#[tokio::test]
async fn rst_4_receipts_erase_again_in_an_export_beside_keys_as_old() -> Tested {
    let sandbox = two_people().await;
    let (data, keys) = (MemoryStore::new(), sandbox.keys.copy());
    restore(&data, &export(&sandbox, "default").await?).await?;
    let receipt = sandbox.tenant.forget(ADA).await?;

    let tenant = Sandbox::over(data, keys).await.tenant;
    assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
    assert_eq!(tenant.reconcile(&[receipt]).await?.erasures, 1);
    assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
    Ok(())
}

#[tokio::test]
async fn hld_5_holds_from_before_and_after_an_export_bind_once_it_is_restored() -> Tested {
    let sandbox = two_people().await;
    sandbox.tenant.hold(&subject(ADA), dpo(), "a claim").place().await?;
    let bytes = export(&sandbox, "default").await?;
    assert!(matches!(
        restored(&sandbox, &bytes).await?.tenant.forget(ADA).await,
        Err(Error::Held { .. })
    ));
    sandbox.tenant.hold(&subject(BOB), dpo(), "another claim").place().await?;

    let tenant = restored(&sandbox, &bytes).await?.tenant;
    assert_eq!(tenant.forget(BOB).await.map(drop), Err(Error::NotReconciled));
    tenant.reconcile(&[]).await?;
    for name in [ADA, BOB] {
        assert!(matches!(tenant.forget(name).await, Err(Error::Held { .. })));
    }
    Ok(())
}

#[tokio::test]
async fn era_7_an_edge_made_after_the_export_is_followed_in_the_restored_data() -> Tested {
    let (sandbox, purpose) = (two_people().await, "marketing:ada".parse::<Scope>()?);
    sandbox.tenant.raw_stream(&purpose, "main").append(shredlog::Expect::New, ["yes"]).await?;
    let bytes = export(&sandbox, "default").await?;
    sandbox.tenant.link(&purpose, &subject(ADA), dpo()).await?;

    let tenant = restored(&sandbox, &bytes).await?.tenant;
    tenant.reconcile(&[]).await?;
    tenant.forget(ADA).await?;
    for tenant in [tenant, sandbox.reopen().await.tenant] {
        assert_eq!(
            kind(tenant.raw_stream(&purpose, "main").read().to_vec().await),
            ErrorKind::Erased
        );
    }
    Ok(())
}
