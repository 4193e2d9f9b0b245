//! TEN-8: other names for a scope.

use crate::support::*;
use shredlog::{Error, ErrorKind, Expect, Scope, Tenant};

fn order() -> Scope {
    "order:A-170017".parse().unwrap()
}

async fn ada_has_an_order() -> Tenant {
    let tenant = two_people().await.tenant;
    tenant.batch().claim(&order(), &subject(ADA)).commit().await.unwrap();
    tenant
}

#[tokio::test]
async fn ten_8_an_alias_works_wherever_its_scope_does() -> Tested {
    let tenant = ada_has_an_order().await;
    assert_eq!(tenant.raw_stream(&order(), "main").append(Expect::Any, ["a3"]).await?.version, 3);
    assert_eq!(tenant.names(&order()).await?, [order(), subject(ADA)]);
    let sealed = tenant.columns().seal(&order(), "phone", "555").await?;
    assert_eq!(tenant.columns().open(&subject(ADA), "phone", sealed).await?, b"555");

    tenant.erase(&order(), dpo(), "asked").await?;
    assert_eq!(tenant.read(ADA).await?, [ERASED; 3]);
    Ok(())
}

#[tokio::test]
async fn ten_8_a_claim_that_fails_takes_its_append_with_it() -> Tested {
    let tenant = ada_has_an_order().await;
    let holder = tenant.pseudonym(&subject(ADA));
    for taken in [order(), subject(ADA)] {
        let batch = tenant.batch().append(&tenant.main(BOB), Expect::Any, ["b2"]);
        assert_eq!(
            batch.claim(&taken, &subject(BOB)).commit().await,
            Err(Error::AliasTaken { holder })
        );
    }
    assert_eq!(tenant.read(BOB).await?, ["b1"]);
    Ok(())
}

#[tokio::test]
async fn ten_8_an_alias_stays_fenced_with_its_scope_until_it_is_freed() -> Tested {
    let tenant = ada_has_an_order().await;
    tenant.forget(ADA).await?;
    assert_eq!(tenant.names(&order()).await?, []);
    let write = tenant.raw_stream(&order(), "main").append(Expect::Any, ["a3"]).await;
    assert_eq!(kind(write), ErrorKind::Erased);
    let claim = || tenant.batch().claim(&order(), &subject(BOB)).commit();
    assert_eq!(kind(claim().await), ErrorKind::Refused);

    tenant.free_alias(&order(), dpo(), "reissued").await?;
    claim().await?;
    assert_eq!(tenant.raw_stream(&order(), "main").version().await?, 1);
    let ledger = tenant.ledger().await?.next_page().await?;
    assert_eq!(ledger.last().unwrap().decision().act.as_str(), "free_alias");
    Ok(())
}

#[tokio::test]
async fn era_5_a_reason_must_not_hold_an_alias() -> Tested {
    let tenant = ada_has_an_order().await;
    let erased = tenant.erase(&subject(ADA), dpo(), "about a-170017").await;
    assert_eq!(kind(erased), ErrorKind::Invalid);
    assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);
    Ok(())
}

#[tokio::test]
async fn ten_8_restored_data_never_erases_the_earlier_holder_of_a_freed_alias() -> Tested {
    let sandbox = two_people().await;
    sandbox.tenant.batch().claim(&order(), &subject(ADA)).commit().await?;
    let backup = sandbox.data.copy();
    sandbox.tenant.free_alias(&order(), dpo(), "reissued").await?;

    let restored = shredlog::testing::Sandbox::over(backup, sandbox.keys).await.tenant;
    assert_eq!(restored.reconcile(&[]).await?.other_acts, 1);
    assert_eq!(kind(restored.erase(&order(), dpo(), "asked").await), ErrorKind::NotFound);
    restored.batch().claim(&order(), &subject(ADA)).commit().await?;
    assert_eq!(restored.reconcile(&[]).await?.other_acts, 0);
    Ok(())
}
