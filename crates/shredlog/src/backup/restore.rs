use super::Contents;
use super::frames::{Decoder, Frame, damaged};
use serde_bytes::Bytes as Slice;
use shredlog_scopes::Error;
use shredlog_scopes::intake::{Identity, Intake};
use shredlog_store::{BackendError, Bytes, ObjectName, Objects, Row, Store};
use std::fmt;
use std::sync::Arc;
use tokio::io::AsyncRead;
use tokio::task::JoinSet;

const PARTS_IN_FLIGHT: usize = 8;

/// An export whose start has been read. No byte of it is used before its checksum holds.
pub struct Restore<R> {
    frames: Decoder<R>,
    identity: Identity,
    contents: Contents,
}

impl<R: AsyncRead + Unpin> Restore<R> {
    /// Reads which tenant it holds.
    pub async fn open(input: R) -> Result<Self, Error> {
        let mut frames = Decoder::open(input).await?;
        let Frame::Start { identity, taken_at, records } = frames.next().await? else {
            return Err(damaged(frames.len));
        };
        Ok(Self { contents: Contents::new(&identity, taken_at, records)?, frames, identity })
    }

    /// What its start says.
    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    /// Fails if `store` has this tenant already, or is another deployment. It changes nothing.
    pub(super) async fn check_fits(&self, store: &dyn Store) -> Result<(), Error> {
        self.identity.check_fits(store).await
    }

    /// Reads it to the end, and stores nothing.
    pub async fn check(self) -> Result<Contents, Error> {
        self.read(None).await
    }

    /// Stores it. The tenant opens only once all of it is durable, and until then this can be run
    /// again.
    pub(super) async fn run(
        self,
        store: Arc<dyn Store>,
        objects: Arc<dyn Objects>,
    ) -> Result<Contents, Error> {
        let intake = Intake::begin(store, &self.identity).await?;
        if intake.kept() > self.contents.records {
            return Err(Error::Refused(
                "the target is not empty: an unfinished restore left more records than this export \
                 has. Finish that one, or restore into a new folder or database"
                    .into(),
            ));
        }
        let mut target = Target { intake, objects, writes: JoinSet::new() };
        let contents = self.read(Some(&mut target)).await?;
        target.wait_until_at_most(0).await?;
        target.intake.finish().await.map(|()| contents)
    }

    async fn read(mut self, mut target: Option<&mut Target>) -> Result<Contents, Error> {
        let (tenant, mut records) = (self.identity.id()?, 0);
        let damaged_blobs = loop {
            let frame = self.frames.next().await?;
            if let Frame::Rows(rows) = &frame {
                self.contents.note_rows(rows.keys().map(|key| &key[..]));
            }
            match (frame, &mut target) {
                (Frame::Start { .. }, _) => return Err(damaged(self.frames.len)),
                (Frame::End { damaged_blobs }, _) => break damaged_blobs,
                (Frame::Feed(entries), target) => {
                    if let Some(target) = target {
                        target
                            .intake
                            .add_to_feed(records, entries.iter().copied().map(owned).collect())
                            .await?;
                    }
                    records += entries.len() as u64;
                }
                (Frame::Rows(rows), Some(target)) => {
                    let row = |(key, value)| Row { key: owned(key), value: owned(value) };
                    target.intake.add_rows(rows.into_iter().map(row).collect()).await?;
                }
                (Frame::Part { object, part, bytes }, Some(target)) => {
                    target.add_part(ObjectName { tenant, id: object }, part, owned(bytes)).await?;
                }
                (_, None) => {}
            }
        };
        if records != self.contents.records {
            return Err(damaged(self.frames.len));
        }
        self.frames.expect_end().await?;
        Ok(Contents { bytes: self.frames.len, damaged_blobs, ..self.contents })
    }
}

fn owned(bytes: &Slice) -> Bytes {
    Bytes::copy_from_slice(bytes)
}

struct Target {
    intake: Intake,
    objects: Arc<dyn Objects>,
    writes: JoinSet<Result<(), BackendError>>,
}

impl Target {
    async fn add_part(&mut self, object: ObjectName, part: u32, bytes: Bytes) -> Result<(), Error> {
        let objects = self.objects.clone();
        self.writes.spawn(async move {
            // The live data may keep its objects here too, and a write that fails tears its part.
            match objects.read(object, part).await?.is_some_and(|kept| kept == bytes) {
                true => Ok(()),
                false => objects.write(object, part, bytes).await,
            }
        });
        self.wait_until_at_most(PARTS_IN_FLIGHT).await
    }

    async fn wait_until_at_most(&mut self, writes: usize) -> Result<(), Error> {
        while self.writes.len() > writes
            && let Some(written) = self.writes.join_next().await
        {
            written.map_err(BackendError::unavailable)??;
        }
        Ok(())
    }
}

impl<R> fmt::Debug for Restore<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Restore").field(&self.contents).finish()
    }
}
