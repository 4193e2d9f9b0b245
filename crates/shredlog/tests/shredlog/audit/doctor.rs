//! AUD-4. The command's tests have the checks of files, Postgres and Vault.

use crate::support::*;
use shredlog::testing::{Fault, Sandbox};
use shredlog::{Builder, Period, Policy, Rule, Since, Waiting};
use std::sync::Arc;
use std::time::Duration;

const TWO_DAYS: Duration = Duration::from_secs(2 * 24 * 3600);

fn builder(sandbox: &Sandbox) -> Builder {
    sandbox.keys.beside(&sandbox.data).clock(sandbox.clock.clone())
}

async fn findings(sandbox: &Sandbox) -> Vec<&'static str> {
    let checkup = builder(sandbox).doctor(&sandbox.log, "default").await.unwrap();
    checkup.findings().map(|it| it.check).collect()
}

#[tokio::test]
async fn aud_4_a_key_is_really_made_and_destroyed_and_nothing_else_changes() {
    let sandbox = two_people().await;
    let before = (sandbox.keys.slots.live_keys(), dump(&sandbox.data, &sandbox.tenant));
    let calls = sandbox.key_faults.calls().len();
    assert_eq!(findings(&sandbox).await, [""; 0]);
    let mut calls = sandbox.key_faults.calls().split_off(calls);
    calls.retain(|call| ["wrap", "unwrap", "destroy", "swap"].contains(call));
    assert_eq!(calls[..4], ["wrap", "unwrap", "destroy", "unwrap"]);
    assert!((sandbox.keys.slots.live_keys(), dump(&sandbox.data, &sandbox.tenant)) == before);

    for call in ["wrap", "destroy"] {
        sandbox.key_faults.fail_next(call, Fault::Refused);
        assert_eq!(findings(&sandbox).await, ["destroy"]);
    }
}

#[tokio::test]
async fn aud_4_a_ring_that_is_registered_and_not_configured_is_a_finding() -> Tested {
    let sandbox = two_people().await;
    let both = builder(&sandbox).also_ring("second", Arc::new(shredlog_testkit::memory_ring()));
    let checkup = both.doctor(&both.clone().open().await?, "default").await?;
    let rings = checkup.checks.iter().filter(|it| it.check == "destroy").count();
    assert_eq!((rings, checkup.findings().count()), (2, 0));
    assert_eq!(findings(&sandbox).await, ["destroy"]);
    Ok(())
}

#[tokio::test]
async fn aud_4_an_owed_erasure_and_a_copy_are_findings() -> Tested {
    let sandbox = two_people().await;
    let backup = sandbox.data.copy();
    sandbox.key_faults.fail_next("destroy", Fault::Unavailable);
    assert!(sandbox.tenant.forget(ADA).await.is_err());
    assert_eq!(findings(&sandbox).await, ["owed"]);
    sandbox.tenant.finish_erasures().await?;
    assert_eq!(findings(&sandbox).await, [""; 0]);
    assert_eq!(findings(&Sandbox::over(backup, sandbox.keys).await).await, ["reconciled"]);
    Ok(())
}

#[tokio::test]
async fn aud_4_a_deferred_erasure_is_overdue_once_nothing_holds_it_back() -> Tested {
    let (sandbox, day) = (two_people().await, "1d".parse::<Period>()?);
    let tenant = &sandbox.tenant;
    tenant.erasure([subject(ADA)], dpo(), "asked").run_or_defer(Waiting::Grace(day)).await?;
    assert_eq!(findings(&sandbox).await, [""; 0]);
    let hold = tenant.hold(&subject(ADA), dpo(), "a claim").place().await?.remove(0).hold;
    sandbox.clock.advance(TWO_DAYS);
    assert_eq!(findings(&sandbox).await, [""; 0]);
    tenant.release(hold.id, dpo()).await?;
    assert_eq!(findings(&sandbox).await, ["overdue"]);
    tenant.run_deferred_erasures().await?;
    assert_eq!(findings(&sandbox).await, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn aud_4_a_scope_past_its_retention_is_overdue() -> Tested {
    let sandbox = two_people().await;
    sandbox.tenant.close_scope(&subject(ADA), None, dpo()).await?;
    let rule = Rule::erase("subject".parse()?, "1d".parse()?, Since::Closing);
    let builder = builder(&sandbox).retention(Policy::new([rule])?);
    let log = builder.clone().open().await?;
    assert_eq!(builder.doctor(&log, "default").await?.findings().count(), 0);
    sandbox.clock.advance(TWO_DAYS);
    assert_eq!(builder.doctor(&log, "default").await?.findings().count(), 1);
    Ok(())
}
