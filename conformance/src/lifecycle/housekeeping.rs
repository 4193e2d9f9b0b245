//! Bodies leave the store and come back, and no answer changes.

use super::Stack;
use super::instance::{ERASED, actor, expect_erased, subject};
use crate::case::{Case, Checked, cases, expect_eq};
use shredlog::{Fold, Payload};

pub(super) const CASES: &[Case<Stack>] = cases! {
    archive: "lifecycle.archive", "RET-6", "archived records read, and come back byte for byte";
    compact: "lifecycle.compact", "SNP-1", "a fold is the same after a snapshot, a fork and a compaction";
    reclaim: "lifecycle.reclaim", "ERA-11", "reclaimed records read as erased, and the chain verifies";
    tenant: "lifecycle.erase.tenant", "ERA-10", "an erased tenant opens in no copy";
};

#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Joined(pub(super) Vec<u8>);

impl Fold for Joined {
    type Event = Payload;
    const NAME: &str = "joined";

    fn apply(&mut self, payload: Payload) {
        self.0.extend(&*payload);
    }
}

async fn archive(stack: Stack) -> Checked {
    let (first, second, ada) = (stack.first().await?, stack.another("B").await?, subject("ada"));
    for (name, text) in [("ada", "1"), ("bob", "2"), ("ada", "3")] {
        first.append(name, text).await?;
    }
    let before = stack.stored(3).await?;
    first.call("archive ada", first.tenant.archive().move_out(&ada, actor())).await?;
    second.expect_absent(2).await?;
    second.expect("ada", &["1", "3"]).await?;
    second.call("rehydrate ada", second.tenant.archive().rehydrate(&ada, actor())).await?;
    expect_eq("the stored records", stack.stored(3).await?, before)?;
    first.expect_absent(0).await
}

async fn compact(stack: Stack) -> Checked {
    let (first, second) = (stack.first().await?, stack.another("B").await?);
    for text in ["1", "2", "3", "4"] {
        first.append("ada", text).await?;
    }
    let stream = first.stream("ada");
    let fork = first.call("fork", stream.fork("fork", 2)).await?;
    first.call("snapshot", stream.folding::<Joined>().snapshot()).await?;
    first.call("drop", stream.compact_and_drop(actor(), "a test")).await?;
    second.append("ada", "5").await?;
    second.expect_absent(2).await?;
    for (stream, wanted) in [(second.stream("ada"), "12345"), (fork, "12")] {
        let folded = second.call("fold", stream.folding::<Joined>().load()).await?;
        expect_eq("the fold", folded.state, Joined(wanted.into()))?;
    }
    second.erase("ada").await?;
    expect_erased("the fold", stream.folding::<Joined>().load().await)
}

async fn reclaim(stack: Stack) -> Checked {
    let (first, second) = (stack.first().await?, stack.another("B").await?);
    for name in ["ada", "bob", "ada"] {
        first.append(name, "hello").await?;
    }
    first.erase("ada").await?;
    first.call("reclaim", first.tenant.reclaim(actor())).await?;
    second.expect("ada", &[ERASED, ERASED]).await?;
    second.expect("bob", &["hello"]).await?;
    second.expect_absent(2).await
}

async fn tenant(stack: Stack) -> Checked {
    let (first, warm) = (stack.first().await?, stack.another("B").await?);
    warm.append("ada", "hello").await?;
    let backup = stack.restore(&stack.back_up().await?).await?;
    let name = first.tenant.name().as_str();
    first.call("erase the tenant", first.log.erase_tenant(name, actor(), "a test")).await?;
    warm.expect("ada", &[ERASED]).await?;
    expect_erased("a write for a new scope", warm.append("bob", "hello").await)?;
    expect_erased("opening the tenant", first.log.tenant(name).await)?;
    backup.call("finish it in the backup", backup.log.finish_tenant_erasure(name)).await?;
    expect_erased("the backup", backup.stream("ada").read().to_vec().await)
}
