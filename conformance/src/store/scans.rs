//! Reading ranges of rows.

use super::Cx;
use super::calls::{UNLIMITED, batch, bytes, everything, row};
use crate::case::{Case, Checked, cases, expect_list};
use crate::context::Handle;
use shredlog_store::Direction::{Backward, Forward};
use shredlog_store::{KeyRange, Limit, Row, Store};

pub(super) const CASES: &[Case<Cx>] = cases! {
    order: "store.scan.order", "JRN-8", "rows come in the order of their keys as unsigned bytes";
    backward: "store.scan.backward", "JRN-8", "a backward scan starts at the range's end";
    bounds: "store.scan.bounds", "TEN-4", "a range holds its start and not its end";
    item_limit: "store.scan.items", "JRN-8", "a scan ends at its limit of items";
    byte_limit: "store.scan.bytes", "JRN-8", "a scan ends with the row that reaches its bytes";
    long: "store.scan.long", "JRN-8", "a scan never ends before its limit";
};

/// In ascending order. They trip up signed bytes, collations, C strings and ordering by length.
const KEYS: [&[u8]; 16] = [
    b"\0",
    b"\0\0",
    b"\x01",
    b"10",
    b"9",
    b"B",
    b"a",
    b"a\0",
    b"a\0b",
    b"a\xff",
    b"b",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\xff\0",
    b"\xff\xff",
];

/// Stores [`KEYS`] out of order, and returns the rows in order.
async fn fill(store: &Handle<dyn Store>) -> Checked<Vec<Row>> {
    let rows: Vec<Row> = KEYS.iter().map(|key| row(key, key)).collect();
    let shuffled: Vec<Row> = (0..rows.len()).map(|i| rows[i * 7 % rows.len()].clone()).collect();
    store.apply(batch().put_rows(&shuffled)).await?;
    Ok(rows)
}

fn reversed(rows: &[Row]) -> Vec<Row> {
    rows.iter().rev().cloned().collect()
}

async fn order(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let rows = fill(&store).await?;
    expect_list("the rows", &store.latest().rows().await?, &rows)
}

async fn backward(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let rows = reversed(&fill(&store).await?);
    let view = store.latest();
    expect_list("the rows", &view.scan(&everything(), Backward, UNLIMITED).await?, &rows)?;
    let last = view.scan(&KeyRange::prefix(b"a"), Backward, Limit::items(1)).await?;
    expect_list("the last row under a prefix", &last, &[row(b"a\xff", b"a\xff")])
}

async fn bounds(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let rows = fill(&store).await?;
    let between =
        |start: &[u8], end: &[u8]| KeyRange { start: bytes(start), end: Some(bytes(end)) };
    let ranges = [
        between(b"a", b"b"),
        between(b"a\0", b"a\0b"),
        between(b"", b"9"),
        between(b"c", b"d"),
        between(b"a", b"a"),
        between(b"b", b"a"),
        between(b"", b""),
        KeyRange::prefix(b"\0"),
        KeyRange::prefix(b"a\xff"),
        KeyRange::prefix(b"\xff"),
    ];
    for range in ranges {
        let inside = |row: &&Row| {
            row.key >= range.start && range.end.as_ref().is_none_or(|end| row.key < *end)
        };
        let wanted: Vec<Row> = rows.iter().filter(inside).cloned().collect();
        for (direction, wanted) in [(Backward, reversed(&wanted)), (Forward, wanted)] {
            let found = store.latest().scan(&range, direction, UNLIMITED).await?;
            expect_list("the rows in the range", &found, &wanted)?;
        }
    }
    Ok(())
}

async fn item_limit(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let rows = fill(&store).await?;
    for (direction, rows) in [(Backward, reversed(&rows)), (Forward, rows)] {
        for items in [1, 5, 16, 17] {
            let found = store.latest().scan(&everything(), direction, Limit::items(items)).await?;
            expect_list("the rows", &found, &rows[..items.min(rows.len())])?;
        }
    }
    Ok(())
}

async fn byte_limit(cx: Cx) -> Checked {
    let store = cx.open().await?;
    // The keys are longer than the values, and must not be counted.
    let rows: Vec<Row> = (0..5).map(|number| row([number; 40], [number; 10])).collect();
    store.apply(batch().put_rows(&rows)).await?;
    for (direction, rows) in [(Backward, reversed(&rows)), (Forward, rows)] {
        for (bytes, count) in [(1, 1), (10, 1), (11, 2), (30, 3), (51, 5)] {
            let limit = Limit { items: 100, bytes };
            let found = store.latest().scan(&everything(), direction, limit).await?;
            expect_list("the rows", &found, &rows[..count])?;
        }
    }
    Ok(())
}

async fn long(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let rows: Vec<Row> = (0..3000u32).map(|number| row(number.to_be_bytes(), [7; 500])).collect();
    store.apply(batch().put_rows(&rows)).await?;
    expect_list("all rows at once", &store.latest().rows().await?, &rows)?;

    let mut range = everything();
    for wanted in rows.chunks(Limit::PAGE.items).chain([&[][..]]) {
        let page = store.latest().scan(&range, Forward, Limit::PAGE).await?;
        expect_list("a page", &page, wanted)?;
        if let Some(last) = page.last() {
            range.start_after(&last.key);
        }
    }
    Ok(())
}
