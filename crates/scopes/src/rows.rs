//! The rows that describe a tenant and its scopes. `docs/formats.md` gives them byte by byte.

use crate::{Error, PublicKey};
use serde::{Deserialize, Serialize};
use shredlog_envelope::Fingerprint;
use shredlog_fence::Fence;
use shredlog_journal::Sensitivity;
use shredlog_retention::{Facts, Minimums};
use shredlog_store::{Bytes, Key, Txn, row};
use shredlog_tenancy::{Kind, Revision, ScopeId, TenantId, Timestamp};

/// The first byte of each sort of row key. The journal has `H`, `I` and `X`, and the crates for state
/// and for audit have the lower-case letters.
pub mod tag {
    /// An object of the archive.
    pub const BUNDLE: u8 = b'A';
    /// A blob.
    pub const BLOB: u8 = b'B';
    /// A stream's name and rules.
    pub const STREAM: u8 = b'C';
    /// A deferred erasure.
    pub const DEFERRED: u8 = b'D';
    /// A blob's tombstone.
    pub const EXPIRED_BLOB: u8 = b'E';
    /// A scope, and one that it is erased with.
    pub(crate) const PARENT: u8 = b'F';
    /// A scope, and one that is erased with it.
    pub(crate) const CHILD: u8 = b'G';
    /// A hold.
    pub(crate) const HOLD: u8 = b'J';
    /// An object that shows where the tenant's blobs are, or its archive.
    pub const OBJECT_MARKER: u8 = b'K';
    /// A scope has fields in a stream.
    pub(crate) const LINK: u8 = b'L';
    /// How far an import has come.
    pub const IMPORT: u8 = b'M';
    /// A scope's name, or one of its aliases, sealed under it.
    pub const NAME: u8 = b'N';
    /// A scope's streams hold another scope's fields.
    pub(crate) const PARTY: u8 = b'O';
    /// A receipt.
    pub const RECEIPT: u8 = b'P';
    /// In a forwarded store, how far it has come.
    pub const FORWARDED: u8 = b'R';
    /// A block of a stream's records that holds a scope's fields.
    pub(crate) const LINKED_BLOCK: u8 = b'Q';
    /// A scope, or an alias.
    pub const SCOPE: u8 = b'S';
    /// The tenant.
    pub const TENANT: u8 = b'T';
    /// An object that is being uploaded or deleted.
    pub const LEFTOVER: u8 = b'U';
    /// A snapshot.
    pub const SNAPSHOT: u8 = b'V';
    /// An erasure that has no receipt yet.
    pub const OWED: u8 = b'W';
    /// A copy that erasures wait for.
    pub const COPY: u8 = b'Y';
    /// A disclosure.
    pub(crate) const DISCLOSURE: u8 = b'Z';
}

/// A row key: a tag, then parts of fixed length.
pub fn key(tag: u8, parts: &[&[u8]]) -> Key {
    let mut key = Vec::with_capacity(1 + parts.iter().map(|part| part.len()).sum::<usize>());
    key.push(tag);
    parts.iter().for_each(|part| key.extend_from_slice(part));
    key.into()
}

/// The key of a row that belongs to one life of a scope.
pub fn revision_key(tag: u8, scope: ScopeId, revision: Revision) -> Key {
    key(tag, &[scope.as_bytes(), &revision.get().to_be_bytes()])
}

pub(crate) const TENANT_KEY: Key = Key::from_static(&[tag::TENANT]);

/// The key of a scope's row.
pub fn scope_key(scope: ScopeId) -> Key {
    key(tag::SCOPE, &[scope.as_bytes()])
}

/// The scope id that a key has right after its tag.
pub fn scope_in(key: &[u8]) -> Result<ScopeId, Error> {
    let id = key.get(1..).and_then(<[u8]>::first_chunk).copied().map(ScopeId::from_bytes);
    Ok(id.ok_or(row::FormatError::Unreadable("a row's key"))?)
}

pub(crate) fn name_key(scope: ScopeId, name: ScopeId) -> Key {
    key(tag::NAME, &[scope.as_bytes(), name.as_bytes()])
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TenantRow {
    pub(crate) id: TenantId,
    pub(crate) public_key: PublicKey,
    /// Changed by each repair, so that no key cached before it seals afterwards.
    pub(crate) epoch: u64,
    pub(crate) ceiling: Option<Sensitivity>,
    /// How many holds stand.
    pub(crate) holds: u64,
    /// Rises with each hold, release and change of the minimums, and each edge from a scope that has
    /// children or links.
    pub(crate) guards: u64,
    /// Set while every scope is being checked for the tenant's erasure. Whatever could change the
    /// answer clears it, so nothing has to be frozen.
    pub(crate) survey: Option<u64>,
    /// Whether the whole tenant's erasure is decided.
    pub(crate) is_erased: bool,
    /// In a forwarded store, the id of the copy that it is.
    pub(crate) forwarded_as: Option<ScopeId>,
    pub(crate) minimums: Minimums,
}

impl TenantRow {
    pub(crate) fn new(id: TenantId, public_key: PublicKey) -> Self {
        let (epoch, ceiling, holds, guards, survey, is_erased, forwarded_as) = Default::default();
        let minimums = Minimums::default();
        Self {
            id,
            public_key,
            epoch,
            ceiling,
            holds,
            guards,
            survey,
            is_erased,
            forwarded_as,
            minimums,
        }
    }

    pub(crate) fn decode(stored: Option<&[u8]>) -> Result<Self, Error> {
        crate::intake::check_finished(stored)?;
        Ok(row::decode("the tenant's row", stored.unwrap_or_default())?)
    }

    pub(crate) fn update(txn: &mut Txn, change: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let before = Self::decode(txn.get(&TENANT_KEY))?;
        let mut row = before.clone();
        change(&mut row);
        if row != before {
            txn.put(TENANT_KEY, row::encode(&row));
        }
        Ok(())
    }

    pub(crate) fn change_guards(txn: &mut Txn, holds: i64) -> Result<(), Error> {
        Self::update(txn, |row| {
            (row.holds, row.guards) = (row.holds.saturating_add_signed(holds), row.guards + 1);
        })
    }

    pub(crate) fn end_survey(txn: &mut Txn) -> Result<(), Error> {
        Self::update(txn, |row| row.survey = None)
    }
}

/// Aliases share the scopes' namespace, so one lookup finds either, and no name can be both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "each is decoded, looked at and dropped")]
pub(crate) enum ScopeRow {
    Scope(ScopeState),
    /// `revision` is the life of `target` whose key sealed the alias's text.
    Alias {
        target: ScopeId,
        revision: Revision,
    },
}

impl ScopeRow {
    pub(crate) fn decode(stored: Option<&[u8]>) -> Result<Option<Self>, Error> {
        Ok(stored.map(|stored| row::decode("a scope's row", stored)).transpose()?)
    }
}

/// What the home store knows of a scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScopeState {
    /// The part of its name before the colon.
    pub kind: Kind,
    /// Its revision and its erasures.
    pub fence: Fence,
    /// Set by the first write of the present revision.
    pub fingerprint: Option<Fingerprint>,
    /// Whether its name is sealed under the present revision.
    pub is_named: bool,
    /// The ledger entry of its last erasure, or 0.
    pub erased_by: u64,
    /// The ledger entry that began its present life, or 0 in its first.
    pub allowed_by: u64,
    /// How many aliases name it.
    pub aliases: u64,
    /// How many sealed streams it owns.
    pub streams: u64,
    /// How many clear streams it owns.
    pub clear_streams: u64,
    /// How many streams hold its fields.
    pub links: u64,
    /// How many links lead into its streams.
    pub parties: u64,
    /// How many scopes it is erased with.
    pub parents: u64,
    /// How many scopes are erased with it.
    pub children: u64,
    /// How many holds on it stand.
    pub holds: u64,
    /// When its present life was opened, to the microsecond.
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::required")]
    pub opened_at: Timestamp,
    /// When it was closed, unless it is open.
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::optional")]
    pub closed_at: Option<Timestamp>,
    /// The turn of its last opening or closing.
    pub phase_turn: u64,
    /// The ledger entry that deferred its erasure, while that waits.
    pub request: Option<u64>,
    /// The turn of its last deferral or cancellation.
    pub request_turn: u64,
    /// The turn of the last freeing of one of its aliases.
    pub alias_turn: u64,
    /// The length of all its decisions. It changes with each, so it also serves as their version.
    pub acts_len: u64,
    /// How many of its streams are forks.
    pub forks: u64,
    /// Rises whenever bodies of its records are archived, dropped or put back.
    pub moves: u64,
    /// Whether all its records were archived since it was closed.
    pub is_archived: bool,
}

impl ScopeState {
    /// A scope that was never written to.
    pub fn new(kind: Kind, opened_at: Timestamp) -> Self {
        Self {
            kind,
            fence: Fence::default(),
            fingerprint: None,
            is_named: false,
            erased_by: 0,
            allowed_by: 0,
            aliases: 0,
            streams: 0,
            clear_streams: 0,
            links: 0,
            parties: 0,
            parents: 0,
            children: 0,
            holds: 0,
            opened_at,
            closed_at: None,
            phase_turn: 0,
            request: None,
            request_turn: 0,
            alias_turn: 0,
            acts_len: 0,
            forks: 0,
            moves: 0,
            is_archived: false,
        }
    }

    /// What retention rules are applied to.
    pub fn facts(&self) -> Facts<'_> {
        // One that was imported and then closed as of an earlier date had begun by that date.
        let opened_at = self.closed_at.map_or(self.opened_at, |closed| closed.min(self.opened_at));
        Facts {
            kind: &self.kind,
            opened_at,
            closed_at: self.closed_at,
            is_archived: self.is_archived,
        }
    }

    /// Fails if the present revision is erased or closed.
    pub fn check_takes_writes(&self, scope: ScopeId) -> Result<(), Error> {
        self.check_live(scope)?;
        self.closed_at.map_or(Ok(()), |at| Err(Error::ScopeClosed { at }))
    }

    /// Fails if the present revision is erased.
    pub fn check_live(&self, scope: ScopeId) -> Result<(), Error> {
        Ok(self.fence.check(scope, self.fence.revision())?)
    }

    /// `None` for an absent row, and for an alias.
    pub fn decode(stored: Option<&[u8]>) -> Result<Option<Self>, Error> {
        match ScopeRow::decode(stored)? {
            Some(ScopeRow::Scope(state)) => Ok(Some(state)),
            _ => Ok(None),
        }
    }

    pub(crate) fn encode(self) -> Bytes {
        row::encode(&ScopeRow::Scope(self))
    }

    /// Changes the row at `key`, which the transaction has seen to be a scope's.
    pub fn update<T>(
        txn: &mut Txn,
        key: &Key,
        change: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, Error> {
        let state = Self::decode(txn.get(key))?;
        let mut state = state.ok_or(row::FormatError::Unreadable("a scope's row"))?;
        let answer = change(&mut state);
        txn.put(key.clone(), state.encode());
        Ok(answer)
    }
}
