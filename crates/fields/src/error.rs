use crate::{Cut, Document};
use shredlog_tenancy::InvalidName;

/// Why fields could not be found, cut or read. It names paths and Rust types, and never holds any
/// part of a payload.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and its fields")]
pub enum Error {
    #[error("{path:?} is not a path: {why}")]
    BadPath { path: String, why: String },
    #[error(
        "a field is marked as VALUES=OWNER, where both are valid paths, as in \
         '$.participant[*].individual=@.reference' or 'note=doctor_id'"
    )]
    BadMark,
    #[error("the payload is not valid JSON in UTF-8 (near byte {offset})")]
    NotJson { offset: usize },
    #[error(
        "the payload nests more than {} levels deep, which only a path of plain names, indexes \
         and wildcards can follow",
        Document::MAX_DEPTH
    )]
    TooDeep,
    #[error(
        "an object has the same key twice, which makes {path:?} ambiguous; remove one of the two"
    )]
    DuplicateKey { path: String },
    #[error("{path:?} is {found}, and a name is a string or an integer")]
    NotText { path: String, found: &'static str },
    #[error("{path:?} selects several different values; narrow it to one")]
    SeveralValues { path: String },
    #[error(
        "a value of {values:?} has no owner, because {owner:?} is absent, null or empty; give it \
         one, or leave the value out"
    )]
    NoOwner { values: String, owner: String },
    #[error("{owner:?} does not name a scope: {why}")]
    BadOwner { owner: String, why: InvalidName },

    #[error("a field's range is empty, lies outside the payload, or crosses another's")]
    BadRange,
    #[error("a record has at most {} marked values; split it", Cut::MAX_FIELDS)]
    TooManyFields,
    #[error("a record has at most {} parties; split it", Cut::MAX_ENVELOPES)]
    TooManyParties,
    #[error("marked values nest at most {} parties deep; flatten the record", Cut::MAX_NESTING)]
    NestedTooDeep,

    #[error(
        "a Personal value in {event} has no scope: put #[shredlog(subject = ...)] on its field, \
         and derive Event for each type between it and {event}"
    )]
    Unclaimed { event: &'static str },
    #[error("{field} holds an erased value, which cannot be written again; leave it out")]
    ErasedValue { field: &'static str },
    #[error(
        "{field} cannot be sealed, because serde does not write it as a JSON value of its own; \
         put `with` or `serialize_with` on a type inside the Personal"
    )]
    NotAValue { field: &'static str },
    #[error(
        "{event} could not be written as JSON; serde's message is withheld, since it may quote \
         the data, and serde_json::to_string shows it"
    )]
    Encode { event: &'static str },
    #[error(
        "the payload does not fit {event}{}; serde's message is withheld, since it may quote the \
         data, and serde_json::from_slice shows it",
        if *.has_erasures { " (a field that can be erased must be a Personal)" } else { "" }
    )]
    Decode { event: &'static str, has_erasures: bool },

    #[error(
        "the record's fields have layout version {found} and this release reads version \
         {supported}; this is no erasure, and a newer release may read it"
    )]
    UnknownVersion { found: u8, supported: u8 },
    #[error("the layout of the record's fields is unreadable; this is no erasure")]
    UnreadableLayout,
}

impl Error {
    /// Whether stored bytes could not be read. Every other error is about the caller's input.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::UnknownVersion { .. } | Self::UnreadableLayout)
    }
}
