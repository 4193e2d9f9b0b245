//! What the bare store takes to move bytes, with no cipher, hash or index.

use crate::place::Place;
use anyhow::Result;
use shredlog::TenantName;
use shredlog_store::{Batch, Bytes, Direction, Limit};
use std::fmt;
use std::time::{Duration, Instant};

const ENTRY_LEN: usize = 512;
const PAGE: usize = 1000;
const CALLS: u32 = 100;

/// The time of a call, and what each entry adds to it.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    call: Duration,
    entry: Duration,
}

pub(crate) struct Floor {
    pub(crate) write: Cost,
    pub(crate) read: Cost,
}

impl Cost {
    async fn of(call: impl AsyncFn(usize) -> Result<()>) -> Result<Self> {
        let time = async |entries| {
            let began = Instant::now();
            for _ in 0..CALLS {
                call(entries).await?;
            }
            anyhow::Ok(began.elapsed() / CALLS)
        };
        let (page, call) = (time(PAGE).await?, time(1).await?);
        Ok(Self { call, entry: page.saturating_sub(call) / PAGE as u32 })
    }

    /// The seconds for `calls` in a row that move `units` of `len` bytes. None counts as less than an entry.
    pub(crate) fn seconds(self, calls: usize, units: usize, len: usize) -> f64 {
        let entries = (units * len.div_ceil(ENTRY_LEN).max(1)) as f64;
        self.call.as_secs_f64() * calls as f64 + self.entry.as_secs_f64() * entries
    }
}

impl Floor {
    pub(crate) async fn measure(place: &Place) -> Result<Self> {
        let (store, tenant) = (place.store().await?, TenantName::new("floor")?);
        let (entry, view) = (Bytes::from(vec![7; ENTRY_LEN]), store.latest(&tenant));
        let write = Cost::of(async |entries| {
            let batch = Batch { feed: vec![entry.clone(); entries], ..Batch::default() };
            Ok(store.commit(&tenant, batch).await.map(drop)?)
        });
        let read = Cost::of(async |entries| {
            let positions = 1..1 + entries as u64;
            Ok(view.feed(&[positions], Direction::Forward, Limit::PAGE).await.map(drop)?)
        });
        Ok(Self { write: write.await?, read: read.await? })
    }
}

impl fmt::Display for Floor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { write, read } = self;
        write!(
            f,
            "The bare store takes {:.1?} for a commit and {:.1?} for a read. {ENTRY_LEN} bytes add {:.1?} and {:.1?}.",
            write.call, read.call, write.entry, read.entry
        )
    }
}
