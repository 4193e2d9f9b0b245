//! What a ring knows of its roots and its backups. It is kept with the slots, and every new key
//! checks it.

use serde::{Deserialize, Serialize};
use shredlog_envelope::Fingerprint;
use shredlog_keyring::{BackendError, Bytes, Finality, Roots, SealedKey, Slots};
use shredlog_store::row;
use shredlog_tenancy::Timestamp;

/// One root key that is not retired.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// It rises with each rotation and each move.
    pub number: u16,
    /// Keeps a wrong key from passing for it. A ring that was never set up has none.
    pub(crate) fingerprint: Option<Fingerprint>,
    /// When it was made, if that is known.
    pub since: Option<Timestamp>,
    /// Whether a copy of it was saved apart from the keys.
    pub is_saved: bool,
    /// How many key backups were begun under it. Each counts, since a part of one holds keys too.
    pub backups: u16,
    /// How many of those have not ended. One that was killed never does.
    pub(crate) running: u16,
    /// When the last one was complete.
    pub last_backup: Option<Timestamp>,
}

impl Root {
    pub(crate) fn new(
        number: u16,
        fingerprint: Option<Fingerprint>,
        since: Option<Timestamp>,
    ) -> Self {
        let (backups, running, last_backup) = (0, 0, None);
        Self { number, fingerprint, since, is_saved: false, backups, running, last_backup }
    }

    /// What a key that is made now carries: the number of backups that are sure to lack it.
    pub(crate) fn stamp(&self) -> u16 {
        if self.running == 0 && self.backups < u16::MAX { self.backups } else { 0 }
    }
}

/// Whether a ring is in service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Phase {
    /// It is.
    Open,
    /// The backup with this id is being restored into it.
    Restoring([u8; 16]),
    /// Its keys are being moved to another ring. It takes no new ones.
    Leaving,
    /// They are all copied, and its roots are being destroyed.
    Retiring,
    /// They were moved, and its roots are retired.
    Left,
}

/// Where a ring's keys came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// They were made here, or moved here.
    Own,
    /// A backup of the location with this id, which may still be in service under the same root.
    CopyOf([u8; 16]),
    /// The same, once that location was said to be gone.
    HeirOf([u8; 16]),
}

/// A ring's roots and backups.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RingState {
    /// Tells this location, and its backups, from every other. A restore draws it anew.
    pub(crate) id: [u8; 16],
    pub(crate) origin: Origin,
    /// Whether it is in service.
    pub phase: Phase,
    /// The root that new keys are encrypted under.
    pub root: Root,
    /// The root before it, until a rotation has ended.
    pub retiring: Option<Root>,
    /// The bytes that it was read from, which a change must name.
    #[serde(skip)]
    pub(crate) stored: Bytes,
}

impl RingState {
    pub(crate) async fn read(slots: &dyn Slots) -> Result<Self, BackendError> {
        let stored = slots.state().await?;
        if stored.is_empty() {
            let root = Root::new(1, None, None);
            let (id, origin) = ([0; 16], Origin::Own);
            return Ok(Self { id, origin, phase: Phase::Open, root, retiring: None, stored });
        }
        let state = row::decode("the state of the ring", &stored).map_err(BackendError::damaged)?;
        Ok(Self { stored, ..state })
    }

    /// Stores it in place of the state that it was read as, and says whether it did.
    pub(crate) async fn swap(&self, slots: &dyn Slots) -> Result<bool, BackendError> {
        slots.swap_state(self.stored.clone(), row::encode(self)).await
    }

    /// Whether the ring was never set up.
    pub(crate) fn is_blank(&self) -> bool {
        self.stored.is_empty()
    }

    /// Whether it was restored, and has not [taken over](crate::SlotRing::take_over).
    pub fn is_copy(&self) -> bool {
        matches!(self.origin, Origin::CopyOf(_))
    }

    /// The locations whose roots and backups are this one's to replace.
    pub(crate) fn ids(&self) -> Vec<[u8; 16]> {
        match self.origin {
            Origin::HeirOf(original) => vec![self.id, original],
            _ => vec![self.id],
        }
    }

    /// The numbers of those of its roots that `place` holds, going by their fingerprints.
    pub async fn roots_in(&self, place: &dyn Roots) -> Result<Vec<u32>, BackendError> {
        let mut numbers = Vec::new();
        for root in self.roots().filter(|root| root.fingerprint.is_some()) {
            numbers.extend(root.find(place).await?.map(|_| u32::from(root.number)));
        }
        Ok(numbers)
    }

    /// The roots that are not retired, oldest first.
    pub fn roots(&self) -> impl Iterator<Item = &Root> {
        self.retiring.iter().chain([&self.root])
    }

    /// This root and all before it are retired.
    pub fn retired(&self) -> u32 {
        let oldest = u32::from(self.retiring.as_ref().unwrap_or(&self.root).number);
        if self.phase == Phase::Left { self.root.number.into() } else { oldest - 1 }
    }

    /// When a key that was destroyed before this state was read is beyond recovery. `was` is what
    /// its slot held, if that is known.
    pub(crate) fn finality(&self, overwrites: bool, was: Option<&SealedKey>) -> Finality {
        let is_newer_than_every_backup = was
            .is_some_and(|key| (key.root(), key.stamp()) == (self.root.number, self.root.backups));
        // A rotation leaves a replaced file behind, with keys under either root.
        let is_only_copy = overwrites
            && self.retiring.is_none()
            && (self.root.backups == 0 || is_newer_than_every_backup);
        match is_only_copy {
            true => Finality::Final,
            false => Finality::OnceRootRetired(self.root.number.into()),
        }
    }
}
