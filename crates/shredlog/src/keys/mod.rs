//! Backing keys up, rotating their root, and moving them to another ring.
//!
//! | To | Call |
//! |---|---|
//! | See what is due | [`Shredlog::key_status`] |
//! | Back up | [`Shredlog::back_up_keys`] |
//! | Make erasures final | [`Shredlog::rotate_root`] |
//! | Recover | [`Builder::restore_keys`](crate::Builder::restore_keys), then [`Shredlog::take_over_keys`] |
//! | Change rings | [`Builder::move_keys`](crate::Builder::move_keys) |
//!
//! Each covers every tenant.
//!
//! ```
//! use shredlog::{Actor, Expect, Scope, Shredlog};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let log = Shredlog::builder().data("./data").keys("./keys").open_or_create().await?;
//! let (shop, ada) = (log.tenant("shop").await?, Scope::subject("ada@example.org")?);
//! shop.raw_stream(&ada, "orders").append(Expect::New, ["two pencils"]).await?;
//! log.back_up_keys("keys.backup", Some("root.key".as_ref())).await?;
//!
//! let receipt = shop.erase(&ada, Actor::asserted("dpo"), "request 17").await?;
//! assert!(!receipt.unverified().is_final); // the backup holds her key
//!
//! log.rotate_root("keys.backup", Some("root.key".as_ref())).await?;
//! assert!(shop.receipts(&ada).await?[0].unverified().is_final);
//! # Ok(()) }
//! ```

mod backup;
mod files;
mod losses;
mod moving;
mod open;
mod restore;
mod status;
mod transfer;

pub use backup::{KeyBackup, Rotated};
pub use losses::Losses;
pub use moving::Moved;
pub use restore::RestoredKeys;
pub use status::{KeyStatus, RootStatus};

use crate::{Error, ReceiptList, Shredlog, Timestamp};
use shredlog_rings::SlotRing;
use shredlog_scopes::{Deployment, Scopes};

pub(crate) fn explain(error: shredlog_rings::Error) -> Error {
    match error {
        shredlog_rings::Error::Backend(error) => error.into(),
        wrong @ shredlog_rings::Error::WrongRoot(_) => Error::WrongKeys(wrong.to_string()),
        refused => Error::Refused(refused.to_string()),
    }
}

impl Shredlog {
    pub(crate) fn slot_ring(&self) -> Result<SlotRing, Error> {
        SlotRing::behind(&**self.deployment.keys().main_ring()).ok_or_else(not_under_a_root)
    }
}

fn not_under_a_root() -> Error {
    Error::invalid(
        "keys in a key service have no root, and are backed up and restored with that service's own \
         snapshots",
    )
}

/// Opens each tenant in turn, which destroys again whatever a restore of the keys brought back.
/// One that is newer than restored keys has none here, and is passed over.
async fn for_each_tenant<F: Future<Output = Result<(), Error>>>(
    deployment: &Deployment,
    mut work: impl FnMut(Scopes) -> F,
) -> Result<(), Error> {
    for (name, id) in deployment.tenants().await? {
        if deployment.keys().has_own_key(id).await? {
            work(deployment.open_tenant(&name).await?).await?;
        }
    }
    Ok(())
}

async fn open_each_tenant(deployment: &Deployment) -> Result<(), Error> {
    for_each_tenant(deployment, |_| async { Ok(()) }).await
}

fn all_receipts(scopes: &Scopes) -> ReceiptList {
    ReceiptList::new(scopes, Timestamp::MIN..Timestamp::MAX)
}

/// Brings the configured folder of receipts up to date, once a root is retired.
async fn rewrite_receipts(deployment: &Deployment) -> Result<(), Error> {
    for_each_tenant(
        deployment,
        |scopes| async move { all_receipts(&scopes).copy_to_folder().await },
    )
    .await
}
