//! Group commit over optimistic transactions.
//!
//! Transactions run one after another against guessed row values, and the commit checks every
//! guess. A wrong guess costs a second attempt and nothing else, so the guesses need no
//! invalidation and any number of processes can share a store.

use crate::guesses::OwnGuesses;
use crate::{
    BackendError, BackendErrorKind, Batch, Guesses, Key, Outcome, Queue, Store, Txn, View, Worker,
};
use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use shredlog_tenancy::TenantName;
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::oneshot;

/// A group closes once it writes this much, which bounds memory and the wait of its first caller.
const GROUP_LEN: usize = 4 << 20;
/// Every lost race means that another process committed, so this is reached only by starvation.
const MAX_ATTEMPTS: u32 = 1000;

/// Why a transaction was not committed, apart from the reasons of its own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The store failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// The transaction is over one of the store's limits.
    #[error("the {what} is over the store's limit of {limit} bytes")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// The limit in bytes.
        limit: usize,
    },
}

/// What to do with a transaction whose commit may or may not have landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resend {
    /// Tell the caller that the outcome is unknown.
    Never,
    /// Run it once more. Its plan must notice if its work is already done. If the plan then fails,
    /// the outcome stays unknown.
    Once,
}

/// What a transaction returned, now that it is durable.
#[derive(Clone, Debug)]
pub struct Committed<T> {
    /// The transaction's result.
    pub value: T,
    /// Add an offset from [`Txn::push`] to this for that entry's position.
    pub first_position: u64,
}

/// Commits one tenant's transactions, many to a commit. Clones share one queue.
#[derive(Clone, Debug)]
pub struct Committer {
    store: Arc<dyn Store>,
    tenant: TenantName,
    latest: Arc<dyn View>,
    queue: Queue<Grouper>,
}

impl Committer {
    /// A committer for `tenant`.
    pub fn new(store: Arc<dyn Store>, tenant: TenantName) -> Self {
        Self::remembering_in(&Guesses::default(), store, tenant)
    }

    /// Like [`new`](Self::new), for one of many committers that share a bound on their memory.
    pub fn remembering_in(guesses: &Guesses, store: Arc<dyn Store>, tenant: TenantName) -> Self {
        let latest = store.latest(&tenant);
        let grouper = Grouper {
            store: store.clone(),
            tenant: tenant.clone(),
            latest: latest.clone(),
            guesses: guesses.share(),
        };
        Self { store, tenant, latest, queue: Queue::new(grouper) }
    }

    /// Reads of the tenant's latest state.
    pub fn latest(&self) -> &Arc<dyn View> {
        &self.latest
    }

    /// Reads of the tenant as it is now.
    pub async fn snapshot(&self) -> Result<Arc<dyn View>, BackendError> {
        self.store.snapshot(&self.tenant).await
    }

    /// Runs `plan` as a serialisable transaction that may read the rows in `reads`.
    ///
    /// `plan` may run several times, and only its last result counts. If it fails, its writes are
    /// dropped and no other caller is affected. Its error, too, is returned only once the store has
    /// confirmed the rows that it was based on.
    pub async fn transact<T, E, P>(&self, reads: Vec<Key>, plan: P) -> Result<Committed<T>, E>
    where
        T: Send + 'static,
        E: From<Refusal> + Send + 'static,
        P: FnMut(&mut Txn) -> Result<T, E> + Send + 'static,
    {
        self.transact_with(Resend::Never, reads, plan).await
    }

    /// Like [`transact`](Self::transact), and says what to do if the store's reply is lost.
    pub async fn transact_with<T, E, P>(
        &self,
        resend: Resend,
        reads: Vec<Key>,
        plan: P,
    ) -> Result<Committed<T>, E>
    where
        T: Send + 'static,
        E: From<Refusal> + Send + 'static,
        P: FnMut(&mut Txn) -> Result<T, E> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let call = Box::new(Caller { plan, result: None, reply });
        self.queue.push(Job { reads, call, attempts: 0, resend, lost: None });
        answer.await.map(|(answer, _plan)| answer).unwrap_or_else(|_| {
            let lost =
                BackendError::outcome_unknown("the commit was cut short, and may have landed");
            Err(Refusal::Backend(lost).into())
        })
    }
}

struct Job {
    reads: Vec<Key>,
    call: Box<dyn Call>,
    attempts: u32,
    resend: Resend,
    /// Set once an attempt may have landed, which no later failure must hide.
    lost: Option<BackendError>,
}

impl Job {
    fn plan(&mut self, txn: &mut Txn) -> bool {
        let is_planned = self.call.plan(txn);
        if let (false, Some(lost)) = (is_planned, &self.lost) {
            self.call.refuse(lost.clone().into());
        }
        is_planned
    }
}

/// A [`Caller`] without its types.
trait Call: Send {
    fn plan(&mut self, txn: &mut Txn) -> bool;
    fn refuse(&mut self, refusal: Refusal);
    fn answer(self: Box<Self>, first_position: u64);
}

struct Caller<P, T, E> {
    plan: P,
    result: Option<Result<T, E>>,
    /// The plan goes back too, so that its caller frees it and not the task that all wait for.
    reply: oneshot::Sender<(Result<Committed<T>, E>, P)>,
}

impl<P, T, E> Call for Caller<P, T, E>
where
    T: Send,
    E: From<Refusal> + Send,
    P: FnMut(&mut Txn) -> Result<T, E> + Send,
{
    fn plan(&mut self, txn: &mut Txn) -> bool {
        self.result.insert((self.plan)(txn)).is_ok()
    }

    fn refuse(&mut self, refusal: Refusal) {
        self.result = Some(Err(refusal.into()));
    }

    fn answer(self: Box<Self>, first_position: u64) {
        if let Some(result) = self.result {
            let answer = result.map(|value| Committed { value, first_position });
            _ = self.reply.send((answer, self.plan));
        }
    }
}

fn fail(jobs: impl IntoIterator<Item = Job>, error: &BackendError) {
    for Job { mut call, lost, .. } in jobs {
        call.refuse(lost.unwrap_or_else(|| error.clone()).into());
        call.answer(0);
    }
}

type Rows = HashMap<Key, Option<Bytes>>;

struct Grouper {
    store: Arc<dyn Store>,
    tenant: TenantName,
    latest: Arc<dyn View>,
    guesses: OwnGuesses,
}

impl Worker for Grouper {
    type Item = Job;

    async fn work(&mut self, jobs: Vec<Job>) {
        let mut jobs = VecDeque::from(jobs);
        while !jobs.is_empty() {
            match fetch(&*self.latest, self.unknown_keys(&jobs)).await {
                Ok(fetched) => self.commit_group(&mut jobs, fetched).await,
                Err(error) => fail(jobs.drain(..), &error),
            }
        }
    }
}

impl Grouper {
    /// The declared rows that there is no guess for.
    fn unknown_keys(&self, jobs: &VecDeque<Job>) -> Vec<Key> {
        let declared = jobs.iter().flat_map(|job| &job.reads);
        declared.filter(|key| !self.guesses.has(key)).cloned().collect()
    }

    /// Commits a group from the front of `jobs`, and puts back those that must run again.
    async fn commit_group(&mut self, jobs: &mut VecDeque<Job>, fetched: Rows) {
        let (group, batch) = self.plan_group(jobs, &fetched);
        for (key, value) in fetched {
            self.guesses.insert(key, value);
        }
        let writes = batch.writes.clone();
        let checked: Vec<Key> = batch.checks.iter().map(|check| check.key.clone()).collect();
        match self.store.commit(&self.tenant, batch).await {
            Ok(Outcome::Applied { first_position }) => {
                group.into_iter().for_each(|job| job.call.answer(first_position));
                for write in writes {
                    self.guesses.insert(write.key, write.change.value_at(first_position));
                }
            }
            Ok(Outcome::Refused { failed }) => {
                let stale: HashSet<&Key> = failed.iter().filter_map(|&i| checked.get(i)).collect();
                stale.iter().for_each(|key| self.guesses.remove(key));
                requeue(group, &stale, jobs);
            }
            Err(error) if error.kind() == BackendErrorKind::OutcomeUnknown => {
                for job in group {
                    match (job.resend, &job.lost) {
                        (Resend::Once, None) => {
                            jobs.push_back(Job { lost: Some(error.clone()), ..job })
                        }
                        _ => fail([job], &error),
                    }
                }
            }
            Err(error) => fail(group, &error),
        }
    }

    fn plan_group(&self, jobs: &mut VecDeque<Job>, fetched: &Rows) -> (Vec<Job>, Batch) {
        let keys = jobs.iter().map(|job| job.reads.len()).sum();
        let mut txn = Txn::new(self.store.capabilities(), keys);
        let mut group: Vec<Job> = Vec::with_capacity(jobs.len());
        while txn.len() < GROUP_LEN
            && let Some(mut job) = jobs.pop_front()
        {
            // A job that keeps losing races must not hold up those that race with nobody.
            if job.attempts > 1 && group.first().is_some_and(|first| first.attempts <= 1) {
                jobs.push_front(job);
                break;
            }
            for key in &job.reads {
                // A guess that was evicted since the fetch counts as absent. The commit checks it.
                txn.declare(key, || fetched.get(key).cloned().or_else(|| self.guesses.get(key))?);
            }
            match txn.run(|txn| job.plan(txn)) {
                Ok(()) => {}
                // It may fit into a commit of its own.
                Err(_) if txn.len() > 0 => {
                    jobs.push_front(job);
                    break;
                }
                Err(refusal) => job.call.refuse(refusal),
            }
            group.push(job);
        }
        (group, txn.into_batch())
    }
}

async fn fetch(view: &dyn View, keys: Vec<Key>) -> Result<Rows, BackendError> {
    let values = if keys.is_empty() { Vec::new() } else { view.get(&keys).await? };
    Ok(keys.into_iter().zip(values).collect())
}

/// Puts a refused group back: the jobs that read a stale row go behind those that did not.
fn requeue(group: Vec<Job>, stale: &HashSet<&Key>, jobs: &mut VecDeque<Job>) {
    let mut bystanders = Vec::new();
    for mut job in group {
        if !stale.is_empty() && !job.reads.iter().any(|key| stale.contains(key)) {
            bystanders.push(job);
        } else if job.attempts < MAX_ATTEMPTS {
            job.attempts += 1;
            jobs.push_back(job);
        } else {
            let cause = "other processes kept changing the same rows; try again";
            fail([job], &BackendError::unavailable(cause));
        }
    }
    bystanders.into_iter().rev().for_each(|job| jobs.push_front(job));
}
