//! The battery for `Store`.

mod calls;
mod checks;
mod feed;
mod isolation;
mod limits;
mod races;
mod rows;
mod scans;

use crate::case::Case;
use crate::context::Context;
use shredlog_store::Store;

type Cx = Context<dyn Store>;

pub(crate) const CASES: &[&[Case<Cx>]] = &[
    rows::CASES,
    scans::CASES,
    feed::CASES,
    checks::CASES,
    limits::CASES,
    races::CASES,
    isolation::CASES,
];
