//! The adapter against real Vault servers, some of them behind a proxy that misbehaves.

mod config;
mod kv;
mod login;
mod network;
mod policy;
mod proxy;
mod secrets;
mod support;
mod transit;
