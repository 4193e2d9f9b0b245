//! Encrypted columns in a table of your own, with `fence` alone: no journal, ledger or receipts.
//!
//! `cargo run -p shredlog-fence --example columns`

use shredlog_envelope::{Envelope, Place};
use shredlog_fence::{Erasure, KeyService, Keychain, Raise, Want};
use shredlog_keyfile::{KeyFile, root};
use shredlog_redb::{Access, RedbStore};
use shredlog_rings::{SlotRing, StoreRegister};
use shredlog_tenancy::{Revision, Scope, ScopeId, TenantId, Timestamp};
use std::sync::Arc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The fence is read for each value, since the key may be in the cache.
async fn seal(keys: &Keychain, owner: ScopeId, cell: &str, value: &str) -> Result<Vec<u8>> {
    let fence = keys.fences(&[owner]).await?.remove(0).unwrap_or_default();
    fence.check(owner, fence.revision())?;
    let key = keys.to_seal(vec![Want::new(owner, fence.revision())]).await.remove(0)?;
    Ok(key.cipher().seal(Place::new("column", cell.as_bytes()), value.as_bytes()))
}

async fn open(keys: &Keychain, owner: ScopeId, cell: &str, sealed: &[u8]) -> Result<String> {
    let revision = Envelope::parse(sealed)?.revision();
    keys.fences(&[owner]).await?.remove(0).unwrap_or_default().check(owner, revision)?;
    let key = keys.to_open(vec![Want::new(owner, revision)]).await.remove(0)?;
    Ok(String::from_utf8(key.cipher().open(Place::new("column", cell.as_bytes()), sealed)?)?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let at = |name| folder.path().join(name);
    let slots = Arc::new(KeyFile::open_or_create(at("keys.slots")).await?);
    let ring = SlotRing::new(slots, root::read_or_create(&at("root.key"))?);
    let store = RedbStore::open_or_create(at("register.redb"), Access::Shared).await?;
    let service = KeyService::new(Arc::new(ring), Arc::new(StoreRegister::new(Arc::new(store))));
    let keys = service.create(TenantId::from_bytes([1; 16])).await?;

    let mut table = Vec::new();
    for (user, phone) in [(1, "555-0100"), (2, "555-0199")] {
        let (owner, cell) =
            (keys.naming().scope_id(&Scope::subject(user)?), format!("users/{user}/phone"));
        table.push((owner, seal(&keys, owner, &cell, phone).await?, cell));
    }

    let erasure = Erasure::new(Revision::FIRST, Timestamp::now(), "request 17");
    let fenced = keys.raise(vec![Raise::erase(table[0].0, erasure)]).await?;
    assert!(keys.destroy(&fenced).await?[0].is_complete());

    for (owner, sealed, cell) in &table {
        println!(
            "{cell}: {}",
            open(&keys, *owner, cell, sealed).await.unwrap_or_else(|it| it.to_string())
        );
    }
    Ok(())
}
