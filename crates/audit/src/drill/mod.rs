//! Opens everything that a tenant has stored, and goes on past what fails.

mod report;

pub use report::{DrillReport, Finding, Tally, Trouble};

use report::Sorter;
use shredlog_blob::Blobs;
use shredlog_envelope::{Envelope, Place};
use shredlog_erasure::Receipt;
use shredlog_fence::Want;
use shredlog_journal::{self as journal, Record};
use shredlog_records::examine::{self, Examiner};
use shredlog_scopes::rows::{ScopeState, scope_in, tag};
use shredlog_scopes::{Act, Error, ErrorKind, Examined, LedgerEntry, Scopes};
use shredlog_state::Sort;
use shredlog_store::{Direction, KeyRange, Limit, Row};

const NEVER_CHECKED: [&str; 4] = [
    "whether the newest records were cut off or history was rewritten, which takes a checkpoint",
    "sealed columns in your own tables, apart from their keys",
    "whether a blob, a value or a receipt was removed together with its row",
    "backups of the data and of the keys, and copies made by other means",
];

/// Runs the drill. `scopes` should have an empty key cache, or a lost key can go unseen.
///
/// It fails only for what says nothing about the data, such as an outage.
pub async fn drill(scopes: &Scopes, blobs: &Blobs) -> Result<DrillReport, Error> {
    let mut drill = Drill { scopes, sorter: Sorter::default() };
    NEVER_CHECKED.into_iter().for_each(|what| drill.sorter.skip(what));
    for ring in scopes.rings().await?.iter().filter(|it| !scopes.keychain().has_ring(it)) {
        drill
            .sorter
            .skip(format!("the ring {ring:?}, which is registered and not configured here"));
    }
    drill.feed().await?;
    drill.state().await?;
    let sorts = [
        tag::BLOB,
        tag::EXPIRED_BLOB,
        tag::SNAPSHOT,
        tag::NAME,
        tag::STREAM,
        tag::RECEIPT,
        tag::SCOPE,
    ];
    for tag in sorts {
        let mut range = KeyRange::prefix(&[tag]);
        while let rows @ [_, ..] = &scopes.view().next_page(&mut range).await?[..] {
            drill.rows(blobs, rows).await?;
        }
    }
    Ok(drill.sorter.finish())
}

struct Drill<'a> {
    scopes: &'a Scopes,
    sorter: Sorter,
}

fn unowned(opened: Result<(), Error>) -> Examined {
    Examined { owner: None, is_foreign: false, opened }
}

fn at(position: u64) -> String {
    format!("the record at feed position {position}")
}

impl Drill<'_> {
    async fn feed(&mut self) -> Result<(), Error> {
        let (journal, key) = (self.scopes.journal(), self.scopes.public_key());
        let chains = shredlog_scopes::verify(journal, &key).await?;
        let (mut breaks, mut examiner) = (chains.findings, Examiner::default());
        let mut rest = 1..chains.records.saturating_add(1);
        while let entries =
            self.scopes.view().feed(&[rest.clone()], Direction::Forward, Limit::PAGE).await?
            && let Some(last) = entries.last()
        {
            rest.start = last.position + 1;
            let (mut records, mut answers) = (Vec::new(), Vec::new());
            for entry in entries {
                let position = entry.position;
                match Record::parse(entry) {
                    Ok(it) if LedgerEntry::holds(&it) => {
                        answers.push((position, "acts", unowned(self.act(&it).await)));
                    }
                    Ok(record) => records.push(record),
                    Err(it) => {
                        answers.push((position, "records", unowned(Err(Error::Damaged(it)))))
                    }
                }
            }
            let opened = records.iter().zip(self.records(&mut examiner, &records).await?);
            answers.extend(opened.map(|(record, answer)| (record.position(), "records", answer)));
            for (position, sort, answer) in answers {
                if answer.opened.as_ref().is_err_and(|it| it.kind() == ErrorKind::Integrity) {
                    breaks.retain(|it: &journal::Finding| it.position != Some(position));
                }
                self.sorter.sort(sort, answer, || at(position))?;
            }
        }
        breaks.into_iter().try_for_each(|it| self.sorter.fail("a chain", Error::Damaged(it)))
    }

    async fn act(&self, record: &Record) -> Result<(), Error> {
        let entry = LedgerEntry::verify(record, &self.scopes.public_key())?;
        let Act::Hold { id, sealed } = &entry.decision().act else { return Ok(()) };
        match self.scopes.opener().open_one(Place::new("hold", id.as_bytes()), sealed).await {
            Ok(_) | Err(Error::Erased(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// One damaged scope row fails a whole batch, which is then tried one by one.
    async fn records(
        &self,
        examiner: &mut Examiner,
        page: &[Record],
    ) -> Result<Vec<Examined>, Error> {
        let (mut answers, mut batch) = (Vec::with_capacity(page.len()), page.len());
        while let rest @ [_, ..] = &page[answers.len()..] {
            match examiner.open(self.scopes, &rest[..batch.min(rest.len())]).await {
                Ok(some) => answers.extend(some),
                Err(error) if error.kind() != ErrorKind::Integrity => return Err(error),
                Err(error) if batch == 1 => answers.push(unowned(Err(error))),
                Err(_) => batch = 1,
            }
        }
        Ok(answers)
    }

    async fn state(&mut self) -> Result<(), Error> {
        let mut envelopes = shredlog_state::envelopes(self.scopes);
        loop {
            let page = match envelopes.next_page().await {
                Ok(page) if page.is_empty() => return Ok(()),
                Ok(page) => page,
                Err(error) => {
                    self.sorter.skip("the values, items and messages after one that failed");
                    return self.sorter.fail("a value, an item or a message", error);
                }
            };
            for it in page {
                let sort = match it.sort {
                    Sort::ItemName | Sort::ItemVersion => "items",
                    Sort::Message => "messages",
                    _ => "values",
                };
                let examined =
                    Examined::new(Some(it.owner), &it.envelope.unwrap_or_default(), it.opened);
                self.sorter.sort(sort, examined, || format!("one of its {sort}"))?;
            }
        }
    }

    /// The rows all have one tag.
    async fn rows(&mut self, blobs: &Blobs, rows: &[Row]) -> Result<(), Error> {
        match rows[0].key[0] {
            tag::NAME | tag::STREAM => return self.names(rows).await,
            tag::SCOPE => return self.keys(rows).await,
            _ => {}
        }
        for row in rows {
            let address = || hex::encode(row.key.last_chunk::<32>().unwrap_or(&[0; 32]));
            match row.key[0] {
                tag::BLOB => {
                    let examined = blobs.examine(row).await;
                    self.sorter.sort("blobs", examined, || format!("the blob {}", address()))?;
                }
                tag::EXPIRED_BLOB => {
                    let place = || format!("the tombstone of the blob {}", address());
                    self.sorter.sort("tombstones", blobs.examine(row).await, place)?;
                }
                tag::SNAPSHOT => {
                    let examined = examine::snapshot(self.scopes, row).await;
                    self.sorter.sort("snapshots", examined, || "a snapshot".into())?;
                }
                _ => {
                    let key = self.scopes.public_key();
                    let opened = Receipt::read(&row.value, &key).map(drop);
                    let examined = Examined { owner: scope_in(&row.key).ok(), ..unowned(opened) };
                    self.sorter.sort("receipts", examined, || "a receipt".into())?;
                }
            }
        }
        Ok(())
    }

    async fn names(&mut self, rows: &[Row]) -> Result<(), Error> {
        fn parts(row: &Row) -> Result<(Place<'_>, &[u8]), Error> {
            Ok(match row.key[0] {
                tag::STREAM => (Place::new("stream", &row.key), examine::sealed_name(row)?),
                _ => (Place::new("name", &row.key), &row.value),
            })
        }
        let parse = |row| parts(row).and_then(|(place, it)| Ok((place, Envelope::parse(it)?)));
        let mut opener = self.scopes.opener();
        // This loads the keys in batches. If it fails, each row below says why for itself.
        let envelopes: Vec<_> = rows.iter().flat_map(parse).collect();
        if opener.open_all(&envelopes, |pass, (place, it)| pass.open(*place, it)).await.is_err() {
            opener = self.scopes.opener();
        }
        for row in rows {
            let owner = scope_in(&row.key).ok().filter(|_| row.key[0] == tag::NAME);
            let examined = match parts(row) {
                Ok((place, sealed)) => {
                    Examined::new(owner, sealed, opener.open_one(place, sealed).await.map(drop))
                }
                Err(error) => unowned(Err(error)),
            };
            self.sorter.sort("names", examined, || "the name of a scope or a stream".into())?;
        }
        Ok(())
    }

    /// Each live key must unwrap, also if only columns are sealed under it, and no erased one may.
    async fn keys(&mut self, rows: &[Row]) -> Result<(), Error> {
        let (mut fences, mut live) = (Vec::new(), Vec::new());
        for Row { key, value } in rows {
            let owner = scope_in(key).ok();
            match scope_in(key).and_then(|id| Ok((id, ScopeState::decode(Some(value))?))) {
                Ok((_, None)) => {}
                Ok((id, Some(ScopeState { fence, fingerprint, .. }))) => {
                    if fingerprint.is_some() && !fence.is_erased() {
                        live.push((id, Want::new(id, fence.revision()).sealed_under(fingerprint)));
                    }
                    fences.push((id, fence));
                }
                Err(error) => {
                    let examined = Examined { owner, ..unowned(Err(error)) };
                    self.sorter.sort("keys", examined, || "the scope's row".into())?;
                }
            }
        }
        let (keychain, (ids, wants)): (_, (Vec<_>, _)) =
            (self.scopes.keychain(), live.into_iter().unzip());
        for (id, key) in ids.into_iter().zip(keychain.to_open(wants).await) {
            let examined =
                Examined { owner: Some(id), ..unowned(key.map(drop).map_err(Error::from)) };
            self.sorter.sort("keys", examined, || "its key".into())?;
        }
        match keychain.survivors(&fences).await {
            Ok(survivors) => survivors.into_iter().for_each(|(scope, ring)| {
                let place = || format!("its key in the ring {ring:?}");
                let cause = "it was erased, and the ring still has it";
                self.sorter.add(Trouble::ErasedButUnwraps, Some(scope), place, cause);
            }),
            Err(error) => {
                self.sorter.fail("the register", error.into())?;
                self.sorter.skip("whether the erased keys beside a damaged entry still unwrap");
            }
        }
        Ok(())
    }
}
