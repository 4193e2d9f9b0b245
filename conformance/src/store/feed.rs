//! Numbering and reading the feed.

use super::Cx;
use super::calls::{UNLIMITED, batch, entry, row};
use crate::case::{Case, Checked, cases, expect_eq, expect_list};
use crate::context::Handle;
use shredlog_store::Direction::{self, Backward, Forward};
use shredlog_store::{Limit, Store};
use std::ops::Range;

pub(super) const CASES: &[Case<Cx>] = cases! {
    numbering: "store.feed.numbering", "JRN-6", "entries are numbered from 1, in the batch's order";
    refusal: "store.feed.refusal", "JRN-6", "a refused commit leaves no gap";
    rewrite: "store.feed.rewrite", "ERA-11", "an entry is replaced in its place, with its commit";
    ranges: "store.feed.ranges", "JRN-8", "ranges are read in order, and may pass the end";
    backward: "store.feed.backward", "JRN-8", "a backward read starts at the last range's end";
    limit: "store.feed.limit", "JRN-8", "one limit bounds all ranges together";
};

async fn numbering(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let commits = [
        (batch().put("k", "1"), 1),
        (batch().feed("z").feed("a").feed("a"), 1),
        (batch().put("k", "2"), 4),
        (batch().feed("m"), 4),
        (batch().if_equal("k", "2"), 5),
        (batch(), 5),
    ];
    for (draft, first_position) in commits {
        expect_eq("the first position", store.apply(draft).await?, first_position)?;
    }
    store.latest().expect_state(&[row("k", "2")], &["z", "a", "a", "m"]).await
}

async fn refusal(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().feed("first")).await?;
    store.expect_refusal(batch().if_equal("k", "1").feed("refused"), &[0]).await?;
    expect_eq("the next position", store.apply(batch().feed("second")).await?, 2)?;
    store.latest().expect_state(&[], &["first", "second"]).await
}

async fn rewrite(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().feed("a").feed("b").feed("c")).await?;
    store.expect_refusal(batch().if_equal("k", "1").rewrite(2, "refused"), &[0]).await?;
    store.apply(batch().rewrite(1, "longer").rewrite(3, "C")).await?;
    expect_eq("the next position", store.apply(batch().rewrite(3, "last").feed("d")).await?, 4)?;
    cx.reopen(store).await?.latest().expect_state(&[], &["longer", "b", "last", "d"]).await
}

/// A feed of 300 entries in three commits. Each value is its position in 8 bytes.
struct Numbered(Handle<dyn Store>);

impl Numbered {
    async fn new(cx: &Cx) -> Checked<Self> {
        let store = cx.open().await?;
        for commit in [1..5, 5..6, 6..301u64] {
            store.apply(commit.fold(batch(), |draft, n| draft.feed(n.to_be_bytes()))).await?;
        }
        Ok(Self(store))
    }

    async fn expect(
        &self,
        ranges: &[(u64, u64)],
        direction: Direction,
        limit: Limit,
        positions: &[u64],
    ) -> Checked {
        let ranges: Vec<Range<u64>> = ranges.iter().map(|&(start, end)| start..end).collect();
        let wanted: Vec<_> = positions.iter().map(|&n| entry(n, n.to_be_bytes())).collect();
        expect_list("the entries", &self.0.latest().feed(&ranges, direction, limit).await?, &wanted)
    }
}

async fn ranges(cx: Cx) -> Checked {
    let feed = Numbered::new(&cx).await?;
    feed.expect(&[(3, 7)], Forward, UNLIMITED, &[3, 4, 5, 6]).await?;
    feed.expect(&[(0, 2), (2, 3), (9, 11)], Forward, UNLIMITED, &[1, 2, 9, 10]).await?;
    feed.expect(&[(255, 258), (299, u64::MAX)], Forward, UNLIMITED, &[255, 256, 257, 299, 300])
        .await?;
    feed.expect(&[(4, 4), (301, 400), (u64::MAX - 1, u64::MAX)], Forward, UNLIMITED, &[]).await?;
    feed.expect(&[], Forward, UNLIMITED, &[]).await
}

async fn backward(cx: Cx) -> Checked {
    let feed = Numbered::new(&cx).await?;
    feed.expect(&[(3, 7)], Backward, UNLIMITED, &[6, 5, 4, 3]).await?;
    feed.expect(&[(0, 3), (9, 11), (299, 400)], Backward, UNLIMITED, &[300, 299, 10, 9, 2, 1])
        .await?;
    feed.expect(&[(1, u64::MAX)], Backward, Limit::items(2), &[300, 299]).await
}

async fn limit(cx: Cx) -> Checked {
    let feed = Numbered::new(&cx).await?;
    let ranges = [(1, 3), (10, 12), (20, 22)];
    let bytes = |bytes| Limit { items: 100, bytes };
    for (direction, positions) in [(Forward, [1, 2, 10, 11]), (Backward, [21, 20, 11, 10])] {
        for (limit, count) in [(Limit::items(3), 3), (bytes(1), 1), (bytes(24), 3), (bytes(25), 4)]
        {
            feed.expect(&ranges, direction, limit, &positions[..count]).await?;
        }
    }
    Ok(())
}
