//! What must not reach across snapshots, tenants, restarts and outages.

use super::Cx;
use super::calls::{batch, bytes, row};
use crate::case::{Case, Checked, cases, expect_eq, expect_outage};
use crate::context::Namespace;
use shredlog_tenancy::TenantName;

pub(super) const CASES: &[Case<Cx>] = cases! {
    frozen: "store.snapshot.frozen", "RST-1", "a snapshot shows the moment when it was taken";
    unblocking: "store.snapshot.writers", "RST-1", "open snapshots block no writer";
    tenants: "store.tenants.apart", "TEN-2", "another tenant's keys and positions find nothing";
    tenant_names: "store.tenants.names", "TEN-4", "tenants with like names share nothing";
    reopen: "store.reopen", "JRN-1", "what was acknowledged is there after reopening";
    outage: "store.outage", "KEY-3", "an outage is an error, never an absent row";
};

async fn frozen(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let before_any = first.snapshot().await?;
    first.apply(batch().put("a", "old").put("b", "old").feed("old")).await?;
    // It is not read until after the commits, to catch one that starts at its first read.
    let snapshot = first.snapshot().await?;
    first.apply(batch().put("a", "new").feed("new")).await?;
    second.apply(batch().delete("b").put("c", "new")).await?;

    expect_eq("the changed row", snapshot.get_one("a").await?, Some(bytes("old")))?;
    snapshot.expect_state(&[row("a", "old"), row("b", "old")], &["old"]).await?;
    before_any.expect_state(&[], &[]).await
}

async fn unblocking(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let mut open = Vec::new();
    for value in ["1", "2", "3"] {
        let snapshot = first.snapshot().await?;
        snapshot.rows().await?;
        open.push(snapshot);
        first.apply(batch().put("a", value)).await?;
        second.apply(batch().put("b", value)).await?;
        first.latest().expect_state(&[row("a", value), row("b", value)], &[]).await?;
    }
    Ok(())
}

async fn tenants(cx: Cx) -> Checked {
    let ours = cx.open().await?;
    let theirs = ours.for_tenant("another tenant", Namespace::random());
    ours.apply(batch().put("a", "ours").put("b", "ours").feed("1").feed("2")).await?;

    for view in [theirs.latest(), theirs.snapshot().await?] {
        expect_eq("the first tenant's row", view.get_one("a").await?, None)?;
        view.expect_state(&[], &[]).await?;
    }
    theirs.expect_refusal(batch().if_equal("a", "ours").feed("x"), &[0]).await?;
    let position = theirs.apply(batch().if_absent("a").put("a", "theirs").delete("b").feed("x"));
    expect_eq("the other tenant's first position", position.await?, 1)?;

    theirs.latest().expect_state(&[row("a", "theirs")], &["x"]).await?;
    ours.latest().expect_state(&[row("a", "ours"), row("b", "ours")], &["1", "2"]).await
}

/// The keys are chosen so that tenant and key run together alike: (`a`, `bk`) and (`ab`, `k`).
async fn tenant_names(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let Namespace { name: stem, id } = store.tenant.clone();
    let endings = ["a", "ab", "A", "a%", "a_", "a'\"; --", "a\\", "a..", "a?#", "é", "e", "語"];
    let named = |ending| TenantName::new(&format!("{stem}{ending}")).expect("a valid name");
    let mut names: Vec<_> = endings.iter().map(|&ending| (ending, named(ending))).collect();
    names.push(("keys", TenantName::of_keys(id)));

    let as_tenant = |label, name: &TenantName| {
        store.for_tenant(&format!("…{label}"), Namespace { name: name.clone(), id })
    };
    for (label, name) in &names {
        as_tenant(label, name).apply(batch().put("bk", label).put("k", label).feed(label)).await?;
    }
    for (label, name) in &names {
        let rows = [row("bk", label), row("k", label)];
        as_tenant(label, name).latest().expect_state(&rows, &[label]).await?;
    }
    Ok(())
}

async fn reopen(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("a", "old").put("b", "old").feed("1")).await?;
    store.apply(batch().put("a", "new").delete("b").feed("2")).await?;

    let store = cx.reopen(store).await?;
    store.latest().expect_state(&[row("a", "new")], &["1", "2"]).await?;
    expect_eq("the next position", store.apply(batch().if_equal("a", "new").feed("3")).await?, 3)
}

async fn outage(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("k", "v").feed("1")).await?;
    let view = store.latest();

    cx.start_outage().await?;
    expect_outage("get", view.get(&["k"]).await)?;
    expect_outage("scan", view.rows().await)?;
    expect_outage("feed", view.feed_from(1).await)?;
    expect_outage("feed_len", view.feed_len().await)?;
    expect_outage("snapshot", async { store.snapshot().await?.feed_len().await }.await)?;
    expect_outage("commit", store.commit(batch().if_equal("k", "v").put("k", "v")).await)?;

    cx.end_outage(|| view.feed_len()).await?;
    view.expect_state(&[row("k", "v")], &["1"]).await?;
    store.apply(batch().feed("2")).await.map(drop)
}
