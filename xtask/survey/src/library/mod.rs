//! Stories for the library.

pub(crate) mod lifecycle;
pub(crate) mod others;
pub(crate) mod records;

use crate::sheet::in_tasks;
use anyhow::{Result, ensure};
use bytes::Bytes;
use shredlog::{Actor, Expect, Reader, Scope, Stream, Tenant};

pub(crate) const RECORD_LEN: usize = 512;
const WHY: &str = "a survey";

fn actor() -> Actor {
    Actor::asserted("survey")
}

fn person(number: usize) -> Scope {
    Scope::subject(number).expect("a number is a name")
}

fn stream(tenant: &Tenant, number: usize) -> Stream {
    tenant.raw_stream(&person(number), "main")
}

fn payload(len: usize) -> Bytes {
    (b'a'..=b'z').cycle().take(len).collect()
}

async fn append(stream: Stream, records: usize, payload: Bytes) -> Result<()> {
    Ok(stream.append(Expect::Any, std::iter::repeat_n(payload, records)).await.map(drop)?)
}

/// Gives each of `scopes` its records, which alternate in the feed as those of live writers do.
async fn fill(tenant: &Tenant, scopes: usize, records: usize) -> Result<()> {
    let call = move |(tenant, payload): (Tenant, Bytes), number| {
        append(stream(&tenant, number % scopes), 1, payload)
    };
    in_tasks((scopes * records, 512), &(tenant.clone(), payload(RECORD_LEN)), call).await.map(drop)
}

/// Counts the items of a list's pages.
macro_rules! count {
    ($list:expr) => {
        async {
            let (mut list, mut count) = ($list, 0);
            while let len @ 1.. = list.next_page().await?.len() {
                count += len;
            }
            anyhow::Ok(count)
        }
    };
}
use count;

async fn read<T>(reader: Reader<T>, expected: usize) -> Result<()> {
    ensure!(count!(reader).await? == expected, "records are missing");
    Ok(())
}
