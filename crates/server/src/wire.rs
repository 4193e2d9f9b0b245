//! The shapes that several routes share. Their comments are part of the OpenAPI document.

use crate::Limits;
use crate::problem::{Problem, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;
use shredlog::{BlobAddress, HoldId, Mark, Period, PublicKey, Scope, ScopeId, Timestamp};
use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

/// One of the library's types, as its text.
#[derive(Debug)]
pub(crate) struct Text<T>(pub(crate) T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(input)?.parse().map(Self).map_err(de::Error::custom)
    }
}

macro_rules! schemas {
    ($($type:ty as $name:literal: $schema:tt)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Text<Scope> as "Scope": {
        "type": "string", "pattern": "^\\s*[A-Za-z][A-Za-z0-9_-]*\\s*:",
        "description": "A scope or an alias, as `kind:name`.", "examples": ["subject:ada@example.org"]
    }
    Text<ScopeId> as "Pseudonym": {
        "type": "string", "pattern": "^[0-9a-fA-F]{48}$",
        "description": "What a scope is stored and logged under. It outlives an erasure."
    }
    Text<HoldId> as "HoldId": { "type": "string", "pattern": "^[0-9a-fA-F]{16}$" }
    Text<BlobAddress> as "BlobAddress": { "type": "string", "pattern": "^[0-9a-fA-F]{64}$" }
    Text<PublicKey> as "PublicKey": {
        "type": "string", "pattern": "^[0-9a-f]{64}$",
        "description": "The Ed25519 key that checks the tenant's receipts."
    }
    Text<Timestamp> as "Time": {
        "type": "string", "description": "An RFC 3339 time.", "examples": ["2027-01-04T09:30:00Z"]
    }
    Text<Period> as "Duration": {
        "type": "string", "pattern": "^\\s*[0-9]+\\s*[A-Za-z]+\\s*$",
        "description": "A number and one of s, min, h, d, w, mo and y.", "examples": ["30d"]
    }
    Text<Mark> as "Field": {
        "type": "string", "pattern": "=", "examples": ["$.doctor=@.id"],
        "description": "`A=B` seals each value that the path `A` selects under the subject named at `B`."
    }
    Text<shredlog::audit::Checkpoint> as "Checkpoint": {
        "type": "string", "description": "A signed note, in the C2SP checkpoint format."
    }
    Receipt as "Receipt": {
        "type": "object", "required": ["format", "statement", "signature"],
        "description": "A signed statement of what an erasure destroyed and what remains. `shredlog receipt verify` checks it offline.",
        "properties": {
            "format": { "type": "integer" }, "statement": { "type": "object" }, "signature": { "type": "string" }
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Receipt(pub(crate) shredlog::Receipt);

/// When and why something was erased.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Erasure {
    at: Text<Timestamp>,
    reason: String,
}

impl Erasure {
    pub(crate) fn new(at: Timestamp, reason: String) -> Self {
        Self { at: Text(at), reason }
    }
}

/// Who did something, and when.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Signature {
    actor: String,
    /// Whether the name came from a credential.
    authenticated: bool,
    at: Text<Timestamp>,
}

impl Signature {
    pub(crate) fn new(actor: &shredlog::Actor, at: Timestamp) -> Self {
        Self { actor: actor.name().into(), authenticated: actor.is_authenticated(), at: Text(at) }
    }
}

/// A request about one scope.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OneScope {
    pub(crate) scope: Text<Scope>,
}

/// Whether the request changed anything.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Changed {
    pub(crate) changed: bool,
}

/// What to do about names that differ only by case. By default they refuse the request.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CaseVariants {
    /// They are the same person.
    Include,
    /// They are other people.
    Ignore,
}

impl From<CaseVariants> for shredlog::CaseVariants {
    fn from(choice: CaseVariants) -> Self {
        match choice {
            CaseVariants::Include => Self::Include,
            CaseVariants::Ignore => Self::Ignore,
        }
    }
}

/// How much harm a record's disclosure would do.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "shredlog::Sensitivity", rename = "Sensitivity", rename_all = "snake_case")]
pub(crate) enum Sensitivity {
    Public,
    Internal,
    Confidential,
    Secret,
}

/// Bytes, in one of three forms.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Data {
    /// The bytes of this JSON value, exactly as it is written.
    Json(Box<RawValue>),
    /// The UTF-8 of this text.
    Text(String),
    /// Any bytes.
    Base64(String),
}

/// The form to give bytes in. Those that do not fit it come in the next that they fit.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Json,
    #[default]
    Text,
    Base64,
}

impl Data {
    pub(crate) fn new(bytes: Vec<u8>, form: Form) -> Self {
        // A control character takes six bytes in JSON text, so these count as binary.
        let is_control = |byte: &u8| *byte < b' ' && !byte.is_ascii_whitespace();
        let text = match form == Form::Base64 || bytes.iter().any(is_control) {
            true => Err(bytes),
            false => String::from_utf8(bytes).map_err(|error| error.into_bytes()),
        };
        let json = |text: &str| {
            let value = (form == Form::Json).then(|| serde_json::from_str::<&RawValue>(text).ok());
            value?.filter(|value| value.get().len() == text.len()).map(RawValue::to_owned)
        };
        match text {
            Ok(text) => json(&text).map_or(Self::Text(text), Self::Json),
            Err(bytes) => Self::Base64(BASE64_STANDARD.encode(bytes)),
        }
    }

    pub(crate) fn into_bytes(self) -> Result<Vec<u8>> {
        match self {
            Self::Json(value) => Ok(Box::<str>::from(value).into_boxed_bytes().into()),
            Self::Text(text) => Ok(text.into()),
            Self::Base64(text) => from_base64(&text),
        }
    }
}

pub(crate) fn from_base64(text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|error| Problem::invalid(format!("bad base64: {error}")))
}

/// Refuses a list that is empty or too long.
pub(crate) fn check_count(what: &str, count: usize) -> Result<()> {
    match count {
        1..=Limits::ITEMS => Ok(()),
        _ => Err(Problem::invalid(format!("a request has 1 to {} {what}", Limits::ITEMS))),
    }
}

/// Reads a list whose items take far more memory than their text, and stops at the limit.
pub(crate) fn at_most<'de, const MAX: usize, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> std::result::Result<Vec<T>, D::Error> {
    struct List<const MAX: usize, T>(Vec<T>);

    impl<'de, const MAX: usize, T: Deserialize<'de>> de::Visitor<'de> for List<MAX, T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(
            mut self,
            mut items: A,
        ) -> std::result::Result<Vec<T>, A::Error> {
            while let Some(item) = items.next_element()? {
                if self.0.len() == MAX {
                    return Err(de::Error::custom(format!("this list has at most {MAX} items")));
                }
                self.0.push(item);
            }
            Ok(self.0)
        }
    }

    from.deserialize_seq(List::<MAX, T>(Vec::new()))
}

/// [`at_most`] the limit for a request.
pub(crate) fn items<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> std::result::Result<Vec<T>, D::Error> {
    at_most::<{ Limits::ITEMS }, _, _>(from)
}

pub(crate) fn main_stream() -> String {
    "main".into()
}

/// An empty object.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}
