#![doc = include_str!("../README.md")]

pub mod backup;
mod error;
mod key_store;
mod leaving;
mod slot_ring;
mod state;
mod store_register;
mod store_slots;
mod unlocked;
mod upkeep;
mod wrapped_roots;

pub use error::Error;
pub use slot_ring::SlotRing;
pub use state::{Phase, RingState, Root};
pub use store_register::StoreRegister;
pub use store_slots::StoreSlots;
pub use wrapped_roots::WrappedRoots;
