//! A search index that forgets a person, although it is killed halfway.

use serde::{Deserialize, Serialize};
use shredlog::copies::Projection;
use shredlog::{Actor, ErrorKind, Expect, Marks, Record, Scope, ScopeId, Shredlog, Tenant};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Serialize, Deserialize)]
struct Document {
    text: String,
    scopes: Vec<ScopeId>,
}

/// It knows nothing of erasure, and only remembers whose each document is.
struct Index {
    file: PathBuf,
    documents: BTreeMap<u64, Document>,
    dies_halfway: bool,
}

impl Index {
    fn open(folder: &Path) -> Result<Self, Failure> {
        let file = folder.join("index.json");
        let documents = serde_json::from_slice(&std::fs::read(&file)?)?;
        Ok(Self { file, documents, dies_halfway: false })
    }

    fn search(&self, word: &str) -> usize {
        self.documents.values().filter(|document| document.text.contains(word)).count()
    }
}

impl Projection for Index {
    type Error = Failure;

    async fn put(&mut self, record: Record) -> Result<(), Failure> {
        let text = String::from_utf8_lossy(&record.data).into();
        self.documents
            .insert(record.position, Document { text, scopes: record.scopes().collect() });
        Ok(())
    }

    async fn remove(&mut self, position: u64) -> Result<(), Failure> {
        self.documents.remove(&position);
        if self.dies_halfway {
            self.flush().await?;
            std::process::exit(1);
        }
        Ok(())
    }

    async fn positions_of(&mut self, scope: ScopeId) -> Result<Vec<u64>, Failure> {
        let theirs = self.documents.iter().filter(|(_, document)| document.scopes.contains(&scope));
        Ok(theirs.map(|(position, _)| *position).collect())
    }

    async fn clear(&mut self) -> Result<(), Failure> {
        self.documents.clear();
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        let file = tempfile::NamedTempFile::new_in(self.file.with_file_name(""))?;
        serde_json::to_writer(&file, &self.documents)?;
        file.as_file().sync_all()?;
        file.persist(&self.file)?;
        Ok(std::fs::File::open(self.file.with_file_name(""))?.sync_all()?)
    }
}

async fn open(folder: &Path) -> Result<Tenant, Failure> {
    let builder = Shredlog::builder().data(folder.join("data")).keys(folder.join("keys"));
    Ok(builder.copy_wait(Duration::ZERO).open_or_create().await?.tenant("forum").await?)
}

async fn update(folder: &Path, dies_halfway: bool) -> Result<Index, Failure> {
    let mut index = Index { dies_halfway, ..Index::open(folder)? };
    let copies = open(folder).await?.copies();
    copies.follow("search", Actor::asserted("indexer")).await?.catch_up(&mut index).await?;
    Ok(index)
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    if let Some(folder) = std::env::args_os().nth(1) {
        return update(folder.as_ref(), true).await.map(drop);
    }
    let folder = tempfile::tempdir()?;
    let (folder, ada, bob) = (folder.path(), Scope::subject("ada")?, Scope::subject("bob")?);
    let forum = open(folder).await?;
    forum.raw_stream(&ada, "posts").append(Expect::New, ["I keep bees", "bees again"]).await?;
    let replies = forum.raw_stream(&bob, "posts").marks(Marks::new().field("quote", "of")?);
    replies.append(Expect::New, [r#"{"of":"ada","quote":"I keep bees","text":"lovely"}"#]).await?;
    std::fs::write(folder.join("index.json"), "{}")?;
    assert_eq!(update(folder, false).await?.search("bees"), 3);

    let erased = forum.erase(&ada, Actor::asserted("dpo"), "request 17").await;
    assert_eq!(erased.unwrap_err().kind(), ErrorKind::Incomplete);
    assert!(!Command::new(std::env::current_exe()?).arg(folder).status()?.success());
    assert_eq!(Index::open(folder)?.search("bees"), 2);
    assert_eq!(forum.finish_erasures().await.unwrap_err().kind(), ErrorKind::Incomplete);
    println!("The indexer died halfway, so the erasure is not complete.");

    let index = update(folder, false).await?;
    assert_eq!((index.search("bees"), index.search("lovely")), (0, 1));
    let receipts = forum.finish_erasures().await?;
    println!(
        "Restarted, it has forgotten. The receipt names {:?}.",
        receipts[0].unverified().copies
    );
    Ok(())
}
