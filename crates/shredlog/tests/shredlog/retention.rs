//! Retention passes.

use crate::holds::hold;
use crate::support::*;
use shredlog::testing::{Fault, Sandbox};
use shredlog::{
    Clock, Error, MustKeep, Period, Policy, RetentionReport, Rule, Since, Tenant, Waiting,
};
use std::time::Duration;

const DAY: Duration = Duration::from_secs(86_400);

fn days(count: u32) -> Period {
    format!("{count}d").parse().unwrap()
}

fn after(window: u32) -> Rule {
    Rule::erase("subject".parse().unwrap(), days(window), Since::Closing)
}

fn policy(rule: Rule) -> Policy {
    Policy::new([rule]).unwrap()
}

async fn close(tenant: &Tenant, names: &[&str]) -> Tested {
    for name in names {
        tenant.write(name, "x").await?;
        tenant.close_scope(&subject(name), None, dpo()).await?;
    }
    Ok(())
}

fn counts(it: RetentionReport) -> [u64; 7] {
    [it.due, it.erased, it.held, it.blocked, it.failed, it.upcoming, it.open]
}

#[tokio::test]
async fn ret_1_and_ret_4_the_pass_does_what_the_plan_said_and_honours_a_later_hold() -> Tested {
    let Sandbox { tenant, clock, data, .. } = two_people().await;
    close(&tenant, &["due", "held-later", "held", "blocked"]).await?;
    hold(&tenant, "held").await?;
    tenant.link(&"case:open".parse()?, &subject("blocked"), dpo()).await?;
    clock.advance(DAY);
    close(&tenant, &["tomorrow"]).await?;
    clock.advance(29 * DAY);

    let (pass, stored) = (
        || tenant.retention().rules(policy(after(30))).looking_ahead(days(1)),
        dump(&data, &tenant),
    );
    assert_eq!(counts(pass().plan().await?), [2, 0, 1, 1, 0, 1, 2]);
    assert!(dump(&data, &tenant) == stored);
    hold(&tenant, "held-later").await?;
    assert_eq!(counts(pass().apply(dpo(), "rule 4").await?), [1, 1, 2, 1, 0, 1, 2]);

    assert_eq!(tenant.receipts(&subject("due")).await?[0].unverified().reason, "rule 4");
    for name in ["held-later", "held", "blocked", "tomorrow"] {
        assert_eq!(tenant.read(name).await?, ["x"]);
    }
    Ok(())
}

#[tokio::test]
async fn ret_2_a_scope_that_is_opened_again_during_the_pass_is_spared() -> Tested {
    let sandbox = Sandbox::new().await;
    close(&sandbox.tenant, &[ADA]).await?;
    let (other, mut pause) =
        (sandbox.reopen().await.tenant, sandbox.data_faults.pause_next("commit"));
    let pass =
        tokio::spawn(sandbox.tenant.retention().rules(policy(after(0))).apply(dpo(), "rule"));
    pause.reached().await;
    other.open_scope(&subject(ADA), None, dpo()).await?;
    drop(pause);
    assert_eq!((pass.await??.erased, other.read(ADA).await?), (0, vec!["x".into()]));
    Ok(())
}

#[tokio::test]
async fn ret_2_restored_data_learns_that_a_scope_was_opened_again() -> Tested {
    let sandbox = Sandbox::new().await;
    close(&sandbox.tenant, &[ADA]).await?;
    let backup = sandbox.data.copy();
    sandbox.tenant.open_scope(&subject(ADA), None, dpo()).await?;
    let restored = Sandbox::over(backup, sandbox.keys).await.tenant;
    let pass = || restored.retention().rules(policy(after(0))).apply(dpo(), "rule");
    assert_eq!(pass().await, Err(Error::NotReconciled));
    restored.reconcile(&[]).await?;
    assert_eq!(counts(pass().await?), [0, 0, 0, 0, 0, 0, 1]);
    Ok(())
}

#[tokio::test]
async fn ret_3_a_minimum_refuses_or_defers_with_its_date_and_binds_other_rules_too() -> Tested {
    let sandbox = Sandbox::new().await;
    let tenant = sandbox.configured(|it| it.retention(policy(after(90).at_least(days(30))))).await;
    close(&tenant, &[ADA]).await?;
    let until = days(30).after(sandbox.clock.now());
    assert_eq!(tenant.forget(ADA).await, Err(MustKeep::Until(until).into()));
    assert_eq!(tenant.retention().rules(policy(after(0))).apply(dpo(), "rule").await?.blocked, 1);

    tenant.erasure([subject(ADA)], dpo(), "asked").run_or_defer(Waiting::WhileBlocked).await?;
    assert!(tenant.run_deferred_erasures().await?.erased.is_empty());
    sandbox.clock.advance(30 * DAY);
    assert_eq!(tenant.run_deferred_erasures().await?.erased.len(), 1);
    Ok(())
}

#[tokio::test]
async fn ret_5_a_pass_reports_what_failed_goes_on_and_can_be_finished() -> Tested {
    let Sandbox { tenant, key_faults, keys, .. } = Sandbox::new().await;
    let (before, names) =
        (keys.slots.live_keys().len(), Vec::from_iter((0..300).map(|it| it.to_string())));
    close(&tenant, &Vec::from_iter(names.iter().map(String::as_str))).await?;
    key_faults.fail_next("destroy", Fault::Unavailable);
    let report = tenant.retention().rules(policy(after(0))).apply(dpo(), "rule").await?;
    assert_eq!((report.due, report.failed, report.erased), (300, 256, 44));
    assert_eq!(tenant.finish_erasures().await?.len(), 256);
    assert_eq!(keys.slots.live_keys().len(), before);
    Ok(())
}

#[tokio::test]
async fn ret_2_a_closing_date_that_is_corrected_leaves_no_trace_on_the_opening() -> Tested {
    let Sandbox { tenant, clock, .. } = two_people().await;
    let pass = || {
        tenant.retention().rules(policy(Rule::erase(
            "subject".parse().unwrap(),
            days(30),
            Since::Opening,
        )))
    };
    for (closed, due) in [(clock.now() - 400 * DAY, 1), (clock.now(), 0)] {
        tenant.close_scope(&subject(ADA), Some(closed), dpo()).await?;
        assert_eq!(pass().plan().await?.due, due);
    }
    Ok(())
}

#[tokio::test]
async fn ret_4_the_plan_and_the_pass_count_what_goes_with_a_due_scope() -> Tested {
    let tenant = two_people().await.tenant;
    close(&tenant, &["due"]).await?;
    tenant.link(&subject(ADA), &subject("due"), dpo()).await?;
    let pass = || tenant.retention().rules(policy(after(0)));
    assert_eq!(
        [pass().plan().await?.with_them, pass().apply(dpo(), "rule").await?.with_them],
        [1, 1]
    );
    Ok(())
}

#[tokio::test]
async fn ret_3_a_minimum_keeps_a_scopes_blobs_too() -> Tested {
    let sandbox = Sandbox::new().await;
    let tenant = sandbox.configured(|it| it.retention(policy(after(90).at_least(days(30))))).await;
    let (blobs, ada) = (tenant.blobs(), subject(ADA));
    let address = blobs.put(&ada, &b"scan"[..]).await?.address;
    close(&tenant, &[ADA]).await?;
    assert!(matches!(blobs.expire(&ada, address, dpo(), "old").await, Err(Error::MustKeep(_))));
    sandbox.clock.advance(30 * DAY);
    Ok(blobs.expire(&ada, address, dpo(), "old").await.map(drop)?)
}

#[tokio::test]
async fn ret_4_an_alias_that_the_reason_holds_blocks_its_scope_alone() -> Tested {
    let Sandbox { tenant, .. } = two_people().await;
    tenant.batch().claim(&"tag:period".parse()?, &subject(ADA)).commit().await?;
    close(&tenant, &[ADA, BOB]).await?;
    let pass = || tenant.retention().rules(policy(after(0)));
    assert_eq!(counts(pass().plan_as(dpo(), "its period ended").await?), [1, 0, 0, 1, 0, 0, 0]);
    assert_eq!(counts(pass().apply(dpo(), "its period ended").await?), [1, 1, 0, 1, 0, 0, 0]);
    Ok(())
}
