//! Each route parses, calls the library, and answers. The comments on their types are part of the
//! OpenAPI document.

mod append;
mod audit;
mod blobs;
mod columns;
mod copies;
mod erasure;
mod holds;
mod instance;
mod read;
mod retention;
mod scopes;

use crate::api::Api;

pub(crate) fn all() -> Api {
    let mut api = Api::new();
    append::add(&mut api);
    read::add(&mut api);
    blobs::add(&mut api);
    columns::add(&mut api);
    scopes::add(&mut api);
    erasure::add(&mut api);
    holds::add(&mut api);
    retention::add(&mut api);
    audit::add(&mut api);
    copies::add(&mut api);
    instance::add(&mut api);
    api
}

/// What every file of routes uses.
mod prelude {
    pub(super) use crate::api::{Api, Call};
    pub(super) use crate::input::Json;
    pub(super) use crate::problem::{Problem, Result};
    pub(super) use crate::session::Work;
    pub(super) use crate::wire::{self, Text};
    pub(super) use schemars::JsonSchema;
    pub(super) use serde::{Deserialize, Serialize};
    pub(super) use shredlog::access::Grant;
    pub(super) use shredlog::{Error, Scope, ScopeId, Timestamp};
}
