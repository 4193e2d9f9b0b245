use crate::scope_key::length_prefix;
use crate::secret::SecretKey;
use hmac::{Hmac, KeyInit, Mac as _};
use sha2::Sha256;
use shredlog_tenancy::{Scope, ScopeId, fold_case};
use std::fmt;

/// A tenant's key for turning names into pseudonyms.
#[derive(Clone)]
pub struct NamingKey(Mac);

impl NamingKey {
    /// Derives it from the data key of the tenant's own scope.
    pub fn new(tenant_key: &SecretKey) -> Self {
        Self(Mac::under(&tenant_key.derive("shredlog/v1/naming")))
    }

    /// Starts a keyed hash. Hashes of different domains are unrelated.
    pub fn mac(&self, domain: &'static str) -> Mac {
        self.0.clone().with(domain)
    }

    /// The pseudonym under which `scope` is stored and logged.
    pub fn scope_id(&self, scope: &Scope) -> ScopeId {
        let (kind, name) = (scope.kind().as_str(), scope.name().as_str());
        let folded: [u8; 8] = self.mac("scope/folded").with(kind).with(fold_case(name)).finish();
        let exact: [u8; 16] = self.mac("scope/exact").with(kind).with(name).finish();
        let mut id = [0; ScopeId::LEN];
        id[..8].copy_from_slice(&folded);
        id[8..].copy_from_slice(&exact);
        ScopeId::from_bytes(id)
    }
}

impl fmt::Debug for NamingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<naming key>")
    }
}

/// HMAC-SHA-256 over a list of length-prefixed parts.
#[derive(Clone)]
pub struct Mac(Hmac<Sha256>);

impl Mac {
    pub(crate) fn under(key: &SecretKey) -> Self {
        Self(Hmac::new_from_slice(key.expose()).expect("HMAC takes a key of any length"))
    }

    /// Adds one part.
    pub fn push(&mut self, part: impl AsRef<[u8]>) {
        self.0.update(&length_prefix(part.as_ref().len()));
        self.0.update(part.as_ref());
    }

    /// Adds one part.
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.push(part);
        self
    }

    /// The first `N` bytes of the hash, at most 32.
    pub fn finish<const N: usize>(self) -> [u8; N] {
        *self.0.finalize().into_bytes().first_chunk().expect("SHA-256 has 32 bytes")
    }

    /// Compares in constant time with what [`finish`](Self::finish) gave.
    pub fn matches<const N: usize>(self, tag: &[u8; N]) -> bool {
        self.0.verify_truncated_left(tag).is_ok()
    }
}

impl fmt::Debug for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<keyed hash>")
    }
}
