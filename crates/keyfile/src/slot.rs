//! One slot: `[u8 tag][name][content, padded with zeros][u32 CRC-32 of all that]`.
//!
//! The checksum tells a torn write from a whole one. A key's authenticity comes from its encryption.

use shredlog_keyring::{KeyName, Mark, SealedKey, Slot};
use shredlog_tenancy::{ScopeId, TenantId};

pub(crate) const LEN: usize = 128;
const CONTENT_START: usize = 1 + KeyName::LEN;
const CHECKSUM_START: usize = LEN - size_of::<u32>();
/// The last byte of a name's scope, which alone tells nearly any two names apart.
const TELLING_BYTE: usize = TenantId::LEN + ScopeId::LEN - 1;

const KEY: u8 = 1;
const DESTROYED: u8 = 2;
const MARK: u8 = 3;

pub(crate) type SlotName = [u8; KeyName::LEN];

/// A mark's name has revision 0, which no key has.
pub(crate) fn mark_name(tenant: TenantId) -> SlotName {
    let mut name = [0; KeyName::LEN];
    name[..TenantId::LEN].copy_from_slice(tenant.as_bytes());
    name
}

pub(crate) fn is_empty(slot: &[u8; LEN]) -> bool {
    slot[0] == 0 && *slot == [0; LEN]
}

/// Holds for a damaged slot too, so that destroying finds it.
pub(crate) fn has_name(slot: &[u8; LEN], name: &SlotName) -> bool {
    slot[1 + TELLING_BYTE] == name[TELLING_BYTE]
        && slot[1..CONTENT_START] == *name
        && !is_empty(slot)
}

/// The name and the key, or its marker, in a slot that is whole and is no mark.
pub(crate) fn key_in(slot: &[u8; LEN]) -> Option<(KeyName, Slot)> {
    let name = KeyName::from_bytes(&slot[1..CONTENT_START])?;
    let Content::Key(key) = Content::decode(slot)? else { return None };
    Some((name, key))
}

pub(crate) enum Content {
    Key(Slot),
    Mark(Mark),
}

impl Content {
    pub(crate) fn encode(&self, name: &SlotName) -> [u8; LEN] {
        let (tag, content): (u8, &[u8]) = match self {
            Self::Key(Slot::Key(sealed)) => (KEY, &sealed.0),
            Self::Key(Slot::Destroyed) => (DESTROYED, &[]),
            Self::Mark(mark) => (MARK, &mark.to_bytes()),
        };
        let mut slot = [0; LEN];
        slot[0] = tag;
        slot[1..CONTENT_START].copy_from_slice(name);
        slot[CONTENT_START..][..content.len()].copy_from_slice(content);
        let checksum = crc32fast::hash(&slot[..CHECKSUM_START]);
        slot[CHECKSUM_START..].copy_from_slice(&checksum.to_be_bytes());
        slot
    }

    /// `None` for a torn or damaged slot.
    pub(crate) fn decode(slot: &[u8; LEN]) -> Option<Self> {
        let (checked, checksum) = slot.split_at(CHECKSUM_START);
        if crc32fast::hash(checked).to_be_bytes() != checksum {
            return None;
        }
        let content = &checked[CONTENT_START..];
        match slot[0] {
            KEY => Some(Self::Key(Slot::Key(SealedKey(*content.first_chunk()?)))),
            DESTROYED => Some(Self::Key(Slot::Destroyed)),
            MARK => Mark::from_bytes(&content[..Mark::LEN]).map(Self::Mark),
            _ => None,
        }
    }
}
