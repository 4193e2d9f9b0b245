//! What a restore must not lose or revive, also when something else has gone wrong.

use crate::holds::hold;
use crate::support::*;
use shredlog::testing::{Fault, Faults, MemoryStore, Sandbox, rotate_root};
use shredlog::{ErrorKind, Tenant, Waiting};
use std::sync::Arc;
use std::time::Duration;

/// An instance on `data` whose erasures do not wait for copies.
async fn impatient(sandbox: &Sandbox, data: &MemoryStore) -> Tenant {
    let builder = sandbox.keys.beside(data).clock(sandbox.clock.clone()).copy_wait(Duration::ZERO);
    builder.open().await.unwrap().tenant("default").await.unwrap()
}

#[tokio::test]
async fn rst_3_restored_keys_serve_nothing_while_their_ring_fails_to_destroy() -> Tested {
    for has_another_history in [false, true] {
        let sandbox = two_people().await;
        let old = Sandbox::over(sandbox.data.copy(), sandbox.keys.copy()).await;
        if has_another_history {
            hold(&old.tenant, BOB).await?;
        }
        sandbox.tenant.forget(ADA).await?;

        let faults = Faults::new();
        let builder = old.keys.builder(&faults).store(Arc::new(sandbox.data.clone()));
        faults.fail_next("destroy", Fault::Refused);
        let opened = builder.clone().open().await?.tenant("default").await;
        assert_eq!(kind(opened), ErrorKind::Incomplete);
        builder.open().await?.tenant("default").await?;
        assert_eq!(old.keys.slots.live_keys(), sandbox.keys.slots.live_keys());
    }
    Ok(())
}

#[tokio::test]
async fn rst_2_a_warm_key_opens_nothing_in_restored_data_once_it_is_erased_elsewhere() -> Tested {
    let sandbox = two_people().await;
    let backup = sandbox.data.copy();
    sandbox.tenant.forget(ADA).await?;
    let restored = Sandbox::over(backup, sandbox.keys.clone()).await.tenant;
    assert_eq!(restored.read(BOB).await?, ["b1"]);
    sandbox.tenant.forget(BOB).await?;
    assert_eq!(restored.read(BOB).await?, [ERASED]);
    Ok(())
}

#[tokio::test]
async fn era_9_a_deferral_outlives_a_restore() -> Tested {
    let sandbox = two_people().await;
    let (backup, erasure) =
        (sandbox.data.copy(), sandbox.tenant.erasure([subject(ADA)], dpo(), "asked"));
    erasure.run_or_defer(Waiting::Grace("0d".parse()?)).await?;
    let restored = impatient(&sandbox, &backup).await;
    restored.reconcile(&[]).await?;
    assert_eq!(restored.run_deferred_erasures().await?.erased.len(), 1);
    Ok(())
}

#[tokio::test]
async fn era_9_and_ret_2_an_act_stays_undone_when_the_register_heard_of_it_last() -> Tested {
    let (sandbox, [ada, bob]) = (two_people().await, [ADA, BOB].map(subject));
    let (tenant, backup) = (&sandbox.tenant, sandbox.data.copy());
    let erasure = tenant.erasure([ada.clone()], dpo(), "asked");
    sandbox.key_faults.fail_next("swap", Fault::Unavailable);
    let deferred = erasure.run_or_defer(Waiting::Grace("0d".parse()?)).await;
    assert_eq!(kind(deferred), ErrorKind::Incomplete);
    tenant.cancel_erasure(&ada, dpo()).await?;
    sandbox.key_faults.fail_next("swap", Fault::Unavailable);
    assert_eq!(kind(tenant.close_scope(&bob, None, dpo()).await), ErrorKind::Backend);
    tenant.open_scope(&bob, None, dpo()).await?;

    let restored = impatient(&sandbox, &backup).await;
    assert_eq!(restored.reconcile(&[]).await?.other_acts, 4);
    assert!(restored.deferred_erasures().await?.is_empty());
    assert_eq!(restored.write(BOB, "b2").await?, 2);
    Ok(())
}

#[tokio::test]
async fn era_3_restored_data_waits_for_a_copy_that_was_registered_again() -> Tested {
    let sandbox = two_people().await;
    let copies = sandbox.tenant.copies();
    copies.register("search", dpo()).await?;
    copies.retire("search", dpo(), "switched off").await?;
    let backup = sandbox.data.copy();
    copies.register("search", dpo()).await?;

    let restored = impatient(&sandbox, &backup).await;
    assert_eq!(restored.reconcile(&[]).await?.other_acts, 1);
    assert_eq!(kind(restored.forget(ADA).await), ErrorKind::Incomplete);
    Ok(())
}

/// A receipt is replayed first, so the erasure comes before the copy in the repaired ledger.
#[tokio::test]
async fn era_3_a_replayed_erasure_waits_for_a_copy_that_is_older() -> Tested {
    let sandbox = two_people().await;
    let (backup, tenant) = (sandbox.data.copy(), impatient(&sandbox, &sandbox.data).await);
    tenant.copies().register("search", dpo()).await?;
    sandbox.clock.advance(Duration::from_secs(1));
    assert_eq!(kind(tenant.forget(ADA).await), ErrorKind::Incomplete);
    tenant.copies().acknowledge("search", tenant.copies().end().await?).await?;
    let receipts = tenant.finish_erasures().await?;

    let restored = impatient(&sandbox, &backup).await;
    assert_eq!(kind(restored.reconcile(&receipts).await), ErrorKind::Incomplete);
    Ok(())
}

#[tokio::test]
async fn era_10_a_tenants_erasure_reaches_a_scope_that_its_restored_data_lacks() -> Tested {
    let sandbox = two_people().await;
    // A copy has an entry in the register too, and is no scope.
    sandbox.tenant.copies().register("search", dpo()).await?;
    sandbox.tenant.copies().retire("search", dpo(), "switched off").await?;
    let (backup, cleo) = (sandbox.data.copy(), sandbox.tenant.pseudonym(&subject("cleo")));
    sandbox.tenant.write("cleo", "c1").await?;

    let restored = Sandbox::over(backup, sandbox.keys).await;
    restored.log.erase_tenant("default", dpo(), "contract ended").await?;
    assert!(restored.keys.slots.live_keys().iter().all(|key| key.scope != cleo));
    Ok(())
}

/// The keys may have been restored too, and then no longer have it.
#[tokio::test]
async fn key_1_no_key_that_was_cached_before_a_repair_seals_after_it() -> Tested {
    let sandbox = two_people().await;
    sandbox.key_faults.set_down(true);
    sandbox.tenant.write(ADA, "a3").await?;
    sandbox.reopen().await.tenant.reconcile(&[]).await?;
    assert_eq!(kind(sandbox.tenant.write(ADA, "a4").await), ErrorKind::Backend);
    Ok(())
}

#[tokio::test]
async fn key_9_no_root_is_retired_beside_data_that_lacks_a_tenant() -> Tested {
    let sandbox = two_people().await;
    let backup = sandbox.data.copy();
    sandbox.log.tenant("other").await?;
    let restored = Sandbox::over(backup, sandbox.keys).await;
    assert_eq!(kind(rotate_root(&restored.log).await), ErrorKind::Refused);
    Ok(())
}
