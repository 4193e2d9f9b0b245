//! The composed claim: one erasure reaches every sort of data, in every sort of copy.

use super::Stack;
use super::housekeeping::Joined;
use super::instance::{Instance, actor, subject};
use super::stack::SECOND;
use crate::case::{Case, Checked, cases, ensure, expect_eq};
use futures_util::future::{Either, select};
use shredlog::copies::Projection;
use shredlog::{BlobAddress, Error, ErrorKind, Expect, FeedItem, Marks, Record, Scope, ScopeId};
use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;

pub(super) const CASES: &[Case<Stack>] = cases! {
    everywhere: "lifecycle.erase.everywhere", "ERA-1", "one erasure reaches every sort of data and of copy";
};

const MARKER: &str = "a-marker-of-hers";
const OTHER: &str = "a-bystanders-own";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    Record,
    Field,
    Snapshot,
    Archived,
    Fork,
    Column,
    Blob,
    Value,
    Item,
    Message,
    Package,
}

impl Sort {
    fn is_forwarded(self) -> bool {
        !matches!(self, Self::Blob | Self::Value | Self::Item | Self::Message | Self::Package)
    }
}

const SORTS: [Sort; 11] = {
    use Sort::*;
    [Record, Field, Snapshot, Archived, Fork, Column, Blob, Value, Item, Message, Package]
};

/// One sort of data that was written with `text` in it, and what is needed to read it again.
struct Written {
    sort: Sort,
    owner: Scope,
    text: &'static str,
    sealed: Vec<u8>,
    blob: Option<BlobAddress>,
}

impl Written {
    fn name(&self) -> String {
        format!("{:?}-{}", self.sort, if self.text == MARKER { "hers" } else { "his" })
    }

    /// Fields lie in a stream of a third party.
    fn stream(&self, at: &Instance) -> shredlog::Stream {
        let is_field = matches!(self.sort, Sort::Field | Sort::Snapshot);
        at.tenant
            .raw_stream(&if is_field { subject("shop") } else { self.owner.clone() }, self.name())
    }

    async fn write(&mut self, at: &Instance, folder: &Path) -> Result<(), Error> {
        let (tenant, owner, name, text) = (&at.tenant, &self.owner, self.name(), self.text);
        let json = format!(r#"{{"who":"{}","said":"{text}"}}"#, owner.name().as_str());
        let stream = self.stream(at).marks(Marks::new().field("said", "who")?);
        match self.sort {
            Sort::Column => self.sealed = tenant.columns().seal(owner, &name, text).await?,
            Sort::Blob => {
                self.blob = Some(tenant.blobs().put(owner, text.as_bytes()).await?.address)
            }
            Sort::Value => _ = tenant.values(owner).put(&name, Expect::New, text).await?,
            Sort::Item => _ = tenant.items().put(&name, text).about(owner).commit().await?,
            Sort::Message => {
                _ = tenant.inbox().receive("post", &name, "key", text).about(owner).commit().await?
            }
            _ => _ = stream.append(Expect::New, ["{}", &json]).await?,
        }
        match self.sort {
            // Only the snapshot has the text afterwards.
            Sort::Snapshot => {
                stream.folding::<Joined>().snapshot().await?;
                stream.compact_and_drop(actor(), "a test").await?;
            }
            Sort::Archived => {
                stream.folding::<Joined>().snapshot().await?;
                stream.compact(actor()).await?;
            }
            Sort::Fork => _ = stream.fork(name + "-fork", 2).await?,
            Sort::Package => {
                _ = tenant
                    .disclose(owner, "a court", actor(), "a test")
                    .to_sealed_file(folder.join(name))
                    .await?
            }
            _ => {}
        }
        Ok(())
    }

    async fn read(&self, at: &Instance, folder: &Path) -> Result<Vec<u8>, Error> {
        let (tenant, owner, name) = (&at.tenant, &self.owner, self.name());
        let join = |all: Vec<u8>, payload: shredlog::Payload| [&all[..], &payload].concat();
        Ok(match (self.sort, self.blob) {
            (_, Some(blob)) => tenant.blobs().get(owner, blob).await?.to_vec().await?,
            (Sort::Column, _) => tenant.columns().open(owner, &name, &self.sealed).await?,
            (Sort::Value, _) => tenant
                .values(owner)
                .get(&name)
                .await?
                .map(|it| it.data.to_vec())
                .unwrap_or_default(),
            (Sort::Item, _) => {
                tenant.items().get(&name).await?.map(|it| it.data.to_vec()).unwrap_or_default()
            }
            (Sort::Message, _) => tenant.inbox().get("post", &name).await?.data.to_vec(),
            (Sort::Snapshot, _) => self.stream(at).folding::<Joined>().load().await?.state.0,
            (Sort::Fork, _) => {
                tenant.raw_stream(owner, name + "-fork").read().fold(Vec::new(), join).await?
            }
            (Sort::Package, _) => {
                let out = tempfile::tempdir_in(folder).map_err(Error::invalid)?;
                tenant.open_package(folder.join(name), &out).await?;
                let files = out.path().join("records").read_dir().map_err(Error::invalid)?;
                files.flatten().flat_map(|file| std::fs::read(file.path())).flatten().collect()
            }
            _ => self.stream(at).read().fold(Vec::new(), join).await?,
        })
    }

    /// What is erased, or was never forwarded, does not show the text. Any other failure is one.
    async fn shows(&self, at: &Instance, folder: &Path) -> Checked<bool> {
        let read = async { Ok(has(&self.read(at, folder).await?, self.text)) };
        match at.call(&format!("read the {:?}", self.sort), read).await {
            Err(error) if matches!(error.kind(), ErrorKind::Erased | ErrorKind::NotFound) => {
                Ok(false)
            }
            shown => Ok(shown?),
        }
    }
}

fn has(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[derive(Default)]
struct Index(BTreeMap<u64, Record>);

impl Index {
    fn has(&self, text: &str) -> bool {
        self.0.values().any(|record| has(&record.data, text))
    }
}

impl Projection for Index {
    type Error = Error;

    async fn put(&mut self, record: Record) -> Result<(), Error> {
        self.0.insert(record.position, record);
        Ok(())
    }

    async fn remove(&mut self, position: u64) -> Result<(), Error> {
        self.0.remove(&position);
        Ok(())
    }

    async fn positions_of(&mut self, scope: ScopeId) -> Result<Vec<u64>, Error> {
        let theirs = self.0.values().filter(|record| record.scopes().any(|it| it == scope));
        Ok(theirs.map(|record| record.position).collect())
    }

    async fn clear(&mut self) -> Result<(), Error> {
        self.0.clear();
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

async fn feed_has(at: &Instance, text: &str) -> Checked<bool> {
    let (mut feed, mut found) = (at.tenant.feed(), false);
    while let page @ [_, ..] = &feed.next_page().await?[..] {
        let shows = |item: &FeedItem| matches!(item, FeedItem::Record(it) if it.data.get().is_some_and(|it| has(it, text)));
        found |= page.iter().any(shows);
    }
    Ok(found)
}

async fn everywhere(stack: Stack) -> Checked {
    scenario(stack, None).await
}

/// `misplaced` is sealed under somebody else, which must make this fail.
async fn scenario(stack: Stack, misplaced: Option<Sort>) -> Checked {
    let (live, folder) = (stack.first().await?, tempfile::tempdir().map_err(Error::invalid)?);
    let (folder, mut all) = (folder.path(), Vec::new());
    for sort in SORTS {
        for (owner, text) in
            [(if misplaced == Some(sort) { "cleo" } else { "ada" }, MARKER), ("bob", OTHER)]
        {
            let mut written =
                Written { sort, owner: subject(owner), text, sealed: Vec::new(), blob: None };
            live.call(&format!("write a {sort:?}"), written.write(&live, folder)).await?;
            ensure!(written.shows(&live, folder).await?, "the {sort:?} does not read back");
            all.push(written);
        }
    }
    let (copies, mut index) = (live.tenant.copies(), Index::default());
    live.call("forward", async { copies.attach(SECOND, SECOND, actor()).await?.catch_up().await })
        .await?;
    let mut follower = copies.follow("search", actor()).await?;
    follower.catch_up(&mut index).await?;
    let tenant = live.tenant.ledger().await?.next_page().await?[0].decision().tenant;
    let backup = stack.back_up_with([tenant]).await?;
    let (second, warm) = (stack.forwarded().await?, stack.another("B").await?);
    for at in [&second, &warm] {
        ensure!(index.has(MARKER) && feed_has(at, MARKER).await?, "a copy never had the marker");
    }

    let receipt = match select(pin!(live.erase("ada")), pin!(follower.run(&mut index))).await {
        Either::Left((receipt, _)) => receipt?,
        Either::Right((failure, _)) => match failure? {},
    };
    expect_eq(
        "the copies in the receipt",
        &receipt.unverified().copies[..],
        &["search".into(), SECOND.to_owned()][..],
    )?;
    ensure!(!index.has(MARKER) && index.has(OTHER), "the projection is wrong");
    let restored = stack.restore(&backup).await?;
    for (at, has_every_sort) in [(&live, true), (&warm, true), (&restored, true), (&second, false)]
    {
        for written in all.iter().filter(|it| has_every_sort || it.sort.is_forwarded()) {
            let (is_shown, sort) = (written.shows(at, folder).await?, written.sort);
            ensure!(!is_shown || written.text == OTHER, "her {sort:?} still shows the marker");
            let is_owed = written.text == OTHER && (has_every_sort || sort == Sort::Record);
            ensure!(is_shown || !is_owed, "the bystander's {sort:?} is lost");
        }
        ensure!(!feed_has(at, MARKER).await?, "the feed still shows the marker");
        at.verify().await?;
    }
    ensure!(!has(&stack.dump(tenant, &backup).await?, MARKER), "a table holds the marker");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Stop;
    use crate::steps::Steps;
    use crate::{Backend, BoxError, Fixture};
    use shredlog_store::Store;
    use shredlog_testkit::MemoryStore;
    use std::sync::Arc;

    struct Memory(MemoryStore);

    #[async_trait::async_trait]
    impl Fixture<dyn Store> for Memory {
        async fn open(&self) -> Result<Arc<dyn Store>, BoxError> {
            Ok(Arc::new(self.0.clone()))
        }
    }

    #[tokio::test]
    async fn it_fails_if_any_one_sort_is_sealed_under_the_wrong_scope() {
        for misplaced in SORTS.map(Some).into_iter().chain([None]) {
            let store = Backend::new(async || Ok(Memory(MemoryStore::new())));
            let stack =
                Stack::new(store.clone(), store.as_ring(), store.as_register(), Steps::default());
            match (scenario(stack.await.ok().unwrap(), misplaced).await, misplaced) {
                (Ok(()), None) => {}
                (Err(Stop::Failed(cause)), Some(sort)) => {
                    assert!(
                        cause == format!("her {sort:?} still shows the marker")
                            || cause == "the projection is wrong",
                        "{cause}"
                    );
                }
                (ended, _) => panic!("with {misplaced:?} misplaced: {ended:?}"),
            }
        }
    }
}
