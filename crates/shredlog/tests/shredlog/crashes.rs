//! A crash before and after each call to a backend, in turn.

use crate::support::*;
use shredlog::testing::{Fault, Faults, Sandbox};
use shredlog::{Error, ErrorKind, Tenant};

/// Runs `act` in a process that crashes at its first call, then its second, and so on until it
/// ends. `check` gets another process, and what `act` returned.
async fn crash_at_each_step<T>(
    prepare: impl AsyncFn() -> Sandbox,
    act: impl AsyncFn(&Tenant) -> Result<T, Error>,
    check: impl AsyncFn(Sandbox, Result<T, Error>) -> Tested,
) {
    for fault in [Fault::Unavailable, Fault::ReplyLost] {
        for step in 0.. {
            let (sandbox, faults) = (prepare().await, Faults::new());
            let doomed = sandbox.reopen_with(&faults).await;
            faults.crash_after(step, fault);
            let result = act(&doomed.tenant).await;
            println!("{fault:?} at step {step} of {:?}", faults.calls());
            check(sandbox.reopen().await, result).await.unwrap();
            if !faults.is_down() {
                assert!(step > 3, "the act made hardly any call");
                break;
            }
        }
    }
}

#[tokio::test]
async fn era_4_an_erasure_is_not_begun_or_owed_or_complete() {
    let keys = two_people().await.keys.slots.live_keys().len();
    let check = async |sandbox: Sandbox, result: Result<_, Error>| {
        let tenant = &sandbox.tenant;
        let (read, owed) = (tenant.read(ADA).await?, tenant.owed_erasures().await?);
        let receipts = tenant.receipts(&subject(ADA)).await?;
        let is_begun = read == [ERASED, ERASED];
        assert!(is_begun || (read == ["a1", "a2"] && sandbox.keys.slots.live_keys().len() == keys));
        assert_eq!(owed.len() + receipts.len(), usize::from(is_begun));
        match result {
            Ok(receipt) => assert_eq!(receipts, [receipt]),
            Err(error) => assert!(!is_begun || error.kind() == ErrorKind::Incomplete, "{error}"),
        }
        if is_begun {
            tenant.finish_erasures().await?;
        } else {
            tenant.forget(ADA).await?;
        }
        assert_eq!(sandbox.keys.slots.live_keys().len(), keys - 1);
        assert_eq!(tenant.receipts(&subject(ADA)).await?.len(), 1);
        assert_eq!(tenant.read(BOB).await?, ["b1"]);
        Ok(tenant.verify().await.map(drop)?)
    };
    crash_at_each_step(two_people, async |tenant| tenant.forget(ADA).await, check).await;
}

#[tokio::test]
async fn era_4_success_is_reported_only_once_the_key_is_gone() {
    let keys = two_people().await.keys.slots.live_keys().len();
    for step in 0..100 {
        let (sandbox, faults) = (two_people().await, Faults::new());
        let doomed = sandbox.reopen_with(&faults).await;
        faults.crash_after(step, Fault::Refused);
        if doomed.tenant.forget(ADA).await.is_ok() {
            return assert_eq!(sandbox.keys.slots.live_keys().len(), keys - 1);
        }
    }
    panic!("no erasure ended");
}

#[tokio::test]
async fn key_1_a_first_write_is_whole_or_absent_and_makes_one_key() {
    let keys = Sandbox::new().await.keys.slots.live_keys().len();
    let check = async |sandbox: Sandbox, result: Result<u64, Error>| {
        let landed = sandbox.tenant.read(ADA).await?.len();
        match result {
            Ok(_) => assert_eq!(landed, 1),
            Err(error) => assert!(landed == 0 || error.may_have_landed(), "{error}"),
        }
        sandbox.tenant.write(ADA, "a1").await?;
        assert_eq!(sandbox.reopen().await.tenant.read(ADA).await?, vec!["a1"; landed + 1]);
        assert_eq!(sandbox.keys.slots.live_keys().len(), keys + 1);
        Ok(())
    };
    crash_at_each_step(Sandbox::new, async |tenant| tenant.write(ADA, "a1").await, check).await;
}

#[tokio::test]
async fn fen_5_a_permission_that_was_cut_short_can_be_given_again() {
    let prepare = async || {
        let sandbox = two_people().await;
        sandbox.tenant.forget(ADA).await.unwrap();
        sandbox
    };
    let allow = async |tenant: &Tenant| tenant.allow(&subject(ADA), dpo(), "came back").await;
    let check = async |sandbox: Sandbox, _| {
        assert_eq!(allow(&sandbox.tenant).await?.revision.get(), 2);
        sandbox.tenant.write(ADA, "a3").await?;
        assert_eq!(sandbox.reopen().await.tenant.read(ADA).await?, [ERASED, ERASED, "a3"]);
        Ok(())
    };
    crash_at_each_step(prepare, allow, check).await;
}

#[tokio::test]
async fn rst_2_a_repair_that_was_cut_short_revives_nothing_and_can_be_run_again() {
    let prepare = async || {
        let sandbox = two_people().await;
        let backup = sandbox.data.copy();
        sandbox.tenant.forget(ADA).await.unwrap();
        Sandbox::over(backup, sandbox.keys).await
    };
    let check = async |Sandbox { tenant, .. }, _| {
        assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
        assert!(tenant.write(ADA, "a3").await.is_err());
        tenant.reconcile(&[]).await?;
        assert_eq!(tenant.write(BOB, "b2").await?, 2);
        assert_eq!(tenant.ledger().await?.next_page().await?.len(), 1);
        Ok(())
    };
    crash_at_each_step(prepare, async |tenant| tenant.reconcile(&[]).await, check).await;
}
