//! Reading a backup, to check it or to fill an empty ring.

use super::frames::{Frame, Frames, damaged};
use super::{Contents, Header};
use crate::slot_ring::contended;
use crate::state::{Origin, Phase};
use crate::wrapped_roots::{self, ENTRY, LOCATION};
use crate::{Error, SlotRing};
use shredlog_envelope::random_bytes;
use shredlog_keyring::{
    BackendError, Bytes, KeyName, KeyRing, Register, Roots, SealedKey, SecretKey, Swap,
};
use shredlog_tenancy::TenantId;
use std::io::{Read, Seek};

impl Header {
    fn read_from_start(file: &mut (impl Read + Seek)) -> Result<Self, Error> {
        file.rewind().map_err(BackendError::unavailable)?;
        Self::read(file)?.ok_or_else(damaged)
    }

    /// The backup's root, from the place that keeps it.
    pub async fn root_from(&self, roots: &dyn Roots) -> Result<SecretKey, Error> {
        self.root.find(roots).await?.ok_or(Error::WrongRoot(self.root.number))
    }

    /// The backup's root, from the key service that wrapped it.
    pub async fn root_wrapped_by(&self, ring: &dyn KeyRing) -> Result<SecretKey, Error> {
        let wrong = Error::WrongRoot(self.root.number);
        let entry = self.wrapped_roots.as_ref().ok_or(wrong.clone())?;
        let root = wrapped_roots::unwrap(ring, entry, self.root.number.into()).await?;
        root.filter(|key| self.root.admits(key)).ok_or(wrong)
    }

    /// Whether a backup has any of this tenant's register.
    pub fn has_tenant(
        file: &mut (impl Read + Seek),
        root: &SecretKey,
        tenant: TenantId,
    ) -> Result<bool, Error> {
        let mut frames = Frames::new(&Self::read_from_start(file)?, root);
        while let Some(frame) = frames.read(file)? {
            if matches!(frame, Frame::Entries(owner, _) if owner == tenant) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Authenticates a whole backup.
    pub fn verify(file: &mut (impl Read + Seek), root: &SecretKey) -> Result<Contents, Error> {
        let mut frames = Frames::new(&Self::read_from_start(file)?, root);
        let mut contents = Contents::default();
        while let Some(frame) = frames.read(file)? {
            contents.add(&frame);
        }
        Ok(contents)
    }
}

impl SlotRing {
    /// Fills an empty ring and register from a backup. They open nothing until it has ended, and
    /// after a crash it can be run again.
    pub async fn restore(
        &self,
        register: &dyn Register,
        file: &mut (impl Read + Seek + Send),
        root: SecretKey,
        is_root_wrapped: bool,
    ) -> Result<Contents, Error> {
        let header = Header::read_from_start(file)?;
        let (restoring, is_empty) = (Phase::Restoring(header.id), self.tenants().await?.is_empty());
        let begun = self.update(|state| {
            if state.is_blank() && is_empty {
                (state.id, state.origin) = (random_bytes(), Origin::CopyOf(header.ring));
(state.phase, state.root) = (restoring, header.root.clone());
                // Later backups may exist, so no key counts as newer than all of them.
 (state.root.is_saved, state.root.running) = (true, 1);
            }
            (state.phase == restoring).then_some(()).ok_or(Error::Refused(
                "the key location is not empty; restore into a new one, since it may hold keys that \
                 the backup lacks",
            ))
        });
        begun.await?;
        if let Some(entry) = header.wrapped_roots.clone().filter(|_| is_root_wrapped) {
            let swap = Swap { scope: ENTRY, expected: None, value: entry.into() };
            register.swap(LOCATION, vec![swap]).await?;
        }
        self.roots.add(header.root.number.into(), root.clone()).await?;
        let state = self.unlock().await?.state.clone();
        if state.phase != restoring {
            return Err(contended().into());
        }
        self.roots.note_user(header.root.number.into(), state.id).await?;

        let (mut frames, mut contents) = (Frames::new(&header, &root), Contents::default());
        while let Some(frame) = frames.read(file)? {
            contents.add(&frame);
            self.store(frame, register, &state.stored).await?;
        }
        let ended = self.update(|state| {
            if state.phase == restoring {
                state.phase = Phase::Open;
            }
            Ok(())
        });
        ended.await.map(|_| contents)
    }

    /// Nothing replaces what is there: an earlier run stored the same.
    async fn store(
        &self,
        frame: Frame,
        register: &dyn Register,
        state: &Bytes,
    ) -> Result<(), Error> {
        match frame {
            Frame::Applied(tenant, mark) => self.slots.set_applied(tenant, mark).await?,
            Frame::Entries(tenant, entries) => {
                let swap = |(scope, value): (_, Vec<u8>)| Swap {
                    scope,
                    expected: None,
                    value: value.into(),
                };
                register.swap(tenant, entries.into_iter().map(swap).collect()).await?;
            }
            Frame::Slots(slots) => {
                let (mut keys, mut destroyed) = (Vec::new(), Vec::new());
                for (tenant, scope, revision, sealed) in slots {
                    let name = KeyName { tenant, scope, revision };
                    match sealed.is_empty() {
                        true => destroyed.push(name),
                        false => {
                            keys.push((name, SealedKey(sealed.try_into().map_err(|_| damaged())?)))
                        }
                    }
                }
                self.slots.fill(&keys, state.clone()).await?.ok_or_else(contended)?;
                if !destroyed.is_empty() {
                    self.slots.destroy(&destroyed).await?;
                }
            }
            Frame::End => {}
        }
        Ok(())
    }
}
