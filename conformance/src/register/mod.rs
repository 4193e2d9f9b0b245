//! The battery for `Register`.

mod calls;
mod entries;
mod sharing;

use crate::case::Case;
use crate::context::Context;
use shredlog_keyring::Register;

type Cx = Context<dyn Register>;

pub(crate) const CASES: &[&[Case<Cx>]] = &[entries::CASES, sharing::CASES];
