//! AUD-3. A key that is retired takes a real Vault, so the command's tests have that finding.

use crate::support::*;
use sha2::{Digest, Sha256};
use shredlog::audit::{DrillReport, Trouble};
use shredlog::testing::{Fault, MemoryStore, Sandbox};
use shredlog::{ErrorKind, Expect, Fold, Payload, ScopeId};
use shredlog_journal::Record;
use shredlog_store::{Bytes, FeedEntry, StoreObjects};
use std::sync::Arc;

#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Count(u64);

impl Fold for Count {
    type Event = Payload;
    const NAME: &'static str = "count";

    fn apply(&mut self, _: Payload) {
        self.0 += 1;
    }
}

/// Ada and Bob each have one of everything.
async fn everything() -> Result<Sandbox, shredlog::Error> {
    let sandbox = Sandbox::new().await;
    for name in [ADA, BOB] {
        let (tenant, scope) = (&sandbox.tenant, subject(name));
        tenant.write(name, "hello").await?;
        tenant.main(name).folding::<Count>().snapshot().await?;
        tenant.blobs().put(&scope, &b"a letter"[..]).await?;
        let old = tenant.blobs().put(&scope, &b"a draft"[..]).await?.address;
        tenant.blobs().expire(&scope, old, dpo(), "superseded").await?;
        tenant.values(&scope).put("status", Expect::New, "applied").await?;
    }
    Ok(sandbox)
}

async fn drill(sandbox: &Sandbox) -> DrillReport {
    sandbox.log.drill("default").await.unwrap()
}

async fn found(sandbox: &Sandbox) -> Vec<(Trouble, Option<ScopeId>, u64)> {
    drill(sandbox).await.findings.iter().map(|it| (it.kind, it.scope, it.count)).collect()
}

fn id(sandbox: &Sandbox, name: &str) -> Option<ScopeId> {
    Some(sandbox.tenant.pseudonym(&subject(name)))
}

fn parse(bytes: &[u8]) -> Record {
    Record::parse(FeedEntry { position: 1, value: bytes.to_vec().into() }).unwrap()
}

/// Changes a record's body and makes its hash fit, as a writer would have.
fn rewrite_body(sandbox: &Sandbox, position: u64, change: impl FnOnce(&mut Vec<u8>)) {
    damage(sandbox, position, |bytes| {
        let record = parse(bytes);
        let mut body = record.body().to_vec();
        change(&mut body);
        let hash = Sha256::new().chain_update(record.header()).chain_update(Sha256::digest(&body));
        *bytes = [record.header(), &hash.finalize(), &[0], &body].concat();
    });
}

/// Changes each row with this tag.
fn change_rows(sandbox: &Sandbox, tag: u8, mut change: impl FnMut(&mut Vec<u8>)) {
    sandbox.data.tamper(sandbox.tenant.name(), |rows, _| {
        for (_, value) in rows.iter_mut().filter(|(key, _)| key[0] == tag) {
            let mut bytes = value.to_vec();
            change(&mut bytes);
            *value = Bytes::from(bytes);
        }
    });
}

#[tokio::test]
async fn aud_3_everything_is_readable_or_erased_and_nothing_is_written() -> Tested {
    let sandbox = everything().await?;
    let tenant = &sandbox.tenant;
    tenant.items().put("notes", "mornings").about(&subject(ADA)).commit().await?;
    tenant.inbox().receive("bank", "1", "order", "paid").about(&subject(BOB)).commit().await?;
    tenant.main(BOB).fork("trial", 1).await?;
    tenant.hold(&subject(BOB), dpo(), "a claim").place().await?;
    let backup = sandbox.data.copy();
    tenant.forget(ADA).await?;

    for sandbox in [sandbox.clone(), Sandbox::over(backup, sandbox.keys.clone()).await] {
        let stored = dump(&sandbox.data, tenant);
        let report = drill(&sandbox).await;
        let sorts = ["records", "blobs", "tombstones", "snapshots", "values", "messages"];
        let tallies = sorts.map(|sort| (report.opened[sort].readable, report.opened[sort].erased));
        assert_eq!(tallies, [(2, 1), (1, 1), (0, 2), (1, 1), (1, 1), (1, 0)]);
        assert!(report.opened["items"].erased > 0 && report.opened["names"].erased > 0);
        assert_eq!(report.findings, []);
        assert!(report.not_checked.iter().any(|it| it.contains("columns")));
        assert!(dump(&sandbox.data, tenant) == stored);
    }
    tenant.reclaim(dpo()).await?;
    assert_eq!(found(&sandbox).await, []);
    Ok(())
}

#[tokio::test]
async fn aud_3_each_damaged_record_is_sorted_and_the_drill_goes_on() -> Tested {
    let sandbox = Sandbox::new().await;
    for name in ["1", "2", "3", "4", "5", "6", "7", "8"] {
        sandbox.tenant.write(name, "hello").await?;
    }
    sandbox.tenant.forget("7").await?;
    let anothers = parse(&stored_feed(&sandbox)[7]).body().to_vec();
    rewrite_body(&sandbox, 1, |body| body[0] = 2);
    rewrite_body(&sandbox, 2, |body| body.truncate(20));
    rewrite_body(&sandbox, 3, |body| *body.last_mut().unwrap() ^= 1);
    rewrite_body(&sandbox, 4, |body| *body = anothers);
    damage(&sandbox, 7, |record| *record.last_mut().unwrap() ^= 1);

    let report = drill(&sandbox).await;
    let mut firsts: Vec<_> = report
        .findings
        .iter()
        .map(|it| (it.first.split(' ').next_back().unwrap(), it.kind))
        .collect();
    firsts.sort();
    use Trouble::*;
    assert_eq!(
        firsts,
        [
            ("1", NewerFormat),
            ("2", UnreadableHeader),
            ("3", Altered),
            ("4", WrongScope),
            ("7", Altered)
        ]
    );
    let records = report.opened["records"];
    assert_eq!((records.readable, records.erased, records.failed), (3, 0, 5));
    Ok(())
}

#[tokio::test]
async fn aud_3_records_that_are_no_records_or_are_gone_are_found() {
    let sandbox = two_people().await;
    damage(&sandbox, 1, |record| record[0] = 2);
    sandbox.data.tamper(sandbox.tenant.name(), |_, feed| feed.remove(&2));
    let report = drill(&sandbox).await;
    let kinds: Vec<_> = report.findings.iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [Trouble::Altered, Trouble::NewerFormat]);
    assert_eq!(report.opened["records"].readable, 1);
}

#[tokio::test]
async fn aud_3_damage_to_each_sort_of_row_is_found() -> Tested {
    let sandbox = everything().await?;
    sandbox.tenant.erasure([subject("eve")], dpo(), "asked").unknown(true).run().await?;
    for (tag, sort, kind) in [
        (b'B', "blobs", Trouble::Altered),
        (b'E', "tombstones", Trouble::UnreadableTombstone),
        (b'V', "snapshots", Trouble::Altered),
        (b'N', "names", Trouble::Altered),
        (b'C', "names", Trouble::Altered),
        (b'P', "receipts", Trouble::UnreadableHeader),
        (b'a', "values", Trouble::Altered),
    ] {
        let copy = Sandbox::over(sandbox.data.copy(), sandbox.keys.clone()).await;
        change_rows(&copy, tag, |row| *row.last_mut().unwrap() ^= 1);
        let report = drill(&copy).await;
        assert!(report.opened[sort].failed > 0, "{sort}");
        assert!(report.findings.iter().all(|it| it.kind == kind), "{:?}", report.findings);
    }

    let mut is_first = true;
    let copy = two_people().await;
    change_rows(&copy, b'S', |row| {
        row.truncate(if std::mem::take(&mut is_first) { 3 } else { usize::MAX })
    });
    let records = drill(&copy).await.opened["records"];
    assert!(records.readable > 0 && records.failed > 0);
    Ok(())
}

#[tokio::test]
async fn aud_3_a_blob_under_another_scope_or_without_its_chunks_is_found() -> Tested {
    let sandbox = everything().await?;
    let elsewhere = Arc::new(StoreObjects::new(Arc::new(MemoryStore::new())));
    let log = sandbox.keys.beside(&sandbox.data).objects_in(elsewhere).open().await?;
    let findings = log.drill("default").await?.findings;
    assert_eq!(findings.iter().map(|it| it.kind).collect::<Vec<_>>(), [Trouble::Missing; 2]);

    let mut first = None;
    change_rows(&sandbox, b'B', |row| *row = first.get_or_insert(row.clone()).clone());
    let later = id(&sandbox, ADA).max(id(&sandbox, BOB));
    assert_eq!(found(&sandbox).await, [(Trouble::WrongScope, later, 1)]);
    Ok(())
}

#[tokio::test]
async fn aud_3_archived_records_are_opened_or_listed_as_not_checked() -> Tested {
    let (sandbox, folder) = (two_people().await, tempfile::tempdir()?);
    let log = sandbox.keys.beside(&sandbox.data).archive(folder.path()).open().await?;
    log.tenant("default").await?.archive().move_out(&subject(ADA), dpo()).await?;
    assert_eq!(log.drill("default").await?.opened["records"].readable, 3);
    let without = drill(&sandbox).await;
    assert_eq!((without.findings.len(), without.opened["records"].readable), (0, 1));
    assert!(without.not_checked.iter().any(|it| it.contains("archived records (2)")));

    for object in folder.path().read_dir()?.next().unwrap()?.path().read_dir()? {
        std::fs::write(object?.path().join("0"), "shredlog")?;
    }
    let findings = log.drill("default").await?.findings;
    assert_eq!(
        findings.iter().map(|it| (it.kind, it.count)).collect::<Vec<_>>(),
        [(Trouble::Altered, 2)]
    );
    Ok(())
}

#[tokio::test]
async fn aud_3_a_lost_key_is_found_behind_a_warm_cache_and_for_columns_alone() -> Tested {
    let sandbox = two_people().await;
    sandbox.tenant.columns().seal(&subject("eve"), "phone", "555").await?;
    let mut lost = [id(&sandbox, ADA), id(&sandbox, "eve")];
    lost.sort();
    let keys = sandbox.keys.slots.live_keys().into_iter();
    keys.filter(|key| lost.contains(&Some(key.scope)))
        .for_each(|key| sandbox.keys.slots.lose(&key));
    assert_eq!(sandbox.tenant.read(ADA).await?, ["a1", "a2"]);

    let found: Vec<_> =
        found(&sandbox).await.into_iter().map(|(kind, scope, _)| (kind, scope)).collect();
    assert_eq!(found, lost.map(|scope| (Trouble::KeyMissing, scope)));
    Ok(())
}

#[tokio::test]
async fn aud_3_an_erased_key_that_still_unwraps_is_found_and_the_remedy_works() -> Tested {
    use shredlog_keyring::Slots;
    let sandbox = two_people().await;
    let old = sandbox.keys.slots.copy();
    let tenant =
        old.live_keys().iter().find(|key| Some(key.scope) == id(&sandbox, ADA)).unwrap().tenant;
    sandbox.tenant.forget(ADA).await?;
    // An old ring with the newest mark, so that opening does not notice.
    old.set_applied(tenant, sandbox.keys.slots.applied(tenant).await?.unwrap()).await?;
    let mut keys = sandbox.keys.clone();
    keys.slots = old;

    let sandbox = Sandbox::over(sandbox.data, keys).await;
    assert_eq!(found(&sandbox).await, [(Trouble::ErasedButUnwraps, id(&sandbox, ADA), 1)]);
    sandbox.tenant.reconcile(&[]).await?;
    assert_eq!(found(&sandbox).await, []);
    Ok(())
}

#[tokio::test]
async fn aud_3_an_outage_at_any_step_is_an_error_and_never_a_finding() -> Tested {
    let sandbox = everything().await?;
    sandbox.tenant.forget(ADA).await?;
    for step in 0.. {
        sandbox.key_faults.set_down(false);
        sandbox.key_faults.crash_after(step, Fault::Unavailable);
        match sandbox.log.drill("default").await {
            Ok(report) => {
                assert!(report.findings.is_empty() && !sandbox.key_faults.is_down() && step > 5);
                break;
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Backend),
        }
    }
    Ok(())
}
