use super::{token, with_context};
use crate::{ErasedField, Error, Event, Personal, Tombstone};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;

thread_local! {
    /// The record's erasures, by token, while [`decode`] runs.
    static ERASURES: RefCell<Option<Vec<Tombstone>>> = const { RefCell::new(None) };
}

/// Reads an event. A [`Personal`] is erased only if it lies at one of the `erased` ranges, as
/// [`splice`](crate::splice) gave them, whatever its JSON looks like.
pub fn decode<E: Event>(json: &[u8], erased: &[ErasedField]) -> Result<E, Error> {
    let unfit = Error::Decode { event: E::TYPE, has_erasures: !erased.is_empty() };
    if erased.is_empty() {
        return serde_json::from_slice(json).map_err(|_| unfit);
    }
    let read = |untouched: &BTreeSet<usize>| {
        let json = with_tokens(json, erased, untouched).ok_or(Error::BadRange)?;
        let tombstones = erased.iter().map(|field| field.tombstone.clone()).collect();
        let (_, event) = with_context(&ERASURES, tombstones, || serde_json::from_slice(&json));
        event.map(|event: E| (tokens_in(&event), event)).map_err(|_| unfit.clone())
    };
    // A type that takes any JSON, such as `Value`, must get the placeholder and not the token.
    let (strays, event) = read(&BTreeSet::new())?;
    if strays.is_empty() {
        return Ok(event);
    }
    let (strays, event) = read(&strays)?;
    if strays.is_empty() { Ok(event) } else { Err(unfit) }
}

/// Puts a [`Token`] in place of each placeholder but the `untouched`.
fn with_tokens(
    json: &[u8],
    erased: &[ErasedField],
    untouched: &BTreeSet<usize>,
) -> Option<Vec<u8>> {
    let (mut out, mut copied) = (Vec::with_capacity(json.len()), 0);
    for (number, field) in erased.iter().enumerate().filter(|(n, _)| !untouched.contains(n)) {
        out.extend(json.get(copied..field.range.start)?);
        out.extend(format!(r#"[["{}"]]"#, token::new(number)).bytes());
        copied = field.range.end;
    }
    out.extend(json.get(copied..)?);
    Some(out)
}

fn tokens_in<E: Event>(event: &E) -> BTreeSet<usize> {
    let mut json = Vec::new();
    // An event that is only ever read may refuse to be written, which is no reason to fail.
    _ = serde_json::to_writer(&mut json, event);
    token::all(&String::from_utf8_lossy(&json)).map(|(_, number)| number).collect()
}

/// An erasure on its way through serde. It is wrapped in two lists, so that hardly any other type
/// accepts it, such as a `String` in an earlier variant of an untagged enum.
#[derive(serde::Deserialize)]
#[serde(try_from = "[[String; 1]; 1]")]
struct Token(Tombstone);

impl TryFrom<[[String; 1]; 1]> for Token {
    type Error = &'static str;

    fn try_from([[text]]: [[String; 1]; 1]) -> Result<Self, Self::Error> {
        let tombstone = |number| ERASURES.with_borrow(|all| all.as_deref()?.get(number).cloned());
        token::number(&text).and_then(tombstone).map(|it: Tombstone| Self(it)).ok_or("not a token")
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Personal<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Under this name `serde_json` hands over a value's text, which can be read twice and
        /// loses nothing. To any other deserialiser it is an ordinary newtype.
        const RAW_VALUE: &str = "$serde_json::private::RawValue";
        match ERASURES.with_borrow(Option::is_some) {
            true => deserializer.deserialize_newtype_struct(RAW_VALUE, MaybeErased(PhantomData)),
            false => Present::deserialize(deserializer).map(|Present(value)| Self::Present(value)),
        }
    }
}

#[derive(serde::Deserialize)]
#[serde(rename = "Personal")]
struct Present<T>(T);

struct MaybeErased<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for MaybeErased<T> {
    type Value = Personal<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a personal value")
    }

    fn visit_map<A: MapAccess<'de>>(self, raw: A) -> Result<Personal<T>, A::Error> {
        let raw = Box::<RawValue>::deserialize(MapAccessDeserializer::new(raw))?;
        if let Ok(Token(tombstone)) = serde_json::from_str(raw.get()) {
            return Ok(Personal::Erased(tombstone));
        }
        let mut value = serde_json::Deserializer::from_reader(raw.get().as_bytes());
        T::deserialize(&mut value).map(Personal::Present).map_err(A::Error::custom)
    }

    /// Serde has buffered the value already, for `flatten`, `tag` or `untagged`.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<Personal<T>, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Either<T> {
            Erased(Token),
            Present(T),
        }
        Ok(match Either::deserialize(value)? {
            Either::Erased(Token(tombstone)) => Personal::Erased(tombstone),
            Either::Present(value) => Personal::Present(value),
        })
    }
}
