#![doc = include_str!("../README.md")]

mod actor;
mod alias;
mod anchor;
mod bad_rows;
mod decide;
mod deployment;
mod directory;
mod error;
mod ledger;
mod mirror;
mod opener;
mod repair;
pub mod rows;
mod scopes;
mod signed;
mod write;

pub use actor::{Actor, Reason};
pub use bad_rows::{BadRow, BadRows};
pub use deployment::{Deployment, Settings, open_journal};
pub use directory::{ScopeInfo, ScopeList, ScopeStatus};
pub use error::{Error, ErrorKind, Owing};
pub use ledger::{Act, Decision, LedgerCursor, LedgerEntry};
pub use opener::{Opener, Pass};
pub use repair::Merged;
pub use scopes::{Located, Named, Scopes};
pub use signed::{PublicKey, Signed, Statement};
pub use write::{Permit, Write};
