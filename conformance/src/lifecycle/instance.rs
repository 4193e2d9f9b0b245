//! One tenant of one instance. Each call is noted as a step.

use crate::case::{Checked, ensure, expect_eq, expect_list};
use crate::steps::{Steps, brief};
use shredlog::{Actor, Error, Expect, Personal, Receipt, Scope, Shredlog, Stream, Tenant};
use std::fmt::Debug;
use std::sync::Arc;

/// What a tolerant read shows in place of an erased record.
pub(super) const ERASED: &str = "(erased)";

#[derive(Clone)]
pub(super) struct Instance {
    pub(super) log: Shredlog,
    pub(super) tenant: Tenant,
    label: Arc<str>,
    steps: Steps,
}

pub(super) fn subject(name: &str) -> Scope {
    Scope::subject(name).expect("a scenario's names are valid")
}

pub(super) fn actor() -> Actor {
    Actor::asserted("conformance")
}

pub(super) fn expect_erased<T: Debug>(what: &str, answer: Result<T, Error>) -> Checked {
    let is_erased = matches!(answer, Err(Error::Erased(_)));
    ensure!(is_erased, "{what}: expected it to fail as erased, found {}", brief(&answer));
    Ok(())
}

impl Instance {
    pub(super) async fn new(
        label: &str,
        log: Shredlog,
        tenant: &str,
        steps: Steps,
    ) -> Checked<Self> {
        Ok(Self { tenant: log.tenant(tenant).await?, log, label: label.into(), steps })
    }

    pub(super) async fn for_tenant(&self, name: &str) -> Checked<Self> {
        Self::new(name, self.log.clone(), name, self.steps.clone()).await
    }

    pub(super) async fn call<T: Debug>(
        &self,
        call: &str,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.steps.call(format!("{}: {call}", self.label), answer).await
    }

    pub(super) fn stream(&self, name: &str) -> Stream {
        self.tenant.raw_stream(&subject(name), "main")
    }

    /// Gives the record's number.
    pub(super) async fn append(&self, name: &str, text: &str) -> Result<u64, Error> {
        let append = async { Ok(self.stream(name).append(Expect::Any, [text]).await?.version) };
        self.call(&format!("append for {name}"), append).await
    }

    /// A tolerant read.
    pub(super) async fn read(&self, name: &str) -> Result<Vec<String>, Error> {
        let read = self.stream(name).read().tolerant().fold(Vec::new(), |mut texts, data| {
            texts.push(match data {
                Personal::Present(payload) => String::from_utf8_lossy(&payload).into_owned(),
                Personal::Erased(_) => ERASED.to_owned(),
            });
            texts
        });
        self.call(&format!("read {name}"), read).await
    }

    pub(super) async fn expect(&self, name: &str, wanted: &[&str]) -> Checked {
        let found = self.read(name).await?;
        let found: Vec<&str> = found.iter().map(String::as_str).collect();
        expect_list(&format!("the records of {name} in {}", self.label), &found, wanted)
    }

    pub(super) async fn erase(&self, name: &str) -> Result<Receipt, Error> {
        let scope = subject(name);
        self.call(&format!("erase {name}"), self.tenant.erase(&scope, actor(), "a test")).await
    }

    /// The chain must verify, with this many bodies taken out.
    pub(super) async fn expect_absent(&self, absent: u64) -> Checked {
        expect_eq(
            "the absent bodies",
            self.call("verify", self.tenant.verify()).await?.absent,
            absent,
        )
    }

    pub(super) async fn verify(&self) -> Checked {
        Ok(self.call("verify", self.tenant.verify()).await.map(drop)?)
    }
}
