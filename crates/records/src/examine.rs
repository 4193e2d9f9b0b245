//! Opening what this crate stores, for the drill. What fails stops nothing else.

use crate::body::{self, Body, Read};
use crate::bundles::Bundles;
use crate::catalog::{StreamRow, is_owned_by};
use crate::snapshot::Snapshot;
use shredlog_envelope::Envelope;
use shredlog_journal::Record as Stored;
use shredlog_scopes::{Error, Examined, Scopes};
use shredlog_store::Row;

/// Opens records that are not the ledger's, and fetches those that are archived.
#[derive(Debug, Default)]
pub struct Examiner(Bundles);

impl Examiner {
    /// Answers for the first of `page`, and for as many after it as are worth fetching at once.
    pub async fn open(&mut self, scopes: &Scopes, page: &[Stored]) -> Result<Vec<Examined>, Error> {
        let tools = (&mut scopes.opener(), &mut self.0);
        let reads = body::open_page(scopes, tools, page.iter().collect(), None).await?;
        Ok(page.iter().zip(reads).map(|(stored, read)| describe(stored, read)).collect())
    }
}

fn describe(stored: &Stored, read: Result<Read, Error>) -> Examined {
    let named = Envelope::parse(stored.body()).ok().filter(|_| body::is_sealed(stored));
    let named = named.map(|envelope| envelope.scope());
    let is_foreign = named.is_some_and(|scope| !is_owned_by(stored.stream(), scope));
    let opened = read.and_then(|read| match read.record.data {
        Body::Erased(erased) => Err(erased.into()),
        Body::Dropped(at) => Err(Error::Dropped { at }),
        _ => Ok(()),
    });
    Examined { owner: named.filter(|_| !is_foreign), is_foreign, opened }
}

/// Opens the snapshot that `row` is.
pub async fn snapshot(scopes: &Scopes, row: &Row) -> Examined {
    let snapshot = Snapshot::decode(&row.value);
    let owner = snapshot.as_ref().ok().and_then(Snapshot::owner).map(|(owner, _)| owner);
    let opened = async { snapshot?.open(scopes, &mut scopes.opener(), &row.key).await.map(drop) };
    Examined { owner, is_foreign: false, opened: opened.await }
}

/// The envelope of the name in a stream's row.
pub fn sealed_name(row: &Row) -> Result<&[u8], Error> {
    Ok(StreamRow::decode(Some(&row.value))?.map_or(&[], |row| row.sealed_name))
}
