//! Counting the open streams, for a quota.
//!
//! Opening and closing change the count in their own commits. An erasure visits no stream and waits
//! for no quota, so what it frees is found by counting again, when the room is needed.

use super::StreamRow;
use shredlog_envelope::{Envelope, random_bytes};
use shredlog_journal::{Head, StreamId};
use shredlog_scopes::quota::Meter;
use shredlog_scopes::rows::{ScopeState, scope_key, tag};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{KeyRange, Resend, Txn, View};
use shredlog_tenancy::{Revision, ScopeId};

/// Whether the owner with this row still has the life that a stream was last written in.
fn is_live(owner: Option<&[u8]>, revision: Revision) -> Result<bool, Error> {
    Ok(ScopeState::decode(owner)?.is_some_and(|it| it.fence.erasure_of(revision).is_none()))
}

/// Gives back the place of a stream that is being closed. An erased one's may be back already.
pub(crate) fn release(txn: &mut Txn, owner: ScopeId, revision: Revision) -> Result<(), Error> {
    let was_open = is_live(txn.get(&scope_key(owner)), revision)?;
    Meter::update(txn, |meter| {
        meter.open_streams -= i64::from(was_open && meter.quota.open_streams.is_some());
        Ok(())
    })
}

/// Makes the count exact, beside writers. It reads every stream's row, unless the tenant has no such
/// quota, or its ledger has not grown since the last count.
pub async fn count_open_streams(scopes: &Scopes) -> Result<(), Error> {
    let committer = scopes.journal().committer();
    let snapshot = committer.snapshot().await?;
    let rows = snapshot.get(&[Meter::KEY, Head::key(StreamId::new("ledger")?)]).await?;
    let ledger = Some(Head::decode(rows[1].as_deref())?.version());
    let is_due = |it: &Meter| it.quota.open_streams.is_some() && it.counted_at != ledger;
    let Some(seen) = Meter::decode(rows[0].as_deref())?.filter(is_due) else { return Ok(()) };
    let open = count(&*snapshot).await?;
    drop(snapshot);
    let correct = move |txn: &mut Txn| {
        Meter::update(txn, |meter| {
            if meter.turn == seen.turn {
                meter.open_streams += open - seen.open_streams;
                (meter.counted_at, meter.turn) = (ledger, u64::from_be_bytes(random_bytes()));
            }
            Ok(())
        })
    };
    committer.transact_with(Resend::Once, vec![Meter::KEY], correct).await.map(drop)
}

async fn count(snapshot: &dyn View) -> Result<i64, Error> {
    let (mut range, mut open) = (KeyRange::prefix(&[tag::STREAM]), 0);
    while let rows @ [_, ..] = &snapshot.next_page(&mut range).await?[..] {
        let (mut owners, mut revisions) = (Vec::new(), Vec::new());
        for row in rows {
            if let Some(row) = StreamRow::decode(Some(&row.value))?.filter(|row| !row.is_closed) {
                owners.push(scope_key(Envelope::parse(row.sealed_name)?.scope()));
                revisions.push(row.revision);
            }
        }
        for (owner, revision) in snapshot.get(&owners).await?.iter().zip(revisions) {
            open += i64::from(is_live(owner.as_deref(), revision)?);
        }
    }
    Ok(open)
}
