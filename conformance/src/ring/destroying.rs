//! Destroying keys, on which every erasure rests.

use super::Cx;
use super::calls::{MISMATCH, MISSING, Opened, siblings};
use crate::case::{Case, Checked, Stop, cases, ensure, race};
use futures_util::future::try_join;
use shredlog_keyring::KeyFailure;

pub(super) const CASES: &[Case<Cx>] = cases! {
    gone: "ring.destroy.gone", "KEY-2", "nothing unwraps under a destroyed key";
    warm: "ring.destroy.warm", "FEN-4", "a destroyed key is gone for a handle that has used it";
    spares: "ring.destroy.siblings", "KEY-2", "other tenants, scopes and revisions keep their keys";
    twice: "ring.destroy.twice", "KEY-2", "destroying a key that is gone, or never was, succeeds";
    remade: "ring.destroy.remade", "KEY-2", "a key made again under the name opens nothing old";
    racing: "ring.destroy.race", "KEY-2", "wrapping beside a destruction revives nothing";
    durable: "ring.destroy.reopen", "KEY-2", "a destroyed key is still gone after reopening";
};

async fn gone(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let name = ring.new_name();
    let names = [name, siblings(name)[0], ring.new_name()];
    let keys = [ring.wrap(&names).await?, ring.wrap(&names).await?].concat();
    ring.destroy(&names).await?;
    ring.expect_all("keys wrapped before the destruction", &keys, MISSING).await
}

async fn warm(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let keys = first.wrap_new(1).await?;
    first.expect_all("the live key", &keys, Opened::TheKey).await?;
    second.destroy(&[keys[0].name]).await?;
    first.expect_all("the key that another handle destroyed", &keys, MISSING).await
}

async fn spares(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let name = ring.wrap_new(1).await?[0].name;
    let mut spared = ring.wrap(&siblings(name)).await?;
    ring.destroy(&[name]).await?;
    ring.expect_all("the siblings", &spared, Opened::TheKey).await?;
    // The highest revision, to catch a ring that takes the lower ones with it.
    ring.destroy(&Vec::from_iter(spared.pop().map(|highest| highest.name))).await?;
    ring.expect_all("the earlier revisions", &spared, Opened::TheKey).await
}

async fn twice(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let name = first.wrap_new(1).await?[0].name;
    first.destroy(&[name]).await?;
    first.destroy(&[name]).await?;
    second.destroy(&[second.new_name(), name]).await?;

    let name = first.wrap_new(1).await?[0].name;
    let racers = [first.clone(), second.clone(), first, second];
    race(racers.map(|ring| async move { ring.destroy(&[name]).await })).await.map(drop)
}

async fn remade(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let old = ring.wrap_new(1).await?;
    let name = [old[0].name];
    ring.destroy(&name).await?;
    match ring.try_wrap(&name).await?.remove(0) {
        Err(KeyFailure::Missing) => ring.expect_all("the old key", &old, MISSING).await,
        Err(other) => Err(Stop::Failed(format!("expected a new key or Missing, found {other:?}"))),
        Ok(new) => {
            let new = [new];
            ring.expect_all("the old key", &old, MISMATCH).await?;
            ring.expect_all("the new key", &new, Opened::TheKey).await?;
            ring.destroy(&name).await?;
            ring.expect_all("the new key once destroyed", &new, MISSING).await
        }
    }
}

async fn racing(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    for _ in 0..8 {
        let old = first.wrap_new(1).await?;
        let name = [old[0].name];
        // A late writer may get a key or any failure; only the old key's fate is promised.
        let writers = [first.clone(), second.clone(), second.clone()].map(|ring| async move {
            let _ = ring.try_wrap(&name).await;
            Ok(())
        });
        try_join(race(writers), first.destroy(&name)).await?;
        let opened = second.unwrap(&old).await?.remove(0);
        ensure!([MISSING, MISMATCH].contains(&opened), "the destroyed key gave {opened:?}");
    }
    Ok(())
}

async fn durable(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let keys = ring.wrap_new(1).await?;
    let ring = cx.reopen(ring).await?;
    ring.destroy(&[keys[0].name]).await?;
    cx.reopen(ring).await?.expect_all("the destroyed key", &keys, MISSING).await
}
