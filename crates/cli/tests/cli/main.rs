//! The command, on its embedded default.

mod audit;
mod backup;
mod blobs;
mod commands;
mod copies;
mod faults;
mod import;
mod keys;
mod officer;
mod serve;
mod settings;
mod state;
#[path = "../support/mod.rs"]
mod support;
