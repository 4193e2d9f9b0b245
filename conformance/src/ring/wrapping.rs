//! Wrapping and unwrapping live keys.

use super::Cx;
use super::calls::{MISMATCH, MISSING, Opened, Wrapped, siblings};
use crate::case::{Case, Checked, cases, ensure, expect_list, race};
use shredlog_keyring::{KeyName, SecretKey, WrappedKey};

pub(super) const CASES: &[Case<Cx>] = cases! {
    round_trip: "ring.wrap.back", "KEY-1", "a wrapped key unwraps, through any handle";
    hidden: "ring.wrap.hidden", "ENV-6", "wrapped bytes do not hold the data key";
    again: "ring.wrap.again", "KEY-1", "wrapping under a name keeps its wrapping key";
    racing: "ring.wrap.race", "KEY-1", "callers that race on a new name share one wrapping key";
    missing: "ring.unwrap.missing", "KEY-4", "unwrapping never makes a key";
    altered: "ring.unwrap.altered", "KEY-3", "bytes that the key did not wrap are a mismatch";
    moved: "ring.unwrap.moved", "TEN-3", "bytes unwrap under their own name alone";
    mixed: "ring.batch.mixed", "KEY-5", "a batch answers each item on its own, in order";
    empty: "ring.batch.empty", "KEY-5", "a batch may be empty";
    twice: "ring.batch.twice", "KEY-1", "a batch may hold a name twice";
    large: "ring.batch.large", "KEY-5", "a batch may hold hundreds of names";
};

async fn round_trip(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let keys = first.wrap_new(1).await?;
    first.expect_all("the key", &keys, Opened::TheKey).await?;
    second.expect_all("the key through a second handle", &keys, Opened::TheKey).await
}

async fn hidden(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    for Wrapped { key, bytes, .. } in ring.wrap_new(1).await? {
        let shown = bytes.as_bytes().windows(SecretKey::LEN).any(|part| part == key.expose());
        ensure!(!shown, "the wrapped bytes hold the data key in the clear");
    }
    Ok(())
}

async fn again(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let name = [first.new_name()];
    let keys = [first.wrap(&name).await?, first.wrap(&name).await?, second.wrap(&name).await?];
    first.expect_all("keys wrapped under one name", &keys.concat(), Opened::TheKey).await
}

async fn racing(cx: Cx) -> Checked {
    let rings = cx.open_two().await?;
    for _ in 0..8 {
        let name = [rings[0].new_name()];
        let racers: Vec<_> = rings.iter().cycle().take(8).cloned().collect();
        let keys =
            race(racers.into_iter().map(|ring| async move { ring.wrap(&name).await })).await?;
        for ring in &rings {
            ring.expect_all("the racers' keys", &keys.concat(), Opened::TheKey).await?;
        }
    }
    Ok(())
}

async fn missing(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let name = first.new_name();
    let unknown = [Wrapped { name, ..first.wrap_new(1).await?.remove(0) }];
    for ring in [&first, &first, &second] {
        ring.expect_all("a name that was never used", &unknown, MISSING).await?;
    }
    // Nor does a handle remember the absence.
    let made = second.wrap(&[name]).await?;
    first.expect_all("the key once it is made", &made, Opened::TheKey).await
}

async fn altered(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let intact = ring.wrap_new(1).await?.remove(0);
    let bytes = intact.bytes.as_bytes();
    let mut flipped = bytes.to_vec();
    if let Some(byte) = flipped.get_mut(bytes.len() / 2) {
        *byte ^= 1;
    }
    for bytes in [flipped, bytes[..bytes.len() / 2].to_vec(), vec![0xff; 80], Vec::new()] {
        let altered = Wrapped { bytes: WrappedKey::new(bytes), ..intact.clone() };
        ring.expect_all("altered bytes", &[altered], MISMATCH).await?;
    }
    Ok(())
}

async fn moved(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let own = ring.wrap_new(1).await?.remove(0);
    let others = siblings(own.name);
    ring.wrap(&others).await?;
    let moved: Vec<_> = others.into_iter().map(|name| Wrapped { name, ..own.clone() }).collect();
    ring.expect_all("bytes under another tenant, scope or revision", &moved, MISMATCH).await
}

async fn mixed(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let name = ring.new_name();
    let elsewhere = siblings(name)[0];
    let live = ring.wrap(&[name, elsewhere, ring.new_name()]).await?;
    let misplaced = |name| Wrapped { name, ..live[2].clone() };
    let batch = [
        live[2].clone(),
        misplaced(name),
        live[1].clone(),
        misplaced(ring.new_name()),
        live[0].clone(),
    ];
    let wanted = [Opened::TheKey, MISMATCH, Opened::TheKey, MISSING, Opened::TheKey];
    expect_list("the answers", &ring.unwrap(&batch).await?, &wanted)
}

async fn empty(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    ring.wrap(&[]).await?;
    ring.unwrap(&[]).await?;
    ring.destroy(&[]).await
}

async fn twice(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let (name, other) = (ring.new_name(), ring.new_name());
    let keys = ring.wrap(&[name, other, name, name]).await?;
    ring.expect_all("each key, asked twice", &[&keys[..], &keys].concat(), Opened::TheKey).await?;
    ring.destroy(&[name, other, name]).await?;
    ring.expect_all("the destroyed keys", &keys, MISSING).await
}

async fn large(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let keys = ring.wrap_new(300).await?;
    ring.expect_all("the keys", &keys, Opened::TheKey).await?;
    ring.destroy(&keys.iter().map(|key| key.name).collect::<Vec<KeyName>>()).await?;
    ring.expect_all("the destroyed keys", &keys, MISSING).await
}
