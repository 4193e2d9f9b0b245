//! The command, on its embedded default.

mod audit;
mod backup;
mod blobs;
mod commands;
mod completions;
mod copies;
mod faults;
mod field_reports;
mod import;
mod keys;
mod officer;
mod serve;
mod settings;
mod state;
#[path = "../support/mod.rs"]
mod support;
