//! Reading the layout that [`Cut`] writes.

use crate::cut::{END_OF_VALUE, VERSION};
use crate::{Cut, Error};
use serde::ser::{Serialize, Serializer};
use shredlog_tenancy::Timestamp;
use std::fmt;
use std::ops::Range;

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
    let (mut payload, mut layer) = (Spliced::default(), layer);
    payload.bytes.reserve(layer.len());
    let mut fillings = reader.fillings(&mut layer)?;
    reader.value(&mut layer, &mut fillings, is_shown, &mut payload)?;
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
    /// Its values, of which those before `next` have filled their holes.
    Values {
        plaintext: Vec<u8>,
        next: usize,
        inner: Vec<Filling>,
        is_shown: bool,
    },
    Placeholder(Spliced),
}

fn are_used(fillings: &[Filling]) -> bool {
    fillings.iter().all(|filling| match filling {
        Filling::Values { plaintext, next, inner, .. } => {
            *next == plaintext.len() && are_used(inner)
        }
        Filling::Placeholder(_) => true,
    })
}

impl<E: From<Error>> Reader<'_, '_, E> {
    fn values(&mut self, plaintext: Vec<u8>, is_shown: bool) -> Result<Filling, E> {
        let mut layer = &plaintext[..];
        let inner = self.fillings(&mut layer)?;
        Ok(Filling::Values { next: plaintext.len() - layer.len(), plaintext, inner, is_shown })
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
                Opened::Plain(inner) => self.values(inner, true)?,
                Opened::Withheld(Some(inner)) => self.values(inner, false)?,
                Opened::Withheld(None) => Filling::Placeholder(Spliced::withheld(Vec::new())),
                Opened::Erased(tombstone) => Filling::Placeholder(Spliced::placeholder(tombstone)),
            });
            self.depth -= 1;
        }
        Ok(fillings)
    }

    /// Appends the next value of `layer` to `out`.
    fn value(
        &mut self,
        layer: &mut &[u8],
        fillings: &mut [Filling],
        is_shown: bool,
        out: &mut Spliced,
    ) -> Result<(), Error> {
        let mut shown = Vec::new();
        loop {
            let run = take_bytes(layer)?;
            out.bytes.extend_from_slice(if is_shown { run } else { &[] });
            let filling = match take_u16(layer)? {
                END_OF_VALUE => break,
                number => {
                    fillings.get_mut(usize::from(number) - 1).ok_or(Error::UnreadableLayout)?
                }
            };
            self.fill(
                filling,
                if is_shown { &mut *out } else { shown.push_mut(Spliced::default()) },
            )?;
            shown.pop_if(|inner| inner.bytes == WITHHELD);
        }
        if !is_shown {
            out.append(Spliced::withheld(shown));
        }
        Ok(())
    }

    /// Appends what belongs in the next hole that names `filling`.
    fn fill(&mut self, filling: &mut Filling, out: &mut Spliced) -> Result<(), Error> {
        spend(&mut self.holes_left, 1)?;
        match filling {
            Filling::Placeholder(placeholder) => out.append(placeholder.clone()),
            Filling::Values { plaintext, next, inner, is_shown } => {
                let mut rest = &plaintext[*next..];
                self.value(&mut rest, inner, *is_shown, out)?;
                *next = plaintext.len() - rest.len();
            }
        }
        Ok(())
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
