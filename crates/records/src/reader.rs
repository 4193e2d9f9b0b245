use crate::body::{self, Body, Read};
use crate::bundles::Bundles;
use crate::catalog::Address;
use crate::fold::SeenKeys;
use crate::{Content, Record, fork};
use futures_util::stream::{self, Stream};
use shredlog_fields::{Personal, Tombstone};
use shredlog_journal::{Direction, Record as Stored, StreamCursor};
use shredlog_scopes::{Error, Opener, Scopes};
use shredlog_tenancy::{InvalidName, Revision};
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

/// Turns an opened record into what the caller reads, or into nothing for a closing record.
pub(crate) type Convert<T> = fn(Record<Body>) -> Result<Option<Record<T>>, Error>;

/// Reads one stream in bounded memory, as far as it went at the first call.
///
/// A record that fails is never skipped: each later call tries it again.
#[must_use = "a reader reads nothing until it is asked"]
pub struct Reader<T> {
    source: Source,
    convert: Convert<T>,
    ready: VecDeque<Record<T>>,
}

struct Source {
    scopes: Scopes,
    address: Result<Arc<Address>, InvalidName>,
    direction: Direction,
    from: Option<u64>,
    starts_short: bool,
    is_tolerant: bool,
    skips_earlier_lives: bool,
    first_revision: Revision,
    /// The next to read is last. A fork has several.
    cursors: Option<Vec<StreamCursor>>,
    version: u64,
    bundles: Bundles,
    seen_keys: Option<SeenKeys>,
    pending: Vec<Stored>,
}

pub(crate) fn strict<T: Content>(record: Record<Body>) -> Result<Option<Record<T>>, Error> {
    let (record, body) = split(record);
    let data = match body {
        Body::Closing | Body::Forking(_) => return Ok(None),
        Body::Dropped(at) => return Err(Error::Dropped { at }),
        Body::Erased(erased) => return Err(erased.into()),
        Body::Live(_, Some(erased)) if !T::SHOWS_ERASED_FIELDS => return Err((*erased).into()),
        Body::Live(payload, _) => T::from_payload(payload, &record.type_name, record.type_version)?,
    };
    Ok(Some(record.map(|()| data)))
}

pub(crate) fn tolerant<T: Content>(
    record: Record<Body>,
) -> Result<Option<Record<Personal<T>>>, Error> {
    let (record, body) = split(record);
    let data = match body {
        Body::Closing | Body::Forking(_) => return Ok(None),
        Body::Dropped(at) => {
            Personal::Erased(Tombstone { at, reason: "dropped by a compaction".into() })
        }
        Body::Erased(erased) => Personal::Erased(body::tombstone(&erased)),
        Body::Live(payload, _) => {
            Personal::Present(T::from_payload(payload, &record.type_name, record.type_version)?)
        }
    };
    Ok(Some(record.map(|()| data)))
}

fn split(record: Record<Body>) -> (Record<()>, Body) {
    let mut taken = Body::Closing;
    (record.map(|body| taken = body), taken)
}

impl<T: Content> Reader<T> {
    pub(crate) fn new(scopes: Scopes, address: Result<Arc<Address>, InvalidName>) -> Self {
        let source = Source {
            scopes,
            address,
            direction: Direction::Forward,
            from: None,
            starts_short: false,
            is_tolerant: false,
            skips_earlier_lives: false,
            first_revision: Revision::FIRST,
            cursors: None,
            version: 0,
            bundles: Bundles::default(),
            seen_keys: None,
            pending: Vec::new(),
        };
        Self { source, convert: strict, ready: VecDeque::new() }
    }

    /// Gives a placeholder for what is erased, and goes on. Any other failure still fails the read.
    pub fn tolerant(self) -> Reader<Personal<T>> {
        let ready = self.ready.into_iter().map(|record| record.map(Personal::Present)).collect();
        Reader { source: Source { is_tolerant: true, ..self.source }, convert: tolerant, ready }
    }
}

impl<T> Reader<T> {
    /// Starts at the record numbered `seq`.
    pub fn from(mut self, seq: u64) -> Self {
        self.source.from = Some(seq);
        self
    }

    /// Reads from the newest record to the oldest.
    pub fn backward(mut self) -> Self {
        self.source.direction = Direction::Backward;
        self
    }

    /// Leaves out what was written before the owner was erased and allowed a new key.
    pub fn current_revision(mut self) -> Self {
        self.source.skips_earlier_lives = true;
        self
    }

    pub(crate) fn noting_keys(mut self, so_far: SeenKeys) -> Self {
        self.source.seen_keys = Some(so_far);
        self
    }

    /// The stream's version when the reading began, and the keys that were noted.
    pub(crate) fn finish(self) -> (u64, SeenKeys) {
        (self.source.version, self.source.seen_keys.unwrap_or_default())
    }

    /// The next record, or `None` at the end. Records are opened a page at a time.
    pub async fn next(&mut self) -> Result<Option<Record<T>>, Error> {
        if self.ready.is_empty() {
            let Source { direction, from, .. } = self.source;
            // Whoever starts at the end or at a number often wants that record alone.
            self.source.starts_short = direction == Direction::Backward || from.is_some();
            self.ready = self.next_page().await?.into();
        }
        Ok(self.ready.pop_front())
    }

    /// The next records, about 1 MiB of them at most. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Record<T>>, Error> {
        let mut page: Vec<_> = std::mem::take(&mut self.ready).into();
        while page.is_empty() {
            let opened = self.source.open_next().await?;
            if opened.is_empty() {
                break;
            }
            let (first_revision, convert) = (self.source.first_revision, self.convert);
            let converted = opened.into_iter().map(|read| match read? {
                Read { revision, .. } if revision < first_revision => Ok(None),
                Read { record, .. } => convert(record),
            });
            page = body::take_good(&mut self.source.pending, converted)?;
        }
        Ok(page)
    }

    /// Every record.
    pub async fn to_vec(mut self) -> Result<Vec<Record<T>>, Error> {
        let mut all = self.next_page().await?;
        while let page = self.next_page().await?
            && !page.is_empty()
        {
            all.extend(page);
        }
        Ok(all)
    }

    /// Folds each record's data into `state`.
    pub async fn fold<S>(
        mut self,
        mut state: S,
        mut step: impl FnMut(S, T) -> S,
    ) -> Result<S, Error> {
        while let page = self.next_page().await?
            && !page.is_empty()
        {
            state = page.into_iter().map(|record| record.data).fold(state, &mut step);
        }
        Ok(state)
    }

    /// The records as an asynchronous stream, which ends after an error.
    pub fn into_stream(self) -> impl Stream<Item = Result<Record<T>, Error>> {
        stream::try_unfold(self, async |mut reader| {
            Ok(reader.next().await?.map(|record| (record, reader)))
        })
    }
}

impl Source {
    /// Opens the pending records, after fetching more if there are none.
    async fn open_next(&mut self) -> Result<Vec<Result<Read, Error>>, Error> {
        let mut opener = match self.cursors {
            Some(_) => self.scopes.opener(),
            None => self.start().await?,
        };
        while let Some(cursors) = self.cursors.as_mut().filter(|_| self.pending.is_empty())
            && let Some(cursor) = cursors.last_mut()
        {
            self.pending = cursor.next_page().await?;
            cursors.pop_if(|_| self.pending.is_empty());
        }
        let (sources, page) = ((&mut opener, &mut self.bundles), self.pending.iter().collect());
        let opened = body::open_page(&self.scopes, sources, page, None).await;
        self.seen_keys.iter_mut().for_each(|seen| seen.add(&opener));
        opened
    }

    async fn start(&mut self) -> Result<Opener, Error> {
        let address = self.address.as_ref().map_err(InvalidName::clone)?;
        let (owner, location, head) = address.locate(&self.scopes).await?;
        let (owner_id, mut opener) = (owner.id, self.scopes.opener().knowing(owner));
        if head.version() == 0 || self.skips_earlier_lives {
            let fence = opener.fence(owner_id).await?;
            if !self.is_tolerant {
                fence.check(owner_id, fence.revision())?;
            }
            self.first_revision = fence.revision();
        }
        self.version = head.version();
        let mut segments = fork::segments(&self.scopes, location.id, head).await?;
        if self.direction == Direction::Backward {
            segments.reverse();
        }
        let cursor = |segment: fork::Segment| {
            let cursor = segment.cursor(&self.scopes, self.direction).without_hash_checks();
            let cursor = if self.starts_short { cursor.starting_short() } else { cursor };
            self.from.into_iter().fold(cursor.reading_ahead(), StreamCursor::from)
        };
        self.cursors = Some(segments.into_iter().map(cursor).collect());
        Ok(opener)
    }
}

impl<T> fmt::Debug for Reader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("direction", &self.source.direction).finish_non_exhaustive()
    }
}
