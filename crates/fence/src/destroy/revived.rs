//! Noting the root that an erased key was last under, if it was found alive.
//!
//! A backup or a rotation can take the key along until the moment that it is destroyed, so only the
//! ring's answer to that tells the root. A crash must not lose it. So a note is opened before the
//! destruction, and whoever destroys the key next closes it.

use crate::entry::{self, Registered};
use crate::error::contended;
use crate::members::{Member, Members};
use crate::{Error, MAX_SWAPS};
use foldhash::{HashMap, HashSet};
use shredlog_keyring::{Finality, KeyName, Swap};
use shredlog_tenancy::{Revision, ScopeId};

/// What an open note has for its root. No root of this number is ever retired.
const UNKNOWN: u32 = u32::MAX;

/// For each scope, the newest life whose erasure has a receipt.
pub(super) type Reported = HashMap<ScopeId, Revision>;

impl Members {
    /// Notes those of `names` that are alive, before they are destroyed.
    pub(super) async fn open_notes(
        &self,
        member: &Member,
        names: &[KeyName],
        reported: &Reported,
    ) -> Result<(), Error> {
        // A key with no receipt gets no open note, since its first destruction would not close it.
        // Its receipt will have the true root, and the present one serves those of other histories.
        let root_of = |(name, root): (KeyName, u32)| match reported.get(&name.scope) {
            Some(through) if name.revision <= *through => Some((name, UNKNOWN)),
            _ => (root > 0).then_some((name, root)),
        };
        let alive = member.ring.outlasting(names).await?.into_iter().filter_map(root_of);
        let mut open = Vec::from_iter(alive.map(|(name, _)| name));
        for _ in 0..MAX_SWAPS {
            if open.is_empty() {
                return Ok(());
            }
            // Read before the ring is asked, so that no note is opened after a rival has closed its own.
            let mut entries = self.entries_of(&open).await?;
            let mut changed = HashSet::default();
            for (name, root) in member.ring.outlasting(&open).await?.into_iter().filter_map(root_of)
            {
                let note = (member.name.clone(), name.revision, root);
                let notes = &mut entries.get_mut(&name.scope).expect("it was read").revived;
                if !notes.contains(&note) {
                    notes.push(note);
                    changed.insert(name.scope);
                }
            }
            let lost =
                self.swap_all(changed.iter().map(|it| entries[it].to_swap(*it)).collect()).await?;
            open.retain(|name| lost.contains(&name.scope));
        }
        Err(contended())
    }

    /// Puts what the ring said to a destruction in place of the open notes of those keys.
    pub(super) async fn close_notes(
        &self,
        member: &Member,
        mut destroyed: HashMap<KeyName, Finality>,
    ) -> Result<(), Error> {
        for _ in 0..MAX_SWAPS {
            if destroyed.is_empty() {
                return Ok(());
            }
            let entries = self.entries_of(&Vec::from_iter(destroyed.keys().copied())).await?;
            let close = |(scope, before): (ScopeId, Registered)| {
                let mut entry = before.clone();
                entry.revived.retain_mut(|(ring, life, root)| {
                    let is_open = *ring == member.name && *root == UNKNOWN;
                    match destroyed.get(&self.key_name(scope, *life)).filter(|_| is_open) {
                        Some(Finality::OnceRootRetired(last)) => *root = *last,
                        Some(_) => return false,
                        None => {}
                    }
                    true
                });
                (entry != before).then(|| entry.to_swap(scope))
            };
            let lost = self.swap_all(entries.into_iter().filter_map(close).collect()).await?;
            destroyed.retain(|name, _| lost.contains(&name.scope));
        }
        Err(contended())
    }

    async fn entries_of(&self, names: &[KeyName]) -> Result<HashMap<ScopeId, Registered>, Error> {
        let scopes = Vec::from_iter(HashSet::from_iter(names.iter().map(|name| name.scope)));
        let entries = entry::read(&*self.service.register, self.tenant, &scopes).await?;
        Ok(scopes.into_iter().zip(entries).collect())
    }

    /// Gives the scopes whose swaps were lost.
    async fn swap_all(&self, swaps: Vec<Swap>) -> Result<HashSet<ScopeId>, Error> {
        let mut lost = HashSet::from_iter(swaps.iter().map(|swap| swap.scope));
        if !swaps.is_empty() {
            let scopes = Vec::from_iter(swaps.iter().map(|swap| swap.scope));
            let stored = scopes.iter().zip(self.service.register.swap(self.tenant, swaps).await?);
            stored.filter(|(_, stored)| *stored).for_each(|(scope, _)| _ = lost.remove(scope));
        }
        Ok(lost)
    }
}
