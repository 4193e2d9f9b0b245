use shredlog::testing::{MemoryStore, Sandbox};
use shredlog::{Actor, Error, ErrorKind, Expect, Personal, Receipt, Scope, Stream, Tenant};
use std::fmt::Debug;
use std::path::Path;

pub(crate) type Tested = Result<(), Box<dyn std::error::Error>>;

pub(crate) const ADA: &str = "ada@example.org";
pub(crate) const BOB: &str = "bob@example.org";
/// What [`Shorthand::read`] shows for an erased record.
pub(crate) const ERASED: &str = "(erased)";

pub(crate) fn subject(name: &str) -> Scope {
    Scope::subject(name).unwrap()
}

pub(crate) fn dpo() -> Actor {
    Actor::asserted("dpo")
}

#[track_caller]
pub(crate) fn kind<T: Debug>(failed: Result<T, Error>) -> ErrorKind {
    failed.unwrap_err().kind()
}

pub(crate) fn holds(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}

/// Calls on the stream `main` of a subject.
pub(crate) trait Shorthand {
    fn main(&self, name: &str) -> Stream;
    async fn write(&self, name: &str, text: &str) -> Result<u64, Error>;
    async fn read(&self, name: &str) -> Result<Vec<String>, Error>;
    async fn forget(&self, name: &str) -> Result<Receipt, Error>;
}

impl Shorthand for Tenant {
    fn main(&self, name: &str) -> Stream {
        self.raw_stream(&subject(name), "main")
    }

    async fn write(&self, name: &str, text: &str) -> Result<u64, Error> {
        Ok(self.main(name).append(Expect::Any, [text]).await?.version)
    }

    async fn read(&self, name: &str) -> Result<Vec<String>, Error> {
        let records = self.main(name).read().tolerant().to_vec().await?.into_iter();
        let text = |data| match data {
            Personal::Present(payload) => String::from_utf8(shredlog::Payload::into_bytes(payload)),
            Personal::Erased(_) => Ok(ERASED.to_owned()),
        };
        Ok(records.map(|record| text(record.data).unwrap()).collect())
    }

    async fn forget(&self, name: &str) -> Result<Receipt, Error> {
        self.erase(&subject(name), dpo(), "request 17").await
    }
}

/// Ada has said "a1" and "a2", and Bob "b1" in between.
pub(crate) async fn two_people() -> Sandbox {
    let sandbox = Sandbox::new().await;
    for (name, text) in [(ADA, "a1"), (BOB, "b1"), (ADA, "a2")] {
        sandbox.tenant.write(name, text).await.unwrap();
    }
    sandbox
}

/// The default tenant's feed, as it is stored.
pub(crate) fn stored_feed(sandbox: &Sandbox) -> Vec<Vec<u8>> {
    let name = sandbox.tenant.name();
    sandbox.data.tamper(name, |_, feed| feed.values().map(|record| record.to_vec()).collect())
}

/// Changes the stored record at `position`.
pub(crate) fn damage(sandbox: &Sandbox, position: u64, change: impl FnOnce(&mut Vec<u8>)) {
    sandbox.data.tamper(sandbox.tenant.name(), |_, feed| {
        let mut bytes = feed[&position].to_vec();
        change(&mut bytes);
        feed.insert(position, bytes.into());
    });
}

/// Every key, row and record of one tenant.
pub(crate) fn dump(data: &MemoryStore, tenant: &Tenant) -> Vec<u8> {
    data.tamper(tenant.name(), |rows, feed| {
        let rows = rows.iter().flat_map(|(key, value)| [key, value]);
        rows.chain(feed.values()).flatten().copied().collect()
    })
}

/// The bytes of every file under `path`.
pub(crate) fn files(path: &Path) -> Vec<u8> {
    match path.is_dir() {
        true => path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect(),
        false => std::fs::read(path).unwrap(),
    }
}
