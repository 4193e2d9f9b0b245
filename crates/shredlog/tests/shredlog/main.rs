//! The guarantees, through the public facade.

mod aliases;
mod audit;
mod backup;
mod blobs;
mod columns;
mod crashes;
mod erasure;
mod fields;
mod folders;
mod formats;
mod holds;
mod import;
mod keys;
mod model;
mod names;
mod records;
mod requests;
mod restore;
mod retention;
mod secrets;
mod state;
mod support;
mod typed;
