//! The guarantees, through the public facade.

mod aliases;
mod blobs;
mod columns;
mod crashes;
mod erasure;
mod fields;
mod folders;
mod formats;
mod holds;
mod import;
mod model;
mod names;
mod records;
mod requests;
mod restore;
mod retention;
mod secrets;
mod support;
mod typed;
