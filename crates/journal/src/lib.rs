#![doc = include_str!("../README.md")]

mod ahead;
mod append;
mod copy;
mod cursor;
mod error;
mod idempotency;
mod index;
mod journal;
mod locator;
mod positions;
mod record;
mod sensitivity;
mod stream_id;
mod verify;

pub use append::{Appended, Appends, Draft, Expect};
pub use copy::Copies;
pub use cursor::{FeedCursor, StreamCursor};
pub use error::Error;
pub use index::Head;
pub use journal::Journal;
pub use positions::Positions;
pub use record::{BodyKind, Hash, Record};
pub use sensitivity::Sensitivity;
pub use shredlog_store::Direction;
pub use stream_id::StreamId;
pub use verify::{Excuse, Finding, Problem, Verification};
