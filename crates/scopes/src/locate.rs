//! From a name to the scope that it leads to.

use crate::rows::{ScopeRow, ScopeState, scope_key};
use crate::{Error, Scopes};
use shredlog_store::{Bytes, Key};
use shredlog_tenancy::{Kind, Revision, Scope, ScopeId};

/// A scope or an alias, with its pseudonym.
#[derive(Clone, Debug)]
pub struct Named {
    pub(crate) scope: Scope,
    pub(crate) id: ScopeId,
    pub(crate) row: Key,
}

impl Named {
    /// The name.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The name's own pseudonym. An alias has another than the scope that it names.
    pub fn id(&self) -> ScopeId {
        self.id
    }
}

/// The scope that a name leads to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Located {
    /// Its pseudonym.
    pub id: ScopeId,
    /// `None` if the data has never seen it.
    pub state: Option<ScopeState>,
}

impl Located {
    /// Its present life.
    pub fn revision(&self) -> Revision {
        self.state.as_ref().map_or(Revision::FIRST, |state| state.fence.revision())
    }

    /// Whether that life is erased.
    pub fn is_erased(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.fence.is_erased())
    }

    /// Fails if it is.
    pub fn check_live(&self) -> Result<(), Error> {
        self.state.iter().try_for_each(|state| state.check_live(self.id))
    }

    /// Its state, unless it is erased or was never seen under the name that was `asked` for.
    pub fn live_state(&self, asked: &Scope) -> Result<&ScopeState, Error> {
        self.check_live()?;
        self.state.as_ref().ok_or_else(|| Error::never_seen(asked.kind()))
    }

    /// What a decision about it names. `kind` serves if it was never seen.
    pub fn life(&self, kind: &Kind) -> (ScopeId, Kind, Revision) {
        (self.id, self.state.as_ref().map_or(kind, |state| &state.kind).clone(), self.revision())
    }
}

impl Scopes {
    /// Computes a name's pseudonym. It reads nothing.
    pub fn name(&self, scope: &Scope) -> Named {
        let id = self.naming().scope_id(scope);
        Named { scope: scope.clone(), id, row: scope_key(id) }
    }

    /// Finds the scope that each name leads to, through an alias if it is one.
    pub async fn locate(&self, names: &[Named]) -> Result<Vec<Located>, Error> {
        Ok(self.locate_with(names, Vec::new()).await?.0)
    }

    /// Like [`locate`](Self::locate), for one scope.
    pub async fn locate_one(&self, scope: &Scope) -> Result<Located, Error> {
        Ok(self.locate(&[self.name(scope)]).await?.remove(0))
    }

    /// Like [`locate`](Self::locate), and reads the rows at `also` in the same round trip.
    pub async fn locate_with(
        &self,
        names: &[Named],
        also: Vec<Key>,
    ) -> Result<(Vec<Located>, Vec<Option<Bytes>>), Error> {
        let keys: Vec<Key> = names.iter().map(|name| name.row.clone()).chain(also).collect();
        let mut rows = self.view().get(&keys).await?;
        let also = rows.split_off(names.len());
        Ok((self.follow(names.iter().map(Named::id).zip(rows)).await?, also))
    }

    /// Decodes scope rows, and reads the targets of those that are aliases.
    pub(crate) async fn follow(
        &self,
        rows: impl Iterator<Item = (ScopeId, Option<Bytes>)>,
    ) -> Result<Vec<Located>, Error> {
        let (mut located, mut aliased) = (Vec::new(), Vec::new());
        for (id, stored) in rows {
            located.push(match ScopeRow::decode(stored.as_deref())? {
                Some(ScopeRow::Scope(state)) => Located { id, state: Some(state) },
                Some(ScopeRow::Alias { target, .. }) => {
                    aliased.push(located.len());
                    Located { id: target, state: None }
                }
                None => Located { id, state: None },
            });
        }
        let targets: Vec<ScopeId> = aliased.iter().map(|&index| located[index].id).collect();
        for (index, state) in aliased.into_iter().zip(self.states(&targets).await?) {
            located[index].state = state;
        }
        Ok(located)
    }

    /// The scopes with these pseudonyms.
    pub async fn located(&self, scopes: &[ScopeId]) -> Result<Vec<Located>, Error> {
        let states = self.states(scopes).await?;
        Ok(scopes.iter().zip(states).map(|(&id, state)| Located { id, state }).collect())
    }

    /// Each scope's state, if the data has seen it.
    pub async fn states(&self, scopes: &[ScopeId]) -> Result<Vec<Option<ScopeState>>, Error> {
        if scopes.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<Key> = scopes.iter().copied().map(scope_key).collect();
        let rows = self.view().get(&keys).await?;
        rows.iter().map(|stored| ScopeState::decode(stored.as_deref())).collect()
    }
}
