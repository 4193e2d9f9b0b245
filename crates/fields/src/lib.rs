#![doc = include_str!("../README.md")]

mod cut;
mod document;
mod error;
mod json;
mod marks;
mod path;
mod splice;
mod typed;

pub use cut::{Cut, Field};
pub use document::Document;
pub use error::Error;
pub use marks::{Mark, Marks};
pub use path::Path;
pub use splice::{ErasedField, Opened, Spliced, Tombstone, splice, splice_withheld};
pub use typed::{Event, Personal, decode, encode};

/// What the code that `#[derive(Event)]` writes refers to.
#[doc(hidden)]
pub mod derived {
    pub use crate::typed::claims::{Claims, HoldsEvents, HoldsNoEvent, Probe, name_of};
    pub use serde::Serialize;
    pub use serde::de::DeserializeOwned;
}
