#![doc = include_str!("../README.md")]

mod allow;
mod deferred;
mod erase;
mod finish;
mod folder;
mod hold;
pub mod items;
mod kept;
mod parents;
mod plan;
mod receipt;
mod reclaim;
mod reconcile;
mod resolve;
mod retention;
mod steps;
mod target;
mod tenant;

pub use allow::{Allowed, allow};
pub use deferred::{cancel, count_overdue, run_deferred};
pub use erase::{Erase, Outcome, Settled, Waiting};
pub use finish::finish_owed;
pub use folder::write_receipts;
pub use hold::{PlaceHold, Placed};
pub use kept::{ReceiptList, named_receipts_of, receipts_of};
pub use plan::Plan;
pub use receipt::{Attestation, DestroyedKeys, LedgerMark, Receipt, remains_of_tenant};
pub use reclaim::{Reclaimed, reclaim};
pub use reconcile::{Reconciled, reconcile};
pub use resolve::{CaseVariants, Standing};
pub use retention::{Fate, Retained, Retention, RetentionReport};
pub use target::{Reached, Target};
pub use tenant::{check_open, erase_tenant, finish_tenant};
