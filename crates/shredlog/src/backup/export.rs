use super::Contents;
use super::frames::{Encoder, Frame, PAGE};
use serde_bytes::Bytes as Slice;
use shredlog_blob::{Backing, Loss};
use shredlog_scopes::Error;
use shredlog_scopes::intake::Identity;
use shredlog_store::row::FormatError;
use shredlog_store::{BackendError, Direction, KeyRange, ObjectName, Objects, Row, Store, View};
use shredlog_tenancy::{TenantName, Timestamp};
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// One snapshot of a tenant, given out in chunks. It blocks no writer.
#[must_use = "an export reads nothing until it is asked"]
pub struct Export {
    snapshot: Arc<dyn View>,
    latest: Arc<dyn View>,
    objects: Arc<dyn Objects>,
    identity: Identity,
    contents: Contents,
    other_tenants: u64,
    encoder: Encoder,
    stage: Stage,
    /// The rows that are yet to be read.
    range: KeyRange,
    /// Objects have no snapshot, so a row waits here until its object is out. With the next part.
    waiting: VecDeque<(Row, Backing, u32)>,
    ready: Vec<Row>,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    Start,
    Rows,
    /// With the next position. It comes last, since a restore cannot take feed entries back.
    Feed(u64),
    Done,
}

impl Export {
    /// Takes the snapshot, at the time `now`.
    pub(super) async fn begin(
        store: &dyn Store,
        objects: Arc<dyn Objects>,
        tenant: &TenantName,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let snapshot = store.snapshot(tenant).await?;
        let identity = Identity::read(store, tenant, &*snapshot).await?;
        Ok(Self {
            contents: Contents::new(&identity, now, snapshot.feed_len().await?)?,
            other_tenants: identity.others_in(store).await?,
            latest: store.latest(tenant),
            snapshot,
            objects,
            identity,
            encoder: Encoder::default(),
            stage: Stage::Start,
            range: KeyRange::prefix(&[]),
            waiting: VecDeque::new(),
            ready: Vec::new(),
        })
    }

    /// What it holds. That is complete once the last chunk is out.
    pub fn contents(&self) -> Contents {
        Contents { bytes: self.encoder.len, ..self.contents.clone() }
    }

    /// How many other tenants the store has. Each needs an export of its own.
    pub fn other_tenants(&self) -> u64 {
        self.other_tenants
    }

    /// The next bytes, a few MiB at most, or `None` at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            let chunk = match self.stage {
                Stage::Start => Some(self.start()),
                Stage::Rows if !self.waiting.is_empty() => self.next_part().await?,
                Stage::Rows if !self.ready.is_empty() => Some(self.ready_rows()),
                Stage::Rows => self.read_rows().await.map(|()| None)?,
                Stage::Feed(position) => Some(self.feed_from(position).await?),
                Stage::Done => return Ok(None),
            };
            if chunk.is_some() {
                return Ok(chunk);
            }
        }
    }

    /// Writes all of it to `out`.
    pub async fn write_to(mut self, mut out: impl AsyncWrite + Unpin) -> Result<Contents, Error> {
        let failed =
            |error| BackendError::unavailable(format!("the export cannot be written: {error}"));
        while let Some(chunk) = self.next_chunk().await? {
            out.write_all(&chunk).await.map_err(failed)?;
        }
        out.flush().await.map_err(failed)?;
        Ok(self.contents())
    }

    fn start(&mut self) -> Vec<u8> {
        let Contents { taken_at, records, .. } = self.contents;
        self.stage = Stage::Rows;
        self.encoder.encode(&Frame::Start { identity: self.identity.clone(), taken_at, records })
    }

    async fn read_rows(&mut self) -> Result<(), Error> {
        let rows = self.snapshot.scan(&self.range, Direction::Forward, PAGE).await?;
        if rows.is_empty() {
            self.stage = Stage::Feed(1);
        }
        for row in rows {
            let key = row.key.clone();
            match Backing::of(&row) {
                Ok(Some(backing)) => self.waiting.push_back((row, backing, 0)),
                Ok(None) if Identity::covers(&row) => {}
                Ok(None) => self.ready.push(row),
                Err(Error::Format(FormatError::Unreadable(_))) => {
                    self.contents.damaged_blobs += 1;
                    self.ready.push(row);
                }
                Err(error) => return Err(error),
            }
            self.range.start_after(&key);
        }
        Ok(())
    }

    fn ready_rows(&mut self) -> Vec<u8> {
        let ready = std::mem::take(&mut self.ready);
        self.contents.note_rows(ready.iter().map(|row| &row.key[..]));
        let rows = ready.iter().map(|row| (Slice::new(&row.key), Slice::new(&row.value)));
        self.encoder.encode(&Frame::Rows(rows.collect()))
    }

    async fn next_part(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let (row, backing, part) = self.waiting[0].clone();
        let (tenant, object) = (self.identity.id()?, backing.object);
        let read = self.objects.read(ObjectName { tenant, id: object }, part).await?;
        let read = read.filter(|bytes| !bytes.is_empty());
        let loss = match read {
            Some(_) => None,
            None => backing.loss(&row, part, &*self.latest).await?,
        };
        self.waiting.pop_front();
        self.contents.damaged_blobs += u64::from(matches!(loss, Some(Loss::Damage)));
        match (loss, backing.part_after(part)) {
            (None, Some(next)) => self.waiting.push_front((row, backing, next)),
            (Some(Loss::Expired(rows)), _) => self.ready.extend(rows),
            _ => self.ready.push(row),
        }
        Ok(read
            .map(|it| self.encoder.encode(&Frame::Part { object, part, bytes: Slice::new(&it) })))
    }

    async fn feed_from(&mut self, position: u64) -> Result<Vec<u8>, Error> {
        let Contents { records, damaged_blobs, .. } = self.contents;
        if position > records {
            self.stage = Stage::Done;
            return Ok(self.encoder.encode(&Frame::End { damaged_blobs }));
        }
        let rest = position..u64::MAX;
        let entries = self.snapshot.feed(&[rest], Direction::Forward, PAGE).await?;
        let next = position + entries.len() as u64;
        if entries.last().is_none_or(|last| last.position + 1 != next) {
            let cause =
                "the feed has a gap, so no restore could keep its positions; verify the data";
            return Err(Error::Unsound(cause.into()));
        }
        self.stage = Stage::Feed(next);
        let values = entries.iter().map(|entry| Slice::new(&entry.value));
        Ok(self.encoder.encode(&Frame::Feed(values.collect())))
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("stage", &self.stage).finish_non_exhaustive()
    }
}
