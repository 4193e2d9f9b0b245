//! Listing and describing scopes.

use crate::names::open_names;
use crate::rows::{self, ScopeState, name_key, scope_in, tag};
use crate::{Error, Located, Named, Scopes};
use shredlog_fence::{Erased, Fence};
use shredlog_store::{KeyRange, Row};
use shredlog_tenancy::{Kind, Revision, Scope, ScopeId, Timestamp};

/// A scope, as far as it can still be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScopeInfo {
    /// The pseudonym under which it is stored and logged.
    pub id: ScopeId,
    /// The part of its name before the colon.
    pub kind: Kind,
    /// Its name. `None` from an erasure until the next write.
    pub name: Option<Scope>,
    /// Its present life.
    pub revision: Revision,
    /// Whether that life is erased.
    pub status: ScopeStatus,
    /// Every erasure, oldest first.
    pub erasures: Vec<Erased>,
    /// How many streams it owns, clear ones included.
    pub streams: u64,
    /// How many streams hold its fields.
    pub links: u64,
    /// When its present life was opened.
    pub opened_at: Timestamp,
    /// When it was closed, unless it is open.
    pub closed_at: Option<Timestamp>,
    /// How many holds on it stand.
    pub holds: u64,
    /// How many scopes are declared erased with it.
    pub children: u64,
    /// Whether its erasure is deferred.
    pub is_deferred: bool,
    /// Whether all its records were archived since it was closed.
    pub is_archived: bool,
}

/// Whether a scope is erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScopeStatus {
    /// It is not.
    Live,
    /// It is, and takes no writes until a new key is allowed.
    Erased,
}

impl ScopeInfo {
    fn new(id: ScopeId, state: &ScopeState, fence: &Fence, name: Option<Scope>) -> Self {
        let erasures = fence.erasures().iter();
        Self {
            id,
            kind: state.kind.clone(),
            name,
            revision: fence.revision(),
            status: if fence.is_erased() { ScopeStatus::Erased } else { ScopeStatus::Live },
            erasures: erasures.filter_map(|it| fence.check(id, it.revision).err()).collect(),
            streams: state.streams + state.clear_streams,
            links: state.links,
            opened_at: state.facts().opened_at,
            closed_at: state.closed_at,
            holds: state.holds,
            children: state.children,
            is_deferred: state.request.is_some(),
            is_archived: state.is_archived,
        }
    }
}

/// Lists a tenant's scopes, in the order of their pseudonyms.
#[derive(Debug)]
pub struct ScopeList {
    scopes: Scopes,
    range: KeyRange,
}

impl ScopeList {
    /// The next scopes. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<ScopeInfo>, Error> {
        let start = self.range.clone();
        let scopes = self.next_states().await?;
        self.scopes.describe(scopes).await.inspect_err(|_| self.range = start)
    }

    /// Like [`next_page`](Self::next_page), without names, and so without keys.
    #[doc(hidden)]
    pub async fn next_states(&mut self) -> Result<Vec<Located>, Error> {
        let (mut range, mut scopes) = (self.range.clone(), Vec::new());
        // A whole page of rows may be aliases.
        while scopes.is_empty()
            && let rows @ [_, ..] = &self.scopes.view().next_page(&mut range).await?[..]
        {
            for Row { key, value } in rows {
                let (id, state) = (scope_in(key)?, ScopeState::decode(Some(value))?);
                scopes.extend(
                    (state.is_some() && !id.is_reserved()).then_some(Located { id, state }),
                );
            }
        }
        self.range = range;
        Ok(scopes)
    }
}

impl Scopes {
    /// How many scans, each for one of many scopes, are in flight at once.
    pub const SCANS_IN_FLIGHT: usize = 16;

    /// Lists the scopes that the data has seen.
    pub fn list(&self) -> ScopeList {
        ScopeList { scopes: self.clone(), range: KeyRange::prefix(&[tag::SCOPE]) }
    }

    /// The scope that a name leads to, or `None` if neither the data nor the keys have seen it.
    pub async fn info(&self, name: &Named) -> Result<Option<ScopeInfo>, Error> {
        let Located { id, state } = self.locate(std::slice::from_ref(name)).await?.remove(0);
        if state.is_none() && !self.has_keys(&[id]).await?[0] {
            return Ok(None);
        }
        let state = state.or_else(|| Some(ScopeState::new(name.scope.kind().clone(), self.now())));
        Ok(self.describe(vec![Located { id, state }]).await?.pop())
    }

    /// Whether the register has an entry for each scope, which restored data may not know.
    pub async fn has_keys(&self, scopes: &[ScopeId]) -> Result<Vec<bool>, Error> {
        Ok(self.keychain().fences(scopes).await?.iter().map(Option::is_some).collect())
    }

    /// The scopes that names lead to which differ from `name` only by case, each once.
    pub async fn case_variants(&self, name: &Named) -> Result<Vec<Located>, Error> {
        let mut range = KeyRange::prefix(&rows::key(tag::SCOPE, &[name.id.folded_part()]));
        let mut rows = Vec::new();
        while let page @ [_, ..] = &self.view().next_page(&mut range).await?[..] {
            for row in page.iter().filter(|row| row.key != name.row) {
                rows.push((scope_in(&row.key)?, Some(row.value.clone())));
            }
        }
        let mut variants = self.follow(rows.into_iter()).await?;
        variants.sort_by_key(|variant| variant.id);
        variants.dedup_by_key(|variant| variant.id);
        Ok(variants)
    }

    /// Describes those of `scopes` that the data has seen.
    pub async fn describe(&self, scopes: Vec<Located>) -> Result<Vec<ScopeInfo>, Error> {
        let states: Vec<_> = scopes.into_iter().filter_map(|it| Some((it.id, it.state?))).collect();
        let keys: Vec<_> = states.iter().map(|(id, _)| name_key(*id, *id)).collect();
        let stored = self.view().get(&keys).await?;
        let is_named: Vec<bool> = stored.iter().map(Option::is_some).collect();
        let rows = keys.into_iter().zip(stored);
        let rows: Vec<Row> = rows.filter_map(|(key, it)| Some(Row { key, value: it? })).collect();
        let mut opener = states.iter().fold(self.opener(), |opener, (id, state)| {
            opener.knowing(Located { id: *id, state: Some(state.clone()) })
        });
        let mut names = open_names(&mut opener, &rows).await?.into_iter();
        let mut infos = Vec::with_capacity(states.len());
        for ((id, state), is_named) in states.iter().zip(is_named) {
            let name = if is_named { names.next().transpose()?.flatten() } else { None };
            infos.push(ScopeInfo::new(*id, state, opener.fence(*id).await?, name));
        }
        Ok(infos)
    }
}
