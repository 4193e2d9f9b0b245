//! Fetching a cursor's next page while its caller works on the present one.

use shredlog_store::{BackendError, Direction, FeedEntry, Limit, View};
use std::ops::Range;
use std::sync::Arc;
use tokio::task::JoinSet;

/// Many callers want one page and no more.
const FULL_PAGES_BEFORE_READING_AHEAD: usize = 2;

type Positions = Vec<Range<u64>>;

#[derive(Debug)]
pub(crate) struct Pages {
    view: Arc<dyn View>,
    reads_ahead: bool,
    /// How many of the last pages reached their limit.
    full: usize,
    /// At most one read, which ends when this is dropped.
    underway: JoinSet<(Positions, Result<Vec<FeedEntry>, BackendError>)>,
}

impl Pages {
    pub(crate) fn new(view: Arc<dyn View>) -> Self {
        Self { view, reads_ahead: false, full: 0, underway: JoinSet::new() }
    }

    pub(crate) fn reading_ahead(self) -> Self {
        Self { reads_ahead: true, ..self }
    }

    pub(crate) async fn read(
        &mut self,
        positions: Positions,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        let entries = match self.underway.join_next().await {
            // An end or a failure that was met earlier may be none now.
            Some(Ok((asked, Ok(entries)))) if asked == positions && !entries.is_empty() => entries,
            _ => self.view.feed(&positions, direction, limit).await?,
        };
        let is_full = limit.is_reached_by(entries.iter().map(|entry| &entry.value));
        self.full = if is_full { self.full + 1 } else { 0 };
        Ok(entries)
    }

    pub(crate) fn would_read_ahead(&self) -> bool {
        self.reads_ahead && self.full >= FULL_PAGES_BEFORE_READING_AHEAD
    }

    /// Starts the read that is expected next, if that is worth it.
    pub(crate) fn read_ahead(&mut self, positions: Positions, direction: Direction, limit: Limit) {
        if self.would_read_ahead() && !positions.is_empty() {
            let view = self.view.clone();
            self.underway.spawn(async move {
                let entries = view.feed(&positions, direction, limit).await;
                (positions, entries)
            });
        }
    }
}
