//! Walks over every envelope that this crate stores for a tenant.

use crate::Sort;
use crate::sealed::{Body, Sealed, whose};
use crate::walk::{Opened, Walk};
use shredlog_scopes::{Error, Freed, Scopes};
use shredlog_store::{Bytes, Key, KeyRange, Resend, Row, Txn};
use shredlog_tenancy::{Revision, ScopeId};

fn every_row(sort: Sort) -> KeyRange {
    KeyRange::prefix(&[sort.tag()])
}

/// One row, and how opening it went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Examined {
    /// The row's key, which holds no name.
    pub key: Key,
    /// What it is.
    pub sort: Sort,
    /// The scope that it must be sealed under.
    pub owner: ScopeId,
    /// The envelope, unless it was reclaimed or the row is unreadable.
    pub envelope: Option<Bytes>,
    /// An envelope of another scope than `owner` fails as not authentic.
    pub opened: Result<(), Error>,
}

/// Opens every value, item and message of the tenant.
pub fn envelopes(scopes: &Scopes) -> Envelopes {
    Envelopes(Walk::over(scopes, Sort::ALL.into_iter().map(every_row)))
}

/// See [`envelopes`].
#[derive(Debug)]
pub struct Envelopes(Walk);

impl Envelopes {
    /// The next rows. Empty at the end. A row that does not open stops nothing.
    pub async fn next_page(&mut self) -> Result<Vec<Examined>, Error> {
        self.0.next_page(examine).await
    }
}

fn examine((Row { key, value }, opened): Opened<'_>) -> Result<Examined, Error> {
    let envelope = match Sealed::decode(value).map(|sealed| sealed.body) {
        Ok(Body::Envelope(bytes)) => Some(value.slice_ref(bytes)),
        _ => None,
    };
    let (sort, owner) = whose(key)?;
    Ok(Examined { key: key.clone(), sort, owner, envelope, opened: opened.map(drop) })
}

/// Deletes the envelopes of lives that are erased. Reads of them still answer that they are.
///
/// It needs no clearance, since the erasure had one. A life counts as erased only if the data and
/// the register both say so, and a row that cannot be read is left for the drill to find.
pub async fn reclaim(scopes: &Scopes) -> Result<Freed, Error> {
    scopes.check_reconciled().await?;
    let mut all = Freed::default();
    for mut range in Sort::ALL.map(every_row) {
        while let rows @ [_, ..] = &scopes.view().next_page(&mut range).await?[..] {
            let stubs = stubs_for(scopes, rows).await?;
            if !stubs.is_empty() {
                let Freed { count, bytes } = replace(scopes, stubs).await?;
                all = Freed { count: all.count + count, bytes: all.bytes + bytes };
            }
        }
    }
    Ok(all)
}

/// Each row whose life is erased, with what takes its place.
async fn stubs_for(scopes: &Scopes, rows: &[Row]) -> Result<Vec<(Row, Bytes)>, Error> {
    let life = |row: &Row| -> Option<(ScopeId, Revision)> {
        let owner = whose(&row.key).ok()?.1;
        Some((owner, Sealed::decode(&row.value).ok()?.envelope(owner).ok()??.revision()))
    };
    let lives: Vec<_> = rows.iter().filter_map(|row| Some((row, life(row)?))).collect();
    let dead = scopes.dead_lives(lives.iter().map(|(_, (owner, _))| *owner)).await?;
    let mut stubs = Vec::new();
    for (row, (owner, revision)) in lives {
        if dead.has(owner, revision) {
            let stub = Sealed { body: Body::Reclaimed(revision), ..Sealed::decode(&row.value)? };
            stubs.push((row.clone(), stub.encode()));
        }
    }
    Ok(stubs)
}

async fn replace(scopes: &Scopes, stubs: Vec<(Row, Bytes)>) -> Result<Freed, Error> {
    let reads = stubs.iter().map(|(row, _)| row.key.clone()).collect();
    let plan = move |txn: &mut Txn| {
        let mut done = Freed::default();
        for (Row { key, value }, stub) in &stubs {
            // The scope's next life may have written this value since.
            if txn.get(key) == Some(value) {
                txn.put(key.clone(), stub.clone());
                done.add(value.len().saturating_sub(stub.len()) as u64);
            }
        }
        Ok::<_, Error>(done)
    };
    Ok(scopes.journal().committer().transact_with(Resend::Once, reads, plan).await?.value)
}
