//! Acts that must not reach the ledger.

use crate::holds::hold;
use crate::support::*;
use shredlog::testing::{Fault, MemoryStore, Sandbox};
use shredlog::{Actor, Error, ErrorKind, Kind, Policy, Receipt, Scope, Waiting};
use std::sync::Arc;

#[tokio::test]
async fn era_5_no_act_keeps_a_name_in_its_actor_or_its_reason() -> Tested {
    let (Sandbox { tenant, data, .. }, folder) = (two_people().await, tempfile::tempdir()?);
    let (ada, order) = (subject(ADA), Scope::new("order", "A-170017")?);
    tenant.batch().claim(&order, &ada).commit().await?;
    tenant.inbox().receive("bank", "msg-170017", "order", "paid").commit().await?;
    tenant.write("family", "f").await?;
    tenant.link(&subject("daughter"), &subject("family"), dpo()).await?;
    tenant.forget(BOB).await?;
    let (held, stored) = (hold(&tenant, ADA).await?, dump(&data, &tenant));

    let refusals = [
        kind(tenant.allow(&subject(BOB), dpo(), BOB).await),
        kind(tenant.free_alias(&order, dpo(), "reissued A-170017").await),
        kind(tenant.release(held, Actor::asserted(ADA)).await),
        kind(tenant.link(&subject("family"), &ada, Actor::asserted(ADA)).await),
        kind(tenant.disclose(&ada, "the lab", dpo(), ADA).to_folder(&folder).await),
        kind(tenant.message_erasure("bank", "msg-170017", dpo(), "about msg-170017").await),
        // The shortest name that tells, and the name of a scope that goes with it.
        kind(tenant.erase(&subject("family"), dpo(), "the family asked").await),
        kind(tenant.erase(&subject("family"), dpo(), "the daughter asked").await),
    ];
    assert_eq!(refusals, [ErrorKind::Invalid; 8]);
    assert!(dump(&data, &tenant) == stored);
    Ok(())
}

#[tokio::test]
async fn ten_8_and_era_5_an_alias_that_is_claimed_again_is_a_name_of_the_new_life() -> Tested {
    let (tenant, ada) = (two_people().await.tenant, subject(ADA));
    let order = Scope::new("order", "A-170017")?;
    for _life in 1..=2 {
        for alias in [&order, &order, &ada] {
            tenant.batch().claim(alias, &ada).commit().await?;
        }
        assert_eq!(tenant.names(&ada).await?, [order.clone(), ada.clone()]);
        assert_eq!(kind(tenant.erase(&ada, dpo(), "about A-170017").await), ErrorKind::Invalid);
        tenant.forget(ADA).await?;
        tenant.allow(&ada, dpo(), "came back").await?;
    }
    Ok(())
}

#[tokio::test]
async fn hld_3_and_era_9_nothing_is_promised_of_a_scope_that_is_erased_or_unknown() -> Tested {
    let Sandbox { tenant, data, .. } = two_people().await;
    let [ada, bob, typo] = [ADA, BOB, "typo"].map(subject);
    tenant.forget(ADA).await?;
    let stored = dump(&data, &tenant);

    assert_eq!(kind(tenant.hold(&ada, dpo(), "a suit").place().await), ErrorKind::Erased);
    assert_eq!(kind(tenant.link(&ada, &bob, dpo()).await), ErrorKind::Erased);
    assert_eq!(kind(tenant.link(&bob, &bob, dpo()).await), ErrorKind::Invalid);
    assert_eq!(kind(tenant.allow(&typo, dpo(), "came back").await), ErrorKind::NotFound);
    let deferral = tenant.erasure([typo], dpo(), "asked");
    assert_eq!(kind(deferral.run_or_defer(Waiting::WhileBlocked).await), ErrorKind::NotFound);
    assert!(dump(&data, &tenant) == stored);
    Ok(())
}

#[tokio::test]
async fn rst_2_restored_data_takes_no_act_and_deletes_nothing() -> Tested {
    let (live, [ada, bob]) = (two_people().await, [ADA, BOB].map(subject));
    live.tenant.copies().register("search", dpo()).await?;
    let backup = live.data.copy();
    hold(&live.tenant, ADA).await?;

    let Sandbox { log, tenant, data, .. } = Sandbox::over(backup, live.keys).await;
    let (copies, stored) = (tenant.copies(), dump(&data, &tenant));
    let refusals = [
        log.erase_tenant("default", dpo(), "contract ended").await.map(drop),
        tenant.forget(ADA).await.map(drop),
        tenant.finish_erasures().await.map(drop),
        tenant.run_deferred_erasures().await.map(drop),
        tenant.retention().apply(dpo(), "rule 4").await.map(drop),
        tenant.reclaim(dpo()).await.map(drop),
        tenant.lift_minimums(&Kind::subject(), dpo(), "repealed").await.map(drop),
        tenant.close_scope(&ada, None, dpo()).await.map(drop),
        tenant.link(&bob, &ada, dpo()).await.map(drop),
        tenant.items().put("notes", "n1").about(&ada).commit().await.map(drop),
        copies.acknowledge("search", 3).await,
        copies.retire("search", dpo(), "switched off").await,
    ];
    assert_eq!(refusals, [const { Err(Error::NotReconciled) }; 12]);
    assert!(dump(&data, &tenant) == stored);
    Ok(())
}

#[tokio::test]
async fn hld_4_a_scope_with_too_many_acts_is_still_released_and_erased() -> Tested {
    let (tenant, ada) = (two_people().await.tenant, subject(ADA));
    let (reason, mut holds) = ("x".repeat(1000), Vec::new());
    while let Ok(placed) = tenant.hold(&ada, dpo(), &reason).place().await {
        holds.push(placed[0].hold.id);
        assert!(holds.len() < 50, "the register's entry grows without bound");
    }
    assert_eq!(kind(hold(&tenant, ADA).await), ErrorKind::Refused);
    for held in holds {
        tenant.release(held, dpo()).await?;
    }
    Ok(tenant.forget(ADA).await.map(drop)?)
}

#[tokio::test]
async fn rst_5_a_receipt_of_a_newer_format_is_refused_by_name() -> Tested {
    let json = two_people().await.tenant.forget(ADA).await?.to_json();
    let newer = json.replacen(r#""format":1"#, r#""format":2"#, 1);
    let refusal = Receipt::from_json(newer.as_bytes()).unwrap_err().to_string();
    assert!(refusal.contains("version 2"), "{refusal}");
    Ok(())
}

/// As a derived copy, it could be acknowledged without ever taking a fence.
#[tokio::test]
async fn era_3_a_forwarded_store_can_change_its_location_and_not_its_sort() -> Tested {
    let (sandbox, target) = (two_people().await, Arc::new(MemoryStore::new()));
    let copies = sandbox.configured(|it| it.attached_in("second", target)).await.copies();
    for location in ["/nowhere", "/elsewhere"] {
        copies.attach("second", location, dpo()).await?;
        assert_eq!(kind(copies.register("second", dpo()).await), ErrorKind::Refused);
        assert_eq!(copies.list().await?[0].store.as_deref(), Some(location));
    }
    Ok(())
}

#[tokio::test]
async fn ret_3_only_a_reader_opens_without_having_stored_its_minimums() -> Tested {
    let Sandbox { data, keys, data_faults, .. } = two_people().await;
    let builder = keys.beside(&data).store(data_faults.store(Arc::new(data.clone())));
    let log = builder.retention(Policy::default().must_close([Kind::subject()])).open().await?;
    data_faults.fail_next("commit", Fault::Unavailable);
    assert_eq!(kind(log.tenant("default").await), ErrorKind::Backend);
    data_faults.fail_next("commit", Fault::Refused);
    assert_eq!(log.tenant("default").await?.read(BOB).await?, ["b1"]);
    Ok(())
}
