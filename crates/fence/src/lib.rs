#![doc = include_str!("../README.md")]

mod cache;
mod destroy;
mod entry;
mod error;
mod fence;
mod keychain;
mod loader;
mod members;
mod resolve;
mod service;

pub use cache::CacheLimits;
pub use destroy::{Destruction, Fenced, Raise};
pub use entry::Registered;
pub use error::{Erased, Error};
pub use fence::{Erasure, Fence};
pub use keychain::{Keychain, RingMarks};
pub use resolve::Want;
pub use service::KeyService;
