#![doc = include_str!("../README.md")]

mod clock;
mod faults;
mod faulty;
mod memory_slots;
mod memory_store;

pub use clock::ManualClock;
pub use faults::{Fault, Faults, Pause};
pub use memory_slots::*;
pub use memory_store::MemoryStore;

/// Locks `mutex` even if a failed test poisoned it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
