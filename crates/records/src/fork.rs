//! Streams that begin with another's records.

use crate::catalog::{self, Location, StreamRow};
use crate::{Content, Stream, body};
use shredlog_journal::{
    Appends, Direction, Draft, Head, Problem, Record as Stored, StreamCursor, StreamId,
};
use shredlog_scopes::{Error, Permit, Scopes, Write};
use shredlog_store::{Resend, Txn, row};
use std::fmt;
use std::ops::Range;

/// Each level costs every read two more round trips.
const MAX_DEPTH: usize = 100;

/// The records of a stream that one stream holds: itself, or one that it was forked from.
pub(crate) struct Segment {
    stream: StreamId,
    head: Head,
    seqs: Range<u64>,
}

impl Segment {
    pub(crate) fn cursor(self, scopes: &Scopes, direction: Direction) -> StreamCursor {
        StreamCursor::new(scopes.view().clone(), self.stream, self.head, direction)
            .within(self.seqs)
    }

    async fn record(self, scopes: &Scopes, seq: u64) -> Result<Option<Stored>, Error> {
        let only = Self { seqs: seq..seq + 1, ..self };
        Ok(only.cursor(scopes, Direction::Forward).next_page().await?.pop())
    }
}

/// Where a stream's records are, newest first.
pub(crate) async fn segments(
    scopes: &Scopes,
    mut stream: StreamId,
    mut head: Head,
) -> Result<Vec<Segment>, Error> {
    let (mut segments, mut last) = (Vec::with_capacity(1), head.version());
    while let Some(base) = head.forked_at() {
        segments.push(Segment { stream, head: head.clone(), seqs: base + 1..last + 1 });
        // The head is not authenticated, so the parent is taken from the fork's first record.
        let marker = Segment { stream, head, seqs: 0..0 }.record(scopes, base).await?;
        let marker = marker.ok_or(row::FormatError::Unreadable("a stream's head"))?;
        stream = body::parent(scopes.naming(), &marker)?;
        head = scopes.journal().head(stream).await?;
        if !(head.forked_at().unwrap_or(0) + 1..=head.version()).contains(&base) {
            return Err(Error::Damaged(marker.finding(Problem::OutOfOrder)));
        }
        last = base;
    }
    segments.push(Segment { stream, head, seqs: 1..last + 1 });
    Ok(segments)
}

impl<T: Content> Stream<T> {
    /// Makes a new stream of the same owner, which reads as this one up to the record numbered `at`
    /// and goes its own way from there. Nothing is copied: the two share those records, and the keys.
    pub async fn fork(&self, name: impl fmt::Display, at: u64) -> Result<Self, Error> {
        let (scopes, fork) = (&self.scopes, self.sibling(name)?);
        let (_, location, head) = self.address()?.locate(scopes).await?;
        let (version, mut segments) = (head.version(), segments(scopes, location.id, head).await?);
        if segments.len() > MAX_DEPTH {
            return Err(Error::invalid(format!("forks of forks go at most {MAX_DEPTH} deep")));
        }
        segments.retain(|segment| segment.seqs.contains(&at));
        let shared = match segments.pop() {
            Some(segment) => segment.record(scopes, at).await?,
            None => None,
        };
        let shared = shared.ok_or_else(|| {
            Error::invalid(format!("the stream is at version {version}, and has no record {at}"))
        })?;

        let (address, is_clear) = (fork.address()?, self.is_clear);
        let prepare = |permits: &[Permit]| {
            let (own, parent) =
                (address.under(scopes, permits[0].scope()), Location::of(shared.stream()));
            let marker = Draft::new(parent.id.as_bytes().to_vec());
            let appends = Appends::new().fork(own.id, &shared, marker);
            let reads = [
                appends.prepare()?,
                vec![own.row.clone(), parent.row.clone(), location.row.clone()],
            ]
            .concat();
            let (scopes, address, forked) = (scopes.clone(), address.clone(), location.row.clone());
            let plan = move |txn: &mut Txn, permits: &[Permit], _| {
                let owner = &permits[0];
                let write = |header: &[u8], payload: &[u8], out: &mut Vec<u8>| {
                    let life = (owner.scope(), owner.key().revision());
                    body::write_clear(scopes.naming(), life, header, payload, out);
                };
                appends.stage_with(txn, scopes.now(), |_| write)?;
                pin(txn, &parent, at, is_clear)?;
                catalog::enrol(txn, owner, (&own, &address.name), is_clear)?;
                let inherited = StreamRow::decode(txn.get(&forked))?.and_then(|row| row.ceiling);
                StreamRow::update(txn, &own.row, |row| {
                    row.ceiling = row.ceiling.into_iter().chain(inherited).min();
                })?;
                owner.count(txn, |state| state.forks += 1)
            };
            Ok(Write { reads, resend: Resend::Never, plan })
        };
        scopes.write(std::slice::from_ref(&address.owner), prepare).await?;
        Ok(fork)
    }
}

/// Keeps compaction from the parent's records up to `through`.
fn pin(txn: &mut Txn, parent: &Location, through: u64, is_clear: bool) -> Result<(), Error> {
    StreamRow::update(txn, &parent.row, |row| {
        row.shared_through = row.shared_through.max(through);
        row.check_is(is_clear)?;
        match row.dropped_from.filter(|first| *first <= through) {
            None => Ok(()),
            Some(first) => Err(Error::Refused(format!(
                "records were dropped from number {first} on, so no fork can share them"
            ))),
        }
    })?
}
