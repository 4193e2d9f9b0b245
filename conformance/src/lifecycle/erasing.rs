//! An erasure that is reported has happened.

use super::Stack;
use super::instance::{ERASED, actor, expect_erased, subject};
use crate::case::{Case, Checked, Stop, cases, ensure, expect_eq, race};
use crate::context::noise;
use crate::steps::brief;
use futures_util::future::try_join;
use shredlog::{Attestation, Error, Receipt};
use shredlog_envelope::Envelope;
use shredlog_keyring::{KeyFailure, KeyName};

pub(super) const CASES: &[Case<Stack>] = cases! {
    backup: "lifecycle.erase.backup", "ERA-1", "an erasure reaches a backup, and spares the others";
    blob: "lifecycle.erase.blob", "BLB-3", "a blob in the store opens until its scope is erased";
    key_is_gone: "lifecycle.erase.key", "KEY-2", "the ring itself no longer opens an erased record";
    warm: "lifecycle.erase.warm", "FEN-4", "an instance that holds the key stops at once";
    racing: "lifecycle.erase.race", "FEN-4", "a write that races an erasure fails or is erased";
    outage: "lifecycle.erase.outage", "ERA-3", "an erasure in a key outage is owed, and finished later";
    held: "lifecycle.hold", "HLD-5", "a hold and an edge bind at once, and on data from before them";
    allow: "lifecycle.allow", "FEN-5", "after a new key is allowed, only the new records open";
    restore: "lifecycle.restore", "RST-2", "restored data takes no writes until it is reconciled";
};

async fn backup(stack: Stack) -> Checked {
    let live = stack.first().await?;
    for name in ["ada", "bob", "ada"] {
        live.append(name, "hello").await?;
    }
    let backup = stack.back_up().await?;
    live.erase("ada").await?.verify(&live.tenant.public_key())?;
    for instance in [live, stack.another("B").await?, stack.restore(&backup).await?] {
        instance.expect("ada", &[ERASED, ERASED]).await?;
        instance.expect("bob", &["hello"]).await?;
        instance.verify().await?;
    }
    Ok(())
}

async fn blob(stack: Stack) -> Checked {
    let (first, second, ada) = (stack.first().await?, stack.another("B").await?, subject("ada"));
    let content = noise(5 << 19);
    let address =
        first.call("put a blob", first.tenant.blobs().put(&ada, &content[..])).await?.address;
    let get = async || second.tenant.blobs().get(&ada, address).await?.to_vec().await;
    ensure!(second.call("get the blob", get()).await? == content, "the blob has changed");
    first.erase("ada").await?;
    expect_erased("the blob", get().await)
}

/// Asks the ring for the key of the tenant's first record, past every fence.
async fn expect_key_gone(stack: &Stack, receipt: &Receipt) -> Checked {
    let records = stack.journal().feed().next_page().await.map_err(Error::from)?;
    let record = records.first().ok_or(Stop::Failed("the feed is empty".into()))?;
    let wrapped = Envelope::parse(record.body()).map_err(Error::from)?.wrapped_key();
    let Attestation { tenant_id: tenant, scope, revision, .. } = *receipt.unverified();
    let (ring, keys) = (&stack.ring.first, [(KeyName { tenant, scope, revision }, wrapped)]);
    let opened = ring.call("unwrap the record's key", ring.backend.unwrap(&keys)).await?;
    ensure!(!matches!(opened[..], [Ok(_)]), "the erasure was reported, and its key still unwraps");
    let is_gone = matches!(opened[..], [Err(KeyFailure::Missing | KeyFailure::Mismatch)]);
    ensure!(is_gone, "the erasure was reported, and the ring answers {}", brief(&opened));
    Ok(())
}

async fn key_is_gone(stack: Stack) -> Checked {
    let instance = stack.first().await?;
    instance.append("ada", "hello").await?;
    expect_key_gone(&stack, &instance.erase("ada").await?).await
}

async fn warm(stack: Stack) -> Checked {
    let (warm, other) = (stack.first().await?, stack.another("B").await?);
    warm.append("ada", "hello").await?;
    warm.expect("ada", &["hello"]).await?;
    other.erase("ada").await?;
    warm.expect("ada", &[ERASED]).await?;
    expect_erased("a write", warm.append("ada", "again").await)
}

async fn racing(stack: Stack) -> Checked {
    let (writer, eraser) = (stack.first().await?, stack.another("B").await?);
    writer.append("ada", "hello").await?;
    let writers = [&writer, &eraser, &writer].map(Clone::clone).map(|instance| async move {
        for written in 0..20 {
            match instance.append("ada", "hello").await {
                Err(Error::Erased(_)) => return Ok(written),
                appended => appended?,
            };
        }
        Ok(20)
    });
    let (written, _) = try_join(race(writers), async { Ok(eraser.erase("ada").await?) }).await?;
    expect_erased("a write afterwards", writer.append("ada", "late").await)?;
    writer.expect("ada", &vec![ERASED; 1 + written.iter().sum::<usize>()]).await?;
    writer.verify().await
}

async fn outage(stack: Stack) -> Checked {
    let (first, second) = (stack.first().await?, stack.another("B").await?);
    first.append("ada", "hello").await?;
    stack.ring.context.start_outage().await?;
    let erased = first.erase("ada").await;
    let is_owed = matches!(erased, Err(Error::Incomplete(_)));
    ensure!(is_owed, "expected the erasure to be incomplete, found {}", brief(&erased));
    expect_eq("the erasures that are owed", second.tenant.owed_erasures().await?.len(), 1)?;

    let finish = || second.call("finish what is owed", second.tenant.finish_erasures());
    let receipts = stack.ring.context.end_outage(finish).await?;
    expect_eq("the receipts", receipts.len(), 1)?;
    expect_key_gone(&stack, &receipts[0]).await
}

async fn held(stack: Stack) -> Checked {
    let (first, second, [ada, bob]) =
        (stack.first().await?, stack.another("B").await?, ["ada", "bob"].map(subject));
    first.append("ada", "hello").await?;
    first.append("bob", "hello").await?;
    let backup = stack.back_up().await?;
    second.call("link bob to ada", second.tenant.link(&bob, &ada, actor())).await?;
    let hold = second
        .call("hold ada", second.tenant.hold(&ada, actor(), "a test").place())
        .await?
        .remove(0)
        .hold;

    let restored = stack.restore(&backup).await?;
    restored.call("reconcile", restored.tenant.reconcile(&[])).await?;
    for instance in [&first, &restored] {
        expect_eq(
            "an erasure",
            instance.erase("bob").await.map(drop),
            Err(Error::Held { by: hold.scope }),
        )?;
    }
    restored.call("release", restored.tenant.release(hold.id, actor())).await?;
    restored.erase("ada").await?;
    restored.expect("bob", &[ERASED]).await
}

async fn allow(stack: Stack) -> Checked {
    let (first, second, ada) = (stack.first().await?, stack.another("B").await?, subject("ada"));
    first.append("ada", "old").await?;
    second.erase("ada").await?;
    second.call("allow ada", second.tenant.allow(&ada, actor(), "a test")).await?;
    first.append("ada", "new").await?;
    // A repair carries out the old erasure once more.
    second.call("reconcile", second.tenant.reconcile(&[])).await?;
    stack.another("C").await?.expect("ada", &[ERASED, "new"]).await?;
    first.erase("ada").await?;
    second.expect("ada", &[ERASED, ERASED]).await?;
    expect_erased("a write after the second erasure", second.append("ada", "late").await)
}

async fn restore(stack: Stack) -> Checked {
    let live = stack.first().await?;
    live.append("ada", "hello").await?;
    let backup = stack.back_up().await?;
    live.erase("ada").await?;

    let restored = stack.restore(&backup).await?;
    expect_eq("a write", restored.append("bob", "hello").await, Err(Error::NotReconciled))?;
    let repair = restored.call("reconcile", restored.tenant.reconcile(&[])).await?;
    expect_eq("the erasures that the data lacked", repair.erasures, 1)?;
    restored.append("bob", "hello").await?;
    expect_erased("a write for the erased scope", restored.append("ada", "again").await)?;
    restored.verify().await
}
