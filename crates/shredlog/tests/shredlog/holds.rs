//! Legal holds.

use crate::support::*;
use shredlog::testing::Sandbox;
use shredlog::{Actor, CaseVariants, Error, ErrorKind, Expect, HoldId, Marks, Tenant};

pub(crate) async fn hold(tenant: &Tenant, name: &str) -> Result<HoldId, Error> {
    Ok(tenant.hold(&subject(name), dpo(), "Smith v. Ada").place().await?[0].hold.id)
}

/// A record of `owner` with a field of `party`.
async fn mention(tenant: &Tenant, owner: &str, party: &str) -> Result<(), Error> {
    let stream = tenant.raw_stream(&subject(owner), "notes").marks(Marks::new().field("v", "of")?);
    stream.append(Expect::Any, [format!(r#"{{"v":1,"of":"{party}"}}"#)]).await.map(drop)
}

#[tokio::test]
async fn hld_1_and_hld_4_each_hold_is_released_alone_and_its_record_outlives_its_reason() -> Tested
{
    let Sandbox { tenant, data, .. } = two_people().await;
    let counsel = Actor::authenticated("counsel");
    assert_eq!(kind(tenant.hold(&subject(ADA), dpo(), " ").place().await), ErrorKind::Invalid);
    let first =
        tenant.hold(&subject(ADA), counsel.clone(), "Smith v. Ada").place().await?.remove(0).hold;
    let second = hold(&tenant, ADA).await?;
    assert!(!holds(&dump(&data, &tenant), "Smith"));

    let released = tenant.release(first.id, dpo()).await?;
    assert_eq!(tenant.release(first.id, counsel.clone()).await?, released);
    assert_eq!(tenant.holds().await?.iter().map(|it| it.id).collect::<Vec<_>>(), [second]);
    assert_eq!(tenant.forget(ADA).await, Err(Error::Held { by: first.scope }));
    tenant.release(second, dpo()).await?;
    tenant.forget(ADA).await?;

    let kept = tenant.hold_history().await?.remove(0);
    assert_eq!((kept.placed.0, kept.released.unwrap().0, kept.details), (counsel, dpo(), None));
    assert_eq!(first.details, Some((subject(ADA), "Smith v. Ada".into())));
    assert_eq!(kind(tenant.release(HoldId::from_bytes([0; 8]), dpo()).await), ErrorKind::NotFound);
    Ok(())
}

#[tokio::test]
async fn hld_2_and_hld_6_a_hold_stops_every_path_to_its_data_and_nothing_is_half_done() -> Tested {
    let Sandbox { tenant, data, .. } = two_people().await;
    mention(&tenant, ADA, "her-doctor").await?;
    mention(&tenant, "her-employer", ADA).await?;
    tenant.write("her-family", "f").await?;
    tenant.link(&subject(ADA), &subject("her-family"), dpo()).await?;
    tenant.link(&subject("her-purpose"), &subject(ADA), dpo()).await?;
    mention(&tenant, "her-purpose", "its-party").await?;
    let blob = tenant.blobs().put(&subject("her-purpose"), &b"scan"[..]).await?.address;
    let (id, held) =
        (hold(&tenant, ADA).await?, Err(Error::Held { by: tenant.pseudonym(&subject(ADA)) }));

    let stored = dump(&data, &tenant);
    for name in [ADA, "her-doctor", "her-employer", "her-family", "her-purpose", "its-party"] {
        let both = tenant.erasure([BOB, name].map(subject), dpo(), "asked");
        assert_eq!(both.run().await.map(drop), held, "{name}");
    }
    assert_eq!(
        tenant.blobs().expire(&subject("her-purpose"), blob, dpo(), "old").await.map(drop),
        held
    );
    assert!(dump(&data, &tenant) == stored);

    tenant.write(ADA, "a hold stops no write").await?;
    tenant.forget(BOB).await?;
    tenant.release(id, dpo()).await?;
    Ok(tenant.forget("her-doctor").await.map(drop)?)
}

#[tokio::test]
async fn hld_3_whatever_makes_a_hold_reach_a_scope_stops_an_erasure_that_is_under_way() -> Tested {
    for change in ["hold", "neighbour's hold", "link", "edge"] {
        let sandbox = two_people().await;
        let (other, eraser) = (sandbox.reopen().await.tenant, sandbox.tenant.clone());
        match change {
            "neighbour's hold" => mention(&other, BOB, ADA).await?,
            "link" | "edge" => drop(hold(&other, BOB).await?),
            _ => {}
        }
        let mut pause = sandbox.data_faults.pause_next("commit");
        let erasure =
            tokio::spawn(async move { eraser.erase(&subject(ADA), dpo(), "asked").await });
        pause.reached().await;
        match change {
            "hold" => drop(hold(&other, ADA).await?),
            "neighbour's hold" => drop(hold(&other, BOB).await?),
            "link" => mention(&other, BOB, ADA).await?,
            _ => drop(other.link(&subject(ADA), &subject(BOB), dpo()).await?),
        }
        drop(pause);
        assert!(matches!(erasure.await?, Err(Error::Held { .. })), "{change}");
        assert_eq!(other.read(ADA).await?, ["a1", "a2"]);
    }
    Ok(())
}

#[tokio::test]
async fn hld_3_a_hold_that_an_erasure_overtakes_is_told() -> Tested {
    let sandbox = two_people().await;
    mention(&sandbox.tenant, BOB, ADA).await?;
    let (other, mut pause) =
        (sandbox.reopen().await.tenant, sandbox.data_faults.pause_next("commit"));
    let tenant = sandbox.tenant.clone();
    let placing = tokio::spawn(async move { hold(&tenant, ADA).await });
    pause.reached().await;
    other.forget(ADA).await?;
    drop(pause);
    assert_eq!(kind(placing.await?), ErrorKind::Erased);

    let placed = other.hold(&subject(BOB), dpo(), "a suit").place().await?;
    assert_eq!(placed[0].too_late_for, [other.pseudonym(&subject(ADA))]);
    Ok(())
}

#[tokio::test]
async fn hld_5_holds_and_releases_after_a_backup_bind_when_it_is_restored() -> Tested {
    let sandbox = two_people().await;
    let (tenant, blob) =
        (&sandbox.tenant, sandbox.tenant.blobs().put(&subject(ADA), &b"scan"[..]).await?);
    let (released, backup) = (hold(tenant, BOB).await?, sandbox.data.copy());
    hold(tenant, ADA).await?;
    tenant.release(released, dpo()).await?;
    tenant.release(hold(tenant, BOB).await?, dpo()).await?;

    let restored = Sandbox::over(backup, sandbox.keys.clone()).await.tenant;
    assert_eq!(restored.forget(ADA).await, Err(Error::NotReconciled));
    assert_eq!(
        restored.blobs().expire(&subject(ADA), blob.address, dpo(), "old").await,
        Err(Error::NotReconciled)
    );
    assert_eq!(restored.reconcile(&[]).await?.other_acts, 4);
    assert_eq!(restored.holds().await?, tenant.holds().await?);
    assert!(matches!(restored.forget(ADA).await, Err(Error::Held { .. })));
    Ok(restored.forget(BOB).await.map(drop)?)
}

#[tokio::test]
async fn hld_6_unknown_names_and_case_variants_are_taken_as_in_erasure() -> Tested {
    let tenant = two_people().await.tenant;
    assert_eq!(kind(hold(&tenant, "later").await), ErrorKind::NotFound);
    tenant.hold(&subject("later"), dpo(), "a suit").unknown(true).place().await?;
    tenant.write("later", "l1").await?;
    assert!(matches!(tenant.forget("later").await, Err(Error::Held { .. })));
    assert_eq!(tenant.holds().await?[0].details, Some((subject("later"), "a suit".into())));

    tenant.write("BOB@example.org", "loud").await?;
    assert_eq!(hold(&tenant, BOB).await, Err(Error::CaseVariants { count: 1 }));
    let both = tenant.hold(&subject(BOB), dpo(), "a suit").case_variants(CaseVariants::Include);
    assert_eq!(both.place().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn hld_1_a_scope_whose_acts_are_full_takes_no_hold_and_is_still_released_and_erased() -> Tested
{
    let (Sandbox { tenant, .. }, mut placed) = (&two_people().await, Vec::new());
    let refusal = loop {
        match hold(tenant, ADA).await {
            Ok(id) => placed.push(id),
            Err(refusal) => break refusal,
        }
        assert!(placed.len() < 1000);
    };
    assert!(refusal.to_string().contains("96 KiB"), "{refusal}");
    assert!((140..=170).contains(&placed.len()), "{}", placed.len());
    for id in placed {
        tenant.release(id, dpo()).await?;
    }
    Ok(tenant.forget(ADA).await.map(drop)?)
}
