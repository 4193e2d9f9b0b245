#![doc = include_str!("../README.md")]

mod case;
mod context;
mod fixture;
mod lifecycle;
mod objects;
mod register;
mod report;
mod ring;
mod slots;
mod steps;
mod store;
mod suite;

pub use async_trait::async_trait;
pub use fixture::{Backend, BoxError, Fixture, NoOutages};
pub use report::{CaseResult, Report, Verdict};
pub use suite::Suite;
