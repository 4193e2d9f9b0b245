//! A tamper-evident log with `journal` and `redb` alone. It compiles no cipher.
//!
//! `cargo run -p shredlog-journal --example audit_log`

use shredlog_journal::{Appends, Expect, Journal, StreamId};
use shredlog_redb::{Access, RedbStore};
use shredlog_tenancy::TenantName;
use std::path::Path;
use std::sync::Arc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

async fn open(file: &Path) -> Result<Journal> {
    let store = RedbStore::open_or_create(file, Access::Shared).await?;
    Ok(Journal::new(Arc::new(store), TenantName::new("office")?))
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (file, door) = (folder.path().join("log.redb"), StreamId::new("front-door")?);
    let log = open(&file).await?;
    let entries = ["badge 17 came in", "badge 23 came in", "badge 17 left"];
    log.append(Appends::new().add(door, Expect::New, entries)).await?;
    let intact = log.verify().await?;
    println!("As written: {} records, {} findings", intact.records, intact.findings.len());
    drop(log);

    let mut bytes = std::fs::read(&file)?;
    let at =
        bytes.windows(8).position(|it| it == b"badge 23").ok_or("the text is stored as it is")?;
    bytes[at + 7] = b'4';
    std::fs::write(&file, bytes)?;

    let findings = open(&file).await?.verify().await?.findings;
    println!("Once edited: {}", findings.first().ok_or("the edit went unseen")?);
    Ok(())
}
