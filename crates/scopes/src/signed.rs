//! Ed25519 signatures over canonical JSON (RFC 8785).

use crate::{Error, Scopes, cores};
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

    /// Whether its holder made `signature` over `message`.
    pub fn checks(&self, message: &[u8], signature: &[u8]) -> bool {
        let check = |key: VerifyingKey| key.verify_strict(message, &signature.try_into()?);
        VerifyingKey::from_bytes(self.as_bytes()).and_then(check).is_ok()
    }
}

impl Scopes {
    /// The first line of the tenant's checkpoints. No statement has it as its domain.
    pub fn origin(&self) -> String {
        format!("shredlog/{}", self.tenant_id())
    }

    /// Signs the text of a checkpoint.
    ///
    /// # Panics
    /// Unless its first line is the [origin](Self::origin), since it might pass for a statement.
    pub fn sign_checkpoint(&self, text: &[u8]) -> [u8; 64] {
        assert!(
            text.starts_with((self.origin() + "\n").as_bytes()),
            "not this tenant's checkpoint"
        );
        self.0.signing.sign(text).to_bytes()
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
        match key.checks(&message(&self.statement), &self.signature) && self.format == Self::FORMAT
        {
            true => Ok(&self.statement),
            false => Err(Error::BadSignature(T::WHAT)),
        }
    }

    /// Reads the JSON form, if the holder of `key` signed it.
    pub fn read(json: &[u8], key: &PublicKey) -> Result<Self, Error> {
        let signed = Self::from_json(json)?;
        signed.verify(key)?;
        Ok(signed)
    }

    /// Like [`read`](Self::read) for each, on all cores.
    #[doc(hidden)]
    pub fn read_each(jsons: &[&[u8]], key: &PublicKey) -> Vec<Result<Self, Error>>
    where
        T: Send,
    {
        on_all_cores(jsons, |json| Self::read(json, key))
    }

    /// The statement, whoever wrote it.
    pub fn unverified(&self) -> &T {
        &self.statement
    }
}

/// Makes or checks a signature for each item, in order.
pub(crate) fn on_all_cores<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Send + Sync,
) -> Vec<T> {
    const WORTH_A_THREAD: usize = 8;
    cores::map(Vec::from_iter(items), WORTH_A_THREAD, work)
}

fn message<T: Statement>(statement: &T) -> Vec<u8> {
    let mut message = [T::DOMAIN.as_bytes(), b"\n"].concat();
    serde_json_canonicalizer::to_writer(statement, &mut message).expect("plain data");
    message
}
