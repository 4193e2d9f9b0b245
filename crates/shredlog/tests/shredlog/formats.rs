//! A reader written from `docs/formats.md`, with none of shredlog's code.

use crate::support::*;
use hmac::{Hmac, KeyInit, Mac};
use redb::{ReadableDatabase, ReadableTable, TableDefinition};
use sha2::{Digest, Sha256};
use shredlog::{Draft, Expect, Shredlog, Timestamp};
use std::path::Path;
use xaes_256_gcm::Xaes256Gcm;
use xaes_256_gcm::aead::{Aead, Payload};

type Id = [u8; 24];
type Extent = (u64, Vec<(u64, u64)>, Vec<(u64, u64)>);
type Fence<'a> = (u32, Vec<(u32, &'a str, &'a str, Option<[u8; 16]>)>);
type StoredKey<'a> = (u32, [u8; 16], Vec<(&'a str, &'a [u8])>);

fn derive(key: &[u8], purpose: &str) -> [u8; 32] {
    let (mut derived, info) = ([0; 32], format!("shredlog/v1/{purpose}"));
    hkdf::Hkdf::<Sha256>::new(None, key).expand(info.as_bytes(), &mut derived).unwrap();
    derived
}

fn decrypt(key: &[u8], aad: &[u8], sealed: &[u8]) -> Vec<u8> {
    let (nonce, msg) = sealed.split_first_chunk::<24>().unwrap();
    Xaes256Gcm::new_from_slice(key).unwrap().decrypt(nonce.into(), Payload { msg, aad }).unwrap()
}

fn list(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes()[..], part].concat()).collect()
}

fn row(file: &Path, tenant: &str, key: &[&[u8]]) -> Vec<u8> {
    let (database, name) = (redb::Database::open(file).unwrap(), format!("{tenant}/rows"));
    let rows =
        database.begin_read().unwrap().open_table(TableDefinition::<&[u8], &[u8]>::new(&name));
    rows.unwrap().get(&key.concat()[..]).unwrap().unwrap().value().to_vec()
}

fn data_key(keys: &Path, tenant: &[u8], scope: &Id, wrapped: &[u8]) -> Vec<u8> {
    let name = [tenant, scope, &1u32.to_be_bytes()].concat();
    let file = std::fs::read(keys.join("keys.slots")).unwrap();
    let page = file.chunks(4096).nth(1 + crc32fast::hash(&name) as usize % 16).unwrap();
    let slot = page.chunks(128).find(|slot| slot[0] == 1 && slot[1..45] == name).unwrap();
    let root = hex::decode(std::fs::read_to_string(keys.join("root.key")).unwrap().trim()).unwrap();
    decrypt(&decrypt(&derive(&root, "slots"), &name, &slot[49..121]), &name, wrapped)
}

#[tokio::test]
async fn a_record_can_be_found_and_opened_from_the_documented_format_alone() -> Tested {
    let folder = tempfile::tempdir()?;
    let (data, keys) = (folder.path().join("d"), folder.path().join("k"));
    let log = Shredlog::builder().data(&data).keys(&keys).open_or_create().await?;
    let draft = Draft::new("hello").of_type("Note", 2).at(Timestamp::from_microsecond(5)?);
    log.tenant("shop").await?.main("Ada").append(Expect::New, [draft]).await?;
    log.close().await?;

    let (data, own) =
        (data.join("data.redb"), Id::try_from([&[0; 23][..], &[1]].concat()).unwrap());
    let tenant = &row(&data, "shop", &[b"T"])[1..17];
    let entry =
        row(&keys.join("register.redb"), &format!(":keys:{}", hex::encode(tenant)), &[b"R", &own]);
    let (_, stored): (Fence, Vec<StoredKey>) = postcard::from_bytes(&entry[9..])?;
    let naming = derive(&data_key(&keys, tenant, &own, stored[0].2[0].1), "naming");
    let mac = |parts: &[&[u8]], len: usize| {
        let mac = Hmac::<Sha256>::new_from_slice(&naming).unwrap().chain_update(list(parts));
        mac.finalize().into_bytes()[..len].to_vec()
    };
    let ada = [
        mac(&[b"scope/folded", b"subject", b"ada"], 8),
        mac(&[b"scope/exact", b"subject", b"Ada"], 16),
    ];
    let ada: Id = ada.concat().try_into().unwrap();
    let stream = [&[20], &ada[8..16], &mac(&[b"stream", &ada, b"main"], 12)].concat();

    let head = row(&data, "shop", &[b"H", &stream]);
    let (hash, extent): ([u8; 32], Extent) = postcard::from_bytes(&head[1..])?;
    assert_eq!(extent, (1, vec![], vec![(0, 1)]));
    let database = redb::Database::open(&data)?;
    let feed =
        database.begin_read()?.open_table(TableDefinition::<u64, &[u8]>::new("shop/feed"))?;
    let record = feed.get(u64::from_be_bytes(*head.last_chunk().unwrap()))?.unwrap();

    let [seq, time] = [1u64, 5].map(u64::to_be_bytes);
    let header = [&[1], &stream[..], &seq, &time, &[1, 1, 0, 2, 4], b"Note", &[0; 32]].concat();
    let body = record.value().strip_prefix(&[&header[..], &hash, &[0]].concat()[..]).unwrap();
    assert_eq!(
        Sha256::new().chain_update(&header).chain_update(Sha256::digest(body)).finalize(),
        hash
    );

    let (before, sealed) = body.split_at(5 + u32::from_be_bytes(body[1..5].try_into()?) as usize);
    let (scope, revision, wrapped): (Id, u32, &[u8]) = postcard::from_bytes(&before[5..])?;
    assert_eq!((before[0], scope, revision), (1, ada, 1));
    let sealing = derive(&data_key(&keys, tenant, &ada, wrapped), "sealing");
    assert_eq!(decrypt(&sealing, &list(&[before, tenant, b"record", &header]), sealed), b"hello");
    Ok(())
}

/// Such a blob is too large to keep among the frozen files.
#[tokio::test]
async fn rst_5_a_blob_of_two_chunks_is_stored_as_documented() -> Tested {
    const CHUNK_LEN: usize = 1_047_552;
    let folder = tempfile::tempdir()?;
    let (data, keys) = (folder.path().join("d"), folder.path().join("k"));
    let log = Shredlog::builder().data(&data).keys(&keys).open_or_create().await?;
    let (shop, content) = (log.tenant("shop").await?, vec![7; CHUNK_LEN + 1]);
    let address = shop.blobs().put(&subject(ADA), &content[..]).await?.address;
    let ada = *shop.pseudonym(&subject(ADA)).as_bytes();
    log.close().await?;

    let key = [b"B", &ada[..], address.as_bytes()].concat();
    let [tenant, blob] = [&b"T"[..], &key].map(|it| row(&data.join("data.redb"), "shop", &[it]));
    let ((object, _, _), rest) = postcard::take_from_bytes::<([u8; 16], u64, &str)>(&blob[1..])?;
    let (tenant, envelope): (_, &[u8]) = (&tenant[1..17], postcard::from_bytes(rest)?);
    let (before, sealed) = envelope.split_at(5 + usize::from(envelope[4]));
    let (_, _, wrapped): (Id, u32, &[u8]) = postcard::from_bytes(&before[5..])?;
    let data_key = data_key(&keys, tenant, &ada, wrapped);
    let place = [&key, &blob[..blob.len() - rest.len()]].concat();
    let own =
        decrypt(&derive(&data_key, "sealing"), &list(&[before, tenant, b"blob", &place]), sealed);

    let (cipher, chunks) =
        (aes_gcm::Aes256Gcm::new_from_slice(&own)?, Vec::from_iter(content.chunks(CHUNK_LEN)));
    let parts = data.join("objects").join(hex::encode(tenant)).join(hex::encode(object));
    for (part, chunk) in (0..).zip(&chunks) {
        let (nonce, stored) = (
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, part, u8::from(part == 1)],
            std::fs::read(parts.join(part.to_string()))?,
        );
        assert!(cipher.decrypt(&nonce.into(), &stored[..]).unwrap() == *chunk);
    }
    let mac = Hmac::<Sha256>::new_from_slice(&derive(&data_key, "addressing"))?;
    assert_eq!(mac.chain_update(list(&chunks)).finalize().into_bytes()[..], address.as_bytes()[..]);
    Ok(())
}
