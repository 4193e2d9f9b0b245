//! Writing and opening a record's body. `docs/formats.md` gives each kind byte by byte.

use crate::absent::{self, Fetched};
use crate::bundles::Bundles;
use crate::catalog::is_owned_by;
use crate::{Payload, Record};
use shredlog_envelope::{Envelope, EnvelopeError, Mac, NamingKey, Place, random_bytes};
use shredlog_fence::Erased;
use shredlog_fields::{Cut, Opened, Tombstone, splice, splice_withheld};
use shredlog_journal::{BodyKind, Problem, Record as Stored, StreamId};
use shredlog_scopes::{Error, Opener, Pass, Permit, Scopes};
use shredlog_tenancy::{Revision, ScopeId, Timestamp};
use std::collections::HashSet;
use std::sync::OnceLock;

/// Keeps a clear body's hash from confirming a guess, once the body is dropped.
const SALT_LEN: usize = 16;
const TAG_LEN: usize = 16;

type Life = (ScopeId, Revision);

pub(crate) fn kind(is_clear: bool, has_fields: bool) -> BodyKind {
    match (is_clear, has_fields) {
        (false, false) => BodyKind::SEALED,
        (false, true) => BodyKind::SEALED_WITH_FIELDS,
        (true, false) => BodyKind::CLEAR,
        (true, true) => BodyKind::CLEAR_WITH_FIELDS,
    }
}

pub(crate) fn record_place(header: &[u8]) -> Place<'_> {
    Place::new("record", header)
}

fn field_place<'a>(header: &'a [u8], position: &'a [u8]) -> Place<'a> {
    Place::new("field", header).within(position)
}

/// The payload with each party's fields sealed under that party.
pub(crate) fn lay_out<'a>(
    header: &[u8],
    payload: &[u8],
    cut: &Cut,
    party: impl Fn(usize) -> &'a Permit,
) -> Vec<u8> {
    let mut layout = Vec::with_capacity(payload.len() + 256 * cut.parties().len());
    cut.write(payload, &mut layout, &mut |index, position, plaintext, out| {
        party(index).key().cipher().seal_onto(field_place(header, position), plaintext, out);
    });
    layout
}

/// A clear body is authenticated under the tenant's key, since it outlives its owner's.
fn clear_mac(naming: &NamingKey, header: &[u8], untagged: &[u8]) -> Mac {
    naming.mac("record/clear").with(header).with(untagged)
}

pub(crate) fn write_clear(
    naming: &NamingKey,
    (owner, revision): Life,
    header: &[u8],
    payload: &[u8],
    out: &mut Vec<u8>,
) {
    let start = out.len();
    out.extend(random_bytes::<SALT_LEN>());
    out.extend(owner.as_bytes());
    out.extend(revision.get().to_be_bytes());
    out.extend_from_slice(payload);
    let tag: [u8; TAG_LEN] = clear_mac(naming, header, &out[start..]).finish();
    out.extend(tag);
}

/// A clear body's life of its owner, and its payload. Nothing is authenticated.
fn split_clear(record: &Stored) -> Option<(Life, &[u8])> {
    let (untagged, _) = record.body().split_last_chunk::<TAG_LEN>()?;
    let (owner, rest) = untagged.get(SALT_LEN..)?.split_first_chunk()?;
    let (revision, payload) = rest.split_first_chunk()?;
    Some(((ScopeId::from_bytes(*owner), Revision::new(u32::from_be_bytes(*revision))?), payload))
}

fn read_clear<'a>(naming: &NamingKey, record: &'a Stored) -> Result<(Life, &'a [u8]), Error> {
    let is_authentic = |(untagged, tag)| clear_mac(naming, record.header(), untagged).matches(tag);
    let is_authentic = record.body().split_last_chunk::<TAG_LEN>().is_some_and(is_authentic);
    Ok(split_clear(record).filter(|_| is_authentic).ok_or(EnvelopeError::NotAuthentic)?)
}

/// The stream that the first record of a fork names.
pub(crate) fn parent(naming: &NamingKey, marker: &Stored) -> Result<StreamId, Error> {
    match marker.kind() {
        BodyKind::FORK => Ok(StreamId::new(read_clear(naming, marker)?.1)?),
        _ => Err(Error::Damaged(marker.finding(Problem::Index))),
    }
}

pub(crate) fn is_sealed(record: &Stored) -> bool {
    matches!(record.kind(), BodyKind::SEALED | BodyKind::SEALED_WITH_FIELDS)
}

/// The life of its owner that a record was written in, if it has a payload in the store.
pub(crate) fn life_of_payload(record: &Stored) -> Result<Option<Life>, Error> {
    let life = match record.kind() {
        _ if record.absence().is_some() => return Ok(None),
        _ if is_sealed(record) => {
            let envelope = Envelope::parse(record.body())?;
            Some((envelope.scope(), envelope.revision()))
        }
        BodyKind::CLEAR | BodyKind::CLEAR_WITH_FIELDS => split_clear(record).map(|(life, _)| life),
        _ => return Ok(None),
    };
    let life = life.filter(|(owner, _)| is_owned_by(record.stream(), *owner));
    Ok(Some(life.ok_or(EnvelopeError::NotAuthentic)?))
}

/// What a stored record holds.
pub(crate) enum Body {
    /// A payload, with the first of its fields that is erased.
    Live(Payload, Option<Box<Erased>>),
    Erased(Erased),
    Dropped(Timestamp),
    Closing,
    /// The start of a fork of that stream.
    Forking(StreamId),
}

/// A record that was opened as far as erasures allow.
pub(crate) struct Read {
    pub(crate) record: Record<Body>,
    /// The life of the owner that it was written in.
    pub(crate) revision: Revision,
}

impl Read {
    pub(crate) fn new(
        stored: &Stored,
        (owner, revision): Life,
        data: Body,
        parties: Vec<ScopeId>,
    ) -> Self {
        let record = Record {
            data,
            seq: stored.seq(),
            position: stored.position(),
            time: stored.time(),
            type_name: stored.type_name().to_owned(),
            type_version: stored.type_version(),
            sensitivity: stored.sensitivity(),
            stream: stored.stream(),
            owner,
            parties,
        };
        Self { record, revision }
    }
}

pub(crate) fn tombstone(erased: &Erased) -> Tombstone {
    Tombstone { at: erased.at, reason: erased.reason.clone() }
}

/// The only scopes whose data is shown, or `None` for all.
pub(crate) type Sight<'a> = Option<&'a HashSet<ScopeId>>;

struct Item<'a> {
    stored: &'a Stored,
    sight: Sight<'a>,
    /// Kept while the parties' keys are being loaded.
    layout: OnceLock<Vec<u8>>,
}

/// Opens each record, or as many from the first on as are worth fetching from the archive at once.
/// Every way of reading comes through here, so all give one answer.
pub(crate) async fn open_page(
    scopes: &Scopes,
    (opener, bundles): (&mut Opener, &mut Bundles),
    page: Vec<&Stored>,
    sight: Sight<'_>,
) -> Result<Vec<Result<Read, Error>>, Error> {
    if page.iter().all(|record| record.absence().is_none()) {
        return open_whole(scopes, opener, page, sight).await;
    }
    let fetched = Box::pin(absent::fetch(scopes, (opener, bundles), page)).await?;
    let whole = fetched
        .iter()
        .filter_map(|it| if let Fetched::Whole(it) = it { Some(&**it) } else { None });
    let mut opened = open_whole(scopes, opener, whole.collect(), sight).await?.into_iter();
    let answer = |fetched| match fetched {
        Fetched::Whole(_) => opened.next().expect("one answer for each record"),
        Fetched::Answered(answer) => *answer,
    };
    Ok(fetched.into_iter().map(answer).collect())
}

async fn open_whole(
    scopes: &Scopes,
    opener: &mut Opener,
    page: Vec<&Stored>,
    sight: Sight<'_>,
) -> Result<Vec<Result<Read, Error>>, Error> {
    let items: Vec<Item<'_>> =
        page.into_iter().map(|stored| Item { stored, sight, layout: OnceLock::new() }).collect();
    let attempt = |pass: &mut Pass<'_>, item: &Item<'_>| {
        let read = open(scopes.naming(), pass, item).transpose()?;
        // What opened is authentic. Anything else must be shown to be as it was written, or damage
        // could pass for an erasure or a missing key.
        Some(match read {
            Ok(Read { record: Record { data: Body::Live(..) | Body::Closing, .. }, .. }) => read,
            _ => item.stored.check_hash().map_err(Error::from).and(read),
        })
    };
    opener.open_all(&items, attempt).await
}

/// `None` while a key is yet to be loaded.
fn open(naming: &NamingKey, pass: &mut Pass<'_>, item: &Item<'_>) -> Result<Option<Read>, Error> {
    let (stored, mut parties) = (item.stored, Vec::new());
    let (life, body) = match stored.kind() {
        kind @ (BodyKind::SEALED | BodyKind::SEALED_WITH_FIELDS) => {
            let envelope = Envelope::parse(stored.body())?;
            if !is_owned_by(stored.stream(), envelope.scope()) {
                return Err(EnvelopeError::NotAuthentic.into());
            }
            let body = match item.layout.get() {
                Some(layout) => open_fields(pass, item, (envelope.scope(), layout), &mut parties)?,
                None => match pass.open(record_place(stored.header()), &envelope) {
                    None => None,
                    Some(Ok(payload)) if kind == BodyKind::SEALED => {
                        Some(Body::Live(Payload::whole(payload), None))
                    }
                    Some(Ok(layout)) => {
                        let body =
                            open_fields(pass, item, (envelope.scope(), &layout), &mut parties)?;
                        if body.is_none() {
                            item.layout.get_or_init(|| layout);
                        }
                        body
                    }
                    Some(Err(Error::Erased(erased))) => Some(Body::Erased(erased)),
                    Some(Err(error)) => return Err(error),
                },
            };
            ((envelope.scope(), envelope.revision()), body)
        }
        kind @ (BodyKind::CLEAR
        | BodyKind::CLEAR_WITH_FIELDS
        | BodyKind::CLOSING
        | BodyKind::FORK) => {
            let (life, payload) = read_clear(naming, stored)?;
            let body = match kind {
                BodyKind::CLEAR => Some(Body::Live(Payload::whole(stored.share(payload)), None)),
                BodyKind::CLOSING => Some(Body::Closing),
                BodyKind::FORK => Some(Body::Forking(StreamId::new(payload)?)),
                _ => open_fields(pass, item, (life.0, payload), &mut parties)?,
            };
            (life, body)
        }
        _ => return Err(Error::Damaged(stored.finding(Problem::Unreadable))),
    };
    Ok(body.map(|body| Read::new(stored, life, body, parties)))
}

fn open_fields(
    pass: &mut Pass<'_>,
    Item { stored, sight, .. }: &Item<'_>,
    (owner, layout): (ScopeId, &[u8]),
    parties: &mut Vec<ScopeId>,
) -> Result<Option<Body>, Error> {
    let (mut first_erased, mut is_waiting) = (None, false);
    let is_shown = |scope| sight.is_none_or(|shown| shown.contains(&scope));
    let splice = if is_shown(owner) { splice::<Error> } else { splice_withheld };
    let spliced = splice(layout, &mut |position, sealed| {
        let envelope = Envelope::parse(sealed)?;
        parties.push(envelope.scope());
        match pass.open(field_place(stored.header(), position), &envelope) {
            Some(opened @ (Ok(_) | Err(Error::Erased(_)))) if !is_shown(envelope.scope()) => {
                Ok(Opened::Withheld(opened.ok()))
            }
            Some(Ok(plaintext)) => Ok(Opened::Plain(plaintext)),
            Some(Err(Error::Erased(erased))) => {
                let placeholder = tombstone(&erased);
                first_erased.get_or_insert_with(|| erased.into());
                Ok(Opened::Erased(placeholder))
            }
            Some(Err(error)) => Err(error),
            // Going on finds the other keys that this record needs. The result is thrown away.
            None => {
                is_waiting = true;
                Ok(Opened::Erased(Tombstone { at: Timestamp::UNIX_EPOCH, reason: String::new() }))
            }
        }
    })?;
    parties.sort_unstable();
    parties.dedup();
    Ok((!is_waiting).then_some(Body::Live(Payload::spliced(spliced), first_erased)))
}

/// Converts a page's records up to the first that fails, and takes them from `pending`. A failure
/// is returned once it is at the front, and stays there, so that no reader skips a record.
pub(crate) fn take_good<T>(
    pending: &mut Vec<Stored>,
    converted: impl Iterator<Item = Result<Option<T>, Error>>,
) -> Result<Vec<T>, Error> {
    let (mut good, mut taken) = (Vec::with_capacity(pending.len()), 0);
    for item in converted {
        match item {
            Ok(item) => good.extend(item),
            Err(error) if taken == 0 => return Err(error),
            Err(_) => break,
        }
        taken += 1;
    }
    pending.drain(..taken);
    Ok(good)
}
