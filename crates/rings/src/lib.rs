#![doc = include_str!("../README.md")]

pub mod backup;
mod key_store;
mod slot_ring;
mod state;
mod store_register;
mod store_slots;
mod unlocked;
mod upkeep;
mod wrapped_roots;

pub use slot_ring::SlotRing;
pub use state::{Phase, RingState, Root};
pub use store_register::StoreRegister;
pub use store_slots::StoreSlots;
pub use upkeep::Error;
pub use wrapped_roots::WrappedRoots;
