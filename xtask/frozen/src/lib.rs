#![doc = include_str!("../README.md")]

mod contents;
mod set;
mod story;

pub use contents::contents;
pub use set::Set;
pub use story::{ADA, BOB, TENANT, import_row, write};
