//! What an erasure would reach, and what stops it. A dry run and the erasure both use this.

use crate::{CaseVariants, Erase, receipt};
use foldhash::HashSet;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use shredlog_scopes::rows::ScopeState;
use shredlog_scopes::{Error, Located, Named, Reason};
use shredlog_tenancy::{Kind, Revision, Scope, ScopeId};

/// How many scans for case variants are in flight at once.
const SCANS_IN_FLIGHT: usize = 8;

/// What an erasure would do. Making it changes nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Each scope once, in the order asked, with any case variants after the name that they match.
    pub targets: Vec<Target>,
    /// The rings whose keys would be destroyed.
    pub rings: Vec<String>,
}

impl Plan {
    /// The first thing that stops the erasure. While there is one, nothing at all is erased.
    pub fn blocker(&self) -> Option<&Error> {
        self.targets.iter().find_map(|target| target.blocker.as_ref())
    }
}

/// One scope of a plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The name that was asked for. It may be an alias.
    pub asked: Scope,
    /// Whether this is another scope, whose name differs from that one only by case.
    pub is_case_variant: bool,
    /// The scope's pseudonym.
    pub id: ScopeId,
    /// Whether it is live, erased or unknown.
    pub standing: Standing,
    /// What keeps it from being erased now.
    pub blocker: Option<Error>,
    pub(crate) state: Option<ScopeState>,
}

/// What a scope is before its erasure.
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

impl Target {
    fn new(asked: &Named, Located { id, state, .. }: Located, is_case_variant: bool) -> Self {
        let standing = match &state {
            Some(state) if state.fence.is_erased() => Standing::Erased,
            Some(_) => Standing::Live,
            None => Standing::Unknown,
        };
        Self { asked: asked.scope().clone(), is_case_variant, id, standing, blocker: None, state }
    }

    /// The part of its name before the colon.
    pub fn kind(&self) -> &Kind {
        self.state.as_ref().map_or(self.asked.kind(), |state| &state.kind)
    }

    /// The life that would be erased, with all before it.
    pub fn revision(&self) -> Revision {
        self.state.as_ref().map_or(Revision::FIRST, |state| state.fence.revision())
    }

    /// How many sealed streams it owns.
    pub fn streams(&self) -> u64 {
        self.state.as_ref().map_or(0, |state| state.streams)
    }

    /// How many other scopes' streams hold its fields.
    pub fn linked_streams(&self) -> u64 {
        self.state.as_ref().map_or(0, |state| state.links)
    }

    /// How many aliases are fenced with it.
    pub fn aliases(&self) -> u64 {
        self.state.as_ref().map_or(0, |state| state.aliases)
    }

    /// What the erasure would not reach.
    pub fn remains(&self) -> Vec<String> {
        receipt::remains(self.state.as_ref())
    }
}

impl Erase {
    /// A dry run.
    pub async fn plan(&self) -> Result<Plan, Error> {
        let why = self.reason()?;
        self.scopes.check_reconciled().await?;
        let names: Vec<Named> = self.asked.iter().map(|scope| self.scopes.name(scope)).collect();
        let located = self.scopes.locate(&names).await?;
        let variants: Vec<_> = names.iter().map(|name| self.scopes.case_variants(name)).collect();
        let variants: Vec<_> =
            stream::iter(variants).buffered(SCANS_IN_FLIGHT).try_collect().await?;

        let asked: HashSet<ScopeId> = located.iter().map(|scope| scope.id).collect();
        let mut targets = Vec::with_capacity(names.len());
        for ((name, located), variants) in names.iter().zip(located).zip(variants) {
            let others = variants.into_iter().filter(|variant| !asked.contains(&variant.id));
            let others = others.map(|variant| Target::new(name, variant, true)).collect();
            targets.extend(self.settle(Target::new(name, located, false), others).await?);
        }
        let mut seen = HashSet::default();
        targets.retain(|target| seen.insert(target.id) || target.blocker.is_some());
        self.asked.iter().try_for_each(|scope| why.check_hides(scope))?;
        for target in &targets {
            self.check_other_names(target, &why).await?;
        }
        Ok(Plan { targets, rings: self.scopes.rings().await? })
    }

    /// The targets that one name stands for.
    async fn settle(&self, mut exact: Target, variants: Vec<Target>) -> Result<Vec<Target>, Error> {
        // Restored data may have lost a scope whose key, and whose data elsewhere, still exist.
        if exact.standing == Standing::Unknown && self.scopes.has_keys(&[exact.id]).await?[0] {
            exact.standing = Standing::Live;
        }
        let count = variants.iter().filter(|variant| variant.standing == Standing::Live).count();
        let included = match self.case_variants {
            Some(CaseVariants::Include) => variants,
            _ => Vec::new(),
        };
        if count > 0 && self.case_variants.is_none() {
            exact.blocker = Some(Error::CaseVariants { count });
        } else if exact.standing == Standing::Unknown && !self.fences_unknown {
            if !included.is_empty() {
                return Ok(included);
            }
            exact.blocker = Some(Error::NotFound(format!(
                "this tenant has never seen a {} of that name; nothing was erased",
                exact.kind()
            )));
        }
        Ok([exact].into_iter().chain(included).collect())
    }

    /// The reason must hide the names that only the store knows, too.
    async fn check_other_names(&self, target: &Target, why: &Reason) -> Result<(), Error> {
        if target.standing != Standing::Live || target.aliases() == 0 {
            return Ok(());
        }
        self.scopes.check_hides_names(why, &target.asked, target.id).await
    }
}
