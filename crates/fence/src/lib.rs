#![doc = include_str!("../README.md")]

mod cache;
mod custody;
mod destroy;
mod entry;
mod error;
mod fence;
mod keychain;
mod loader;
mod members;
mod moving;
mod probe;
mod resolve;
mod roll;
mod service;

pub use cache::CacheLimits;
pub use custody::{Custody, Stage};
pub use destroy::{Destruction, Fenced, Raise};
pub use entry::Registered;
pub use error::{Erased, Error};
pub use fence::{Erasure, Fence};
pub use keychain::{Keychain, RingMarks};
pub use resolve::Want;
pub use service::KeyService;

/// Each lost swap means that another process changed the entry.
const MAX_SWAPS: usize = 100;
