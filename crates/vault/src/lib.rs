#![doc = include_str!("../README.md")]

mod call;
mod ciphertext;
mod client;
mod config;
mod kv;
mod register;
mod reply;
mod ring;
mod secrets;
mod session;
mod transport;

pub use client::Vault;
pub use config::{ConfigError, VaultConfig};
pub use register::VaultRegister;
pub use ring::VaultRing;
pub use secrets::VaultSecrets;
