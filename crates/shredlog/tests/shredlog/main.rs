//! The guarantees, through the public facade.

mod aliases;
mod blobs;
mod columns;
mod crashes;
mod erasure;
mod fields;
mod folders;
mod formats;
mod import;
mod model;
mod names;
mod records;
mod restore;
mod secrets;
mod support;
mod typed;
