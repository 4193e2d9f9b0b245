//! The work that every system is given.

use anyhow::{Result, bail};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

/// 512 bytes that need no escaping, which is the cheapest text for both peers' encodings.
pub static PAYLOAD: LazyLock<String> = LazyLock::new(|| ('a'..='z').cycle().take(512).collect());

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime starts"));

/// A store under test. Scopes are numbered, and each has one stream.
pub trait System {
    /// Has `writers` concurrent writers take turns. A turn durably appends `records` to its scope.
    fn append(&self, writers: usize, records: usize, turns: Arc<Turns>) -> Result<()>;

    /// Gives each of `scopes` its key and `records` records, in the fastest way. It is not timed.
    fn fill(&self, scopes: usize, records: usize) -> Result<()>;

    /// Opens every record, stream by stream, checks its payload, and counts them.
    fn read(&self, scopes: usize) -> Result<usize>;

    /// Checks every chain with no key.
    fn verify(&self, scopes: usize) -> Result<()>;

    /// Destroys these scopes' keys.
    fn erase(&self, _scopes: Range<usize>) -> Result<()> {
        bail!("this system keeps no durable keys")
    }

    /// Stores a blob durably.
    fn put_blob(&mut self, _content: &[u8]) -> Result<()> {
        bail!("this system has no blobs")
    }

    /// Reads the blob that was stored last, and counts its bytes.
    fn get_blob(&self) -> Result<usize> {
        bail!("this system has no blobs")
    }

    /// Forgets every cached key.
    fn cool(&mut self) -> Result<()> {
        Ok(())
    }

    /// Closes it, and gives the folder that holds its data and its keys.
    fn close(self: Box<Self>) -> Result<TempDir>;
}

/// Hands out scopes in rotation, until its time or its turns are used up.
pub struct Turns {
    scopes: Range<usize>,
    taken: AtomicUsize,
    deadline: Option<Instant>,
    latencies: Mutex<Vec<Duration>>,
}

impl Turns {
    pub fn once_each(scopes: Range<usize>) -> Arc<Self> {
        Arc::new(Self { scopes, taken: 0.into(), deadline: None, latencies: Mutex::default() })
    }

    pub fn lasting(time: Duration, scopes: Range<usize>) -> Arc<Self> {
        let deadline = Some(Instant::now() + time);
        Arc::new(Self { scopes, taken: 0.into(), deadline, latencies: Mutex::default() })
    }

    pub fn next(&self) -> Option<usize> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return None;
        }
        let turn = self.taken.fetch_add(1, Relaxed);
        let is_due = self.deadline.is_some() || turn < self.scopes.len();
        is_due.then(|| self.scopes.start + turn % self.scopes.len())
    }

    pub fn taken(&self) -> usize {
        let taken = self.taken.load(Relaxed);
        if self.deadline.is_some() { taken } else { taken.min(self.scopes.len()) }
    }

    /// Notes how long each of one writer's turns took.
    pub fn note(&self, latencies: Vec<Duration>) {
        self.latencies.lock().expect("no writer panics").extend(latencies);
    }

    pub fn latencies(&self) -> Vec<Duration> {
        self.latencies.lock().expect("no writer panics").clone()
    }

    /// Takes every turn, in `writers` tasks.
    pub fn in_tasks<F>(
        self: Arc<Self>,
        writers: usize,
        turn: impl Fn(usize) -> F + Clone + Send + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send,
    {
        let mut tasks = JoinSet::new();
        for _ in 0..writers {
            let (turns, turn) = (self.clone(), turn.clone());
            let writer = async move {
                let mut latencies = Vec::new();
                while let Some(scope) = turns.next() {
                    let began = Instant::now();
                    turn(scope).await?;
                    latencies.push(began.elapsed());
                }
                turns.note(latencies);
                Ok(())
            };
            tasks.spawn_on(writer, RUNTIME.handle());
        }
        RUNTIME.block_on(tasks.join_all()).into_iter().collect()
    }
}

/// Runs in a task, as a server's handler does. The caller's thread would add a wake-up to each call.
pub fn in_task<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    RUNTIME.block_on(RUNTIME.spawn(work))?
}

/// A folder beside the program, since the system's temporary folder may be in memory.
pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?)
}

/// The bytes that the files under `path` take on disk.
pub fn disk_use(path: &Path) -> Result<u64> {
    match path.is_dir() {
        true => path.read_dir()?.map(|entry| disk_use(&entry?.path())).sum(),
        false => Ok(path.metadata()?.blocks() * 512),
    }
}
