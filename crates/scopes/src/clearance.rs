//! The check for holds, and the proof that it was made.
//!
//! The tenant's row counts the holds, and changes with each hold, and with each edge that could carry
//! one beyond its own two ends. So a tenant with no hold needs no further read, and a commit can tell
//! from that row and the scope's own that a check is out of date.

use crate::decide::is_as_seen;
use crate::links::LinkRow;
use crate::rows::{self, ScopeState, TENANT_KEY, TenantRow, scope_in, scope_key, tag};
use crate::{Error, Located, Scopes};
use foldhash::HashSet;
use shredlog_retention::{Minimums, MustKeep};
use shredlog_store::{Key, KeyRange, Row, Txn};
use shredlog_tenancy::{Revision, ScopeId};

/// Checks scopes against the holds as they were when it was made. Make it before reading the scopes.
#[derive(Debug)]
pub struct HoldCheck {
    scopes: Scopes,
    tenant: TenantRow,
}

/// Proof that no hold forbade destroying a scope's data. Only a [`HoldCheck`] makes one, and whatever
/// destroys data must take one, and confirm in its own commit that it [is current](Self::is_current).
#[derive(Clone, Debug)]
pub struct Clearance {
    scope: Located,
    guards: u64,
    /// Whether a new link could have made a hold reach the scope.
    depends_on_links: bool,
}

impl Clearance {
    /// The rows that [`is_current`](Self::is_current) reads.
    pub fn rows(&self) -> [Key; 2] {
        [TENANT_KEY, scope_key(self.scope.id)]
    }

    /// Whether nothing that the check rested on has changed.
    pub fn is_current(&self, txn: &Txn) -> Result<bool, Error> {
        let Located { id, state: seen } = &self.scope;
        let links = |state: Option<&ScopeState>| state.map(|it| (it.links, it.parties));
        let children = |state: Option<&ScopeState>| state.map(|it| it.children);
        let now = ScopeState::decode(txn.get(&scope_key(*id)))?;
        Ok(TenantRow::decode(txn.get(&TENANT_KEY))?.guards == self.guards
            && is_as_seen(txn, *id, seen.as_ref())?
            && children(now.as_ref()) == children(seen.as_ref())
            && !(self.depends_on_links && links(now.as_ref()) != links(seen.as_ref())))
    }

    pub(crate) fn life(&self) -> (ScopeId, Revision) {
        (self.scope.id, self.scope.revision())
    }
}

impl HoldCheck {
    /// What forbids erasing a live scope in this state, apart from holds. A change of the minimums
    /// outdates each of this check's clearances.
    pub fn must_keep(&self, state: &ScopeState) -> Option<MustKeep> {
        self.minimums().must_keep(state.facts(), self.scopes.now())
    }

    fn minimums(&self) -> Minimums {
        self.scopes.minimums_under(&self.tenant)
    }

    /// Clears the deletion of something that is the scope's alone, such as a blob. It fails as held
    /// if the scope is, or one that it is erased with, and also within its minimum retention.
    pub async fn clear_deletion(&self, scope: &Located) -> Result<Clearance, Error> {
        self.check_not_held(scope).await?;
        self.check_minimum(scope)?;
        Ok(Clearance { scope: scope.clone(), guards: self.tenant.guards, depends_on_links: false })
    }

    /// Clears the deletion of some of the scope's records, which may hold other scopes' fields.
    pub async fn clear_dropping(&self, scope: &Located) -> Result<Clearance, Error> {
        let clearance = self.clear_with_neighbours(scope, self.tenant.holds > 0).await?;
        self.check_minimum(scope).map(|()| clearance)
    }

    fn check_minimum(&self, scope: &Located) -> Result<(), Error> {
        let (minimums, now) = (self.minimums(), self.scopes.now());
        let live = scope.state.as_ref().filter(|_| !scope.is_erased());
        Ok(live.and_then(|state| minimums.running(state.facts(), now)).map_or(Ok(()), Err)?)
    }

    /// Fails as held if the scope is, or one that it is erased with.
    pub async fn check_not_held(&self, scope: &Located) -> Result<(), Error> {
        match self.tenant.holds {
            0 => Ok(()),
            _ => self.check_uncovered(vec![scope.clone()]).await,
        }
    }

    /// Clears the erasure of the scope. That also takes its fields out of other scopes' streams, and
    /// theirs out of its own, so their holds count too.
    pub async fn clear_erasure(&self, scope: &Located) -> Result<Clearance, Error> {
        // A hold that comes after the decision cannot stop what is still owed.
        self.clear_with_neighbours(scope, self.tenant.holds > 0 && !scope.is_erased()).await
    }

    async fn clear_with_neighbours(
        &self,
        scope: &Located,
        has_holds: bool,
    ) -> Result<Clearance, Error> {
        if has_holds {
            self.check_uncovered(vec![scope.clone()]).await?;
        }
        let mut neighbours = self.scopes.neighbours(scope);
        while has_holds && let Some(page) = neighbours.next_page().await? {
            self.check_uncovered(page.into_iter().filter(|it| !it.is_erased()).collect()).await?;
        }
        Ok(Clearance {
            scope: scope.clone(),
            guards: self.tenant.guards,
            depends_on_links: has_holds,
        })
    }

    async fn check_uncovered(&self, mut scopes: Vec<Located>) -> Result<(), Error> {
        let mut seen = HashSet::default();
        while let Some(scope) = scopes.pop() {
            let Some(state) = scope.state.as_ref().filter(|_| seen.insert(scope.id)) else {
                continue;
            };
            if state.holds > 0 {
                return Err(Error::Held { by: scope.id });
            }
            scopes.extend(self.scopes.parents(&scope).all().await?);
        }
        Ok(())
    }
}

/// Lists the scopes at the other end of a scope's links or edges. One may come several times.
#[derive(Debug)]
pub struct Related {
    scopes: Scopes,
    ranges: Vec<KeyRange>,
    fetched: Option<Vec<Located>>,
}

impl Related {
    /// The next scopes, or `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Located>>, Error> {
        self.fetch().await.map(|()| self.fetched.take())
    }

    /// Reads the next page now, so that several lists can do so at once.
    pub async fn fetch(&mut self) -> Result<(), Error> {
        let other_end = |Row { key, value }: &Row| match key[0] {
            tag::LINK => Ok(LinkRow::decode(value)?.owner),
            _ => scope_in(key.get(ScopeId::LEN..).unwrap_or_default()),
        };
        while self.fetched.is_none()
            && let Some(range) = self.ranges.last_mut()
        {
            let rows = self.scopes.view().next_page(range).await?;
            let ids = rows.iter().map(other_end).collect::<Result<Vec<_>, Error>>()?;
            match ids.is_empty() {
                true => _ = self.ranges.pop(),
                false => self.fetched = Some(self.scopes.located(&ids).await?),
            }
        }
        Ok(())
    }

    /// All of them.
    pub async fn all(mut self) -> Result<Vec<Located>, Error> {
        let mut all = Vec::new();
        while let Some(page) = self.next_page().await? {
            all.extend(page);
        }
        Ok(all)
    }
}

impl Scopes {
    /// Starts a check for holds. It fails on restored data, which may lack some.
    pub async fn hold_check(&self) -> Result<HoldCheck, Error> {
        self.check_reconciled().await?;
        Ok(HoldCheck { scopes: self.clone(), tenant: self.tenant_row().await? })
    }

    /// The scopes whose streams hold this scope's fields, and those whose fields are in its streams.
    pub fn neighbours(&self, scope: &Located) -> Related {
        let has_any = scope.state.as_ref().is_some_and(|state| state.links + state.parties > 0);
        self.related(scope.id, if has_any { &[tag::LINK, tag::PARTY] } else { &[] })
    }

    /// The scopes that are declared erased with this one.
    pub fn children(&self, scope: &Located) -> Related {
        let has_any = scope.state.as_ref().is_some_and(|state| state.children > 0);
        self.related(scope.id, if has_any { &[tag::CHILD] } else { &[] })
    }

    /// The scopes that this one is declared erased with.
    pub fn parents(&self, scope: &Located) -> Related {
        let has_any = scope.state.as_ref().is_some_and(|state| state.parents > 0);
        self.related(scope.id, if has_any { &[tag::PARENT] } else { &[] })
    }

    fn related(&self, scope: ScopeId, tags: &[u8]) -> Related {
        let range = |tag: &u8| KeyRange::prefix(&rows::key(*tag, &[scope.as_bytes()]));
        Related { scopes: self.clone(), ranges: tags.iter().map(range).collect(), fetched: None }
    }
}
