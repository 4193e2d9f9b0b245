use crate::case::{Case, Checked, Stop};
use crate::context::{Context, Interface};
use crate::steps::Steps;
use crate::{
    Backend, CaseResult, Report, Verdict, lifecycle, objects, register, ring, slots, store,
};
use futures_util::future::BoxFuture;
use libtest_mimic::{Arguments, Completion, Trial};
use shredlog_keyring::{KeyRing, Register, Slots};
use shredlog_store::{Objects, Store};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fmt, thread};

/// Backends, each with the battery that it is to pass.
#[derive(Debug)]
pub struct Suite {
    entries: Vec<Entry>,
    time_limit: Duration,
}

impl Default for Suite {
    fn default() -> Self {
        Self { entries: Vec::new(), time_limit: Duration::from_secs(120) }
    }
}

impl Suite {
    /// A suite with no backend yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the `Store` battery on `backend`, which reports call `name`.
    pub fn store(self, name: &str, backend: Backend<dyn Store>) -> Self {
        self.battery(name, store::CASES, backend)
    }

    /// Adds the `KeyRing` battery. For slots, see [`Backend::as_ring`].
    pub fn ring(self, name: &str, backend: Backend<dyn KeyRing>) -> Self {
        self.battery(name, ring::CASES, backend)
    }

    /// Adds the battery for the calls of `Slots` that reach a whole ring. Each case needs empty slots.
    pub fn slots(self, name: &str, backend: Backend<dyn Slots>) -> Self {
        self.battery(name, slots::CASES, backend)
    }

    /// Adds the `Register` battery.
    pub fn register(self, name: &str, backend: Backend<dyn Register>) -> Self {
        self.battery(name, register::CASES, backend)
    }

    /// Adds the `Objects` battery.
    pub fn objects(self, name: &str, backend: Backend<dyn Objects>) -> Self {
        self.battery(name, objects::CASES, backend)
    }

    /// Adds the lifecycle scenarios, which run all of shredlog over these three backends.
    pub fn lifecycle(
        self,
        name: &str,
        store: Backend<dyn Store>,
        ring: Backend<dyn KeyRing>,
        register: Backend<dyn Register>,
    ) -> Self {
        self.add(name, lifecycle::CASES, move |steps| {
            Box::pin(lifecycle::Stack::new(store.clone(), ring.clone(), register.clone(), steps))
        })
    }

    /// Sets how long one case may take. The default is two minutes.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// The ID of each case, once for each backend that it runs on.
    pub fn case_ids(&self) -> impl Iterator<Item = &'static str> {
        self.entries.iter().map(|entry| entry.id)
    }

    /// Runs, one at a time, each case whose name (`backend::id`) `select` accepts.
    pub fn run(&self, select: impl Fn(&str) -> bool) -> Report {
        let selected = self.entries.iter().filter(|entry| select(&entry.name()));
        Report { results: selected.map(|entry| entry.run(self.time_limit)).collect() }
    }

    /// Runs the suite as the `main` of a test with `harness = false`.
    ///
    /// It takes the arguments of Rust's own harness, such as a filter, `--skip` and `--list`. With
    /// `--matrix` or `--json` it prints a [`Report`] instead of a line for each case.
    pub fn main(self) -> ExitCode {
        let (formats, args): (Vec<_>, Vec<_>) =
            env::args_os().partition(|arg| arg == "--matrix" || arg == "--json");
        let args = Arguments::from_iter(args);
        let Some(format) = formats.last() else { return self.run_as_tests(&args) };

        let report = self.run(|name| !args.is_filtered_out(&Trial::test(name, || Ok(()))));
        match format == "--json" {
            true => println!("{}", report.to_json()),
            false => print!("{report}"),
        }
        if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    fn run_as_tests(self, args: &Arguments) -> ExitCode {
        if self.entries.is_empty() {
            eprintln!("the suite has no backend, so no case ran");
            return ExitCode::FAILURE;
        }
        let trial = |entry: Entry| {
            Trial::ignorable_test(entry.name(), move || {
                let result = entry.run(self.time_limit);
                match result.verdict {
                    Verdict::Passed => Ok(Completion::Completed),
                    Verdict::Skipped => Ok(Completion::Ignored { reason: result.reason }),
                    _ => Err(result.into()),
                }
            })
        };
        libtest_mimic::run(args, self.entries.into_iter().map(trial).collect()).exit_code()
    }

    fn battery<T: ?Sized + Interface>(
        self,
        name: &str,
        groups: &'static [&'static [Case<Context<T>>]],
        backend: Backend<T>,
    ) -> Self {
        self.add(name, groups, move |steps| {
            let backend = backend.clone();
            Box::pin(async move { Context::new(&backend, steps).await })
        })
    }

    /// Adds cases, each on a context that `prepare` makes for it.
    pub(crate) fn add<C: Send>(
        mut self,
        name: &str,
        groups: &'static [&'static [Case<C>]],
        prepare: impl Fn(Steps) -> BoxFuture<'static, Checked<C>> + Clone + Send + Sync + 'static,
    ) -> Self {
        for &Case { id, clause, promise, run } in groups.iter().copied().flatten() {
            let prepare = prepare.clone();
            let start: Arc<Start> = Arc::new(move |steps| {
                let context = prepare(steps);
                Box::pin(async move { run(context.await?).await })
            });
            self.entries.push(Entry { backend: name.to_owned(), id, clause, promise, start });
        }
        self
    }
}

type Start = dyn Fn(Steps) -> BoxFuture<'static, Checked> + Send + Sync;

/// One case on one backend.
struct Entry {
    backend: String,
    id: &'static str,
    clause: &'static str,
    promise: &'static str,
    start: Arc<Start>,
}

impl Entry {
    fn name(&self) -> String {
        format!("{}::{}", self.backend, self.id)
    }

    fn run(&self, time_limit: Duration) -> CaseResult {
        let steps = Steps::default();
        let (verdict, reason) = match run_apart((self.start)(steps.clone()), time_limit) {
            Some(Ok(())) => (Verdict::Passed, None),
            Some(Err(Stop::Skipped(reason))) => (Verdict::Skipped, Some(reason)),
            Some(Err(Stop::Failed(reason))) => (Verdict::Failed, Some(reason)),
            Some(Err(Stop::NotStarted(reason))) => (Verdict::NotStarted, Some(reason)),
            None => (Verdict::TimedOut, Some(format!("the case did not end in {time_limit:?}"))),
        };
        CaseResult {
            backend: self.backend.clone(),
            case: self.id,
            clause: self.clause,
            promise: self.promise,
            verdict,
            reason,
            steps: if verdict.is_failure() { steps.last() } else { Vec::new() },
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

/// Runs a case in a runtime and on a thread of its own, so that even a backend that blocks its
/// thread for ever costs only the time limit.
fn run_apart(case: BoxFuture<'static, Checked>, time_limit: Duration) -> Option<Checked> {
    let (done, ended) = mpsc::channel();
    thread::spawn(move || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(4).enable_all().build().expect("threads can be made");
        let ended = runtime.block_on(async {
            let joined = tokio::time::timeout(time_limit, tokio::spawn(case)).await.ok()?;
            Some(joined.unwrap_or_else(|panic| Err(panic.into())))
        });
        // The caller may have given up, and a task that is stuck must not hold it up either.
        runtime.shutdown_timeout(Duration::from_secs(1));
        let _ = done.send(ended);
    });
    match ended.recv_timeout(time_limit.saturating_add(Duration::from_secs(2))) {
        Ok(ended) => ended,
        Err(RecvTimeoutError::Timeout) => None,
        Err(RecvTimeoutError::Disconnected) => {
            Some(Err(Stop::NotStarted("the case's runtime could not be made".into())))
        }
    }
}
