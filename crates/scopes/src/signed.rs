//! Ed25519 signatures over canonical JSON (RFC 8785).

use crate::Error;
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shredlog_store::row::FormatError;
use shredlog_tenancy::hex_id;

hex_id! {
    /// A tenant's Ed25519 public key, which checks its receipts and its ledger.
    PublicKey, 32
}

impl PublicKey {
    pub(crate) fn of(key: &SigningKey) -> Self {
        Self::from_bytes(key.verifying_key().to_bytes())
    }
}

/// Something that a tenant signs.
pub trait Statement: Serialize + DeserializeOwned {
    /// Precedes the signed bytes, so that no statement passes for one of another sort.
    const DOMAIN: &'static str;
    /// What errors call it.
    const WHAT: &'static str;
}

/// A statement and a signature, which is yet to be checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signed<T> {
    format: u8,
    statement: T,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

impl<T: Statement> Signed<T> {
    const FORMAT: u8 = 1;

    pub(crate) fn new(statement: T, key: &SigningKey) -> Self {
        let signature = key.sign(&message(&statement)).to_bytes();
        Self { format: Self::FORMAT, statement, signature }
    }

    /// Reads the JSON form. An unknown or repeated key is refused, since no signature covers it.
    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u8,
        }
        let unreadable = |_| FormatError::Unreadable(T::WHAT);
        match serde_json::from_slice::<Versioned>(json).map_err(unreadable)?.format {
            found if found == Self::FORMAT => Ok(serde_json::from_slice(json).map_err(unreadable)?),
            found => Err(FormatError::UnknownVersion { what: T::WHAT, found }.into()),
        }
    }

    /// The JSON form, on one line.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a statement is plain data")
    }

    /// The statement, if the holder of `key` signed it.
    pub fn verify(&self, key: &PublicKey) -> Result<&T, Error> {
        let signature = ed25519_dalek::Signature::from_bytes(&self.signature);
        let checked = VerifyingKey::from_bytes(key.as_bytes())
            .and_then(|key| key.verify_strict(&message(&self.statement), &signature));
        match checked.is_ok() && self.format == Self::FORMAT {
            true => Ok(&self.statement),
            false => Err(Error::BadSignature(T::WHAT)),
        }
    }

    /// The statement, whoever wrote it.
    pub fn unverified(&self) -> &T {
        &self.statement
    }
}

fn message<T: Statement>(statement: &T) -> Vec<u8> {
    let mut message = [T::DOMAIN.as_bytes(), b"\n"].concat();
    serde_json_canonicalizer::to_writer(statement, &mut message).expect("plain data");
    message
}
