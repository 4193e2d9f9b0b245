//! One person's data: the report, the export, and disclosures.

use crate::shelved::*;
use crate::support::*;
use shredlog::testing::Sandbox;
use shredlog::{Error, ErrorKind, Expect, Marks, Policy, Rule, Scope, Since, Tenant};
use std::path::Path;

/// Ada has something of every sort. Whatever is Bob's says "his".
async fn filled() -> Result<Shelved, Box<dyn std::error::Error>> {
    let (shelved, account) = Shelved::with_account().await;
    let (tenant, ada, bob) = (&shelved.tenant, subject(ADA), subject(BOB));
    pay(&account, BOB, "his memo").await?;
    account.folding::<Memos>().snapshot().await?;
    account.compact(dpo()).await?;
    tenant
        .raw_stream(&ada, "../../escape")
        .append(Expect::New, [&b"hers: text"[..], b"\xff", b"{\"a\": 1.0}"])
        .await?;
    let marks = Marks::new().field("$.guests[*]", "@.who")?.field("$.guests[*].note", "$.about")?;
    let party = format!(
        r#"{{"host":"his","about":"{ADA}","guests":[{{"who":"{ADA}","diet":"hers: diet"}},{{"who":"cleo","diet":"his","note":"hers: note"}}]}}"#
    );
    tenant.main(BOB).marks(marks).append(Expect::New, [party, r#"{"his":1}"#.into()]).await?;
    tenant.blobs().put(&ada, &b"hers: blob"[..]).await?;
    tenant.values(&ada).put("/etc/passwd", Expect::New, "hers: value").await?;
    tenant.items().put("notes", "hers: item").about(&ada).commit().await?;
    tenant.items().put("both", "hers and his").about(&ada).about(&bob).commit().await?;
    tenant.inbox().receive("bank", "1", "order", "hers: message").about(&ada).commit().await?;
    let purpose = Scope::new("marketing", "ada")?;
    tenant.link(&purpose, &ada, dpo()).await?;
    tenant.raw_stream(&purpose, "main").append(Expect::New, ["hers: purpose"]).await?;
    Ok(shelved)
}

fn check_files(folder: &Path) {
    let text = String::from_utf8(files(folder)).unwrap().replace("this", "").replace("This", "");
    for hers in ["text", "diet", "note", "blob", "value", "item", "message", "purpose"] {
        assert!(text.contains(&format!("hers: {hers}")), "{hers} is missing");
    }
    assert!(!text.contains("his") && !text.contains("cleo") && !text.contains("m1"), "{text}");
    assert!(text.contains(r#""data":{"a": 1.0}"#) && text.contains(r#"{"$base64":"/w=="}"#));
}

#[tokio::test]
async fn out_4_the_report_lists_every_sort_of_data_and_writes_nothing() -> Tested {
    let Shelved { sandbox, tenant, .. } = filled().await?;
    tenant.write("Ada@example.org", "another").await?;
    tenant.copies().register("search", dpo()).await?;
    let before = dump(&sandbox.data, &tenant);
    let report = tenant.subject_report(&subject(ADA)).await?;
    assert_eq!(dump(&sandbox.data, &tenant), before);

    assert!(report.not_covered[0].starts_with("Backups") && !report.cut_short);
    assert_eq!(
        (&report.case_variants[..], &*report.copies[0].name),
        (&["subject:Ada@example.org".to_owned()][..], "search")
    );
    let own = &report.scopes[0];
    assert_eq!(
        Vec::from_iter(own.streams.iter().map(|it| (it.version, it.snapshots))),
        [(3, 0), (5, 1)]
    );
    assert_eq!(
        (own.archived_records, own.fields_in[0].owner),
        (4, tenant.pseudonym(&subject(BOB)))
    );
    let held =
        report.scopes.iter().flat_map(|scope| scope.held.iter().map(|it| (it.sort, scope.shared)));
    let mut held = Vec::from_iter(held);
    held.sort();
    assert_eq!(
        held,
        [("blob", false), ("item", false), ("item", true), ("message", false), ("value", false)]
    );
    assert!(matches!(
        tenant.subject_report(&subject("ADA@example.org")).await,
        Err(Error::CaseVariants { count: 2 })
    ));
    Ok(())
}

#[tokio::test]
async fn out_4_a_report_says_when_it_was_cut_short() -> Tested {
    let Sandbox { tenant, .. } = two_people().await;
    let claim = |batch: shredlog::Batch, number| {
        batch.claim(&Scope::new("order", number).unwrap(), &subject(ADA))
    };
    (0..50_000).fold(tenant.batch(), claim).commit().await?;
    let report = tenant.subject_report(&subject(ADA)).await?;
    assert!(report.cut_short && report.not_covered.last().unwrap().contains("cut short"));
    Ok(())
}

#[tokio::test]
async fn out_5_an_export_has_all_that_is_hers_and_nothing_of_others() -> Tested {
    let (Shelved { tenant, .. }, outer) = (filled().await?, tempfile::tempdir()?);
    let folder = outer.path().join("out");
    let done = tenant.subject_export(&subject(ADA), &folder).await?;
    assert_eq!([done.records, done.fields, done.blobs, done.values], [9, 1, 1, 3]);
    check_files(&folder);
    assert_eq!(outer.path().read_dir()?.count(), 1);
    assert_eq!(kind(tenant.subject_export(&subject(ADA), &folder).await), ErrorKind::Invalid);
    check_files(&folder);

    tenant.forget(ADA).await?;
    assert_eq!(
        kind(tenant.subject_export(&subject(ADA), outer.path().join("late")).await),
        ErrorKind::Erased
    );
    Ok(())
}

#[tokio::test]
async fn out_5_finding_her_fields_in_a_long_stream_reads_little_of_it() -> Tested {
    let (Sandbox { tenant, data_faults, .. }, folder) = (two_people().await, tempfile::tempdir()?);
    let row = |number: usize| {
        format!(r#"{{"who":"{}","n":{number}}}"#, if number % 9000 == 7 { ADA } else { BOB })
    };
    let shared = tenant.main("shop").marks(Marks::new().field("n", "who")?);
    for start in [0, 10_000] {
        shared.append(Expect::Any, (start..start + 10_000).map(row)).await?;
    }
    let before = data_faults.count("feed");
    assert_eq!(tenant.subject_export(&subject(ADA), &folder).await?.fields, 3);
    assert_eq!(data_faults.count("feed") - before, 4);
    assert!(holds(&files(folder.path()), r#"{"$withheld":true,"except":[18007]}"#));
    Ok(())
}

async fn remains(tenant: &Tenant, scope: &Scope) -> Vec<String> {
    let mut remains = tenant.receipts(scope).await.unwrap()[0].unverified().remains.clone();
    remains.retain(|it| it.starts_with("Disclosure "));
    remains
}

#[tokio::test]
async fn out_3_an_erasure_names_each_disclosure_and_reaches_a_sealed_one() -> Tested {
    let (Shelved { sandbox, tenant, .. }, folder, ada) =
        (filled().await?, tempfile::tempdir()?, subject(ADA));
    let (path, backup) = (|name| folder.path().join(name), sandbox.data.copy());
    assert_eq!(
        kind(tenant.disclose(&ada, ADA, dpo(), "request").to_folder(path("no")).await),
        ErrorKind::Invalid
    );
    let (plain, _) =
        tenant.disclose(&ada, "the court", dpo(), "order 9").to_folder(path("court")).await?;
    tenant.disclose(&ada, "auditors", dpo(), "audit").to_sealed_file(path("sealed")).await?;
    assert_eq!(
        kind(tenant.disclose(&ada, "x", dpo(), "y").to_sealed_file(path("sealed")).await),
        ErrorKind::Invalid
    );
    assert_eq!((&*plain.recipient, &plain.sender, plain.is_sealed), ("the court", &dpo(), false));
    assert!(!holds(&files(&path("sealed")), "hers"));
    tenant.open_package(path("sealed"), path("opened")).await?;
    [path("court"), path("opened")].iter().for_each(|folder| check_files(folder));
    let sealed = files(&path("sealed"));
    std::fs::write(path("cut"), &sealed[..sealed.len() - 1])?;
    assert_eq!(kind(tenant.open_package(path("cut"), path("no")).await), ErrorKind::Integrity);

    // They are on the record even if the data is restored from before them.
    let tenant = Sandbox::over(backup, sandbox.keys.clone()).await.tenant;
    tenant.reconcile(&[]).await?;
    let purpose = Scope::new("marketing", "ada")?;
    assert_eq!(tenant.erase(&purpose, dpo(), "opted out").await?.unverified().disclosures.len(), 2);
    assert!(remains(&tenant, &purpose).await.concat().contains("no longer gives"));
    tenant.open_package(path("sealed"), path("partly")).await?;
    let partly = files(&path("partly"));
    assert!(
        holds(&partly, "hers: item") && !holds(&partly, "purpose") && !holds(&partly, "marketing")
    );
    tenant.forget(ADA).await?;
    let named = remains(&tenant, &ada).await.concat();
    assert!(
        named.contains("\"the court\" (in the clear") && named.contains("no longer opens"),
        "{named}"
    );
    assert_eq!(kind(tenant.open_package(path("sealed"), path("no")).await), ErrorKind::Erased);
    assert_eq!(folder.path().read_dir()?.count(), 5);
    Ok(())
}

#[tokio::test]
async fn out_3_a_retention_pass_names_the_disclosures_of_what_it_erases() -> Tested {
    let (Sandbox { tenant, .. }, folder, ada) =
        (two_people().await, tempfile::tempdir()?, subject(ADA));
    tenant.close_scope(&ada, None, dpo()).await?;
    tenant.disclose(&ada, "the court", dpo(), "order 9").to_folder(&folder).await?;
    let policy = Policy::new([Rule::erase("subject".parse()?, "0d".parse()?, Since::Closing)])?;
    assert_eq!(tenant.retention().rules(policy.clone()).plan().await?.disclosures, 1);
    assert_eq!(tenant.retention().rules(policy).apply(dpo(), "old").await?.disclosures, 1);
    assert_eq!(remains(&tenant, &ada).await.len(), 1);
    Ok(())
}
