//! JRN-9: bulk import.

use crate::support::*;
use shredlog::testing::{Fault, Faults, Sandbox};
use shredlog::{
    BadRow, Draft, ErrorKind, FeedItem, Import, ImportRow, Name, Sensitivity, Tenant, Timestamp,
};

/// Enough for several commits.
const ROWS: u64 = 20_000;

fn row(line: u64) -> Result<ImportRow, BadRow> {
    let time = Timestamp::from_second(1_000_000 - line as i64).unwrap();
    let draft = Draft::new(line.to_string()).of_type(format!("T{}", line % 2), 1).at(time);
    let (owner, stream) = (subject(&format!("p{}", line % 5)), Name::new(line % 3).unwrap());
    Ok(ImportRow::new(line, owner, stream, draft))
}

fn import(tenant: &Tenant, rows: u64) -> Import {
    tenant.import(move || (1..=rows).map(row))
}

#[tokio::test]
async fn jrn_9_an_import_that_crashed_resumes_in_order_with_streams_types_and_times() -> Tested {
    let (sandbox, mut resumed) = (Sandbox::new().await, 0);
    for (step, fault) in (5..).step_by(3).zip([Fault::ReplyLost, Fault::Unavailable].repeat(20)) {
        let faults = Faults::new();
        let tenant = sandbox.reopen_with(&faults).await.tenant;
        faults.crash_after(step, fault);
        if let Ok(imported) = import(&tenant, ROWS).run().await {
            resumed = imported.done_before;
            break;
        }
    }
    assert!(resumed > 0);
    let (mut feed, mut line) = (sandbox.tenant.feed(), 0);
    while let page @ [_, ..] = &feed.next_page().await?[..] {
        for item in page {
            let FeedItem::Record(record) = item else { panic!() };
            line += 1;
            let draft = row(line).unwrap().draft;
            assert_eq!(**record.data.get().unwrap(), *draft.payload());
            assert_eq!((&*record.type_name, Some(record.time)), (draft.type_name(), draft.time()));
        }
    }
    assert_eq!((line, sandbox.tenant.verify().await?.streams), (ROWS, 15));
    Ok(())
}

#[tokio::test]
async fn jrn_9_a_finished_import_adds_nothing_unless_it_is_asked_again() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    let first = import(&tenant, 10).run().await?;
    assert_eq!((first.records, first.scopes, first.was_finished), (10, 5, false));
    assert!(import(&tenant, 10).run().await?.was_finished);
    assert_eq!(import(&tenant, 10).again(true).run().await?.records, 10);
    assert_eq!(tenant.verify().await?.records, 20);
    Ok(())
}

#[tokio::test]
async fn one_bad_or_erased_row_refuses_them_all() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    let with_bad_end = tenant.import(|| (1..ROWS).map(row).chain([Err(BadRow::at(ROWS, "torn"))]));
    assert!(with_bad_end.run().await.unwrap_err().to_string().contains("line 20000: torn"));
    tenant.erasure([subject("p4")], dpo(), "asked").unknown(true).run().await?;
    assert_eq!(kind(import(&tenant, 10).run().await), ErrorKind::Erased);
    assert_eq!(tenant.scopes().next_page().await?.len(), 1);

    let imported = import(&tenant, 10).skip_erased(true).run().await?;
    assert_eq!((imported.records, imported.skipped, imported.scopes), (8, 2, 4));
    Ok(())
}

#[tokio::test]
async fn rec_4_an_imported_event_loses_an_erased_partys_field_as_an_appended_one_does() -> Tested {
    #[derive(serde::Serialize, serde::Deserialize, shredlog::Event)]
    #[shredlog(version = 2)]
    struct Gift {
        to: String,
        #[shredlog(subject = to)]
        note: shredlog::Personal<String>,
    }
    let gift = |to: &str| {
        let gift = Gift { to: to.into(), note: "for you".into() };
        let row = ImportRow::event(9, subject(ADA), Name::new("gifts").unwrap(), gift)?;
        Ok(row.at(Timestamp::UNIX_EPOCH))
    };
    let tenant = Sandbox::new().await.tenant;
    let ownerless = tenant.import(move || [gift(BOB), gift("")]).run().await.unwrap_err();
    assert!(ownerless.to_string().contains("line 9"), "{ownerless}");
    tenant.import(move || [gift(BOB), gift("cleo")]).run().await?;
    tenant.forget(BOB).await?;
    let read = tenant.stream::<Gift>(&subject(ADA), "gifts").read().to_vec().await?;
    assert_eq!(Vec::from_iter(read.iter().map(|it| it.data.note.is_erased())), [true, false]);
    assert_eq!((read[0].type_version, read[0].time), (2, Timestamp::UNIX_EPOCH));
    Ok(())
}

#[tokio::test]
async fn jrn_9_rows_of_another_version_or_sensitivity_are_another_import() -> Tested {
    let (tenant, first) = (Sandbox::new().await.tenant, Draft::new("x").of_type("T", 1));
    let (newer, public) =
        (first.clone().of_type("T", 2), first.clone().classified(Sensitivity::Public));
    for draft in [first, newer, public] {
        let row =
            move || [Ok(ImportRow::new(1, subject(ADA), Name::new(1).unwrap(), draft.clone()))];
        assert!(!tenant.import(row).run().await?.was_finished);
    }
    Ok(())
}
