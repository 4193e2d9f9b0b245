//! From the names that are typed to scopes, and from pseudonyms back to names.

use crate::output::escape;
use crate::{Failure, Result};
use shredlog::{CaseVariants, Scope, ScopeId, ScopeInfo, Tenant};
use std::collections::HashMap;

pub(super) async fn find(tenant: &Tenant, scope: &Scope) -> Result<ScopeInfo> {
    tenant.scope(scope).await?.ok_or_else(|| {
        let (kind, id) = (scope.kind(), tenant.pseudonym(scope));
        Failure::not_found(format!("this tenant knows no {kind} of that name ({id})"))
    })
}

/// How an erasure or a hold takes a name that may not be the one meant.
#[derive(clap::Args)]
pub(crate) struct NameFlags {
    /// Go ahead although the name was never seen
    #[arg(long)]
    pub(super) unknown: bool,
    /// What to do about names that differ only by case
    #[arg(long, value_name = "CHOICE")]
    case_variants: Option<Variants>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Variants {
    /// Treat them alike
    Include,
    /// Leave them alone
    Ignore,
}

impl NameFlags {
    pub(super) fn case_variants(&self) -> Option<CaseVariants> {
        self.case_variants.map(|choice| match choice {
            Variants::Include => CaseVariants::Include,
            Variants::Ignore => CaseVariants::Ignore,
        })
    }
}

/// Names to show in place of pseudonyms, escaped.
pub(super) struct Labels(HashMap<ScopeId, String>);

impl Labels {
    /// A name that cannot be read is only shown as its pseudonym. That must stop no erasure.
    pub(super) async fn of(tenant: &Tenant, ids: impl Iterator<Item = ScopeId>) -> Self {
        let scopes = tenant.scopes_by_id(&Vec::from_iter(ids)).await.unwrap_or_default();
        Self(
            scopes
                .into_iter()
                .filter_map(|it| Some((it.id, escape(&it.name?.to_string()))))
                .collect(),
        )
    }

    pub(super) fn get(&self, id: ScopeId) -> Option<&str> {
        self.0.get(&id).map(String::as_str)
    }

    pub(super) fn or_id(&self, id: ScopeId) -> String {
        self.get(id).map_or_else(|| id.to_string(), String::from)
    }
}
