//! The battery for `KeyRing`.

mod calls;
mod destroying;
mod keeping;
mod wrapping;

use crate::case::Case;
use crate::context::Context;
use shredlog_keyring::KeyRing;

type Cx = Context<dyn KeyRing>;

pub(crate) const CASES: &[&[Case<Cx>]] = &[wrapping::CASES, destroying::CASES, keeping::CASES];
