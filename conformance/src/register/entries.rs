//! Reading, swapping and listing entries through one handle.

use super::Cx;
use super::calls::{scope, swap};
use crate::case::{Case, Checked, cases, ensure, expect_list};
use crate::context::noise;
use shredlog_keyring::Bytes;
use shredlog_tenancy::ScopeId;

pub(super) const CASES: &[Case<Cx>] = cases! {
    unwritten: "register.unwritten", "KEY-4", "a new tenant has no entry, and reading makes none";
    read_order: "register.read.order", "KEY-5", "read answers each scope in the order asked";
    create: "register.swap.create", "KEY-1", "an entry is created only where there is none";
    stale: "register.swap.stale", "FEN-3", "a swap from any version but the latest is not stored";
    versions: "register.swap.version", "FEN-3", "the version rises even if the value is the same";
    alone: "register.swap.alone", "KEY-1", "each swap of a batch stands alone";
    values: "register.swap.values", "FEN-1", "a value is any bytes, from none to 256 KiB";
    list_order: "register.list.order", "RST-2", "scopes are listed in order, after the one given";
    many: "register.list.many", "RST-2", "more than a thousand entries are stored and listed";
};

async fn unwritten(cx: Cx) -> Checked {
    let register = cx.open().await?;
    for _ in 0..2 {
        expect_list("the entries", &register.read(&[scope(1)]).await?, &[None])?;
        expect_list("the list", &register.list(None).await?, &[])?;
    }
    Ok(())
}

async fn read_order(cx: Cx) -> Checked {
    let register = cx.open().await?;
    register.store(vec![swap(scope(1), None, "1"), swap(scope(3), None, "3")]).await?;
    let wanted = [Some("3"), None, Some("1"), Some("3")].map(|value| value.map(Bytes::from));
    expect_list("the values", &register.values(&[3, 2, 1, 3].map(scope)).await?, &wanted)?;
    expect_list("the values of no scopes", &register.values(&[]).await?, &[])
}

async fn create(cx: Cx) -> Checked {
    let register = cx.open().await?;
    register.expect_refusal(swap(scope(1), Some(1), "from nowhere")).await?;
    register.store(vec![swap(scope(1), None, "first")]).await?;
    register.expect_refusal(swap(scope(1), None, "second")).await?;
    register.expect_value(scope(1), b"first").await.map(drop)
}

async fn stale(cx: Cx) -> Checked {
    let register = cx.open().await?;
    register.store(vec![swap(scope(1), None, "key")]).await?;
    let old = register.expect_value(scope(1), b"key").await?;
    register.store(vec![swap(scope(1), Some(old), "fence")]).await?;
    let latest = register.expect_value(scope(1), b"fence").await?;
    for version in [old, latest + 1] {
        register.expect_refusal(swap(scope(1), Some(version), "key")).await?;
    }
    register.expect_value(scope(1), b"fence").await.map(drop)
}

/// More swaps than the ten versions that Vault keeps.
async fn versions(cx: Cx) -> Checked {
    let register = cx.open().await?;
    let mut last = None;
    for value in ["a", "a", "b"].repeat(4) {
        register.store(vec![swap(scope(1), last, value)]).await?;
        let version = Some(register.expect_value(scope(1), value.as_bytes()).await?);
        ensure!(version > last, "the version went from {last:?} to {version:?}");
        last = version;
    }
    Ok(())
}

async fn alone(cx: Cx) -> Checked {
    let register = cx.open().await?;
    register.store(Vec::new()).await?;
    register.store(vec![swap(scope(2), None, "old")]).await?;
    let swaps = [3, 2, 1].map(|number| swap(scope(number), None, "new")).to_vec();
    let swaps = [swaps, vec![swap(scope(0), Some(9), "new")]].concat();
    expect_list("which were stored", &register.swap(swaps).await?, &[true, false, true, false])?;
    let wanted = [None, Some("new"), Some("old"), Some("new")].map(|value| value.map(Bytes::from));
    expect_list("the values", &register.values(&[0, 1, 2, 3].map(scope)).await?, &wanted)
}

async fn values(cx: Cx) -> Checked {
    let register = cx.open().await?;
    let values = [Bytes::new(), (0..=u8::MAX).collect(), noise(256 << 10)];
    for (scope, value) in (0..).map(scope).zip(values) {
        register.store(vec![swap(scope, None, &value)]).await?;
        register.expect_value(scope, &value).await?;
    }
    Ok(())
}

async fn list_order(cx: Cx) -> Checked {
    let register = cx.open().await?;
    let [lowest, highest] = [0, 0xff].map(|byte| ScopeId::from_bytes([byte; ScopeId::LEN]));
    let middle = [0x0009, 0x000a, 0x2f2f, 0x7fff, 0x8000].map(scope);
    let scopes = [&[lowest, ScopeId::TENANT, ScopeId::SIGNING], &middle[..], &[highest]].concat();
    register.store(scopes.iter().rev().map(|&scope| swap(scope, None, "x")).collect()).await?;

    expect_list("the list", &register.list_all(None).await?, &scopes)?;
    for after in [lowest, scope(0x000a), scope(0x5000), highest] {
        let wanted: Vec<_> = scopes.iter().copied().filter(|&scope| scope > after).collect();
        expect_list("the rest of the list", &register.list_all(Some(after)).await?, &wanted)?;
    }
    Ok(())
}

async fn many(cx: Cx) -> Checked {
    let register = cx.open().await?;
    let scopes: Vec<ScopeId> = (0..1100).map(|number| scope(number * 59)).collect();
    register
        .store(scopes.iter().map(|&scope| swap(scope, None, scope.as_bytes())).collect())
        .await?;
    expect_list("the list", &register.list_all(None).await?, &scopes)?;
    let wanted: Vec<_> =
        scopes.iter().map(|scope| Some(scope.as_bytes().to_vec().into())).collect();
    expect_list("the values", &register.values(&scopes).await?, &wanted)
}
