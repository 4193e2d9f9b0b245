#![doc = include_str!("../README.md")]

mod key_store;
mod slot_ring;
mod store_register;
mod store_slots;
pub mod wrapped_root;

pub use slot_ring::SlotRing;
pub use store_register::StoreRegister;
pub use store_slots::StoreSlots;
