use crate::Error;
use shredlog_store::Key;
use std::fmt;

/// Names a stream, in 1 to 32 bytes. It is stored in the clear, and prints as hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    len: u8,
    bytes: [u8; Self::MAX_LEN],
}

impl StreamId {
    /// The longest id, in bytes.
    pub const MAX_LEN: usize = 32;

    /// An id made of these bytes.
    pub fn new(id: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::from_slice(id.as_ref())
            .ok_or(Error::BadLength { what: "stream id", limit: Self::MAX_LEN })
    }

    pub(crate) fn from_slice(id: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::MAX_LEN];
        bytes.get_mut(..id.len())?.copy_from_slice(id);
        (!id.is_empty()).then_some(Self { len: id.len() as u8, bytes })
    }

    /// The id's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// A row key. The length comes before the id, so that no id is a prefix of another.
    pub(crate) fn key(&self, tag: u8, suffix: &[u8]) -> Key {
        [&[tag, self.len][..], self.as_bytes(), suffix].concat().into()
    }

    /// Reverses [`key`](Self::key).
    pub(crate) fn from_key(key: &[u8]) -> Option<(Self, &[u8])> {
        let [_tag, len, rest @ ..] = key else { return None };
        let (id, suffix) = rest.split_at_checked((*len).into())?;
        Some((Self::from_slice(id)?, suffix))
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StreamId({self})")
    }
}
