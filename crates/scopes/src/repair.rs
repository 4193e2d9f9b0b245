//! Bringing restored data and its keys to one history again.

use crate::anchor::Anchor;
use crate::{Act, Decision, Error, Scopes, Signed};
use foldhash::HashMap;
use shredlog_envelope::random_bytes;
use shredlog_keyring::Mark;
use shredlog_store::Key;
use shredlog_tenancy::ScopeId;

/// What a merge added to the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged {
    /// Erasures that the data lacked.
    pub erasures: u64,
    /// Permissions for a new key that the data lacked.
    pub allowances: u64,
    /// Other acts that it lacked.
    pub other_acts: u64,
}

impl Scopes {
    /// Appends each decision that the register or `known` has and the data lacks, and then carries
    /// the whole ledger to the keys again. The data takes writes afterwards.
    ///
    /// The caller vouches for `known`. It can be run again after a crash at any step.
    pub async fn merge(&self, known: &[Decision]) -> Result<Merged, Error> {
        if self.0.is_forwarded {
            return Err(Error::Forwarded);
        }
        let epoch = u64::from_be_bytes(random_bytes());
        self.update_tenant(move |tenant| tenant.epoch = epoch).await?;
        let mut merged = Merged::default();
        self.adopt(known.to_vec(), &mut merged).await?;
        for _ in 0..Self::MAX_ATTEMPTS {
            let read = self.read_anchor().await?;
            let mut after = None;
            while let scopes @ [.., last] = &self.keychain().list(after).await?[..] {
                self.adopt(self.evidence(scopes).await?, &mut merged).await?;
                after = Some(*last);
            }
            // The marks move last. If the anchor has changed, so may an entry that was already read.
            let (seen, applied) = (self.ledger_end().await?, Mark::default());
            if self.0.anchor.swap(Some(&read), &Anchor { seen, applied, ..read.value }).await? {
                self.catch_up(&[]).await?;
                return self.store_minimums(&self.tenant_row().await?).await.map(|()| merged);
            }
        }
        Err(Error::contended())
    }

    /// The signed decisions that the register keeps for `scopes`.
    async fn evidence(&self, scopes: &[ScopeId]) -> Result<Vec<Decision>, Error> {
        let scopes: Vec<_> = scopes.iter().copied().filter(ScopeId::can_be_fenced).collect();
        let (entries, key) = (self.keychain().registered(&scopes).await?, self.public_key());
        let evidence = entries.iter().flatten().flat_map(|entry| entry.evidence());
        evidence.map(|json| Signed::<Decision>::from_json(json)?.verify(&key).cloned()).collect()
    }

    async fn adopt(&self, mut decisions: Vec<Decision>, merged: &mut Merged) -> Result<(), Error> {
        decisions.sort_by_key(|it| (it.scope, it.revision, it.act == Act::Erase, it.at));
        decisions.dedup_by_key(|it| (it.scope, it.revision, it.act.clone()));
        // In the order that they were made, which gives the lost entries their old hashes.
        decisions.sort_by_key(|decision| decision.at);
        for decisions in decisions.chunks(Self::DECISIONS_PER_STEP) {
            let keys: Vec<Key> = decisions.iter().flat_map(Decision::rows).collect();
            let rows: HashMap<_, _> = keys.iter().zip(self.view().get(&keys).await?).collect();
            let mut lacking = Vec::new();
            for decision in decisions {
                if !decision.is_in(|key| rows[key].as_deref())? {
                    *match decision.act {
                        Act::Erase => &mut merged.erasures,
                        Act::Allow => &mut merged.allowances,
                        _ => &mut merged.other_acts,
                    } += 1;
                    lacking.push(decision.clone());
                }
            }
            if self.commit_decisions(lacking, Vec::new(), |_| Ok(true)).await?.is_none() {
                return Err(Error::Refused("another process is reconciling this data".into()));
            }
        }
        Ok(())
    }
}
