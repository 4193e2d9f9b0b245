//! The command, on its embedded default.

mod blobs;
mod commands;
mod faults;
mod import;
mod officer;
mod settings;
#[path = "../support/mod.rs"]
mod support;
