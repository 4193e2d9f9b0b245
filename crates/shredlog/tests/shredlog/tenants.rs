//! Erasing a whole tenant, and cascades that are too large for one commit.

use crate::holds::hold;
use crate::shelved::Shelved;
use crate::support::*;
use shredlog::testing::{Fault, Faults, Sandbox};
use shredlog::{Error, ErrorKind, Expect, MustKeep, Receipt, Scope, Shredlog};

async fn erase(log: &Shredlog) -> Result<Receipt, Error> {
    log.erase_tenant("default", dpo(), "contract ended").await
}

async fn open(sandbox: &Sandbox) -> Shredlog {
    sandbox.keys.beside(&sandbox.data).open().await.unwrap()
}

#[tokio::test]
async fn era_10_a_tenant_goes_whole_in_every_copy_and_spares_its_neighbour() -> Tested {
    let sandbox = two_people().await;
    let (warm, key) = (sandbox.reopen().await.tenant, sandbox.tenant.public_key());
    let backup = sandbox.data.copy();
    let keys_before = sandbox.keys.slots.live_keys().len();
    warm.raw_stream(&subject(ADA), "plain").clear().append(Expect::New, ["a marker"]).await?;
    let sealed = warm.columns().seal(&subject("column only"), "phone", "1").await?;
    let other = sandbox.log.tenant("other").await?;
    other.write(ADA, "o1").await?;

    let receipt = erase(&sandbox.log).await?;
    assert_eq!(receipt.verify(&key)?.kind.as_str(), "tenant");
    // Ada's, Bob's and the naming key are gone. The neighbour has made three.
    assert_eq!(sandbox.keys.slots.live_keys().len(), keys_before);
    assert!(!holds(&dump(&sandbox.data, &warm), "a marker"));
    assert_eq!(warm.read(ADA).await?, [ERASED, ERASED]);
    assert_eq!(
        kind(warm.columns().open(&subject("column only"), "phone", sealed).await),
        ErrorKind::Erased
    );
    assert_eq!(kind(warm.write("newcomer", "x").await), ErrorKind::Erased);
    assert_eq!(kind(warm.allow(&subject(ADA), dpo(), "came back").await), ErrorKind::Erased);
    for data in [&sandbox.data, &backup] {
        let builder = sandbox.keys.beside(data);
        assert_eq!(
            kind(builder.clone().open_or_create().await?.tenant("default").await),
            ErrorKind::Erased
        );
        builder.open_without_keys().await?.verify("default").await?;
    }
    assert_eq!(erase(&open(&sandbox).await).await?, receipt);
    assert_eq!(other.read(ADA).await?, ["o1"]);
    Ok(())
}

#[tokio::test]
async fn era_10_and_hld_2_a_hold_or_an_open_case_refuses_all_of_it() -> Tested {
    let sandbox = two_people().await;
    let (tenant, case) = (&sandbox.tenant, Scope::new("case", 114)?);
    let held = hold(tenant, BOB).await?;
    assert!(matches!(erase(&sandbox.log).await, Err(Error::Held { .. })));
    tenant.open_scope(&case, None, dpo()).await?;
    assert_eq!((tenant.survey().await?.live, tenant.survey().await?.blocked), (3, 2));
    tenant.release(held, dpo()).await?;
    assert_eq!(erase(&sandbox.log).await, Err(MustKeep::WhileOpen.into()));
    assert_eq!(tenant.write(ADA, "a3").await?, 3);
    assert_eq!(kind(sandbox.log.finish_tenant_erasure("default").await), ErrorKind::NotFound);
    Ok(())
}

#[tokio::test]
async fn hld_3_a_hold_or_a_new_case_that_overtakes_the_survey_wins() -> Tested {
    for is_hold in [true, false] {
        let sandbox = two_people().await;
        let (rival, log) = (sandbox.reopen().await.tenant, sandbox.log.clone());
        let mut scanning = sandbox.data_faults.pause_next("scan");
        let erasing = tokio::spawn(async move { erase(&log).await });
        scanning.reached().await;
        let mut deciding = sandbox.data_faults.pause_next("commit");
        drop(scanning);
        deciding.reached().await;
        match is_hold {
            true => drop(hold(&rival, BOB).await?),
            false => drop(
                rival
                    .raw_stream(&Scope::new("case", 1)?, "main")
                    .append(Expect::New, ["x"])
                    .await?,
            ),
        }
        drop(deciding);
        assert_eq!(kind(erasing.await?), ErrorKind::Refused);
        assert_eq!(rival.read(ADA).await?, ["a1", "a2"]);
    }
    Ok(())
}

#[tokio::test]
async fn era_4_a_tenant_is_whole_or_being_erased_or_erased_after_any_crash() -> Tested {
    for fault in [Fault::Unavailable, Fault::ReplyLost] {
        for step in 0.. {
            let (sandbox, faults) = (two_people().await, Faults::new());
            let (doomed, keys) =
                (sandbox.reopen_with(&faults).await, sandbox.keys.slots.live_keys().len());
            faults.crash_after(step, fault);
            let (result, log) = (erase(&doomed.log).await, open(&sandbox).await);
            match log.tenant("default").await {
                Ok(tenant) => assert!(result.is_err() && tenant.read(ADA).await? == ["a1", "a2"]),
                Err(Error::Incomplete(_)) => assert_eq!(kind(result), ErrorKind::Incomplete),
                Err(Error::Erased(_)) => assert_eq!(sandbox.keys.slots.live_keys().len(), keys - 3),
                Err(error) => return Err(error.into()),
            }
            erase(&log).await?;
            assert_eq!(sandbox.keys.slots.live_keys().len(), keys - 3);
            if !faults.is_down() {
                break;
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn rst_3_an_erased_tenant_stays_so_when_its_keys_or_its_data_come_back() -> Tested {
    let sandbox = two_people().await;
    let (early, keys) = (sandbox.data.copy(), sandbox.keys.copy());
    let left = keys.slots.live_keys().len() - 3;
    erase(&sandbox.log).await?;
    let revived = keys.beside(&sandbox.data).open().await?;
    assert_eq!(kind(revived.tenant("default").await), ErrorKind::Erased);
    assert_eq!(keys.slots.live_keys().len(), left);

    let restored = sandbox.keys.beside(&early).open().await?;
    assert_eq!(erase(&restored).await?.unverified().reason, "contract ended");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn era_7_a_cascade_of_any_size_goes_before_its_root() -> Tested {
    let sandbox = two_people().await;
    let (tenant, ada) = (&sandbox.tenant, subject(ADA));
    // Each name that is asked for takes room from the cascade, so this needs few edges.
    let others = Vec::from_iter((0..9_989).map(|_| subject(BOB)));
    let notes = Vec::from_iter((0..20).map(|number| Scope::new("note", number).unwrap()));
    for (note, parent) in notes.iter().zip([&ada; 10].into_iter().chain(&notes)) {
        tenant.link(note, parent, dpo()).await?;
    }
    let erasure = tenant.erasure([ada].into_iter().chain(others), dpo(), "request 17");
    let plan = erasure.plan().await?;
    assert_eq!((plan.targets.len(), plan.targets[0].more()), (7, 15));
    let held = tenant.hold(&notes[19], dpo(), "suit").place().await?.remove(0).hold.id;
    assert!(matches!(erasure.run().await, Err(Error::Held { .. })));
    tenant.release(held, dpo()).await?;

    sandbox.key_faults.fail_next("swap", Fault::Unavailable);
    assert_eq!(kind(erasure.run().await), ErrorKind::Incomplete);
    assert_eq!(tenant.deferred_erasures().await?.len(), 1);
    assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
    erasure.run().await?;
    for note in &notes {
        assert_eq!(tenant.receipts(note).await?.len(), 1);
    }
    assert!(tenant.deferred_erasures().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn era_10_the_archive_is_emptied_or_else_named_and_so_is_each_disclosure() -> Tested {
    for has_archive in [true, false] {
        let (shelved, folder) = (Shelved::over(two_people().await).await, tempfile::tempdir()?);
        let (Shelved { sandbox, tenant, .. }, ada) = (&shelved, subject(ADA));
        tenant.disclose(&ada, "the lab", dpo(), "a study").to_folder(&folder).await?;
        // This data does not know that anything was archived.
        let data = if has_archive { sandbox.data.copy() } else { sandbox.data.clone() };
        tenant.archive().move_out(&ada, dpo()).await?;
        let archive = std::sync::Arc::new(shredlog_store::StoreObjects::new(std::sync::Arc::new(
            shelved.archive.clone(),
        )));
        let builder = sandbox.keys.beside(&data);
        let log = if has_archive { builder.archive_in(archive) } else { builder }.open().await?;
        log.tenant("default").await?.reconcile(&[]).await?;
        let remains = erase(&log).await?.unverified().remains.concat();
        assert!(remains.contains("the lab") && remains.contains("was not reached") != has_archive);
        assert_eq!(shelved.with_bundles(|_| {}).await, usize::from(!has_archive));
    }
    Ok(())
}
