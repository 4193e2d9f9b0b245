//! Putting, getting and deleting rows.

use super::Cx;
use super::calls::{batch, bytes, row};
use crate::case::{Case, Checked, cases, expect_eq, expect_list};

pub(super) const CASES: &[Case<Cx>] = cases! {
    unwritten: "store.unwritten", "TEN-2", "a tenant that was never written to is empty";
    get_order: "store.get.order", "REC-2", "get answers each key in the order asked";
    exact_keys: "store.get.exact", "TEN-4", "keys that differ in any byte are different rows";
    replace: "store.put.replace", "JRN-1", "a put replaces the row's value";
    empty_value: "store.put.empty", "REC-2", "an empty value is not an absent one";
    binary_value: "store.put.binary", "REC-2", "a value may hold any bytes";
    stamped: "store.put.stamped", "JRN-2", "a stamped put ends in the commit's first position";
    delete: "store.delete", "CNF-4", "a delete removes that row alone, if there is one";
};

async fn unwritten(cx: Cx) -> Checked {
    let store = cx.open().await?;
    for view in [store.latest(), store.snapshot().await?] {
        expect_eq("a row", view.get_one("k").await?, None)?;
        view.expect_state(&[], &[]).await?;
    }
    Ok(())
}

async fn get_order(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("a", "1").put("b", "2").put("c", "3")).await?;
    let values = store.latest().get(&["c", "absent", "a", "c", "b"]).await?;
    let wanted = [Some("3"), None, Some("1"), Some("3"), Some("2")].map(|value| value.map(bytes));
    expect_list("the values", &values, &wanted)?;
    expect_list("the values of no keys", &store.latest().get(&[""; 0]).await?, &[])
}

/// These keys are equal to a backend that treats them as text, as patterns or as numbers.
async fn exact_keys(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let keys: [&[u8]; 13] = [
        b"k", b"K", b"k ", b"k\0", b"k\0\0", b"k\0x", b"\xfe", b"\xff", b"%", b"_", b"'", b"1",
        b"01",
    ];
    let rows: Vec<_> = (0u8..).zip(keys).map(|(number, key)| row(key, [number])).collect();
    store.apply(batch().put_rows(&rows)).await?;
    let wanted: Vec<_> = rows.into_iter().map(|row| Some(row.value)).collect();
    expect_list("the values", &store.latest().get(&keys).await?, &wanted)
}

async fn replace(cx: Cx) -> Checked {
    let store = cx.open().await?;
    for value in ["short", "a longer value", "x"] {
        store.apply(batch().put("k", value)).await?;
        store.latest().expect_state(&[row("k", value)], &[]).await?;
    }
    Ok(())
}

async fn empty_value(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("emptied", "full")).await?;
    store.apply(batch().put("emptied", "").put("new", "").feed("")).await?;
    let values = store.latest().get(&["emptied", "new"]).await?;
    expect_list("the values", &values, &[Some(bytes("")), Some(bytes(""))])?;
    store.latest().expect_state(&[row("emptied", ""), row("new", "")], &[""]).await
}

async fn binary_value(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let value: Vec<u8> = (0..=u8::MAX).chain([b' ', 0, 0]).collect();
    store.apply(batch().put("k", &value).feed(&value)).await?;
    expect_eq("the row", store.latest().get_one("k").await?, Some(bytes(&value)))?;
    let feed = store.latest().feed_from(1).await?;
    expect_eq("the feed entry", feed.first().map(|entry| &entry.value[..]), Some(&value[..]))
}

async fn stamped(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let stamp = |value: &str, position: u64| [value.as_bytes(), &position.to_be_bytes()].concat();
    // More than 255 entries, so that a stamp has two bytes that are not zero.
    store.apply((0..300).fold(batch().put_stamped("a", "old"), |draft, _| draft.feed("x"))).await?;
    expect_eq("the first stamp", store.latest().get_one("a").await?, Some(stamp("old", 1).into()))?;

    store.apply(batch().put_stamped("a", "new").put_stamped("b", "").feed("x").feed("x")).await?;
    store.apply(batch().if_equal("b", stamp("", 301)).put_stamped("c", "no entry")).await?;
    let wanted =
        [row("a", stamp("new", 301)), row("b", stamp("", 301)), row("c", stamp("no entry", 303))];
    expect_list("the rows", &store.latest().rows().await?, &wanted)
}

async fn delete(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("k", "1").put("k\0", "2").put("kk", "3")).await?;
    store.apply(batch().delete("k").delete("absent")).await?;
    expect_eq("the deleted row", store.latest().get_one("k").await?, None)?;
    store.latest().expect_state(&[row("k\0", "2"), row("kk", "3")], &[]).await?;
    store.apply(batch().if_absent("k").put("k", "again")).await?;
    expect_eq("the row made again", store.latest().get_one("k").await?, Some(bytes("again")))
}
