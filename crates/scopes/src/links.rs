//! Where a scope's fields are in other scopes' streams.
//!
//! A row for each such record would double the cost of appending it. So a row names a block of
//! records, and a run of records about one party writes it once.

use crate::rows::{self, tag};
use crate::{Error, Permit, Scopes};
use serde::{Deserialize, Serialize};
use shredlog_journal::{Positions, StreamId};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, Key, KeyRange, Txn};
use shredlog_tenancy::ScopeId;
use std::ops::Range;

const BLOCK_LEN: u64 = 64;

#[derive(Serialize, Deserialize)]
pub(crate) struct LinkRow {
    pub(crate) owner: ScopeId,
    /// The block that was noted last, and the one that was noted first. Rows name all but the first.
    last_block: u64,
    first_block: u64,
}

impl LinkRow {
    pub(crate) fn decode(stored: &[u8]) -> Result<Self, Error> {
        Ok(row::decode("a link's row", stored)?)
    }
}

/// A stream of another scope that holds a scope's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The scope that owns the stream.
    pub owner: ScopeId,
    /// The stream.
    pub stream: StreamId,
    party: ScopeId,
    first_block: u64,
}

fn blocks_key(party: ScopeId, stream: StreamId, block: &[u8]) -> Key {
    rows::key(tag::LINKED_BLOCK, &[party.as_bytes(), stream.as_bytes(), block])
}

impl Permit {
    /// The row that [`link`](Self::link) reads.
    pub fn link_row(&self, stream: StreamId) -> Key {
        rows::key(tag::LINK, &[self.scope().as_bytes(), stream.as_bytes()])
    }

    /// Notes, from both sides, that this scope has fields in a stream of `owner`. `seqs` are those
    /// records' numbers, in ascending order.
    pub fn link(
        &self,
        txn: &mut Txn,
        (owner, stream): (&Permit, StreamId),
        seqs: impl Iterator<Item = u64>,
    ) -> Result<(), Error> {
        let (key, party) = (self.link_row(stream), self.scope());
        let mut row = txn.get(&key).map(LinkRow::decode).transpose()?;
        let known = row.as_ref().map(|row| row.last_block);
        for block in seqs.map(|seq| seq / BLOCK_LEN) {
            let new = LinkRow { owner: owner.scope(), last_block: block, first_block: block };
            let row = row.get_or_insert(new);
            // A scope that a batch names by two of its names comes here twice, with earlier blocks too.
            if block != row.last_block && block != row.first_block {
                txn.put(blocks_key(party, stream, &block.to_be_bytes()), Bytes::new());
            }
            row.last_block = block;
        }
        let Some(row) = row.filter(|row| Some(row.last_block) != known) else { return Ok(()) };
        txn.put(key, row::encode(&row));
        if known.is_none() {
            let parts = [&row.owner.as_bytes()[..], party.as_bytes(), stream.as_bytes()];
            txn.put(rows::key(tag::PARTY, &parts), Bytes::new());
            self.count(txn, |state| state.links += 1)?;
            owner.count(txn, |state| state.parties += 1)?;
        }
        Ok(())
    }
}

/// Lists a scope's links.
#[derive(Debug)]
pub struct Links {
    scopes: Scopes,
    party: ScopeId,
    range: KeyRange,
}

impl Links {
    /// The next links. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Link>, Error> {
        let link = |stored: shredlog_store::Row| {
            let LinkRow { owner, first_block, .. } = LinkRow::decode(&stored.value)?;
            let stream = StreamId::new(&stored.key[1 + ScopeId::LEN..])?;
            Ok(Link { owner, stream, party: self.party, first_block })
        };
        self.scopes.view().next_page(&mut self.range).await?.into_iter().map(link).collect()
    }
}

impl Scopes {
    /// The streams of other scopes that hold this scope's fields.
    pub fn links(&self, party: ScopeId) -> Links {
        let range = KeyRange::prefix(&rows::key(tag::LINK, &[party.as_bytes()]));
        Links { scopes: self.clone(), party, range }
    }

    /// The numbers of the records that may hold them, in ascending order.
    pub async fn linked_records(&self, link: &Link) -> Result<Vec<Range<u64>>, Error> {
        let seqs = |run: Range<u64>| {
            run.start.saturating_mul(BLOCK_LEN)..run.end.saturating_mul(BLOCK_LEN)
        };
        let mut range = KeyRange::prefix(&blocks_key(link.party, link.stream, &[]));
        let mut blocks = Vec::from([link.first_block]);
        while let rows @ [_, ..] = &self.view().next_page(&mut range).await?[..] {
            for row in rows {
                let block = row.key.last_chunk().ok_or(FormatError::Unreadable("a link's key"))?;
                blocks.push(u64::from_be_bytes(*block));
            }
        }
        Ok(Positions::from_iter(blocks).ranges().map(seqs).collect())
    }
}
