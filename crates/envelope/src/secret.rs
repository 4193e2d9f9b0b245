use hkdf::Hkdf;
use rand::Rng;
use sha2::Sha256;
use std::fmt;
use xaes_256_gcm::Xaes256Gcm;
use xaes_256_gcm::aead::{AeadInOut, KeyInit};
use zeroize::{ZeroizeOnDrop, Zeroizing};

pub(crate) const NONCE_LEN: usize = 24;
pub(crate) const TAG_LEN: usize = 16;

/// Bytes from a cryptographically secure generator, for ids, nonces and salts.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::rng().fill_bytes(&mut bytes);
    bytes
}

/// A 256-bit key. It is zeroed on drop, and [`expose`](Self::expose) is the only way to its bytes.
// Boxed, so that moving the key leaves no copy behind.
#[derive(Clone)]
pub struct SecretKey(Box<Zeroizing<[u8; Self::LEN]>>);

impl SecretKey {
    /// The length in bytes.
    pub const LEN: usize = 32;
    /// The length of what [`wrap`](Self::wrap) returns.
    pub const WRAPPED_LEN: usize = NONCE_LEN + Self::LEN + TAG_LEN;

    fn zeroed() -> Self {
        Self(Box::default())
    }

    /// Draws a key straight from the operating system, so that no buffer keeps a copy.
    pub fn random() -> Self {
        let mut key = Self::zeroed();
        getrandom::fill(&mut key.0[..]).expect("the operating system provides randomness");
        key
    }

    /// Copies a key from exactly [`LEN`](Self::LEN) bytes.
    pub fn from_slice(bytes: &[u8]) -> Option<Self> {
        (bytes.len() == Self::LEN).then(|| {
            let mut key = Self::zeroed();
            key.0.copy_from_slice(bytes);
            key
        })
    }

    /// The secret bytes.
    pub fn expose(&self) -> &[u8; Self::LEN] {
        &self.0
    }

    /// An independent key for `purpose`, by HKDF-SHA-256.
    pub fn derive(&self, purpose: &str) -> Self {
        let mut key = Self::zeroed();
        Hkdf::<Sha256>::new(None, self.expose())
            .expand(purpose.as_bytes(), &mut key.0[..])
            .expect("32 bytes is a valid HKDF length");
        key
    }

    /// Encrypts `key` under this key, bound to `context`.
    pub fn wrap(&self, key: &SecretKey, context: &[u8]) -> Vec<u8> {
        let mut wrapped = Vec::with_capacity(Self::WRAPPED_LEN);
        encrypt_onto(&self.aead(), context, key.expose(), &mut wrapped);
        wrapped
    }

    /// Reverses [`wrap`](Self::wrap), unless the key, the context or the bytes differ.
    pub fn unwrap(&self, wrapped: &[u8], context: &[u8]) -> Option<SecretKey> {
        Self::from_slice(&Zeroizing::new(decrypt(&self.aead(), context, wrapped)?))
    }

    pub(crate) fn aead(&self) -> Xaes256Gcm {
        Xaes256Gcm::new(self.expose().into())
    }
}

impl ZeroizeOnDrop for SecretKey {}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<key>")
    }
}

/// Appends `nonce ‖ ciphertext ‖ tag`, under a fresh nonce.
pub(crate) fn encrypt_onto(aead: &Xaes256Gcm, context: &[u8], plaintext: &[u8], out: &mut Vec<u8>) {
    let nonce = random_bytes::<NONCE_LEN>();
    out.reserve(NONCE_LEN + plaintext.len() + TAG_LEN);
    out.extend_from_slice(&nonce);
    let start = out.len();
    out.extend_from_slice(plaintext);
    let tag = aead
        .encrypt_inout_detached(&nonce.into(), context, (&mut out[start..]).into())
        .expect("a payload in memory is below AES-GCM's limit of 64 GiB");
    out.extend_from_slice(&tag);
}

pub(crate) fn decrypt(aead: &Xaes256Gcm, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, rest) = sealed.split_first_chunk::<NONCE_LEN>()?;
    let (ciphertext, tag) = rest.split_last_chunk::<TAG_LEN>()?;
    let mut plaintext = ciphertext.to_vec();
    aead.decrypt_inout_detached(nonce.into(), context, (&mut plaintext[..]).into(), tag.into())
        .ok()?;
    Some(plaintext)
}
