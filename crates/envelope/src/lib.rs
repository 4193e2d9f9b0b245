#![doc = include_str!("../README.md")]

mod envelope;
mod naming;
mod scope_key;
mod secret;

pub use envelope::{Envelope, EnvelopeError, KeyBlock, WrappedKey};
pub use naming::{Mac, NamingKey};
pub use scope_key::{Cipher, Fingerprint, Place, ScopeKey};
pub use secret::{SecretKey, random_bytes};
