//! The checks of a commit, with no other writer.

use super::Cx;
use super::calls::{batch, row};
use crate::case::{Case, Checked, cases};

pub(super) const CASES: &[Case<Cx>] = cases! {
    value: "store.check.value", "CNF-4", "a check holds only for exactly the row's value";
    absent: "store.check.absent", "CNF-4", "a check for absence fails once there is a row";
    empty: "store.check.empty", "CNF-4", "a check tells an empty value from an absent one";
    before: "store.check.before", "CNF-4", "checks see the state before their own commit";
    every_failure: "store.check.failed", "CNF-4", "a refusal lists every failed check, ascending";
    read_only: "store.check.only", "FEN-4", "a batch that writes nothing is still checked";
    atomic: "store.check.atomic", "JRN-1", "a refused commit changes nothing";
};

async fn value(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("k", "value")).await?;
    for other in ["other", "VALUE", "valu", "value ", "value\0"] {
        store.expect_refusal(batch().if_equal("k", other).put("k", "wrong"), &[0]).await?;
    }
    store.expect_refusal(batch().if_equal("absent", "value").put("k", "wrong"), &[0]).await?;
    store.apply(batch().if_equal("k", "value").put("k", "next")).await?;
    store.latest().expect_state(&[row("k", "next")], &[]).await
}

async fn absent(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().if_absent("k").put("k", "first")).await?;
    store.expect_refusal(batch().if_absent("k").put("k", "second"), &[0]).await?;
    store.expect_refusal(batch().if_absent("k").put("other", "x"), &[0]).await?;
    store.apply(batch().if_absent("only checked").feed("x")).await?;
    store.latest().expect_state(&[row("k", "first")], &["x"]).await
}

async fn empty(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("empty", "")).await?;
    store.expect_refusal(batch().if_absent("empty").feed("x"), &[0]).await?;
    store.expect_refusal(batch().if_equal("absent", "").feed("x"), &[0]).await?;
    store.apply(batch().if_equal("empty", "").if_absent("absent").feed("x")).await.map(drop)
}

async fn before(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.expect_refusal(batch().if_equal("k", "new").put("k", "new"), &[0]).await?;
    store.apply(batch().if_absent("k").put("k", "new")).await?;
    store.expect_refusal(batch().if_absent("k").delete("k"), &[0]).await?;
    store.apply(batch().if_equal("k", "new").delete("k")).await.map(drop)
}

async fn every_failure(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("a", "1").put("z", "1")).await?;
    let checks = batch().if_absent("z").if_equal("z", "1").if_equal("m", "1").if_absent("m");
    let checks = checks.if_equal("a", "2").if_absent("z");
    store.expect_refusal(checks.feed("x"), &[0, 2, 4, 5]).await
}

async fn read_only(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.expect_refusal(batch().if_equal("k", "1"), &[0]).await?;
    store.apply(batch().put("k", "1")).await?;
    store.expect_refusal(batch().if_equal("k", "1").if_absent("k"), &[1]).await?;
    store.apply(batch().if_equal("k", "1")).await.map(drop)
}

async fn atomic(cx: Cx) -> Checked {
    let store = cx.open().await?;
    store.apply(batch().put("a", "1").put("b", "1").feed("kept")).await?;
    let changes =
        batch().put("a", "2").delete("b").put("c", "2").put_stamped("d", "2").feed("lost");
    store.expect_refusal(changes.if_equal("a", "1").if_absent("b"), &[1]).await?;
    store.latest().expect_state(&[row("a", "1"), row("b", "1")], &["kept"]).await
}
