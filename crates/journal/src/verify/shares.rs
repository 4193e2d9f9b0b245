//! Splits the streams into ranges that each fit in memory, so that the feed is read only once.

use super::chains::Link;
use crate::StreamId;
use shredlog_store::{BackendError, KeyRange, Row};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

pub(super) struct Shares {
    streams_per_share: usize,
    streams: usize,
    /// Every share but the first, in ascending order.
    later: Vec<Later>,
}

struct Later {
    first: StreamId,
    /// Its links and their count. They are pseudonyms, numbers and hashes.
    links: Option<(BufWriter<File>, u64)>,
}

impl Shares {
    pub(super) fn new(streams_per_share: usize) -> Self {
        Self { streams_per_share, streams: 0, later: Vec::new() }
    }

    /// Takes each head row in turn.
    pub(super) fn count(&mut self, head: &Row) {
        if self.streams >= self.len() * self.streams_per_share
            && let Some((first, [])) = StreamId::from_key(&head.key)
        {
            self.later.push(Later { first, links: None });
        }
        self.streams += 1;
    }

    pub(super) fn streams(&self) -> usize {
        self.streams
    }

    pub(super) fn len(&self) -> usize {
        1 + self.later.len()
    }

    /// A share's rows with this tag. Every such row is in one share, also if its key is damaged.
    pub(super) fn rows(&self, share: usize, tag: u8) -> KeyRange {
        let start_of =
            |share: usize| Some(self.later.get(share.checked_sub(1)?)?.first.key(tag, &[]));
        let KeyRange { start, end } = KeyRange::prefix(&[tag]);
        KeyRange { start: start_of(share).unwrap_or(start), end: start_of(share + 1).or(end) }
    }

    /// Keeps a link for its share, or gives it back if that is the first.
    pub(super) fn set_aside(&mut self, link: Link) -> Result<Option<Link>, BackendError> {
        let share = self.later.partition_point(|share| share.first <= link.stream);
        let Some(Later { links, .. }) = self.later[..share].last_mut() else {
            return Ok(Some(link));
        };
        let mut write = || {
            let (file, count) = match links {
                Some(links) => links,
                None => links.insert((BufWriter::new(tempfile::tempfile()?), 0)),
            };
            *count += 1;
            file.write_all(&link.to_bytes())
        };
        write().map(|()| None).map_err(BackendError::of_temporary_file)
    }

    /// Gives the links of a later share, in feed order.
    pub(super) fn take_links(
        &mut self,
        share: usize,
        mut follow: impl FnMut(Link),
    ) -> Result<(), BackendError> {
        let Some((file, count)) = self.later[share - 1].links.take() else { return Ok(()) };
        let read = || {
            let (mut file, mut bytes) = (BufReader::new(file.into_inner()?), [0; Link::LEN]);
            file.rewind()?;
            for _ in 0..count {
                file.read_exact(&mut bytes)?;
                follow(Link::from_bytes(&bytes).ok_or(io::ErrorKind::InvalidData)?);
            }
            Ok(())
        };
        read().map_err(BackendError::of_temporary_file)
    }
}
