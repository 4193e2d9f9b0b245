//! Key backups: a ring's slots and its register, encrypted under its root. The root is not in them.
//!
//! The streams are used a mebibyte at a time, and may block.

mod frames;
mod restore;

pub use frames::Header;

use crate::error::OVERTAKEN;
use crate::state::Origin;
use crate::unlocked::Unlocked;
use crate::wrapped_roots::{ENTRY, LOCATION};
use crate::{Error, RingState, SlotRing};
use frames::{FULL, Frame, Frames};
use shredlog_envelope::random_bytes;
use shredlog_keyring::{BackendError, KeyName, Register, Slot};
use shredlog_tenancy::{TenantId, Timestamp};
use std::io::{Read, Seek, Write};

/// How much a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// Wrapping keys that are not destroyed, those of the tenants themselves included.
    pub keys: u64,
    /// Entries of the register.
    pub entries: u64,
}

impl Contents {
    fn add(&mut self, frame: &Frame) {
        match frame {
            Frame::Entries(_, entries) => self.entries += entries.len() as u64,
            Frame::Slots(slots) => {
                self.keys += slots.iter().filter(|(.., sealed)| !sealed.is_empty()).count() as u64;
            }
            Frame::Applied(..) | Frame::End => {}
        }
    }
}

/// Proof that a backup was written, and read back whole. No root is retired without one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verified {
    /// The root that it is under.
    pub root: u16,
    /// How much it holds.
    pub contents: Contents,
    pub(crate) ring: [u8; 16],
    /// Every key in the ring itself was under that root.
    pub(crate) found_one_root: bool,
}

impl Header {
    /// Whether it is a backup of the ring that has this state.
    pub fn is_of(&self, state: &RingState) -> bool {
        self.ring == state.id
    }

    /// Whether it is a backup of the location that this ring was restored from.
    pub fn is_of_original(&self, state: &RingState) -> bool {
        matches!(state.origin, Origin::CopyOf(id) | Origin::HeirOf(id) if id == self.ring)
    }

    /// Whether the root lay with the keys.
    pub fn had_own_root(&self) -> bool {
        self.had_own_root
    }
}

struct Writer<'a> {
    out: &'a mut (dyn Write + Send),
    frames: Frames,
    contents: Contents,
}

impl Writer<'_> {
    fn write(&mut self, frame: Frame) -> Result<(), Error> {
        self.contents.add(&frame);
        self.frames.write(self.out, &frame)
    }

    async fn register(&mut self, register: &dyn Register, tenant: TenantId) -> Result<(), Error> {
        let mut after = None;
        while let scopes @ [.., last] = &register.list(tenant, after).await?[..] {
            let (mut entries, mut len) = (Vec::new(), 0);
            for (&scope, entry) in scopes.iter().zip(register.read(tenant, scopes).await?) {
                let entry =
                    entry.ok_or_else(|| BackendError::damaged("the register lost a row"))?;
                if (tenant, scope) != (LOCATION, ENTRY) {
                    len += entry.value.len() + 32;
                    entries.push((scope, entry.value.into()));
                }
                if len >= FULL || scope == *last {
                    self.write(Frame::Entries(tenant, std::mem::take(&mut entries)))?;
                    len = 0;
                }
            }
            after = Some(*last);
        }
        Ok(())
    }
}

impl SlotRing {
    async fn check_may_back_up(&self) -> Result<(), Error> {
        let state = self.state().await?;
        state.check_open()?;
        match self.needs_saving() && !state.root.is_saved {
            true => Err(Error::Refused(
                "a key backup holds no root key, and this root exists only in the key folder; \
                 save it elsewhere first",
            )),
            false => Ok(()),
        }
    }

    /// Records a backup, writes it to the empty `file` beside writers, and reads it back.
    ///
    /// The caller makes the file durable.
    pub async fn back_up(
        &self,
        register: &dyn Register,
        file: &mut (impl Read + Write + Seek + Send),
        now: Timestamp,
    ) -> Result<Verified, Error> {
        let unlocked = self.unlock().await?;
        self.check_may_back_up().await?;
        let number = unlocked.state.root.number;
        let begun = self.update(|state| {
            let root = state.root_mut(number)?;
            (root.backups, root.running) =
                (root.backups.saturating_add(1), root.running.saturating_add(1));
            Ok(())
        });
        let RingState { id: ring, mut root, .. } = begun.await?;
        (root.running, root.last_backup) = (0, Some(now));
        let wrapped_roots = register.read(LOCATION, &[ENTRY]).await?.pop().flatten();
        let wrapped_roots = wrapped_roots.map(|entry| entry.value.into());
        let had_own_root = self.needs_saving();
        let header = Header { id: random_bytes(), ring, root, had_own_root, wrapped_roots };

        header.write(file)?;
        let frames = Frames::new(&header, &unlocked.root);
        let mut writer = Writer { out: file, frames, contents: Contents::default() };
        let found_one_root = self.copy_to(&mut writer, register, &unlocked).await?;
        let contents = writer.contents;
        if Header::verify(file, &unlocked.root)? != contents {
            return Err(frames::damaged());
        }

        let ended = self.update(|state| {
            let root = state.root_mut(number)?;
            (root.running, root.last_backup) = (root.running.saturating_sub(1), Some(now));
            Ok(())
        });
        ended.await?;
        Ok(Verified { root: number, contents, ring, found_one_root })
    }

    /// The marks come first, so that whatever is erased meanwhile is erased again after a restore.
    /// The slots come last, so that each key of the register has one.
    async fn copy_to(
        &self,
        writer: &mut Writer<'_>,
        register: &dyn Register,
        unlocked: &Unlocked,
    ) -> Result<bool, Error> {
        let mut tenants = self.tenants().await?;
        tenants.insert(LOCATION);
        for &tenant in &tenants {
            if let Some(mark) = self.slots.applied(tenant).await? {
                writer.write(Frame::Applied(tenant, mark))?;
            }
            writer.register(register, tenant).await?;
        }
        let (root, mut found_one_root) = (unlocked.state.root.number, true);
        let mut from = Some(Default::default());
        while let Some(cursor) = from {
            let (page, mut slots) = (self.slots.list(cursor).await?, Vec::new());
            for (name @ KeyName { tenant, scope, revision }, slot) in page.slots {
                let sealed = match slot {
                    Slot::Destroyed => Vec::new(),
                    Slot::Key(sealed) if sealed.root() > root => return Err(OVERTAKEN),
                    Slot::Key(sealed) => {
                        found_one_root &= sealed.root() == root;
                        unlocked.reseal(&name, &sealed).ok_or_else(|| unopened(&name))?.0.into()
                    }
                };
                slots
                    .extend(tenants.contains(&tenant).then_some((tenant, scope, revision, sealed)));
            }
            writer.write(Frame::Slots(slots))?;
            from = page.next;
        }
        writer.write(Frame::End).map(|()| found_one_root)
    }
}

fn unopened(name: &KeyName) -> BackendError {
    BackendError::damaged(format_args!(
        "the key of scope {} does not open under its root; restore the keys from an earlier \
         backup, or erase that scope",
        name.scope
    ))
}
