//! Content of any size.

use crate::support::*;
use shredlog::testing::{Fault, Faults, Sandbox};
use shredlog::{BlobAddress, BlobStatus, Blobs, Error, ErrorKind, Shredlog, TenantName};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::io::AsyncWriteExt;

const CHUNK: usize = (1 << 20) - 1024;
const DAY: Duration = Duration::from_secs(86_400);

fn content(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

async fn put(blobs: &Blobs, name: &str, bytes: &[u8]) -> Result<BlobAddress, Error> {
    Ok(blobs.put(&subject(name), bytes).await?.address)
}

async fn get(blobs: &Blobs, name: &str, address: BlobAddress) -> Result<Vec<u8>, Error> {
    blobs.get(&subject(name), address).await?.to_vec().await
}

type Rows = BTreeMap<shredlog_store::Key, shredlog_store::Bytes>;

/// Gives `change` the stored chunks, in order within each object, and the marker.
fn chunks<T>(sandbox: &Sandbox, change: impl FnOnce(&mut Rows) -> T) -> T {
    let id =
        sandbox.data.tamper(sandbox.tenant.name(), |rows, _| rows[&b"T"[..]][1..17].try_into());
    let objects = TenantName::of_objects(shredlog_tenancy::TenantId::from_bytes(id.unwrap()));
    sandbox.data.tamper(&objects, |rows, _| change(rows))
}

fn count_chunks(sandbox: &Sandbox) -> usize {
    chunks(sandbox, |rows| rows.values().filter(|value| **value != "shredlog").count())
}

#[tokio::test]
async fn blb_1_the_same_bytes_are_one_object_in_a_scope_and_two_in_two() -> Tested {
    let sandbox = Sandbox::new().await;
    let blobs = sandbox.tenant.blobs();
    let (first, again) = tokio::try_join!(put(&blobs, ADA, b"scan"), put(&blobs, ADA, b"scan"))?;
    assert_eq!((first, count_chunks(&sandbox)), (again, 1));
    assert_ne!(put(&blobs, BOB, b"scan").await?, first);
    assert_eq!(count_chunks(&sandbox), 2);
    assert_eq!(kind(get(&blobs, BOB, first).await), ErrorKind::NotFound);
    Ok(())
}

#[tokio::test]
async fn blb_2_and_era_1_erasure_reaches_a_backup_and_leaves_nothing_to_test_a_guess_on() -> Tested
{
    let sandbox = Sandbox::new().await;
    let (tenant, blobs) = (&sandbox.tenant, sandbox.tenant.blobs());
    let address = put(&blobs, ADA, b"a private scan").await?;
    let backup = sandbox.data.copy();
    tenant.forget(ADA).await?;
    let restored = Sandbox::over(backup, sandbox.keys.clone()).await.tenant.blobs();
    for blobs in [&blobs, &restored] {
        assert!(matches!(get(blobs, ADA, address).await, Err(Error::Erased(_))));
        let listed = blobs.list(&subject(ADA)).await?.next_page().await?.remove(0);
        assert_eq!((listed.size, listed.status), (14, BlobStatus::Erased));
    }
    assert!(!chunks(&sandbox, |rows| rows.values().any(|value| holds(value, "private"))));
    assert_eq!(kind(put(&blobs, ADA, b"new").await), ErrorKind::Erased);
    tenant.allow(&subject(ADA), dpo(), "came back").await?;
    assert_ne!(put(&blobs, ADA, b"a private scan").await?, address);
    Ok(())
}

#[tokio::test]
async fn blb_3_every_size_and_range_comes_back() -> Tested {
    let blobs = Sandbox::new().await.tenant.blobs();
    for len in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 6 * CHUNK] {
        let bytes = content(len);
        let address = put(&blobs, ADA, &bytes).await?;
        assert!(get(&blobs, ADA, address).await? == bytes);
        for (start, end) in
            [(0, 1), (5, 5), (CHUNK - 1, CHUNK + 1), (CHUNK, 9 * CHUNK), (7 * CHUNK, 1)]
        {
            let reader = blobs.get(&subject(ADA), address).await?.range(start as u64..end as u64);
            assert!(reader.to_vec().await? == bytes.get(start..end.min(len)).unwrap_or_default());
        }
    }
    Ok(())
}

#[tokio::test]
async fn blb_3_no_byte_of_a_changed_moved_cut_or_missing_chunk_is_given_out() -> Tested {
    /// Gets a chunk and the first one.
    type Change = fn(&[u8], &[u8]) -> Option<Vec<u8>>;
    let changes: [Change; 4] = [
        |own, _| Some([&[own[0] ^ 1], &own[1..]].concat()),
        |_, first| Some(first.to_vec()),
        |own, _| Some(own[..own.len() - 1].to_vec()),
        |_, _| None,
    ];
    for (change, chunk) in changes.iter().flat_map(|change| [(change, 1), (change, 2)]) {
        let (sandbox, bytes) = (Sandbox::new().await, content(2 * CHUNK + 9));
        let blobs = sandbox.tenant.blobs();
        let address = put(&blobs, ADA, &bytes).await?;
        chunks(&sandbox, |rows| {
            let stored: Vec<_> = rows.clone().into_iter().filter(|it| it.1 != "shredlog").collect();
            match change(&stored[chunk].1, &stored[0].1) {
                Some(changed) => rows.insert(stored[chunk].0.clone(), changed.into()),
                None => rows.remove(&stored[chunk].0),
            }
        });
        let mut out = Vec::new();
        let read = blobs.get(&subject(ADA), address).await?.write_to(&mut out).await;
        assert_eq!(read, Err(Error::BlobAltered { chunk: chunk as u64 }));
        assert!(out == bytes[..chunk * CHUNK]);

        // Storing it again must not succeed on the strength of the broken copy.
        assert_eq!(put(&blobs, ADA, &bytes).await?, address);
        assert!(get(&blobs, ADA, address).await? == bytes);
        assert_eq!((blobs.sweep(DAY).await?, count_chunks(&sandbox)), (1, 3));
    }
    Ok(())
}

#[tokio::test]
async fn blb_4_missing_expired_altered_and_an_unreadable_tombstone_are_four_answers() -> Tested {
    let sandbox = Sandbox::new().await;
    let blobs = sandbox.tenant.blobs();
    let (kept, expired) = (put(&blobs, ADA, b"kept").await?, put(&blobs, ADA, b"old").await?);
    let at = blobs.expire(&subject(ADA), expired, dpo(), "superseded").await?.at;
    assert_eq!(kind(get(&blobs, ADA, BlobAddress::from_bytes([0; 32])).await), ErrorKind::NotFound);
    assert_eq!(
        get(&blobs, ADA, expired).await,
        Err(Error::Expired { at, reason: "superseded".into() })
    );

    for (tag, address) in [(b'B', kept), (b'E', expired)] {
        let rows = |change: &dyn Fn(&mut Vec<u8>)| {
            sandbox.data.tamper(sandbox.tenant.name(), |rows, _| {
                let value = rows.iter_mut().find(|(key, _)| key[0] == tag).unwrap().1;
                let mut bytes = value.to_vec();
                change(&mut bytes);
                *value = bytes.into();
                value.len()
            })
        };
        for index in 0..rows(&|_| ()) {
            rows(&|bytes| bytes[index] ^= 1);
            let error = get(&blobs, ADA, address).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Integrity, "byte {index}: {error}");
            assert_eq!(error.to_string().contains("tombstone"), tag == b'E');
            assert_eq!(error.to_string().contains("format version 0"), index == 0);
            rows(&|bytes| bytes[index] ^= 1);
        }
    }
    Ok(())
}

#[tokio::test]
async fn blb_5_an_expired_address_stays_expired_and_only_erasure_reaches_a_backup() -> Tested {
    let sandbox = Sandbox::new().await;
    let (blobs, ada) = (sandbox.tenant.blobs(), subject(ADA));
    let address = put(&blobs, ADA, b"scan").await?;
    let (backup, mut open) = (sandbox.data.copy(), blobs.get(&ada, address).await?);
    assert_eq!(kind(blobs.expire(&ada, address, dpo(), ADA).await), ErrorKind::Invalid);
    let expiry = blobs.expire(&ada, address, dpo(), "superseded").await?;
    assert_eq!(blobs.expire(&ada, address, dpo(), "again").await?, expiry);
    assert!(matches!(open.next_chunk().await, Err(Error::Expired { .. })));
    assert_eq!(kind(put(&blobs, ADA, b"scan").await), ErrorKind::Erased);
    assert_eq!(count_chunks(&sandbox), 0);
    assert_eq!(blobs.list(&ada).await?.next_page().await?[0].status, BlobStatus::Expired);

    let restored = Sandbox::over(backup, sandbox.keys).await.tenant.blobs();
    assert_eq!(get(&restored, ADA, address).await?, b"scan");
    Ok(())
}

#[tokio::test]
async fn blb_6_an_upload_that_crashes_leaves_a_whole_blob_or_leftovers_that_are_swept() -> Tested {
    let bytes = content(CHUNK + 1);
    for fault in [Fault::Unavailable, Fault::ReplyLost] {
        for step in 0.. {
            let (sandbox, faults) = (two_people().await, Faults::new());
            let doomed = sandbox.reopen_with(&faults).await.tenant.blobs();
            faults.crash_after(step, fault);
            let is_stored = put(&doomed, ADA, &bytes).await.is_ok();

            let blobs = sandbox.tenant.blobs();
            sandbox.clock.advance(DAY);
            blobs.sweep(DAY).await?;
            let listed = blobs.list(&subject(ADA)).await?.next_page().await?;
            assert_eq!(count_chunks(&sandbox), 2 * listed.len());
            for blob in &listed {
                assert!(get(&blobs, ADA, blob.address).await? == bytes);
            }
            if is_stored {
                assert_eq!(listed.len(), 1);
                break;
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn blb_6_a_sweep_spares_a_slow_upload_and_fails_a_stalled_one_loudly() -> Tested {
    for (pause, is_stored) in [(DAY / 2, true), (DAY * 2, false)] {
        let (sandbox, ada, chunk) = (Sandbox::new().await, subject(ADA), content(CHUNK + 2));
        let (blobs, (mut pipe, source)) = (sandbox.tenant.blobs(), tokio::io::duplex(1 << 16));
        let feed = async {
            for _ in 0..4 {
                if pipe.write_all(&chunk.repeat(2)).await.is_ok() {
                    // Lets the upload take all that it was given, and wait for more.
                    for _ in 0..100 {
                        tokio::task::yield_now().await;
                    }
                    sandbox.clock.advance(pause);
                    blobs.sweep(DAY).await.unwrap();
                }
            }
            drop(pipe);
        };
        let (stored, ()) = tokio::join!(blobs.put(&ada, source), feed);
        assert_eq!(
            (stored.is_ok(), count_chunks(&sandbox)),
            (is_stored, 9 * usize::from(is_stored))
        );
    }
    Ok(())
}

#[tokio::test]
async fn fen_4_an_erasure_stops_an_upload_and_a_download_midway() -> Tested {
    let (sandbox, ada) = (Sandbox::new().await, subject(ADA));
    let (blobs, other) = (sandbox.tenant.blobs(), sandbox.reopen().await.tenant);
    let mut download = blobs.get(&ada, put(&blobs, ADA, &content(2 * CHUNK)).await?).await?;
    download.next_chunk().await?;
    let (mut pipe, source) = tokio::io::duplex(1);
    let erase = async {
        pipe.write_all(b"begun").await.unwrap();
        other.forget(ADA).await.unwrap();
        drop(pipe);
    };
    assert_eq!(kind(tokio::join!(blobs.put(&ada, source), erase).0), ErrorKind::Erased);
    assert_eq!(kind(download.next_chunk().await), ErrorKind::Erased);
    assert_eq!(count_chunks(&sandbox), 3);
    Ok(())
}

#[tokio::test]
async fn another_location_for_objects_is_refused_before_anything_is_reported_deleted() -> Tested {
    let folder = tempfile::tempdir()?;
    let at = |name| folder.path().join(name);
    let builder = Shredlog::builder().data(at("d")).keys(at("k"));
    let right = builder.clone().objects(at("o")).open_or_create().await?.tenant("t").await?.blobs();
    let address = put(&right, ADA, b"scan").await?;

    let wrong = builder.clone().open().await?.tenant("t").await?.blobs();
    assert_eq!(wrong.expire(&subject(ADA), address, dpo(), "old").await, Err(Error::WrongObjects));
    assert_eq!(put(&wrong, ADA, b"other").await, Err(Error::WrongObjects));
    assert_eq!(get(&right, ADA, address).await?, b"scan");
    assert_eq!(kind(builder.objects(at("k/objects")).open().await), ErrorKind::Invalid);
    Ok(())
}

#[tokio::test]
async fn a_folder_that_goes_away_under_a_process_takes_no_write_and_no_deletion() -> Tested {
    let (folder, ada) = (tempfile::tempdir()?, subject(ADA));
    let at = |name: &str| folder.path().join(name);
    let builder = Shredlog::builder().data(at("d")).keys(at("k")).objects(at("o")).archive(at("a"));
    let tenant = builder.open_or_create().await?.tenant("t").await?;
    let (blobs, archive) = (tenant.blobs(), tenant.archive());
    let address = put(&blobs, ADA, b"scan").await?;
    tenant.write(ADA, "a1").await?;
    archive.move_out(&ada, dpo()).await?;
    tenant.write(ADA, "a2").await?;

    for name in ["o", "a"] {
        std::fs::rename(at(name), at(&format!("{name}-mounted")))?;
        std::fs::create_dir(at(name))?;
    }
    assert_eq!(put(&blobs, ADA, b"other").await, Err(Error::WrongObjects));
    assert_eq!(blobs.expire(&ada, address, dpo(), "old").await, Err(Error::WrongObjects));
    assert_eq!(archive.move_out(&ada, dpo()).await, Err(Error::WrongArchive));

    for name in ["o", "a"] {
        std::fs::remove_dir_all(at(name))?;
        std::fs::rename(at(&format!("{name}-mounted")), at(name))?;
    }
    assert!(files(&at("o")).len() > 2 * "shredlog".len());
    blobs.expire(&ada, address, dpo(), "old").await?;
    assert_eq!(files(&at("o")), b"shredlog", "only the mark is left");
    assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
    Ok(())
}

#[tokio::test]
async fn blb_6_a_sweep_on_a_copy_taken_during_an_upload_spares_the_finished_blob() -> Tested {
    let (sandbox, ada) = (Sandbox::new().await, subject(ADA));
    let objects = std::sync::Arc::new(shredlog_store::StoreObjects::new(std::sync::Arc::new(
        sandbox.data.clone(),
    )));
    let (blobs, (mut pipe, source)) = (sandbox.tenant.blobs(), tokio::io::duplex(1));
    let back_up = async {
        pipe.write_all(b"scan").await.unwrap();
        (sandbox.data.copy(), drop(pipe)).0
    };
    let (stored, copy) = tokio::join!(blobs.put(&ada, source), back_up);

    let copy = Sandbox::over(copy, sandbox.keys.clone()).await;
    copy.clock.advance(2 * DAY);
    assert_eq!(copy.configured(|it| it.objects_in(objects)).await.blobs().sweep(DAY).await?, 0);
    assert_eq!(get(&blobs, ADA, stored?.address).await?, b"scan");
    Ok(())
}
