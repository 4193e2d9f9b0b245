//! What a finished erasure says of itself.

use serde::{Deserialize, Serialize};
use shredlog_fence::Destruction;
use shredlog_keyring::Finality;
use shredlog_scopes::rows::ScopeState;
use shredlog_scopes::{
    Act, Actor, CopyInfo, Decision, Disclosure, LedgerEntry, Scopes, Signed, Statement,
};
use shredlog_tenancy::{Kind, Revision, ScopeId, TenantId, Timestamp};

/// A signed [`Attestation`]. Anyone with the tenant's public key can check it offline.
pub type Receipt = Signed<Attestation>;

/// What an erasure destroyed, for whom and why, and what remains.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Attestation {
    /// The tenant's name.
    pub tenant: String,
    /// The tenant's id.
    pub tenant_id: TenantId,
    /// The erased scope's pseudonym.
    pub scope: ScopeId,
    /// Its name, only in a copy that was issued for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The part of its name before the colon.
    pub kind: Kind,
    /// The keys of this life of the scope, and of all before it, are destroyed.
    pub revision: Revision,
    /// When the erasure was decided. Nothing opened or was sealed from then on.
    pub erased_at: Timestamp,
    /// When the last ring or copy had acknowledged.
    pub completed_at: Timestamp,
    /// Who asked.
    pub actor: Actor,
    /// Why.
    pub reason: String,
    /// The decision's entry in the ledger.
    pub ledger: LedgerMark,
    /// Each registered ring.
    pub destroyed: Vec<DestroyedKeys>,
    /// The derived copies and forwarded stores that have acknowledged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
    /// The disclosures that may hold the data. `remains` says what becomes of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disclosures: Vec<Disclosure>,
    /// Whether every ring says that its keys are already beyond recovery.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// What the erasure did not reach.
    pub remains: Vec<String>,
}

/// A place in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerMark {
    /// The entry's number.
    pub seq: u64,
    /// The entry's hash.
    #[serde(with = "hex")]
    pub hash: [u8; 32],
}

/// One ring's word that the scope's keys are destroyed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DestroyedKeys {
    /// The ring's name.
    pub ring: String,
    /// When they are beyond recovery.
    pub finality: Finality,
}

impl Statement for Attestation {
    const DOMAIN: &'static str = "shredlog/v1/receipt";
    const WHAT: &'static str = "the receipt";
}

impl Attestation {
    pub(crate) fn new(
        scopes: &Scopes,
        entry: &LedgerEntry,
        destruction: Destruction,
        state: Option<&ScopeState>,
    ) -> Self {
        let Decision { tenant, scope, kind, revision, at, actor, reason, .. } =
            entry.decision().clone();
        let rings = destruction.done.into_iter();
        let destroyed: Vec<_> =
            rings.map(|(ring, finality)| DestroyedKeys { ring, finality }).collect();
        let mut remains =
            if scope == ScopeId::TENANT { remains_of_tenant() } else { remains(state) };
        remains.extend(destroyed.iter().filter_map(DestroyedKeys::remainder));
        Self {
            tenant: scopes.tenant_name().to_string(),
            tenant_id: tenant,
            scope,
            name: None,
            kind,
            revision,
            erased_at: at,
            completed_at: scopes.now(),
            actor,
            reason,
            ledger: LedgerMark { seq: entry.mark().seq, hash: entry.mark().hash },
            is_final: destroyed.iter().all(|keys| keys.finality == Finality::Final),
            destroyed,
            copies: Vec::new(),
            disclosures: Vec::new(),
            remains,
        }
    }

    /// Adds what became of the copies that could have seen the data.
    pub(crate) fn with_copies<'a>(
        mut self,
        copies: impl Iterator<Item = &'a CopyInfo>,
        mut disclosures: Vec<Disclosure>,
    ) -> Self {
        for CopyInfo { name, retired_at, .. } in copies {
            match retired_at {
                None => self.copies.push(name.clone()),
                Some(at) => self
                    .remains
                    .push(format!("Copy {name:?} was retired at {at:.0}, and may hold the data.")),
            }
        }
        disclosures.retain(|it| it.scope != self.scope || it.revision <= self.revision);
        self.remains.extend(disclosures.iter().map(|it| it.fate(self.scope)));
        Self { disclosures, ..self }
    }

    /// The decision that it was issued for.
    pub(crate) fn decision(&self) -> Decision {
        let Self { tenant_id: tenant, scope, kind, revision, erased_at: at, actor, reason, .. } =
            self.clone();
        Decision { act: Act::Erase, tenant, scope, kind, revision, at, actor, reason }
    }
}

impl DestroyedKeys {
    pub(crate) fn remainder(&self) -> Option<String> {
        let until = match self.finality {
            Finality::Final => return None,
            Finality::FinalAt(at) => format!("until {at}"),
            Finality::OnceRootRetired(root) => {
                format!("from a key backup or a leftover, until root key {root} is retired")
            }
            _ => "for now".to_owned(),
        };
        Some(format!("Key leftovers: the key may be recoverable in ring {:?} {until}.", self.ring))
    }
}

/// What no erasure of a scope in this state reaches.
pub(crate) fn remains(state: Option<&ScopeState>) -> Vec<String> {
    let clear_streams = match state.map_or(0, |state| state.clear_streams) {
        0 => "Clear streams: the scope owns none. What other scopes' records say of it outside \
              marked fields stays readable."
            .to_owned(),
        count => format!(
            "Clear streams: the scope owns {count}, which stay readable. So does what other \
             scopes' records say of it outside marked fields."
        ),
    };
    let metadata = "Metadata: the ciphertext, the number, sizes, times and types of records and blobs, \
                    links between scopes, and pseudonyms. Whoever holds the tenant's naming key can \
                    test a guess at a name, or at a whole imported file.";
    [metadata, &clear_streams].into_iter().chain(OUT_OF_REACH).map(String::from).collect()
}

/// What no erasure of a tenant reaches.
pub fn remains_of_tenant() -> Vec<String> {
    let metadata = "Metadata: the tenant's name, its ledger, receipts and signing key, the number, \
                    times and types of records and blobs, links between scopes, and pseudonyms.";
    let clear_streams = "Clear streams: they are deleted from the store and any archive that was given, and stay \
                         readable in backups, in forwarded stores, and in the database's free pages and logs.";
    [metadata, clear_streams].into_iter().chain(OUT_OF_REACH).map(String::from).collect()
}

const OUT_OF_REACH: [&str; 3] = [
    "Disclosed copies: whatever was read, exported or sent elsewhere in the clear.",
    "Key backups: any copy or snapshot of the keys from before this erasure still holds the key. \
     One under a retired root key opens only with a saved copy of that root.",
    "Copies made by other means, such as the files that were imported.",
];
