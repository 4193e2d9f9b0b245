//! From the names that were asked for to scopes. Erasures and holds treat names alike.

use foldhash::HashSet;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use shredlog_scopes::{Error, Located, Named, Scopes};
use shredlog_tenancy::{Scope, ScopeId};

/// What to do about scopes whose names differ from the one asked only by case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseVariants {
    /// They are the same person, and are treated alike.
    Include,
    /// They are other people.
    Ignore,
}

/// What a scope is before the act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// It has a key, or may get one.
    Live,
    /// It was erased before. Erasing it again checks that its keys are gone.
    Erased,
    /// Neither the data nor the keys have seen it.
    Unknown,
}

impl Standing {
    pub(crate) fn of(scope: &Located) -> Self {
        match scope.state {
            None => Self::Unknown,
            Some(_) if scope.is_erased() => Self::Erased,
            Some(_) => Self::Live,
        }
    }
}

/// One scope that a name stands for.
pub(crate) struct Meant {
    pub(crate) scope: Located,
    pub(crate) standing: Standing,
    pub(crate) is_case_variant: bool,
    /// Why the name cannot be acted on.
    pub(crate) doubt: Option<Error>,
}

/// How to take names that are unknown, or have case variants. By default both are refused.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Leniency {
    pub(crate) unknown: bool,
    pub(crate) case_variants: Option<CaseVariants>,
}

impl Leniency {
    /// The scopes that each name stands for: at least one.
    pub(crate) async fn resolve(
        self,
        scopes: &Scopes,
        asked: &[Scope],
    ) -> Result<Vec<Vec<Meant>>, Error> {
        let names: Vec<Named> = asked.iter().map(|scope| scopes.name(scope)).collect();
        let located = scopes.locate(&names).await?;
        let variants: Vec<_> = names.iter().map(|name| scopes.case_variants(name)).collect();
        let variants: Vec<_> =
            stream::iter(variants).buffered(Scopes::SCANS_IN_FLIGHT).try_collect().await?;

        let named: HashSet<ScopeId> = located.iter().map(|scope| scope.id).collect();
        let mut meant = Vec::with_capacity(names.len());
        for ((asked, exact), mut variants) in asked.iter().zip(located).zip(variants) {
            variants.retain(|variant| !named.contains(&variant.id));
            let mut standing = Standing::of(&exact);
            // Restored data may have lost a scope whose key, and whose data elsewhere, still exist.
            if standing == Standing::Unknown && scopes.has_keys(&[exact.id]).await?[0] {
                standing = Standing::Live;
            }
            let exact = Meant { scope: exact, standing, is_case_variant: false, doubt: None };
            meant.push(self.settle(asked, exact, variants));
        }
        Ok(meant)
    }

    fn settle(self, asked: &Scope, mut exact: Meant, mut variants: Vec<Located>) -> Vec<Meant> {
        let count = variants.iter().filter(|variant| !variant.is_erased()).count();
        variants.retain(|_| self.case_variants == Some(CaseVariants::Include));
        let is_unwanted = exact.standing == Standing::Unknown && !self.unknown;
        exact.doubt = match count > 0 && self.case_variants.is_none() {
            true => Some(Error::CaseVariants { count }),
            false => is_unwanted.then(|| Error::never_seen(asked.kind())),
        };
        let exact = Some(exact).filter(|_| !is_unwanted || variants.is_empty());
        let variant = |scope| Meant {
            standing: Standing::of(&scope),
            scope,
            is_case_variant: true,
            doubt: None,
        };
        exact.into_iter().chain(variants.into_iter().map(variant)).collect()
    }
}
