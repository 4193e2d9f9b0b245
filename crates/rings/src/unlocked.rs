//! A ring's state, with the root keys that it names.

use crate::Error;
use crate::state::{RingState, Root};
use shredlog_envelope::Fingerprint;
use shredlog_keyring::{KeyName, Roots, SealedKey, SecretKey, Slots};

const PURPOSE: &str = "shredlog/v1/slots";

#[derive(Debug)]
pub(crate) struct Unlocked {
    pub(crate) state: RingState,
    /// The current root itself.
    pub(crate) root: SecretKey,
    current: SecretKey,
    /// Absent also in the last step of a rotation, when no slot needs it any more.
    retiring: Option<(u16, SecretKey)>,
}

impl Root {
    pub(crate) fn admits(&self, key: &SecretKey) -> bool {
        self.fingerprint.is_none_or(|known| known == Fingerprint::of(key))
    }

    pub(crate) async fn find(&self, roots: &dyn Roots) -> Result<Option<SecretKey>, Error> {
        Ok(roots.get(self.number.into()).await?.filter(|key| self.admits(key)))
    }
}

impl Unlocked {
    pub(crate) async fn load(slots: &dyn Slots, roots: &dyn Roots) -> Result<Self, Error> {
        let mut state = RingState::read(slots).await?;
        loop {
            if let Some(root) = state.root.find(roots).await? {
                let mut retiring = None;
                if let Some(old) = &state.retiring {
                    retiring = old.find(roots).await?.map(|key| (old.number, key.derive(PURPOSE)));
                }
                return Ok(Self { current: root.derive(PURPOSE), root, retiring, state });
            }
            // A rotation may have retired it since the state was read.
            let earlier = std::mem::replace(&mut state, RingState::read(slots).await?);
            if earlier.root.number == state.root.number {
                return Err(Error::WrongRoot(state.root.number));
            }
        }
    }

    fn key_of(&self, root: u16) -> Option<&SecretKey> {
        let retiring = self.retiring.as_ref().filter(|(number, _)| *number == root);
        retiring.map(|(_, key)| key).or((root == self.state.root.number).then_some(&self.current))
    }

    pub(crate) fn has_root_of(&self, sealed: &SealedKey) -> bool {
        self.key_of(sealed.root()).is_some()
    }

    pub(crate) fn open(&self, name: &KeyName, sealed: &SealedKey) -> Option<SecretKey> {
        self.key_of(sealed.root())?.unwrap(sealed.wrapped(), &name.to_bytes())
    }

    pub(crate) fn fresh_key(&self, name: &KeyName) -> SealedKey {
        self.seal(name, &SecretKey::random(), self.state.root.stamp())
    }

    /// The same key under the current root. `None` if it does not open.
    pub(crate) fn reseal(&self, name: &KeyName, sealed: &SealedKey) -> Option<SealedKey> {
        Some(self.seal(name, &self.open(name, sealed)?, 0))
    }

    fn seal(&self, name: &KeyName, key: &SecretKey, stamp: u16) -> SealedKey {
        SealedKey::new(stamp, self.state.root.number, &self.current.wrap(key, &name.to_bytes()))
    }
}
