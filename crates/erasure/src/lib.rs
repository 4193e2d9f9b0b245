#![doc = include_str!("../README.md")]

mod allow;
mod erase;
mod finish;
mod plan;
mod receipt;
mod reconcile;

pub use allow::{Allowed, allow};
pub use erase::{CaseVariants, Erase, Outcome};
pub use finish::{finish_owed, owed};
pub use plan::{Plan, Standing, Target};
pub use receipt::{Attestation, DestroyedKeys, LedgerMark, Receipt, receipts_of};
pub use reconcile::{Reconciled, reconcile};
