//! Listing scopes, and reading their sealed names.

use crate::rows::{self, ScopeState, name_key, scope_in, tag};
use crate::{Error, Located, Named, Opener, Reason, Scopes};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use shredlog_envelope::{Envelope, Place};
use shredlog_fence::{Erased, Fence};
use shredlog_store::row::FormatError;
use shredlog_store::{Bytes, Key, KeyRange, Row};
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

    /// A scope's own name and its aliases, as far as they are not erased.
    pub async fn names(&self, scope: ScopeId) -> Result<Vec<Scope>, Error> {
        let names = open_names(&mut self.opener(), &self.name_rows(scope).await?).await?;
        let mut names =
            names.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        names.sort();
        Ok(names)
    }

    /// Refuses a reason that holds any name of `scope`.
    pub async fn check_hides_names(&self, why: &Reason, scope: &Located) -> Result<(), Error> {
        self.check_each_hides_names(why, &[scope]).await?.remove(0)
    }

    /// Like [`check_hides_names`](Self::check_hides_names) for each, in a few calls for all.
    pub async fn check_each_hides_names(
        &self,
        why: &Reason,
        scopes: &[&Located],
    ) -> Result<Vec<Result<(), Error>>, Error> {
        let mut verdicts = Vec::with_capacity(scopes.len());
        for scopes in scopes.chunks(Self::DECISIONS_PER_STEP) {
            let (rows, mut opener) = (self.name_rows_of_each(scopes).await?, self.opener());
            let mut names = open_names(&mut opener, &rows.concat()).await?.into_iter();
            let check = |name| match name {
                Ok(name) => Option::iter(&name).try_for_each(|name| why.check_hides(name)),
                // A key that cannot be used must not keep its scope from being erased.
                Err(Error::KeyMissing { .. } | Error::KeyRetired { .. }) => Ok(()),
                Err(error) => Err(error),
            };
            for own in &rows {
                let checked = Vec::from_iter(names.by_ref().take(own.len()).map(check));
                verdicts.push(checked.into_iter().collect());
            }
        }
        Ok(verdicts)
    }

    async fn name_rows_of_each(&self, scopes: &[&Located]) -> Result<Vec<Vec<Row>>, Error> {
        let keys = Vec::from_iter(scopes.iter().map(|it| name_key(it.id, it.id)));
        let own = self.view().get(&keys).await?.into_iter().zip(keys);
        let rows = |(scope, (value, key)): (&&Located, (Option<Bytes>, Key))| {
            let has_aliases = scope.state.iter().any(|it| it.aliases > 0 || it.alias_turn > 0);
            let id = scope.id;
            async move {
                match has_aliases {
                    true => self.name_rows(id).await,
                    false => Ok(Vec::from_iter(value.map(|value| Row { key, value }))),
                }
            }
        };
        let reads = Vec::from_iter(scopes.iter().zip(own).map(rows));
        stream::iter(reads).buffered(Self::SCANS_IN_FLIGHT).try_collect().await
    }

    async fn name_rows(&self, scope: ScopeId) -> Result<Vec<Row>, Error> {
        let (mut range, mut rows) =
            (KeyRange::prefix(&rows::key(tag::NAME, &[scope.as_bytes()])), Vec::new());
        while !range.is_empty() {
            rows.extend(self.view().next_page(&mut range).await?);
        }
        Ok(rows)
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

/// The name in each row, or `None` where it is erased.
async fn open_names(
    opener: &mut Opener,
    rows: &[Row],
) -> Result<Vec<Result<Option<Scope>, Error>>, Error> {
    let opened = opener.open_all(rows, |pass, row| match Envelope::parse(&row.value) {
        Ok(envelope) => pass.open(Place::new("name", &row.key), &envelope),
        Err(error) => Some(Err(error.into())),
    });
    let parse = |opened: Result<Vec<u8>, Error>| match opened {
        Ok(text) => {
            let name = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
            Ok(Some(name.ok_or(FormatError::Unreadable("a scope's name"))?))
        }
        Err(Error::Erased(_)) => Ok(None),
        Err(error) => Err(error),
    };
    Ok(opened.await?.into_iter().map(parse).collect())
}
