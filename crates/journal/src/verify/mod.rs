//! Walks the feed once, following every chain, and then compares each chain's end with its head
//! and index rows.

mod absences;
mod chains;
mod report;
mod shares;

pub use absences::Excuse;
pub use report::{Finding, Problem, Verification};

use crate::index::{HEAD_TAG, INDEX_TAG};
use crate::{BodyKind, Error, Record};
use absences::{Absences, Excuser};
use chains::{Chains, Link};
use futures_util::stream::{self, StreamExt};
use shares::Shares;
use shredlog_store::{BackendError, Direction, KeyRange, Limit, Row, View};
use std::ops::Range;
use std::sync::Arc;

/// Bounds memory to about 50 MiB. The chains of further streams wait in temporary files.
pub(crate) const STREAMS_PER_SHARE: usize = 450_000;
/// How many stretches of the feed are read and hashed at the same time.
const STRETCHES_IN_FLIGHT: usize = 8;

pub(crate) async fn verify(
    view: Arc<dyn View>,
    streams_per_share: usize,
    excuse: Excuser<'_>,
) -> Result<Verification, Error> {
    let mut report = Verification { records: view.feed_len().await?, ..Default::default() };
    let mut shares = Shares::new(streams_per_share);
    each_row(&*view, KeyRange::prefix(&[HEAD_TAG]), |head| shares.count(head)).await?;
    report.streams = shares.streams() as u64;
    for share in 0..shares.len() {
        let mut chains = Chains::new(shares.streams().min(streams_per_share), &mut report);
        match share {
            0 => walk_feed(&view, excuse, &mut chains, &mut shares).await?,
            _ => shares.take_links(share, |link| chains.follow(link))?,
        }
        each_row(&*view, shares.rows(share, INDEX_TAG), |row| chains.index_row(row)).await?;
        each_row(&*view, shares.rows(share, HEAD_TAG), |row| chains.head_row(row)).await?;
        chains.finish();
    }
    Ok(report)
}

async fn each_row(
    view: &dyn View,
    mut range: KeyRange,
    mut visit: impl FnMut(&Row),
) -> Result<(), Error> {
    while !range.is_empty() {
        view.next_page(&mut range).await?.iter().for_each(&mut visit);
    }
    Ok(())
}

/// Follows the chains of the first share, and sets the links of the others aside.
async fn walk_feed(
    view: &Arc<dyn View>,
    excuse: Excuser<'_>,
    chains: &mut Chains<'_>,
    shares: &mut Shares,
) -> Result<(), Error> {
    let (end, len) = (chains.report.records + 1, Limit::PAGE.items);
    let (mut start, mut absences) = (1, Absences::default());
    // A damaged store can claim any length, so a long gap is jumped rather than walked.
    while let Some(first) = first_position(&**view, start..end).await? {
        if first > start {
            chains.report.add(Finding::new(Problem::Removed).at(start));
        }
        let mut stretches = stream::iter((first..end).step_by(len))
            .map(|start| start..end.min(start.saturating_add(len as u64)))
            .map(|positions| tokio::spawn(read_stretch(view.clone(), positions)))
            .buffered(STRETCHES_IN_FLIGHT);
        while let Some(stretch) = stretches.next().await {
            let stretch = stretch.map_err(BackendError::unavailable)??;
            if stretch.is_gap {
                break;
            }
            start = stretch.end;
            stretch.findings.into_iter().for_each(|finding| chains.report.add(finding));
            for link in stretch.links {
                shares.set_aside(link)?.into_iter().for_each(|link| chains.follow(link));
            }
            absences.found.extend(stretch.absent);
            for record in stretch.signed {
                excuse(&record).into_iter().for_each(|it| absences.note(it, record.position()));
            }
        }
    }
    absences.report(chains.report);
    Ok(())
}

async fn first_position(view: &dyn View, within: Range<u64>) -> Result<Option<u64>, Error> {
    if within.is_empty() {
        return Ok(None);
    }
    let first = view.feed(&[within], Direction::Forward, Limit::items(1)).await?;
    Ok(first.first().map(|entry| entry.position))
}

/// What can be learnt from some feed positions without the rest.
struct Stretch {
    end: u64,
    is_gap: bool,
    links: Vec<Link>,
    findings: Vec<Finding>,
    /// The positions of records with no body, and the records that may account for such.
    absent: Vec<u64>,
    signed: Vec<Record>,
}

async fn read_stretch(view: Arc<dyn View>, positions: Range<u64>) -> Result<Stretch, Error> {
    let (mut next, end) = (positions.start, positions.end);
    let mut links = Vec::with_capacity((end - next) as usize);
    let (mut findings, mut absent, mut signed) = (Vec::new(), Vec::new(), Vec::new());
    while next < end {
        let rest = next..end;
        let entries = view.feed(&[rest], Direction::Forward, Limit::PAGE).await?;
        if entries.is_empty() {
            findings.push(Finding::new(Problem::Removed).at(next));
            break;
        }
        for entry in entries {
            if entry.position != next {
                findings.push(Finding::new(Problem::Removed).at(next));
            }
            next = entry.position + 1;
            let record = match Record::parse(entry) {
                Ok(record) => record,
                Err(finding) => {
                    findings.push(finding);
                    continue;
                }
            };
            links.push(Link::of(&record));
            absent.extend(record.absence().map(|_| record.position()));
            signed.extend((record.kind() == BodyKind::SIGNED).then_some(record));
        }
    }
    Ok(Stretch { end, is_gap: next == positions.start, links, findings, absent, signed })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Appends, Expect, Journal, StreamId};
    use shredlog_store::Store;
    use shredlog_tenancy::TenantName;
    use shredlog_testkit::MemoryStore;

    #[tokio::test]
    async fn several_shares_find_what_one_does() {
        let (store, tenant) = (MemoryStore::new(), TenantName::new("t").unwrap());
        let journal = Journal::new(Arc::new(store.clone()), tenant.clone());
        for stream in (0..60).map(|i| StreamId::new([i % 20]).unwrap()) {
            journal.append(Appends::new().add(stream, Expect::Any, ["x"])).await.unwrap();
        }
        assert!(verify(store.latest(&tenant), 3, &|_| None).await.unwrap().is_intact());

        store.tamper(&tenant, |_, feed| feed.remove(&7));
        let several = verify(store.latest(&tenant), 3, &|_| None).await.unwrap();
        assert_eq!(several.findings[0], Finding::new(Problem::Removed).at(7));
        assert_eq!(several, verify(store.latest(&tenant), 100, &|_| None).await.unwrap());
    }
}
