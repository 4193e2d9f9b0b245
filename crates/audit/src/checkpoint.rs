//! A checkpoint as text: <https://c2sp.org/tlog-checkpoint>, in a <https://c2sp.org/signed-note>.

use base64::prelude::{BASE64_STANDARD, Engine};
use shredlog_scopes::{Error, PublicKey, Scopes};
use signed_note::{Note, Signature, Verifier, VerifierList};
use std::fmt;
use std::str::FromStr;
use tlog_tiles::Hash;

const ED25519: u8 = 1;
const WHAT: &str = "the checkpoint";

/// A signed statement of how many records a tenant had, and which. It names nobody.
///
/// It prints and parses as its signed note. Parsing checks no signature.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    note: String,
    origin: String,
    size: u64,
    pub(crate) root: Hash,
}

/// A tenant's key under its origin as the name.
struct NoteKey {
    name: String,
    key: PublicKey,
}

impl NoteKey {
    fn encoded(&self) -> Vec<u8> {
        [&[ED25519], &self.key.as_bytes()[..]].concat()
    }
}

impl Verifier for NoteKey {
    fn name(&self) -> &str {
        &self.name
    }

    fn key_id(&self) -> u32 {
        signed_note::key_id(&self.name, &self.encoded())
    }

    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        self.key.checks(message, signature)
    }
}

impl Checkpoint {
    pub(crate) fn sign(scopes: &Scopes, size: u64, root: Hash) -> Self {
        let (origin, valid) = (scopes.origin(), "an origin is one word");
        let text = tlog_tiles::Checkpoint::new(&origin, size, root, "").expect(valid).to_bytes();
        let key = NoteKey { name: origin.clone(), key: scopes.public_key() };
        let signature = scopes.sign_checkpoint(&text).into();
        let signature = Signature::new(origin.clone(), key.key_id(), signature).expect(valid);
        let note = Note::new(&text, &[signature]).expect(valid).to_bytes();
        Self { note: String::from_utf8(note).expect("a note is text"), origin, size, root }
    }

    /// Fails unless the holder of `key` signed it. Other signatures, such as a witness's, are ignored.
    pub fn check(&self, key: &PublicKey) -> Result<(), Error> {
        let known = VerifierList::new(vec![Box::new(self.note_key(key))]);
        let checked = Note::from_bytes(self.note.as_bytes()).and_then(|note| note.verify(&known));
        checked.map(drop).map_err(|_| Error::BadSignature(WHAT))
    }

    /// Which tenant it is of: `shredlog/`, then the tenant's id.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// How many records it covers.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The root of their tree, in base64.
    pub fn root(&self) -> String {
        self.root.to_string()
    }

    /// `key` in the form that other tools for signed notes take.
    pub fn verifier_key(&self, key: &PublicKey) -> String {
        let key = self.note_key(key);
        format!("{}+{:08x}+{}", key.name, key.key_id(), BASE64_STANDARD.encode(key.encoded()))
    }

    fn note_key(&self, key: &PublicKey) -> NoteKey {
        NoteKey { name: self.origin.clone(), key: *key }
    }
}

/// Undoes what editors, mail and shells do to the ends of lines.
pub(crate) fn tidy(text: &str) -> String {
    text.trim().replace("\r\n", "\n") + "\n"
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let note = tidy(text);
        let body = Note::from_bytes(note.as_bytes()).ok();
        let body = body.and_then(|note| tlog_tiles::Checkpoint::from_bytes(note.text()).ok());
        match body {
            Some(body) => Ok(Self {
                origin: body.origin().into(),
                size: body.size(),
                root: *body.hash(),
                note,
            }),
            None if note.starts_with("shredlog/") => Err(Error::Unsound(
                "the checkpoint is unreadable: it was damaged or altered".into(),
            )),
            None => Err(Error::invalid("this is not a checkpoint")),
        }
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.note)
    }
}
