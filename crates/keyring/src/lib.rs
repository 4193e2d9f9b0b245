#![doc = include_str!("../README.md")]

mod register;
mod ring;
mod roots;
mod secrets;
mod slots;

pub use async_trait::async_trait;
pub use register::{Entry, Register, Swap};
pub use ring::{Finality, KeyFailure, KeyName, KeyRing, Mark};
pub use roots::Roots;
pub use secrets::{Resolver, Secret};
pub use shredlog_envelope::{SecretKey, WrappedKey};
pub use shredlog_store::{BackendError, BackendErrorKind, Bytes};
pub use slots::{MAX_STATE_LEN, Reseal, SealedKey, Slot, SlotPage, Slots};
