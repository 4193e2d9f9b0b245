//! Scenarios that run all of shredlog over a store, a ring and a register.

mod erasing;
mod everywhere;
mod fenced_off;
mod housekeeping;
mod instance;
mod stack;
mod writing;

use crate::case::Case;
pub(crate) use stack::Stack;

pub(crate) const CASES: &[&[Case<Stack>]] =
    &[writing::CASES, erasing::CASES, housekeeping::CASES, everywhere::CASES];
