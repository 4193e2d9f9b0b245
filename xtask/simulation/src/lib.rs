#![doc = include_str!("../README.md")]

mod backends;
mod extras;
mod facts;
mod invariants;
mod network;
mod reading;
mod restore;
pub mod sabotage;
mod scheduler;
mod script;
mod site;
mod work;

pub use facts::{Invariant, Violation};
pub use scheduler::{Run, Simulation};
