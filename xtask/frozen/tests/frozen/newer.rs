//! Each file, with its version raised.

use anyhow::{Context, Result};
use redb::{ReadableTable, TableDefinition};
use shredlog::{Error, Receipt};
use shredlog_frozen::{Set, TENANT};
use std::fs;

#[track_caller]
fn names_the_version<T>(result: Result<T, Error>) {
    let error = result.map(drop).unwrap_err().to_string();
    assert!(error.contains("version 99"), "{error}");
}

/// Changes the version, which is `gap` bytes after the file's first line, and gives the new bytes.
fn raise(set: &Set, file: &str, gap: usize) -> Result<Vec<u8>> {
    let mut bytes = fs::read(set.path(file))?;
    let line = bytes.iter().position(|byte| *byte == b'\n').context("no first line")?;
    bytes[line + 1 + gap] = 99;
    fs::write(set.path(file), &bytes)?;
    Ok(bytes)
}

#[tokio::test]
async fn rst_5_a_newer_file_is_refused_by_name_and_untouched() -> Result<()> {
    let set = Set::all()?.remove(0);
    let new = set.builder().data(set.path("new")).keys(set.path("new keys"));
    names_the_version(new.restore(&raise(&set, "shop.export", 0)?[..], None).await);
    raise(&set, "keys.backup", 4)?;
    names_the_version(new.root(set.path("root.key")).restore_keys(set.path("keys.backup")).await);

    let log = set.builder().open().await?;
    raise(&set, "ada.package", 0)?;
    let shop = log.tenant(TENANT).await?;
    names_the_version(shop.open_package(set.path("ada.package"), set.path("new")).await);
    assert!(!set.path("new").exists() && !set.path("new keys").exists());
    log.close().await?;

    let slots = raise(&set, "keys/keys.slots", 0)?;
    names_the_version(set.builder().open().await);
    assert!(fs::read(set.path("keys/keys.slots"))? == slots);

    let mut receipt: serde_json::Value = set.text("receipt.json")?.parse()?;
    receipt["format"] = 99.into();
    names_the_version(Receipt::from_json(receipt.to_string().as_bytes()));
    Ok(())
}

#[tokio::test]
async fn rst_5_a_newer_data_folder_is_refused_by_name_and_untouched() -> Result<()> {
    let set = Set::all()?.remove(0);
    let replace = |row: &[u8]| -> Result<Vec<u8>> {
        let txn = redb::Database::open(set.path("data/data.redb"))?.begin_write()?;
        let mut rows = txn.open_table(TableDefinition::<&[u8], &[u8]>::new(":system/rows"))?;
        let old = rows.get(&b"T"[..])?.context("no deployment")?.value().to_vec();
        rows.insert(&b"T"[..], row)?;
        drop(rows);
        txn.commit()?;
        Ok(old)
    };
    replace(&[99])?;
    names_the_version(set.builder().open_or_create().await);
    assert_eq!(replace(&[99])?, [99]);
    Ok(())
}

#[tokio::test]
async fn rst_5_a_newer_postgres_schema_is_refused_by_name() -> Result<()> {
    let set = Set::all()?.remove(0);
    let (dump, (server, builder)) = (set.text("data.sql")?, set.on_postgres()?);
    fs::write(set.path("data.sql"), dump + "UPDATE shredlog.shredlog_store SET version = 99;")?;
    set.with_dumps(&server, "psql", &["--no-psqlrc", "--set=ON_ERROR_STOP=1"])?;
    names_the_version(builder.open_or_create().await);
    Ok(())
}
