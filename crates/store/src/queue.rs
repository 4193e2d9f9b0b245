use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Does the work that has gathered in a [`Queue`].
pub trait Worker: Send + 'static {
    /// One caller's request. It carries its own way to reply.
    type Item: Send + 'static;

    /// Handles everything that arrived during the previous call.
    fn work(&mut self, items: Vec<Self::Item>) -> impl Future<Output = ()> + Send;
}

/// Gathers concurrent requests into groups, and runs one group at a time.
///
/// The work runs in a tokio task of its own, so a caller that is cancelled harms no other. The task
/// ends when the queue is empty. No request waits on a timer.
pub struct Queue<W: Worker>(Arc<Shared<W>>);

struct Shared<W: Worker> {
    waiting: Mutex<Waiting<W::Item>>,
    worker: tokio::sync::Mutex<W>,
}

struct Waiting<T> {
    items: Vec<T>,
    draining: bool,
}

impl<W: Worker> Queue<W> {
    /// An empty queue.
    pub fn new(worker: W) -> Self {
        let waiting = Mutex::new(Waiting { items: Vec::new(), draining: false });
        Self(Arc::new(Shared { waiting, worker: worker.into() }))
    }

    /// Adds a request. It must be called within a tokio runtime.
    pub fn push(&self, item: W::Item) {
        let mut waiting = self.0.waiting();
        waiting.items.push(item);
        if !std::mem::replace(&mut waiting.draining, true) {
            drop(waiting);
            tokio::spawn(Drain { shared: self.0.clone(), finished: false }.run());
        }
    }
}

impl<W: Worker> Clone for Queue<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<W: Worker> fmt::Debug for Queue<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}

impl<W: Worker> Shared<W> {
    fn waiting(&self) -> MutexGuard<'_, Waiting<W::Item>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the callers that were just answered come back, for as long as they keep coming.
    /// Without this, steady writers split into two alternating groups and pay for twice the syncs.
    async fn gather(&self, expected: usize) {
        const PATIENCE: usize = 3;
        let (mut seen, mut idle_turns) = (0, 0);
        loop {
            let len = self.waiting().items.len();
            idle_turns = if len > seen { 0 } else { idle_turns + 1 };
            if len >= expected || idle_turns > PATIENCE {
                return;
            }
            seen = len;
            tokio::task::yield_now().await;
        }
    }
}

struct Drain<W: Worker> {
    shared: Arc<Shared<W>>,
    finished: bool,
}

impl<W: Worker> Drain<W> {
    async fn run(mut self) {
        let mut worker = self.shared.worker.lock().await;
        loop {
            let items = {
                let mut waiting = self.shared.waiting();
                waiting.draining = !waiting.items.is_empty();
                std::mem::take(&mut waiting.items)
            };
            let answered = items.len();
            if answered == 0 {
                self.finished = true;
                return;
            }
            worker.work(items).await;
            let arrived = self.shared.waiting().items.len();
            self.shared.gather(answered + arrived).await;
        }
    }
}

impl<W: Worker> Drop for Drain<W> {
    /// After a panic or the runtime's shutdown, drops the waiting requests so that none hangs.
    fn drop(&mut self) {
        if !self.finished {
            let mut waiting = self.shared.waiting();
            waiting.draining = false;
            waiting.items.clear();
        }
    }
}
