//! Adding a version. Its edges come first, so a crash leaves at most scopes that hold nothing.

use super::head::{Head, ItemId, Numbered, Token, version_scope};
use super::{Items, VersionInfo};
use crate::rows::{self, check_count, check_expected, encode_tagged};
use crate::sealed::seal;
use crate::{Data, Label, Sort, VersionName};
use shredlog_envelope::random_bytes;
use shredlog_journal::{Expect, Sensitivity};
use shredlog_scopes::derived::{state_in, state_row};
use shredlog_scopes::{Error, Located, Named, Permit, Scopes, Write};
use shredlog_store::{Resend, Txn};
use shredlog_tenancy::{Name, Scope, ScopeId, Timestamp};
use std::fmt::Display;
use std::sync::Arc;

/// A new version of an item.
#[derive(Clone, Debug)]
#[must_use = "nothing is stored until `commit`"]
pub struct PutItem {
    items: Items,
    name: Result<Name, Error>,
    data: Result<Data, Error>,
    subjects: Vec<Named>,
    sources: Vec<Result<VersionName, Error>>,
    expect: Expect,
    /// `None` leaves the expiry as it is.
    expires_at: Option<Option<Timestamp>>,
}

impl Items {
    /// Adds a version, under a key of its own. If the name's item is forgotten, it starts a new one.
    pub fn put(&self, name: impl Display, data: impl Into<Vec<u8>>) -> PutItem {
        PutItem {
            items: self.clone(),
            name: rows::name("item's name", name),
            data: Data::new(data),
            subjects: Vec::new(),
            sources: Vec::new(),
            expect: Expect::Any,
            expires_at: None,
        }
    }
}

impl PutItem {
    /// The most subjects of one item.
    pub const MAX_SUBJECTS: usize = 100;
    /// The most sources of one version. Each is an act in the version's entry of the register.
    pub const MAX_SOURCES: usize = 100;

    /// The whole item is erased with `subject`, and covered by its holds.
    ///
    /// An item's first version settles its subjects, and a later one can name no other. A put that
    /// names none has those that the name last had, so it is refused while one of them is erased.
    pub fn about(mut self, subject: &Scope) -> Self {
        self.subjects.push(self.items.scopes.name(subject));
        self
    }

    /// This version is erased with that one, and covered by its holds.
    pub fn derived_from(mut self, item: impl Display, number: u64) -> Self {
        self.sources
            .push(rows::name("source's name", item).map(|item| VersionName { item, number }));
        self
    }

    /// Demands the number of the newest version. A forgotten item counts as having none.
    pub fn expect(self, expect: Expect) -> Self {
        Self { expect, ..self }
    }

    /// From then on a sweep erases the whole item, or with `None` never. By default a new item does
    /// not expire, and another keeps its expiry.
    pub fn expires_at(self, at: impl Into<Option<Timestamp>>) -> Self {
        Self { expires_at: Some(at.into()), ..self }
    }

    /// Stores it. It fails as erased if a subject or a source is, or is erased meanwhile.
    pub async fn commit(self) -> Result<VersionInfo, Error> {
        let Self { items, name, data, subjects, sources, expect, expires_at } = self;
        let mut sources = sources.into_iter().collect::<Result<Vec<_>, _>>()?;
        sources.sort();
        sources.dedup();
        check_count("subjects", subjects.len(), Self::MAX_SUBJECTS)?;
        check_count("sources", sources.len(), Self::MAX_SOURCES)?;
        let (scopes, name, data) = (items.scopes.clone(), name?, data?);
        let mut source_ids = Vec::with_capacity(sources.len());
        for VersionName { item, number } in &sources {
            source_ids.push(scopes.name(&items.scope(item.as_str(), Some(*number)).await?).id());
        }
        let id = ItemId::of(&scopes, &name);
        let put = Arc::new(Put { scopes, id, name, data, sources, source_ids, expect, expires_at });
        for _ in 0..Scopes::MAX_ATTEMPTS {
            if let Some(version) = put.attempt(&subjects).await? {
                return Ok(version);
            }
        }
        Err(Error::contended())
    }
}

/// A put whose arguments are checked.
struct Put {
    scopes: Scopes,
    id: ItemId,
    name: Name,
    data: Data,
    sources: Vec<VersionName>,
    source_ids: Vec<ScopeId>,
    expect: Expect,
    expires_at: Option<Option<Timestamp>>,
}

/// What one attempt has declared its edges for.
#[derive(Clone)]
struct Attempt {
    /// The item that had the name when it began.
    seen: Option<Token>,
    /// The head as it would be if nothing had changed since.
    head: Head,
    version: Token,
}

impl Put {
    /// `None` if another item has taken the name meanwhile.
    async fn attempt(self: &Arc<Self>, subjects: &[Named]) -> Result<Option<VersionInfo>, Error> {
        let scopes = &self.scopes;
        let (seen, located) = (Head::read(scopes, self.id).await?, scopes.locate(subjects).await?);
        let mut ids: Vec<ScopeId> = located.iter().map(|subject| subject.id).collect();
        ids.sort_unstable();
        ids.dedup();
        let own: Vec<Named> = seen.iter().map(|head| head.scope(scopes)).collect();
        let is_live = scopes.locate(&own).await?.iter().any(|it| !it.is_erased());
        let head = match &seen {
            Some(head) if is_live => {
                check_same_subjects(head, &ids)?;
                self.advance(head)?
            }
            forgotten => self.begin(forgotten.as_ref(), ids)?,
        };
        located.iter().try_for_each(Located::check_live)?;
        for (subject, _) in subjects.iter().zip(&located).filter(|(_, it)| it.state.is_none()) {
            scopes.make_known(subject.scope()).await?;
        }

        let attempt = Attempt { seen: seen.map(|it| it.token), head, version: random_bytes() };
        let names = [attempt.head.scope(scopes), version_scope(scopes, &attempt.version)];
        let parents = [&[names[0].id()], &self.source_ids[..]].concat();
        scopes.derive(&[(&names[0], &attempt.head.subjects), (&names[1], &parents)]).await?;

        let prepare = |_: &[Permit]| {
            let reads = self.parents(&attempt.head).map(state_row).chain([self.id.head_key()]);
            let (put, attempt, reads) = (self.clone(), attempt.clone(), reads.collect());
            let plan = move |txn: &mut Txn, permits: &[Permit], _: Option<Sensitivity>| {
                put.stage(txn, &permits[0], &permits[1], &attempt)
            };
            Ok(Write { reads, resend: Resend::Never, plan })
        };
        Ok(scopes.write(&names, prepare).await?.value)
    }

    fn parents<'a>(&'a self, head: &'a Head) -> impl Iterator<Item = ScopeId> + 'a {
        head.subjects.iter().chain(&self.source_ids).copied()
    }

    /// The head of a new item, after any that was forgotten.
    fn begin(&self, forgotten: Option<&Head>, subjects: Vec<ScopeId>) -> Result<Head, Error> {
        check_expected(self.expect, 0)?;
        let first = forgotten.map_or(0, |head| head.latest) + 1;
        // Otherwise a writer that names the subject only once would go on storing their data.
        let inherited = forgotten.filter(|_| subjects.is_empty()).map(|it| it.subjects.clone());
        Ok(Head {
            token: random_bytes(),
            subjects: inherited.unwrap_or(subjects),
            first,
            latest: first,
            expires_at: self.expires_at.flatten(),
            is_doomed: false,
        })
    }

    /// The head of a live item, with this version.
    fn advance(&self, head: &Head) -> Result<Head, Error> {
        check_expected(self.expect, head.latest)?;
        head.check_not_doomed()?;
        if self.expires_at.is_none() && head.is_expired(self.scopes.now()) {
            return Err(Error::Refused(
                "the item has expired, and the next sweep would erase this version with it; \
                 give it a new expiry, or sweep first"
                    .into(),
            ));
        }
        let expires_at = self.expires_at.unwrap_or(head.expires_at);
        Ok(Head { latest: head.latest + 1, expires_at, ..head.clone() })
    }

    fn stage(
        &self,
        txn: &mut Txn,
        item: &Permit,
        version: &Permit,
        attempt: &Attempt,
    ) -> Result<Option<VersionInfo>, Error> {
        let (scopes, stored_at) = (&self.scopes, self.scopes.now());
        // An erasure that was deferred in part may have taken one of these and left the version.
        for parent in self.parents(&attempt.head) {
            state_in(txn, parent)?.iter().try_for_each(|it| it.check_takes_writes(parent))?;
        }
        let old = Head::get(scopes, self.id, txn)?;
        let head = match &old {
            old if old.as_ref().map(|it| it.token) != attempt.seen => return Ok(None),
            Some(old) if old.token == attempt.head.token => self.advance(old)?,
            // It got another version before it was forgotten.
            Some(old) if old.latest + 1 != attempt.head.first => return Ok(None),
            _ => {
                let (key, name) = (Sort::ItemName.key(item.scope()), self.name.clone());
                txn.put(key.clone(), seal(item, &key, (1, stored_at), &Label::Item { name }, &[])?);
                attempt.head.clone()
            }
        };
        head.put(scopes, self.id, txn, old.as_ref());

        let (number, size, token) = (head.latest, self.data.len() as u64, attempt.version);
        let label = Label::ItemVersion {
            version: VersionName { item: self.name.clone(), number },
            derived_from: self.sources.clone(),
        };
        let key = Sort::ItemVersion.key(version.scope());
        txn.put(key.clone(), seal(version, &key, (number, stored_at), &label, &self.data)?);
        let key = self.id.number_key(number);
        txn.put(key.clone(), encode_tagged(scopes, &key, &Numbered { token, stored_at, size }));
        let scope = version_scope(scopes, &token).scope().clone();
        Ok(Some(VersionInfo { number, scope, size, stored_at, erased: None }))
    }
}

/// A further subject's erasure would destroy earlier versions that were never about them.
fn check_same_subjects(head: &Head, named: &[ScopeId]) -> Result<(), Error> {
    match named.iter().all(|subject| head.subjects.contains(subject)) {
        true => Ok(()),
        false => Err(Error::Refused(
            "the item is not about that subject, and its first version settled that; \
             use another name, or forget it first"
                .into(),
        )),
    }
}
