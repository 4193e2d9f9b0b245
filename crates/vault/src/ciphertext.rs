use base64::prelude::{BASE64_STANDARD, Engine};
use shredlog_keyring::{SecretKey, WrappedKey};

/// A 12-byte nonce, the data key and a 16-byte tag.
const SEALED_LEN: usize = 12 + SecretKey::LEN + 16;

/// A data key as transit encrypted it.
///
/// Vault writes it as `vault:v<version>:<base64>`. Every record holds a copy, so it is stored as
/// the version in big-endian order and then the bytes: 64 bytes in place of 89.
pub(crate) struct Ciphertext {
    pub(crate) version: u32,
    sealed: [u8; SEALED_LEN],
}

impl Ciphertext {
    /// Well-formed, but of a version that no key reaches.
    pub(crate) const OF_NO_KEY: Self = Self { version: i32::MAX as u32, sealed: [0; SEALED_LEN] };

    /// Vault would read version 0 as version 1.
    fn new(version: u32, sealed: &[u8]) -> Option<Self> {
        (version > 0).then_some(Self { version, sealed: sealed.try_into().ok()? })
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (version, sealed) = text.strip_prefix("vault:v")?.split_once(':')?;
        Self::new(version.parse().ok()?, &BASE64_STANDARD.decode(sealed).ok()?)
    }

    pub(crate) fn to_text(&self) -> String {
        format!("vault:v{}:{}", self.version, BASE64_STANDARD.encode(self.sealed))
    }

    pub(crate) fn unpack(wrapped: &WrappedKey) -> Option<Self> {
        let (version, sealed) = wrapped.as_bytes().split_first_chunk()?;
        Self::new(u32::from_be_bytes(*version), sealed)
    }

    pub(crate) fn pack(&self) -> WrappedKey {
        WrappedKey::new([&self.version.to_be_bytes()[..], &self.sealed].concat())
    }
}
