//! Signing a checkpoint. Each extends the last one that was kept, so no two contradict each other.

use crate::tree::{Frontier, Leaves, Source};
use crate::{Auditor, Checkpoint};
use foldhash::HashMap;
use shredlog_journal::{BodyKind, Direction, Hash, Problem, Record, StreamId};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{BackendErrorKind, Bytes, Key, Resend, Txn, row};

const LAST_ROW: Key = Key::from_static(b"o");
const ROWS_PER_COMMIT: usize = 4096;
/// Bounds memory. A stream that is forgotten is looked up again.
const MAX_STREAMS: usize = 100_000;

/// How much of the data is checked before a checkpoint is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Depth {
    /// What was appended since the last checkpoint, or everything if that costs little more.
    New,
    /// Everything. It also goes on if the copy of the last checkpoint in the data is damaged.
    All,
}

/// Signs the feed as it is now. It refuses a broken chain, a history that contradicts the last
/// checkpoint, and data that its keys know to be a copy.
pub async fn issue_checkpoint(scopes: &Scopes, depth: Depth) -> Result<Checkpoint, Error> {
    scopes.check_reconciled().await?;
    let auditor = Auditor::new(scopes.journal().clone(), scopes.public_key());
    let last = match scopes.view().get_one(LAST_ROW).await?.map(|it| decode(scopes, &it)) {
        Some(None) if depth == Depth::New => {
            return Err(Error::Unsound(
                "the data's copy of its last checkpoint was altered. Verify the data against \
                 your own copy, and then ask for a full checkpoint"
                    .into(),
            ));
        }
        last => last.flatten(),
    };
    let size = scopes.view().feed_len().await?;
    let added = size.saturating_sub(last.as_ref().map_or(0, Checkpoint::size));
    let reads_all = depth == Depth::All || size <= added.saturating_mul(16).max(4096);

    let mut frontier = Frontier::default();
    if let Some(last) = &last {
        let kept = if reads_all { None } else { auditor.rebuild(last, Source::Rows).await?.ok() };
        frontier = match kept {
            Some(kept) => kept,
            None => auditor.rebuild(last, Source::Feed).await??,
        };
    }
    if reads_all && let Some(finding) = auditor.verify(None).await?.chains.findings.first() {
        return Err(Error::Damaged(*finding));
    }

    let mut keeper = Keeper { scopes, rows: frontier.rows(), is_read_only: false };
    let (mut leaves, mut ends) = (Leaves::new(scopes.view(), frontier.size, size), Ends::default());
    while let page @ [_, ..] = &leaves.next_page().await?[..] {
        for record in page {
            if !reads_all {
                ends.follow(scopes, record).await?;
            }
            frontier.push(record, &mut keeper.rows);
        }
        if keeper.rows.len() >= ROWS_PER_COMMIT {
            keeper.commit(None).await?;
        }
    }
    let checkpoint = Checkpoint::sign(scopes, size, frontier.root());
    if last.as_ref() != Some(&checkpoint) {
        keeper.commit(Some(checkpoint.clone())).await?;
    }
    Ok(checkpoint)
}

fn decode(scopes: &Scopes, stored: &[u8]) -> Option<Checkpoint> {
    let checkpoint: Checkpoint = row::decode::<&str>("a checkpoint", stored).ok()?.parse().ok()?;
    checkpoint.check(&scopes.public_key()).is_ok().then_some(checkpoint)
}

/// The number and the hash of the last record that was read of each stream.
#[derive(Default)]
struct Ends(HashMap<StreamId, (u64, Hash)>);

impl Ends {
    /// Checks a record against its hash, and against the one before it in its stream.
    async fn follow(&mut self, scopes: &Scopes, record: &Record) -> Result<(), Error> {
        record.check_hash()?;
        if self.0.len() >= MAX_STREAMS {
            self.0.clear();
        }
        let (stream, seq) = (record.stream(), record.seq());
        let claimed = (seq.wrapping_sub(1), *record.previous_hash());
        let before = match self.0.insert(stream, (seq, *record.hash())) {
            Some(before) => Some(before),
            None if record.kind() == BodyKind::FORK => Some(claimed),
            None if seq <= 1 => Some((0, Hash::default())),
            None => {
                let earlier = scopes.journal().read(stream, Direction::Backward).await?;
                let earlier = earlier.from(seq - 1).page_len(1).next_page().await?.pop();
                earlier.map(|earlier| (earlier.seq(), *earlier.hash()))
            }
        };
        match before == Some(claimed) {
            true => Ok(()),
            false => Err(Error::Damaged(record.finding(Problem::OutOfOrder))),
        }
    }
}

/// Stores what makes the next checkpoint cheap, unless the store takes no writes.
struct Keeper<'a> {
    scopes: &'a Scopes,
    rows: Vec<(Key, Bytes)>,
    is_read_only: bool,
}

impl Keeper<'_> {
    async fn commit(&mut self, checkpoint: Option<Checkpoint>) -> Result<(), Error> {
        let (rows, scopes) = (std::mem::take(&mut self.rows), self.scopes.clone());
        if self.is_read_only {
            return Ok(());
        }
        let plan = move |txn: &mut Txn| {
            rows.iter().for_each(|(key, value)| txn.put(key.clone(), value.clone()));
            let kept = txn.get(&LAST_ROW).and_then(|stored| decode(&scopes, stored));
            if let Some(new) = &checkpoint
                && kept.is_none_or(|kept| kept.size() < new.size())
            {
                txn.put(LAST_ROW, row::encode(&new.to_string()));
            }
            Ok::<(), Error>(())
        };
        let committer = self.scopes.journal().committer();
        match committer.transact_with(Resend::Once, vec![LAST_ROW], plan).await {
            Err(Error::Backend(error)) if error.kind() == BackendErrorKind::Refused => {
                tracing::warn!(%error, "the checkpoint is not kept in the data");
                self.is_read_only = true;
                Ok(())
            }
            result => result.map(drop),
        }
    }
}
