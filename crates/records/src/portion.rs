//! One person's part of a stream, without anybody else's.

use crate::body::{self, Read};
use crate::bundles::Bundles;
use crate::{Payload, Record, reader};
use shredlog_fields::Personal;
use shredlog_journal::{BodyKind, Direction, Record as Stored, StreamCursor, StreamId};
use shredlog_scopes::{Error, Link, Scopes};
use shredlog_tenancy::ScopeId;
use std::collections::HashSet;

/// Reads records in which every value of other scopes is `{"$withheld":true}`. Where shown values lie
/// inside one, they are listed in its `except`.
#[derive(Debug)]
pub struct Portion<'a> {
    scopes: &'a Scopes,
    shown: &'a HashSet<ScopeId>,
    /// For another scope's stream, whose records count only if they have this scope's fields.
    party: Option<ScopeId>,
    /// The next to read is last.
    cursors: Vec<StreamCursor>,
    pending: Vec<Stored>,
    bundles: Bundles,
}

impl<'a> Portion<'a> {
    /// The records of a stream that one of `shown` owns. Those that a fork shares are its parent's.
    pub async fn of_stream(
        scopes: &'a Scopes,
        shown: &'a HashSet<ScopeId>,
        stream: StreamId,
    ) -> Result<Self, Error> {
        let cursors = vec![scopes.journal().read(stream, Direction::Forward).await?];
        Ok(Self {
            scopes,
            shown,
            party: None,
            cursors,
            pending: Vec::new(),
            bundles: Bundles::default(),
        })
    }

    /// The records with the fields of `party` that `link` leads to. It reads little else of the stream.
    pub async fn of_link(
        scopes: &'a Scopes,
        shown: &'a HashSet<ScopeId>,
        party: ScopeId,
        link: &Link,
    ) -> Result<Self, Error> {
        let (runs, head) =
            (scopes.linked_records(link).await?, scopes.journal().head(link.stream).await?);
        let cursor = |seqs| {
            StreamCursor::new(scopes.view().clone(), link.stream, head.clone(), Direction::Forward)
                .within(seqs)
        };
        let cursors = runs.into_iter().rev().map(cursor).collect();
        Ok(Self {
            scopes,
            shown,
            party: Some(party),
            cursors,
            pending: Vec::new(),
            bundles: Bundles::default(),
        })
    }

    /// The next records, with placeholders for what is erased. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Record<Personal<Payload>>>, Error> {
        let mut page = Vec::new();
        while page.is_empty()
            && let Some(cursor) = self.cursors.last_mut()
        {
            if self.pending.is_empty() {
                self.pending = cursor.next_page().await?;
                self.cursors.pop_if(|_| self.pending.is_empty());
                let has_fields = |kind| {
                    matches!(kind, BodyKind::SEALED_WITH_FIELDS | BodyKind::CLEAR_WITH_FIELDS)
                };
                self.pending.retain(|stored| self.party.is_none() || has_fields(stored.kind()));
            }
            let (sources, stored) =
                ((&mut self.scopes.opener(), &mut self.bundles), self.pending.iter().collect());
            let opened = body::open_page(self.scopes, sources, stored, Some(self.shown)).await?;
            let party = self.party;
            let convert = |read: Result<Read, Error>| {
                let record = reader::tolerant(read?.record)?;
                Ok(record.filter(|it| party.is_none_or(|party| it.parties.contains(&party))))
            };
            page = body::take_good(&mut self.pending, opened.into_iter().map(convert))?;
        }
        Ok(page)
    }
}
