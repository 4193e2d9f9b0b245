//! What the ledger records.

use crate::{Actor, Statement};
use serde::{Deserialize, Serialize};
use shredlog_fence::Erasure;
use shredlog_journal::Positions;
use shredlog_retention::Since;
use shredlog_store::ObjectId;
use shredlog_tenancy::{Kind, Period, Revision, ScopeId, TenantId, Timestamp, hex_id};
use std::collections::BTreeMap;

hex_id! {
    /// Names one legal hold.
    HoldId, 8
}

hex_id! {
    /// Names one disclosure.
    DisclosureId, 8
}

/// What was done to a scope.
///
/// Acts that undo each other carry a `turn`, which rises for each scope, so that a repair can take
/// them in any order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Act {
    /// The revision, and all before it, are erased.
    Erase,
    /// The revision may have a key.
    Allow,
    /// The alias with this pseudonym no longer names the scope.
    FreeAlias { turn: u64, alias: ScopeId },
    /// A hold is placed. Its reason is sealed under the scope, and so goes with it.
    Hold {
        id: HoldId,
        #[serde(with = "hex")]
        sealed: Vec<u8>,
    },
    /// That hold is released.
    Release(HoldId),
    /// The scope is erased whenever `with`, which is of `kind`, is.
    Link { with: ScopeId, kind: Kind },
    /// The scope is open, and has been since `since`.
    Open { turn: u64, since: Timestamp },
    /// The scope is closed, and has been since `since`.
    Close { turn: u64, since: Timestamp },
    /// The scope is to be erased once nothing stops that, and `not_before` has come. Each of `requests`
    /// named this scope or one that it is erased with, and has its own date, of which that is the first.
    Defer { turn: u64, not_before: Timestamp, requests: BTreeMap<ScopeId, Timestamp> },
    /// The deferred erasure is cancelled.
    Cancel { turn: u64 },
    /// A package of the scope's data is given to `recipient`.
    Disclose { id: DisclosureId, recipient: String, is_sealed: bool },
    /// Erasures wait for the copy called `name`. With a `store`, it is a forwarded store at that
    /// location. The decision's scope is a random id that stands for the name.
    Register { turn: u64, name: String, store: Option<String> },
    /// They no longer do.
    Retire { turn: u64, name: String },
    /// Someone of another tenant is about to work in this one. The actor and the reason say who and why.
    Access { from: String },
    /// This minimum retention no longer binds the tenant. With no period, it was to be closed first.
    Lift { kind: Kind, period: Option<(Period, Since)> },
    /// This object of the archive was written, read back and found equal.
    Archive { object: ObjectId, records: u64, bytes: u64 },
    /// The records at these positions of the feed have had their bodies deleted from the store.
    Remove { why: Removal, positions: Positions },
    /// These have their bodies back, from that object of the archive.
    Rehydrate { object: ObjectId, positions: Positions },
}

/// Why records' bodies were deleted from the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Removal {
    /// They were erased, and nothing could open them.
    Reclaimed,
    /// The archive has them.
    Archived,
    /// A compaction was told to keep no copy.
    Dropped,
}

impl Act {
    /// Its name, which is also its record's type.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Erase => "erase",
            Self::Allow => "allow",
            Self::FreeAlias { .. } => "free_alias",
            Self::Hold { .. } => "hold",
            Self::Release(_) => "release",
            Self::Link { .. } => "link",
            Self::Open { .. } => "open",
            Self::Close { .. } => "close",
            Self::Defer { .. } => "defer",
            Self::Cancel { .. } => "cancel",
            Self::Disclose { .. } => "disclose",
            Self::Register { .. } => "register",
            Self::Retire { .. } => "retire",
            Self::Access { .. } => "access",
            Self::Lift { .. } => "lift",
            Self::Archive { .. } => "archive",
            Self::Remove { .. } => "remove",
            Self::Rehydrate { .. } => "rehydrate",
        }
    }

    /// Whether it only notes what happened to this copy of the data. The register
    /// is not told, and a restore undoes it together with what it describes.
    pub(crate) fn is_bookkeeping(&self) -> bool {
        matches!(
            self,
            Self::Access { .. }
                | Self::Lift { .. }
                | Self::Archive { .. }
                | Self::Remove { .. }
                | Self::Rehydrate { .. }
        )
    }
}

/// An act of the lifecycle. It does not name its place in the ledger, so that a repair can append
/// it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// What was done.
    pub act: Act,
    /// In which tenant.
    pub tenant: TenantId,
    /// To which scope.
    pub scope: ScopeId,
    /// The part of that scope's name before the colon.
    pub kind: Kind,
    /// To which life of it.
    pub revision: Revision,
    /// When.
    pub at: Timestamp,
    /// Who asked.
    pub actor: Actor,
    /// Why. It is empty for acts that state no reason, or seal it.
    pub reason: String,
}

impl Statement for Decision {
    const DOMAIN: &'static str = "shredlog/v1/decision";
    const WHAT: &'static str = "a ledger entry";
}

impl Decision {
    pub(crate) fn erasure(&self) -> Erasure {
        Erasure::new(self.revision, self.at, &self.reason)
    }
}
