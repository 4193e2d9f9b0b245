//! Trying the rings out, for the drill and the doctor.

use crate::entry::{self, StoredKey};
use crate::{Destruction, Error, Fence, Fenced, Keychain};
use shredlog_envelope::{Fingerprint, SecretKey, random_bytes};
use shredlog_keyring::KeyFailure;
use shredlog_tenancy::{Revision, ScopeId};

impl Keychain {
    /// Wraps a throwaway key in each ring, and destroys it by the steps of an erasure.
    pub async fn rehearse(&self) -> Result<Destruction, Error> {
        let (scope, revision) = (ScopeId::from_bytes(random_bytes()), Revision::FIRST);
        let (name, key) = (self.members.key_name(scope, revision), SecretKey::random());
        let fingerprint = Fingerprint::of(&key);
        let (mut stored, mut failed) =
            (StoredKey { revision, fingerprint, copies: Vec::new() }, Vec::new());
        for member in &self.members.all {
            let round_trip = async {
                let copy = self.members.wrap(member, &[(name, key.clone())]).await.remove(0)?;
                stored.set_copy(&member.name, copy.clone());
                let opened = self.members.unwrap(member, &[(name, copy)]).await.remove(0)?;
                (Fingerprint::of(&opened) == fingerprint).then_some(()).ok_or(KeyFailure::Mismatch)
            };
            failed.extend(round_trip.await.err().map(|it| (member.name.clone(), it.to_string())));
        }
        let fenced = Fenced { scope, through: Some(revision), keys: vec![stored] };
        let mut destruction = self.destroy(&[fenced]).await?.remove(0);
        let has_failed = |ring: &String| failed.iter().any(|(name, _)| name == ring);
        destruction.done.retain(|(ring, _)| !has_failed(ring));
        destruction.owed.retain(|(ring, _)| !has_failed(ring));
        destruction.owed.extend(failed);
        Ok(destruction)
    }

    /// Asks this process's rings for each key that is behind the given fence or the register's. It
    /// names each scope that still has one, with the ring. A retired key counts, since it can come back.
    pub async fn survivors(
        &self,
        scopes: &[(ScopeId, Fence)],
    ) -> Result<Vec<(ScopeId, String)>, Error> {
        let ids: Vec<ScopeId> = scopes.iter().map(|(scope, _)| *scope).collect();
        let entries = entry::read(&*self.members.service.register, self.tenant(), &ids).await?;
        let mut survivors = Vec::new();
        for member in &self.members.all {
            let mut probes = Vec::new();
            for ((scope, fence), entry) in scopes.iter().zip(&entries) {
                let is_erased = |key: &&StoredKey| {
                    fence
                        .erasure_of(key.revision)
                        .or(entry.fence.erasure_of(key.revision))
                        .is_some()
                };
                probes.extend(entry.keys.iter().filter(is_erased).filter_map(|key| {
                    Some((
                        self.members.key_name(*scope, key.revision),
                        key.copy_in(&member.name)?.clone(),
                    ))
                }));
            }
            for ((name, _), probe) in probes.iter().zip(self.members.unwrap(member, &probes).await)
            {
                match probe {
                    Err(KeyFailure::Missing | KeyFailure::Mismatch) => {}
                    Err(KeyFailure::Backend(error)) => return Err(error.into()),
                    _ => survivors.push((name.scope, member.name.clone())),
                }
            }
        }
        Ok(survivors)
    }
}
