#![doc = include_str!("../README.md")]

mod act;
mod actor;
mod alias;
mod anchor;
mod apply;
mod bad_rows;
mod clearance;
mod decide;
mod deployment;
mod directory;
mod error;
mod holds;
mod ledger;
mod matters;
mod mirror;
mod opener;
mod repair;
pub mod rows;
mod scopes;
mod signed;
mod write;

pub use act::{Act, Decision, HoldId};
pub use actor::{Actor, Reason};
pub use bad_rows::{BadRow, BadRows};
pub use clearance::{Clearance, HoldCheck, Related};
pub use decide::Decisions;
pub use deployment::{Deployment, Settings, open_journal};
pub use directory::{ScopeInfo, ScopeList, ScopeStatus};
pub use error::{Error, ErrorKind, Owing};
pub use holds::Hold;
pub use ledger::{LedgerCursor, LedgerEntry};
pub use opener::{Opener, Pass};
pub use repair::Merged;
pub use scopes::{Located, Named, Scopes};
pub use signed::{PublicKey, Signed, Statement};
pub use write::{Permit, Write};
