//! Reading the layout that [`Cut`] writes.

use crate::cut::{END_OF_VALUE, VERSION};
use crate::{Cut, Error};
use serde::ser::{Serialize, Serializer};
use shredlog_tenancy::Timestamp;
use std::ops::Range;
use std::{fmt, vec};

/// What became of one envelope.
pub enum Opened {
    /// Its plaintext.
    Plain(Vec<u8>),
    /// Its party is erased.
    Erased(Tombstone),
    /// Its values are not to be shown, apart from those inside them that are. With its plaintext,
    /// unless its party is erased.
    Withheld(Option<Vec<u8>>),
}

const WITHHELD: &[u8] = br#"{"$withheld":true}"#;

/// When and why something was erased. It serialises as its placeholder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tombstone {
    /// The time of the erasure.
    pub at: Timestamp,
    /// The reason that was given.
    pub reason: String,
}

impl Tombstone {
    /// `{"$erased":{"at":"…","reason":"…"}}`, on one line.
    pub fn placeholder(&self) -> String {
        serde_json::to_string(self).expect("a tombstone is plain data")
    }
}

impl Serialize for Tombstone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        enum Placeholder<'a> {
            #[serde(rename = "$erased")]
            Erased { at: Timestamp, reason: &'a str },
        }
        Placeholder::Erased { at: self.at, reason: &self.reason }.serialize(serializer)
    }
}

/// A payload, put together again.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Spliced {
    /// The original bytes, but for a placeholder in place of each erased value.
    pub bytes: Vec<u8>,
    /// Those placeholders, in order. Only this tells them from data that looks the same.
    pub erased: Vec<ErasedField>,
}

/// A placeholder within a payload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErasedField {
    /// The placeholder's bytes.
    pub range: Range<usize>,
    /// The erasure that it stands for.
    pub tombstone: Tombstone,
}

impl Spliced {
    fn placeholder(tombstone: Tombstone) -> Self {
        let bytes = tombstone.placeholder().into_bytes();
        Self { erased: vec![ErasedField { range: 0..bytes.len(), tombstone }], bytes }
    }

    /// `{"$withheld":true}`, with what is shown all the same as `"except":[…]`.
    fn withheld(shown: Vec<Self>) -> Self {
        let mut value = Self { bytes: WITHHELD.to_vec(), erased: Vec::new() };
        if !shown.is_empty() {
            value.bytes.pop();
            for (index, inner) in shown.into_iter().enumerate() {
                value.bytes.extend_from_slice(if index == 0 { br#","except":["# } else { b"," });
                value.append(inner);
            }
            value.bytes.extend_from_slice(b"]}");
        }
        value
    }

    fn append(&mut self, other: Self) {
        let shift = self.bytes.len();
        self.bytes.extend_from_slice(&other.bytes);
        self.erased.extend(other.erased.into_iter().map(|ErasedField { range, tombstone }| {
            ErasedField { range: range.start + shift..range.end + shift, tombstone }
        }));
    }
}

/// Puts a payload together from the layout that [`Cut::write`] made.
///
/// `open` gets each envelope's position and bytes. It is not called for the envelopes inside an
/// erased one.
pub fn splice<E: From<Error>>(layout: &[u8], open: &mut Open<'_, E>) -> Result<Spliced, E> {
    read(layout, open, true)
}

/// Like [`splice`], and withholds all that is outside the envelopes.
pub fn splice_withheld<E: From<Error>>(
    layout: &[u8],
    open: &mut Open<'_, E>,
) -> Result<Spliced, E> {
    read(layout, open, false)
}

fn read<E: From<Error>>(
    layout: &[u8],
    open: &mut Open<'_, E>,
    is_shown: bool,
) -> Result<Spliced, E> {
    let layer = match layout {
        [VERSION, layer @ ..] => layer,
        [found, ..] => Err(Error::UnknownVersion { found: *found, supported: VERSION })?,
        [] => Err(Error::UnreadableLayout)?,
    };
    let (envelopes_left, holes_left) = (Cut::MAX_ENVELOPES, Cut::MAX_FIELDS);
    let mut reader = Reader { open, position: [[0; 2]; _], depth: 0, envelopes_left, holes_left };
    let (capacity, mut layer) = (layer.len(), layer);
    let mut fillings = reader.fillings(&mut layer)?;
    let payload = match is_shown {
        true => reader.value(&mut layer, &mut fillings, capacity)?,
        false => reader.withheld_value(&mut layer, &mut fillings)?,
    };
    if layer.is_empty() && are_used(&fillings) {
        Ok(payload)
    } else {
        Err(Error::UnreadableLayout)?
    }
}

type Open<'a, E> = dyn FnMut(&[u8], &[u8]) -> Result<Opened, E> + 'a;

struct Reader<'a, 'b, E> {
    open: &'a mut Open<'b, E>,
    /// The numbers of the `depth` envelopes that are being read, outermost first.
    position: [[u8; 2]; Cut::MAX_NESTING],
    depth: usize,
    envelopes_left: usize,
    holes_left: usize,
}

/// What fills the holes that name one envelope.
enum Filling {
    Values(vec::IntoIter<Spliced>),
    Placeholder(Spliced),
}

fn are_used(fillings: &[Filling]) -> bool {
    !fillings.iter().any(|it| matches!(it, Filling::Values(rest) if rest.len() > 0))
}

impl<E: From<Error>> Reader<'_, '_, E> {
    fn values(&mut self, mut layer: &[u8], is_shown: bool) -> Result<Vec<Spliced>, E> {
        let (mut fillings, mut values) = (self.fillings(&mut layer)?, Vec::with_capacity(1));
        while !layer.is_empty() {
            values.push(match is_shown {
                true => self.value(&mut layer, &mut fillings, 0)?,
                false => self.withheld_value(&mut layer, &mut fillings)?,
            });
        }
        if are_used(&fillings) { Ok(values) } else { Err(Error::UnreadableLayout)? }
    }

    /// Opens the envelopes at the start of a layer.
    fn fillings(&mut self, layer: &mut &[u8]) -> Result<Vec<Filling>, E> {
        let count = take_u16(layer)?;
        spend(&mut self.envelopes_left, count.into())?;
        let mut fillings = Vec::with_capacity(count.into());
        for number in 1..=count {
            *self.position.get_mut(self.depth).ok_or(Error::UnreadableLayout)? =
                number.to_be_bytes();
            self.depth += 1;
            let position = self.position[..self.depth].as_flattened();
            fillings.push(match (self.open)(position, take_bytes(layer)?)? {
                Opened::Plain(inner) => Filling::Values(self.values(&inner, true)?.into_iter()),
                Opened::Withheld(Some(inner)) => {
                    Filling::Values(self.values(&inner, false)?.into_iter())
                }
                Opened::Withheld(None) => Filling::Placeholder(Spliced::withheld(Vec::new())),
                Opened::Erased(tombstone) => Filling::Placeholder(Spliced::placeholder(tombstone)),
            });
            self.depth -= 1;
        }
        Ok(fillings)
    }

    fn value(
        &mut self,
        layer: &mut &[u8],
        fillings: &mut [Filling],
        capacity: usize,
    ) -> Result<Spliced, Error> {
        let mut value = Spliced { bytes: Vec::with_capacity(capacity), erased: Vec::new() };
        loop {
            value.bytes.extend_from_slice(take_bytes(layer)?);
            let Some(inner) = self.hole(layer, fillings)? else { return Ok(value) };
            value.append(inner);
        }
    }

    fn withheld_value(
        &mut self,
        layer: &mut &[u8],
        fillings: &mut [Filling],
    ) -> Result<Spliced, Error> {
        let mut shown = Vec::new();
        loop {
            take_bytes(layer)?;
            let Some(inner) = self.hole(layer, fillings)? else {
                return Ok(Spliced::withheld(shown));
            };
            shown.extend(Some(inner).filter(|inner| inner.bytes != WITHHELD));
        }
    }

    /// What belongs after a run, or `None` at the end of the value.
    fn hole(
        &mut self,
        layer: &mut &[u8],
        fillings: &mut [Filling],
    ) -> Result<Option<Spliced>, Error> {
        let filling = match take_u16(layer)? {
            END_OF_VALUE => return Ok(None),
            number => fillings.get_mut(usize::from(number) - 1),
        };
        spend(&mut self.holes_left, 1)?;
        let inner = filling.and_then(|filling| match filling {
            Filling::Values(values) => values.next(),
            Filling::Placeholder(placeholder) => Some(placeholder.clone()),
        });
        inner.map(Some).ok_or(Error::UnreadableLayout)
    }
}

fn spend(left: &mut usize, amount: usize) -> Result<(), Error> {
    *left = left.checked_sub(amount).ok_or(Error::UnreadableLayout)?;
    Ok(())
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Error> {
    bytes.split_off(..N).and_then(|taken| taken.try_into().ok()).ok_or(Error::UnreadableLayout)
}

fn take_u16(bytes: &mut &[u8]) -> Result<u16, Error> {
    take(bytes).map(u16::from_be_bytes)
}

fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Error> {
    let len = u32::from_be_bytes(take(bytes)?);
    bytes.split_off(..len as usize).ok_or(Error::UnreadableLayout)
}

impl fmt::Debug for Opened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(_) => f.debug_tuple("Plain").finish_non_exhaustive(),
            Self::Withheld(_) => f.debug_tuple("Withheld").finish_non_exhaustive(),
            Self::Erased(tombstone) => f.debug_tuple("Erased").field(tombstone).finish(),
        }
    }
}

impl fmt::Debug for Spliced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spliced").field("erased", &self.erased).finish_non_exhaustive()
    }
}
