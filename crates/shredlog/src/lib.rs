//! Records that never change and can still be forgotten.
//!
//! Each record is sealed under the key of the person or matter that it belongs to, its [`Scope`],
//! and hash-chained as ciphertext. Erasing the scope destroys that key, so no copy of the data opens
//! again, and the chain still verifies with no key.
//!
//! Open a [`Shredlog`] with a [`Builder`], and do everything else through a [`Tenant`].
//!
//! ```
//! use shredlog::{Actor, Error, Expect, Scope, Shredlog};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let log = Shredlog::builder().data("./data").keys("./keys").open_or_create().await?;
//! let shop = log.tenant("shop").await?;
//! let ada = Scope::subject("ada@example.org")?;
//! let orders = shop.raw_stream(&ada, "orders");
//! orders.append(Expect::New, ["two pencils"]).await?;
//!
//! shop.erase(&ada, Actor::asserted("dpo"), "request 17").await?;
//! assert!(matches!(orders.read().to_vec().await, Err(Error::Erased(_))));
//! shop.verify().await?;
//! # Ok(()) }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `embedded` (default) | Data and keys in folders, and a root key in a file. |
//! | `postgres` | Data, or the stored ring, at a `postgres://` URL. |
//! | `s3` | The chunks of blobs at an `s3://` URL. |
//! | `vault` | Keys, or the root key, at a `vault+https://` URL. |
//! | `testing` | `testing::Sandbox`, an instance in memory for an application's own tests. |

pub mod access;
pub mod adapter;
pub mod audit;
pub mod backup;
mod builder;
pub mod copies;
mod folder;
pub mod keys;
mod location;
mod log;
mod open;
pub mod secrets;
pub mod state;
mod tenant;
#[cfg(feature = "testing")]
pub mod testing;

pub use builder::Builder;
pub use log::{Keyless, Shredlog};
pub use tenant::Tenant;

pub use shredlog_blob::{BlobAddress, BlobInfo, BlobList, BlobReader, BlobStatus, Blobs, Expiry};
pub use shredlog_derive::Event;
pub use shredlog_envelope::EnvelopeError;
pub use shredlog_erasure::{
    Allowed, Attestation, CaseVariants, DestroyedKeys, Erase, Fate, LedgerMark, Outcome, PlaceHold,
    Placed, Plan, Reached, Receipt, ReceiptList, Reclaimed, Reconciled, Retained, Retention,
    RetentionReport, Settled, Standing, Target, Waiting, remains_of_tenant, write_receipts,
};
pub use shredlog_fence::{CacheLimits, Erased};
#[doc(hidden)]
pub use shredlog_fields::derived;
pub use shredlog_fields::{ErasedField, Event, Mark, Marks, Personal, Tombstone};
pub use shredlog_journal::{
    Appended, Draft, Expect, Finding, Positions, Problem, Sensitivity, StreamId, Verification,
};
pub use shredlog_keyring::Finality;
pub use shredlog_records::{
    Archive, Archived, ArchivedList, Batch, Columns, Compacted, Content, Feed, FeedItem, Fold,
    Folded, Folding, Import, ImportRow, Imported, Input, Payload, Progress, Reader, Record, Stream,
    StreamInfo,
};
pub use shredlog_retention::{
    Action, DuplicateRule, Minimum, Minimums, MustKeep, Policy, Rule, Since,
};
pub use shredlog_scopes::{
    Act, Actor, BadRow, BadRows, Decision, Error, ErrorKind, Freed, Hold, HoldId, LedgerCursor,
    LedgerEntry, Owing, PublicKey, Removal, ScopeInfo, ScopeList, ScopeStatus, Signed, Survey,
};
pub use shredlog_store::ObjectId;
pub use shredlog_store::row::FormatError;
pub use shredlog_tenancy::{
    Clock, InvalidName, InvalidPeriod, Kind, Name, Period, Revision, Scope, ScopeId, TenantId,
    TenantName, Timestamp,
};

/// Paths into JSON documents, for finding an imported row's scope and fields.
pub mod json {
    pub use shredlog_fields::{Document, Error, Field, Path};
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/streams.md")]
struct Streams;
