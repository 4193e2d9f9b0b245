use crate::secret::{NONCE_LEN, TAG_LEN};
use serde::{Deserialize, Serialize};
use shredlog_tenancy::{Revision, ScopeId};
use std::fmt;

/// Names the whole construction: the key block's encoding, the key derivation and the cipher.
const VERSION: u8 = 1;
const PREFIX_LEN: usize = 5;

/// Why an envelope did not open. None of these is an erasure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EnvelopeError {
    /// The first byte names a construction that this release does not have.
    #[error(
        "the envelope has version {found} and this release reads version {supported}; \
         this is no erasure, and a newer release may read it"
    )]
    UnknownVersion {
        /// The envelope's version.
        found: u8,
        /// The version that this release reads.
        supported: u8,
    },
    /// The bytes do not have the shape of an envelope.
    #[error("the envelope's header is unreadable")]
    UnreadableHeader,
    /// The bytes were changed, or belong to another key or place.
    #[error("the envelope does not authenticate: it was altered, or moved from another place")]
    NotAuthentic,
}

/// A data key as a key ring returned it. Only that ring can interpret the bytes.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WrappedKey(Vec<u8>);

impl WrappedKey {
    /// Takes the ring's bytes as they are.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// The ring's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for WrappedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<wrapped key>")
    }
}

/// Says which key an envelope is sealed under.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeyBlock {
    /// The scope whose erasure makes the envelope unreadable.
    pub scope: ScopeId,
    /// The life of that scope's key.
    pub revision: Revision,
    /// The data key, wrapped by the ring.
    pub wrapped: WrappedKey,
}

impl KeyBlock {
    /// Everything that comes before the nonce.
    pub(crate) fn to_header(&self) -> Vec<u8> {
        let block = postcard::to_stdvec(self).expect("a key block is plain data");
        let len = u32::try_from(block.len()).expect("a wrapped key is far below 4 GiB");
        [&[VERSION][..], &len.to_be_bytes(), &block].concat()
    }
}

/// Sealed bytes whose header was read but not yet authenticated.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    scope: ScopeId,
    revision: Revision,
    wrapped: &'a [u8],
    pub(crate) header: &'a [u8],
    pub(crate) sealed: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Reads the version, then the key block. It needs no key.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, EnvelopeError> {
        match bytes.first() {
            Some(&found) if found != VERSION => {
                Err(EnvelopeError::UnknownVersion { found, supported: VERSION })
            }
            _ => Self::parse_current(bytes).ok_or(EnvelopeError::UnreadableHeader),
        }
    }

    fn parse_current(bytes: &'a [u8]) -> Option<Self> {
        let [_version, len @ ..] = *bytes.first_chunk::<PREFIX_LEN>()?;
        let len = usize::try_from(u32::from_be_bytes(len)).ok()?;
        let (header, sealed) = bytes.split_at_checked(PREFIX_LEN.checked_add(len)?)?;
        // postcard would take the pseudonym a byte at a time.
        let (scope, block) = header[PREFIX_LEN..].split_first_chunk()?;
        let ((revision, wrapped), rest) = postcard::take_from_bytes(block).ok()?;
        let scope = ScopeId::from_bytes(*scope);
        let whole = rest.is_empty() && sealed.len() >= NONCE_LEN + TAG_LEN;
        whole.then_some(Self { scope, revision, wrapped, header, sealed })
    }

    /// The scope that the envelope says it is sealed under.
    pub fn scope(&self) -> ScopeId {
        self.scope
    }

    /// The revision that the envelope says it is sealed under.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The envelope's own copy of the wrapped data key.
    pub fn wrapped_key(&self) -> WrappedKey {
        WrappedKey(self.wrapped.to_vec())
    }
}

impl fmt::Debug for Envelope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("scope", &self.scope)
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}
