//! `cargo xtask freeze`: writes this version's set.

use anyhow::{Result, ensure};
use shredlog_frozen::{Set, TENANT, contents, write};

#[tokio::main]
async fn main() -> Result<()> {
    let set = Set::empty(env!("CARGO_PKG_VERSION"))?;
    ensure!(!set.listing().exists(), "{} exists, and a set never changes", set.listing().display());
    write(&set).await?;
    set.pack()?;
    let log = set.builder().open().await?;
    std::fs::write(set.listing(), contents(&log.tenant(TENANT).await?).await?)?;
    eprintln!(
        "Wrote {}. Read it, and commit it with the files beside it.",
        set.listing().display()
    );
    Ok(())
}
