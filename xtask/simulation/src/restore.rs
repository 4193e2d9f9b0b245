//! Backups, and what a restore may lose.

use crate::facts::{Facts, Ledger, Lives, Moment, Seal};
use crate::invariants::Keys;
use crate::script::{PEOPLE, Part};
use crate::site::{Cast, Site};
use futures_util::FutureExt;
use shredlog::testing::{MemoryKeys, MemoryRoots, MemoryStore};
use shredlog_keyring::{Roots, SecretKey};
use shredlog_rings::backup::Header;
use shredlog_rings::{SlotRing, StoreRegister};
use std::io::Cursor;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct DataBackup {
    pub(crate) data: MemoryStore,
    pub(crate) at: Moment,
}

/// A real key backup, restored into an empty location.
#[derive(Clone, Debug)]
pub(crate) struct KeyBackup {
    keys: MemoryKeys,
    pub(crate) held: Keys,
    pub(crate) root: u32,
    root_key: SecretKey,
    began: Moment,
}

impl KeyBackup {
    /// `None` if its root is retired already.
    pub(crate) async fn unpack(
        file: Vec<u8>,
        began: Moment,
        roots: MemoryRoots,
        cast: &Cast,
    ) -> Result<Option<Self>, shredlog_rings::Error> {
        let mut file = Cursor::new(file);
        let header = Header::read(&mut file)?.expect("the library wrote it");
        let Ok(root_key) = header.root_from(&roots).await else { return Ok(None) };
        let mut keys = MemoryKeys::default();
        keys.roots = roots;
        let ring = SlotRing::with_roots(Arc::new(keys.slots.clone()), Arc::new(keys.roots.clone()));
        let register = StoreRegister::new(Arc::new(keys.register.clone()));
        ring.restore(&register, &mut file, root_key.clone(), false).await?;
        let (held, root) = (Keys::of(&keys, cast).await, ring.state().await?.root.number.into());
        Ok(Some(Self { keys, held, root, root_key, began }))
    }

    /// Whether its root is still kept. A late call may have given that number another key.
    pub(crate) fn opens_at(&self, site: &Site) -> bool {
        let root = site.keys.roots.get(self.root).now_or_never().and_then(Result::ok).flatten();
        root.is_some_and(|root| root.expose() == self.root_key.expose())
    }
}

/// The time from a restore until the operator has done what the manual says.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recovery {
    pub(crate) part: Part,
    /// What the ledger had erased before.
    pub(crate) erased: Lives,
    /// Destroyed keys are back, and nothing has been served yet.
    pub(crate) are_keys_back: bool,
}

impl Facts {
    /// Replaces a part of `site`, and forgets what may be lost with it. It needs that part's backups.
    pub(crate) fn restore(
        &mut self,
        site: &Site,
        part: Part,
        data: Option<DataBackup>,
        keys: Option<KeyBackup>,
    ) {
        let (erased, are_keys_back) = (self.ledger.erased, keys.is_some());
        self.recovery = Some(Recovery { part, erased, are_keys_back });
        if let Some(backup) = &keys {
            self.key_backups.clear();
            self.lose_keys(&backup.held);
            site.keys.slots.restore(&backup.keys.slots);
            if part != Part::Ring {
                site.keys.register.restore(&backup.keys.register);
            }
        }
        if let Some(backup) = &data {
            self.writes.retain(|write| write.at < backup.at);
            site.data.restore(&backup.data);
            self.ledger = Ledger::default();
        }
        if let Some((data, keys)) = data.zip(keys) {
            let known = data.at.max(keys.began);
            self.deeds.retain(|(_, at)| *at < known);
            self.bindings.retain(|hold| hold.at < known);
            self.cancelled.retain(|(_, at)| *at < known);
        }
    }

    fn lose_keys(&mut self, restored: &Keys) {
        self.were_keys_restored = true;
        let lose = |seal: &mut Seal| seal.is_lost |= !restored.opens(*seal);
        for write in &mut self.writes {
            lose(&mut write.owner);
            write.party.iter_mut().for_each(lose);
        }
        for who in 0..PEOPLE {
            let mut lives = self.gone[who] + 1..=self.ledger.life(who);
            self.lacks_keys[who] |= lives.any(|life| !restored.held.contains(&(who, life)));
        }
    }
}
