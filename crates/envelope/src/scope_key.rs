use crate::WrappedKey;
use crate::envelope::{Envelope, EnvelopeError, KeyBlock};
use crate::naming::Mac;
use crate::secret::{SecretKey, decrypt, encrypt_onto};
use serde::{Deserialize, Serialize};
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use std::cell::{RefCell, RefMut};
use std::fmt;
use xaes_256_gcm::Xaes256Gcm;

/// Recognises a data key without revealing it. It does not depend on the key's name or revision.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint([u8; 16]);

impl Fingerprint {
    /// The fingerprint of `data_key`.
    pub fn of(data_key: &SecretKey) -> Self {
        let derived = data_key.derive("shredlog/v1/fingerprint");
        Self(*derived.expose().first_chunk().expect("a key has 32 bytes"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<fingerprint>")
    }
}

/// Where an envelope belongs. It opens nowhere else.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    domain: &'static str,
    address: &'a [u8],
    /// The rest of the address.
    detail: &'a [u8],
}

impl<'a> Place<'a> {
    /// `domain` names the kind of data, such as `record`, and `address` says which one.
    pub fn new(domain: &'static str, address: &'a [u8]) -> Self {
        Self { domain, address, detail: &[] }
    }

    /// The same as a place whose address is this one's followed by `detail`, without joining them.
    pub fn within(self, detail: &'a [u8]) -> Self {
        Self { detail, ..self }
    }
}

impl fmt::Debug for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Place").field("domain", &self.domain).finish_non_exhaustive()
    }
}

/// The key of one scope revision, ready to seal and open.
pub struct ScopeKey {
    tenant: TenantId,
    scope: ScopeId,
    revision: Revision,
    fingerprint: Fingerprint,
    header: Vec<u8>,
    sealing: SecretKey,
    addressing: SecretKey,
}

impl ScopeKey {
    /// Derives its keys and the fingerprint from `data_key`, which it does not keep.
    pub fn new(tenant: TenantId, block: &KeyBlock, data_key: &SecretKey) -> Self {
        Self {
            tenant,
            scope: block.scope,
            revision: block.revision,
            fingerprint: Fingerprint::of(data_key),
            header: block.to_header(),
            sealing: data_key.derive("shredlog/v1/sealing"),
            addressing: data_key.derive("shredlog/v1/addressing"),
        }
    }

    /// For a key that belongs to no scope, and that no ring wraps. Its envelopes open only with `key`.
    pub fn unscoped(tenant: TenantId, key: &SecretKey) -> Self {
        let wrapped = WrappedKey::new(Vec::new());
        Self::new(
            tenant,
            &KeyBlock { scope: ScopeId::TENANT, revision: Revision::FIRST, wrapped },
            key,
        )
    }

    /// The scope that the key belongs to.
    pub fn scope(&self) -> ScopeId {
        self.scope
    }

    /// The life of that scope.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The data key's fingerprint.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// Starts a keyed hash of content, which confirms no guess once this key is destroyed.
    pub fn addressing(&self) -> Mac {
        Mac::under(&self.addressing)
    }

    /// Expands the key. Keep the result for a run of envelopes; it is too large to cache.
    pub fn cipher(&self) -> Cipher<'_> {
        Cipher { key: self, aead: self.sealing.aead(), scratch: RefCell::default() }
    }
}

impl fmt::Debug for ScopeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeKey")
            .field("scope", &self.scope)
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}

/// Seals and opens under one [`ScopeKey`]. XAES-256-GCM derives a key for each envelope from its
/// random nonce.
pub struct Cipher<'a> {
    key: &'a ScopeKey,
    aead: Xaes256Gcm,
    scratch: RefCell<Vec<u8>>,
}

impl fmt::Debug for Cipher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cipher").field(self.key).finish()
    }
}

impl Cipher<'_> {
    /// Seals `plaintext` for `place`.
    pub fn seal(&self, place: Place<'_>, plaintext: &[u8]) -> Vec<u8> {
        let mut envelope = Vec::new();
        self.seal_onto(place, plaintext, &mut envelope);
        envelope
    }

    /// Appends the envelope to `out`.
    pub fn seal_onto(&self, place: Place<'_>, plaintext: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key.header);
        encrypt_onto(&self.aead, &self.associated_data(&self.key.header, place), plaintext, out);
    }

    /// Opens an envelope that was sealed for `place`.
    pub fn open(&self, place: Place<'_>, envelope: &[u8]) -> Result<Vec<u8>, EnvelopeError> {
        self.open_parsed(place, &Envelope::parse(envelope)?)
    }

    /// Like [`open`](Self::open), for a caller that has read the header to find the key.
    pub fn open_parsed(
        &self,
        place: Place<'_>,
        envelope: &Envelope<'_>,
    ) -> Result<Vec<u8>, EnvelopeError> {
        decrypt(&self.aead, &self.associated_data(envelope.header, place), envelope.sealed)
            .ok_or(EnvelopeError::NotAuthentic)
    }

    fn associated_data(&self, header: &[u8], place: Place<'_>) -> RefMut<'_, Vec<u8>> {
        let parts = [header, self.key.tenant.as_bytes(), place.domain.as_bytes()];
        let address_len = place.address.len() + place.detail.len();
        let mut data = self.scratch.borrow_mut();
        data.clear();
        data.reserve(header.len() + address_len + 64);
        for part in parts {
            data.extend_from_slice(&length_prefix(part.len()));
            data.extend_from_slice(part);
        }
        for part in [&length_prefix(address_len), place.address, place.detail] {
            data.extend_from_slice(part);
        }
        data
    }
}

/// Precedes each part of a hashed or authenticated list, so that no two lists share an encoding.
pub(crate) fn length_prefix(len: usize) -> [u8; 4] {
    u32::try_from(len).expect("a part is below 4 GiB").to_be_bytes()
}
