#![doc = include_str!("../README.md")]

mod batch;
mod committer;
mod error;
mod guesses;
mod objects;
mod queue;
pub mod row;
mod store;
mod txn;

pub use async_trait::async_trait;
pub use batch::{Batch, Change, Check, Outcome, Write};
pub use bytes::Bytes;
pub use committer::{Committed, Committer, Refusal, Resend};
pub use error::{BackendError, BackendErrorKind};
pub use guesses::{Guesses, OwnGuesses};
pub use objects::{ObjectId, ObjectName, Objects, StoreObjects};
pub use queue::{Queue, Worker};
pub use store::{
    Capabilities, Direction, Durability, FeedEntry, KeyRange, Limit, Reach, Row, Store, View,
};
pub use txn::{Stamp, Txn};

/// A row's key. Keys are compared as unsigned bytes, and are never empty.
pub type Key = Bytes;
