#![doc = include_str!("../README.md")]

mod clock;
mod id;
mod name;
mod period;
mod scope;
mod tenant;

pub use clock::{Clock, SystemClock};
pub use id::{Revision, ScopeId, TenantId};
pub use jiff::Timestamp;
pub use name::{InvalidName, Name, fold_case};
pub use period::{InvalidPeriod, Period};
pub use scope::{Kind, Scope};
pub use tenant::TenantName;
