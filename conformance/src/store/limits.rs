//! The sizes that a store says it can take.

use super::Cx;
use super::calls::{batch, entry, row};
use crate::case::{Case, Checked, cases, ensure, expect_eq, expect_list};
use crate::context::{Namespace, noise};
use shredlog_store::Row;
use shredlog_tenancy::TenantName;

pub(super) const CASES: &[Case<Cx>] = cases! {
    stated: "store.limits.stated", "CNF-4", "the stated limits are enough for shredlog";
    longest_key: "store.limits.key", "CNF-4", "the longest key works, under the longest tenant";
    longest_value: "store.limits.value", "CNF-4", "the longest value and feed entry work";
    largest_commit: "store.limits.commit", "CNF-4", "the largest commit works";
    many_rows: "store.limits.rows", "CNF-4", "one call takes more rows than SQL has parameters";
};

const MIB: usize = 1 << 20;

// A store may state limits that no test could reach. It is tried up to these.
const KEY_CEILING: usize = 64 << 10;
const VALUE_CEILING: usize = 16 * MIB;
const COMMIT_CEILING: usize = 64 * MIB;

async fn stated(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let stated = first.backend.capabilities();
    let enough = stated.max_key_len >= 256
        && stated.max_value_len >= 2 * MIB
        && stated.max_commit_len >= 16 * MIB;
    ensure!(enough, "shredlog needs 256 B keys, 2 MiB values and 16 MiB commits, found {stated:?}");
    expect_eq("the second handle's capabilities", second.backend.capabilities(), stated)
}

async fn longest_key(cx: Cx) -> Checked {
    let mut tenant = Namespace::random();
    let name: String = (0..4).map(|_| Namespace::random().id.to_string()).collect();
    let name = format!("conformance-{name}");
    tenant.name = TenantName::new(&name[..TenantName::MAX_LEN]).expect("hex is a name");
    let store = cx.open().await?.for_tenant("the longest tenant", tenant);

    let stem = noise(store.backend.capabilities().max_key_len.clamp(1, KEY_CEILING) - 1);
    let rows = [1, 2].map(|last| row([&stem[..], &[last]].concat(), [last]));
    store.apply(batch().if_absent(&rows[0].key).put_rows(&rows)).await?;
    expect_eq("the row", store.latest().get_one(&rows[0].key).await?, Some(rows[0].value.clone()))?;
    store.latest().expect_state(&rows, &[]).await
}

async fn longest_value(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let stated = store.backend.capabilities();
    let value = noise(stated.max_value_len.min(stated.max_commit_len - 1).min(VALUE_CEILING));
    let unstamped = &value[..value.len() - 8];
    store.apply(batch().put("a", &value)).await?;
    store.apply(batch().if_equal("a", &value).put_stamped("b", unstamped)).await?;
    store.apply(batch().feed(&value)).await?;

    let rows = [row("a", &value), row("b", [unstamped, &1u64.to_be_bytes()].concat())];
    expect_list("the rows", &store.latest().rows().await?, &rows)?;
    expect_list("the feed", &store.latest().feed_from(1).await?, &[entry(1, &value)])?;
    expect_eq("the row", store.latest().get_one("a").await?, Some(value))
}

async fn largest_commit(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let len = store.backend.capabilities().max_commit_len.min(COMMIT_CEILING);
    // Each MiB of the commit is a key of 1 byte, its value, and a feed entry.
    let half = noise(MIB / 2);
    let rows: Vec<Row> = (0..len / MIB).map(|number| row([number as u8], &half[1..])).collect();
    store.apply(rows.iter().fold(batch().put_rows(&rows), |draft, _| draft.feed(&half))).await?;

    expect_list("the rows", &store.latest().rows().await?, &rows)?;
    let feed: Vec<_> = (1..=rows.len() as u64).map(|position| entry(position, &half)).collect();
    expect_list("the feed", &store.latest().feed_from(1).await?, &feed)
}

async fn many_rows(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let keys: Vec<_> = (0..66_000u32).map(u32::to_be_bytes).collect();
    let (written, absent) = keys.split_at(22_000);
    let draft = written.iter().fold(batch(), |draft, key| draft.put(key, key).feed(key));
    store.apply(written.iter().fold(draft, |draft, key| draft.if_absent(key))).await?;

    let values = written.iter().map(|key| Some(key.to_vec().into()));
    let wanted: Vec<_> = values.chain(absent.iter().map(|_| None)).collect();
    expect_list("the values", &store.latest().get(&keys).await?, &wanted)?;
    expect_eq("the feed's length", store.latest().feed_len().await?, written.len() as u64)
}
