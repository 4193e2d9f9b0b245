//! Nothing that was acknowledged is lost.

use super::Stack;
use super::instance::ERASED;
use crate::case::{Case, Checked, cases, ensure, expect_list, race};
use crate::steps::brief;
use shredlog::{Draft, ErrorKind};

pub(super) const CASES: &[Case<Stack>] = cases! {
    durable: "lifecycle.write.restart", "JRN-1", "records of every size open after a restart";
    first_writers: "lifecycle.write.first", "KEY-1", "32 racing first writes all open, from cold";
    one_chain: "lifecycle.write.race", "JRN-2", "two instances that append at once make one chain";
    outage: "lifecycle.read.outage", "KEY-3", "a read in a key outage fails, and is no erasure";
    tenants: "lifecycle.tenants", "TEN-3", "erasing in one tenant leaves its namesake in another";
};

async fn durable(stack: Stack) -> Checked {
    let largest = "x".repeat(Draft::MAX_LEN);
    let records = ["", "one", &largest];
    let instance = stack.first().await?;
    for record in records {
        instance.append("ada", record).await?;
    }
    drop(instance);
    let stack = stack.restart().await?;
    let instance = stack.first().await?;
    instance.expect("ada", &records).await?;
    instance.verify().await
}

async fn first_writers(stack: Stack) -> Checked {
    let instances = [stack.first().await?, stack.another("B").await?];
    let writers = instances.iter().cycle().take(32).cloned();
    race(writers.map(|it| async move { Ok(it.append("ada", "hello").await?) })).await?;
    stack.another("C").await?.expect("ada", &["hello"; 32]).await
}

async fn one_chain(stack: Stack) -> Checked {
    let instances = [stack.first().await?, stack.another("B").await?];
    // Each then holds a head that the other has made stale.
    for instance in instances.iter().cycle().take(4) {
        instance.append("ada", "hello").await?;
    }
    let writers = instances.iter().cycle().take(4).cloned().map(|instance| async move {
        let mut numbers = Vec::new();
        for _ in 0..10 {
            numbers.push(instance.append("ada", "hello").await?);
        }
        Ok(numbers)
    });
    let mut numbers = race(writers).await?.concat();
    numbers.sort_unstable();
    expect_list("the numbers that were given out", &numbers, &Vec::from_iter(5..=44))?;
    instances[1].expect("ada", &["hello"; 44]).await?;
    instances[0].verify().await
}

async fn outage(stack: Stack) -> Checked {
    stack.first().await?.append("ada", "hello").await?;
    let cold = stack.another("B").await?;
    stack.ring.context.start_outage().await?;
    let read = cold.read("ada").await;
    let is_told = read.as_ref().is_err_and(|error| error.kind() == ErrorKind::Backend);
    ensure!(is_told, "expected the read to be unavailable, found {}", brief(&read));
    stack.ring.context.end_outage(|| cold.read("ada")).await?;
    cold.expect("ada", &["hello"]).await
}

async fn tenants(stack: Stack) -> Checked {
    let one = stack.first().await?;
    let other = one.for_tenant("other").await?;
    one.append("ada", "hello").await?;
    other.append("ada", "hello").await?;
    one.erase("ada").await?;
    other.append("ada", "again").await?;
    let cold = stack.another("B").await?;
    cold.expect("ada", &[ERASED]).await?;
    cold.for_tenant("other").await?.expect("ada", &["hello", "again"]).await
}
