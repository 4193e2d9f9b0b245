//! What a ring keeps through restarts and outages.

use super::Cx;
use super::calls::Opened;
use crate::case::{Case, Checked, Stop, cases, expect_eq, expect_outage};
use crate::context::Namespace;
use shredlog_keyring::{BackendError, KeyFailure, Mark};

pub(super) const CASES: &[Case<Cx>] = cases! {
    reopen: "ring.reopen", "KEY-1", "live keys unwrap after reopening";
    mark: "ring.mark", "RST-3", "each tenant has the last mark that was set, or none";
    outage: "ring.outage", "KEY-3", "an outage is neither a missing key nor a destroyed one";
};

async fn reopen(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let mut keys = ring.wrap_new(3).await?;
    let ring = cx.reopen(ring).await?;
    keys.extend(ring.wrap(&[keys[0].name, ring.new_name()]).await?);
    cx.reopen(ring).await?.expect_all("the keys", &keys, Opened::TheKey).await
}

async fn mark(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    let mark = |seq| Mark { seq, hash: rand::random() };
    expect_eq("a new tenant's mark", first.applied().await?, None)?;
    first.set_applied(mark(5)).await?;
    if first.applied().await?.is_none() {
        return Err(Stop::Skipped("the ring keeps no mark".into()));
    }
    // After a restore the ledger is shorter, so the last mark counts and not the highest.
    for mark in [mark(u64::MAX), mark(2), mark(2)] {
        first.set_applied(mark).await?;
        expect_eq("the mark", first.applied().await?, Some(mark))?;
        expect_eq("the mark through a second handle", second.applied().await?, Some(mark))?;
    }
    let other = first.for_tenant("another tenant", Namespace::random());
    expect_eq("another tenant's mark", other.applied().await?, None)
}

async fn outage(cx: Cx) -> Checked {
    let ring = cx.open().await?;
    let keys = ring.wrap_new(1).await?;
    let doomed = ring.wrap_new(1).await?[0].name;
    // A ring may report the outage for the whole call, or for each key.
    let unwrap = || async {
        match ring.unwrap(&keys).await?.remove(0) {
            Opened::Failed(KeyFailure::Backend(error)) => Err::<_, BackendError>(error),
            opened => Ok(opened),
        }
    };
    let wrap = async {
        match ring.try_wrap(&[ring.new_name()]).await?.remove(0) {
            Err(KeyFailure::Backend(error)) => Err(error),
            answer => Ok(answer.map(|wrapped| wrapped.bytes)),
        }
    };

    cx.start_outage().await?;
    expect_outage("unwrap", unwrap().await)?;
    expect_outage("wrap", wrap.await)?;
    expect_outage("destroy", ring.try_destroy(&[doomed]).await)?;
    expect_eq("the key after the outage", cx.end_outage(unwrap).await?, Opened::TheKey)
}
