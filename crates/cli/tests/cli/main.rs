//! The command, on its embedded default.

mod commands;
mod faults;
mod import;
mod settings;
#[path = "../support/mod.rs"]
mod support;
