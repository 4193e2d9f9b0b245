#![doc = include_str!("../README.md")]

mod disclose;
mod export;
mod family;
mod files;
mod follow;
mod forward;
mod package;
mod report;

pub use disclose::{Disclose, open_package};
pub use export::{Exported, export};
pub use follow::{Follower, Projection};
pub use forward::{Forwarded, Forwarder};
pub use report::{FieldsIn, Held, ScopeReport, StreamReport, SubjectReport, report};
