//! One seed's history. At each step every task is idle, and the seed picks what happens next.

use crate::facts::{Checked, Facts, Invariant, Violation, require};
use crate::invariants::{Keys, check_chain};
use crate::network::{Call, Changes, Line, Network};
use crate::reading::read;
use crate::restore::{DataBackup, KeyBackup};
use crate::script::{Cue, Op, PEOPLE, Part, script};
use crate::site::{Cast, Site};
use crate::work::{Done, Failure, Work};
use fastrand::Rng;
use shredlog::{Error, Shredlog, Tenant};
use shredlog_store::BackendError;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OnceCell;
use tokio::task::{JoinHandle, LocalSet, spawn_local};

const PROCESSES: usize = 3;
const MAX_RUNNING: usize = 5;
/// Far more than any history that ends.
const MAX_STEPS: u64 = 100_000;
const STEP: Duration = Duration::from_millis(1);

/// Runs seeds. Each starts from a copy of one small deployment.
#[derive(Debug)]
pub struct Simulation {
    site: Site,
    cast: Rc<Cast>,
    facts: Facts,
}

/// How a seed went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The first broken promise, which ended it.
    pub violation: Option<Violation>,
    /// Each step, if that was asked for.
    pub trace: Vec<String>,
    /// How often each fault happened, and each sort of call succeeded.
    pub counts: BTreeMap<&'static str, u64>,
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    LocalSet::new().block_on(&runtime.expect("a runtime without threads"), future)
}

impl Simulation {
    /// Makes the deployment, in which all scopes but the last have a record.
    pub fn new() -> Result<Self, Error> {
        block_on(async {
            let (site, cast) = Site::found().await?;
            let (cast, facts, open) = (Rc::new(cast), Rc::default(), site.open(None).await?);
            for owner in 0..PEOPLE - 1 {
                let (site, cast, facts) = (site.clone(), cast.clone(), Rc::clone(&facts));
                let work = Work { number: owner as u64, site, cast, facts };
                let appended = work.perform(Op::Append { owner, party: None }, &open).await;
                assert!(appended.is_ok(), "nothing fails yet");
            }
            Ok(Self { site, cast, facts: facts.take() })
        })
    }

    /// Runs one seed.
    pub fn run(&self, seed: u64, is_traced: bool) -> Run {
        let mut rng = Rng::with_seed(seed);
        let mut history = History {
            cues: script(&mut rng).into(),
            haste: [8, 25, 60, 200][rng.usize(..4)],
            mishaps: rng.u32(..6),
            rng,
            site: Site { clock: Arc::default(), ..self.site.copy() },
            cast: self.cast.clone(),
            facts: Rc::new(self.facts.clone().into()),
            processes: std::array::from_fn(|id| Process { id, open: Rc::default() }),
            network: Network::default(),
            calls: Vec::new(),
            running: Vec::new(),
            data_backup: None,
            keys: Keys::default(),
            ops: PEOPLE as u64,
            step: 0,
            has_changed: false,
            is_traced,
            run: Run::default(),
        };
        block_on(async move {
            let violation = history.unfold().await.err();
            Run { violation, ..history.run }
        })
    }
}

struct Process {
    /// A restarted process gets a new one.
    id: usize,
    open: Rc<OnceCell<(Shredlog, Tenant)>>,
}

struct Running {
    number: u64,
    op: Op,
    process: usize,
    task: JoinHandle<Done>,
}

struct History {
    rng: Rng,
    cues: VecDeque<Cue>,
    /// While ops run, another starts about once in this many steps.
    haste: u32,
    /// How many more faults, crashes and cancellations there may be.
    mishaps: u32,
    site: Site,
    cast: Rc<Cast>,
    facts: Rc<RefCell<Facts>>,
    processes: [Process; PROCESSES],
    network: Network,
    /// Each with the step before which it does not arrive.
    calls: Vec<(u64, Call)>,
    running: Vec<Running>,
    data_backup: Option<DataBackup>,
    keys: Keys,
    ops: u64,
    step: u64,
    /// Since everything was last read.
    has_changed: bool,
    is_traced: bool,
    run: Run,
}

impl History {
    fn trace(&mut self, line: std::fmt::Arguments<'_>) {
        if self.is_traced {
            self.run.trace.push(format!("{:>5}  {}", self.step, self.cast.plain(line)));
        }
    }

    fn count(&mut self, what: &'static str) {
        *self.run.counts.entry(what).or_default() += 1;
    }

    fn one_in(&mut self, steps: u32) -> bool {
        self.rng.u32(..steps) == 0
    }

    async fn unfold(&mut self) -> Checked {
        self.inspect(Changes::Keys).await?;
        loop {
            // Paused time moves only once every task is idle.
            tokio::time::sleep(STEP).await;
            self.site.clock.advance(STEP);
            self.step += 1;
            require!(self.step < MAX_STEPS, Recovers, "the history does not end");
            self.take_calls();
            self.reap().await?;
            let recovery = self.facts.borrow().recovery;
            if recovery.is_some() && !self.running.iter().any(|it| it.op == Op::Reconcile) {
                self.start(Op::Reconcile);
                continue;
            }
            let may_start = match (self.cues.front(), recovery) {
                (Some(Cue::Restore(_)), None) => {
                    self.running.iter().all(|it| it.op != Op::BackUpKeys)
                }
                (Some(_), None) => true,
                // With both restored, nothing but the receipts tells that anything is amiss.
                (Some(Cue::Start(_)), Some(recovery)) => recovery.part != Part::Both,
                _ => false,
            } && self.running.len() < MAX_RUNNING;
            let due =
                Vec::from_iter((0..self.calls.len()).filter(|&i| self.calls[i].0 <= self.step));
            if may_start && (due.is_empty() || self.one_in(self.haste)) {
                self.follow_cue().await?;
            } else if let Some(index) = self.rng.choice(due) {
                self.deliver(index).await?;
            } else if let Some(next) = self.calls.iter().map(|(due, _)| *due).min() {
                self.step = next;
            } else {
                require!(self.running.is_empty(), Recovers, "a call hangs");
                return self.calm_down().await;
            }
        }
    }

    /// Some calls are slow, so that whole ops overtake them.
    fn take_calls(&mut self) {
        for call in self.network.take() {
            let is_slow = self.one_in(if call.changes == Changes::Nothing { 60 } else { 7 });
            let due = self.step + if is_slow { self.rng.u64(..250) } else { 0 };
            if self.processes.iter().any(|process| process.id == call.process) {
                self.calls.push((due, call));
            }
        }
    }

    async fn reap(&mut self) -> Checked {
        while let Some(index) = self.running.iter().position(|it| it.task.is_finished()) {
            let Running { number, op, task, .. } = self.running.remove(index);
            match task.await.map_err(|panic| Invariant::Recovers.broken(panic))? {
                Ok(()) => {
                    self.trace(format_args!("op {number} {op:?} is acknowledged"));
                    self.count(op.name());
                }
                Err(Failure::Refused(error)) => {
                    self.trace(format_args!("op {number} {op:?} fails: {error}"));
                }
                Err(Failure::Broken(violation)) => return Err(violation),
            }
            self.inspect(Changes::Nothing).await?;
            if std::mem::take(&mut self.has_changed) {
                self.read_everything().await?;
            }
        }
        Ok(())
    }

    fn work(&mut self) -> Work {
        self.ops += 1;
        let (site, cast, facts) = (self.site.clone(), self.cast.clone(), self.facts.clone());
        Work { number: self.ops, site, cast, facts }
    }

    fn start(&mut self, op: Op) {
        let (work, index) = (self.work(), self.rng.usize(..PROCESSES));
        let Process { id: process, ref open } = self.processes[index];
        let (open, number) = (open.clone(), work.number);
        let line = Line { network: self.network.clone(), process };
        let task = spawn_local(async move {
            work.perform(op, open.get_or_try_init(|| work.site.open(Some(&line))).await?).await
        });
        self.trace(format_args!("op {number} {op:?} starts in process {process}"));
        self.running.push(Running { number, op, process, task });
    }

    async fn follow_cue(&mut self) -> Checked {
        match self.cues.pop_front() {
            Some(Cue::Start(op)) => {
                let op = if self.one_in(3) { op } else { op.fitted(&self.facts.borrow()) };
                self.start(op);
            }
            Some(Cue::BackUpData) => {
                self.trace(format_args!("the data is backed up"));
                let at = self.facts.borrow_mut().tick();
                self.data_backup = Some(DataBackup { data: self.site.data.copy(), at });
            }
            Some(Cue::Restore(part)) => self.restore(part).await?,
            None => {}
        }
        Ok(())
    }

    async fn restore(&mut self, part: Part) -> Checked {
        let serves = |backup: &&KeyBackup| part != Part::Data && backup.opens_at(&self.site);
        let keys = self.facts.borrow().key_backups.iter().rfind(serves).cloned();
        let data = self.data_backup.take().filter(|_| matches!(part, Part::Data | Part::Both));
        let part = match (&data, &keys) {
            (None, None) => return Ok(()),
            (Some(_), None) => Part::Data,
            (None, Some(_)) if part == Part::Both => Part::Keys,
            _ => part,
        };
        self.trace(format_args!("every process is stopped, and {part:?} is restored"));
        self.count(part.name());
        for id in self.processes.each_ref().map(|process| process.id) {
            self.crash(id);
        }
        self.calls.clear();
        self.facts.borrow_mut().restore(&mut self.site, part, data, keys);
        self.keys = Keys::of(&self.site.keys, &self.cast).await;
        self.inspect(Changes::Data).await
    }

    /// What the process has sent may still arrive.
    fn crash(&mut self, id: usize) {
        self.running.extract_if(.., |it| it.process == id).for_each(|it| it.task.abort());
        self.calls.iter_mut().filter(|(_, it)| it.process == id).for_each(|(_, it)| it.abandon());
        self.processes[id % PROCESSES] = Process { id: id + PROCESSES, open: Rc::default() };
    }

    async fn deliver(&mut self, index: usize) -> Checked {
        let Call { process, name, changes, .. } = self.calls[index].1;
        let odds = if changes == Changes::Nothing { 200 } else { 14 };
        if self.mishaps > 0 && self.calls[index].1.is_awaited() && self.one_in(odds) {
            self.mishaps -= 1;
            let mishap = self.spoil(index);
            self.trace(format_args!("  process {process}: {name}: {mishap}"));
            self.count(mishap);
            return Ok(());
        }
        let call = self.calls.remove(index).1;
        let late = if call.is_awaited() { "" } else { ", which nobody waits for" };
        self.trace(format_args!("  process {process}: {name}{late}"));
        self.count("calls");
        let reply = call.arrive().await;
        if changes != Changes::Nothing {
            self.has_changed = true;
            self.inspect(changes).await?;
        }
        reply();
        Ok(())
    }

    /// The request is lost, arrives now or arrives late, and its caller never learns which.
    fn spoil(&mut self, index: usize) -> &'static str {
        let (process, fate) = (self.calls[index].1.process, self.rng.u8(..3));
        let mishap = match self.rng.u8(..5) {
            0 => {
                self.crash(process);
                "crash"
            }
            1 => {
                self.running
                    .extract_if(.., |it| it.process == process)
                    .for_each(|it| it.task.abort());
                // The library's own tasks go on, and still get their answers.
                return "cancellation";
            }
            _ => {
                let error = match fate {
                    0 => BackendError::unavailable("an outage"),
                    _ => BackendError::outcome_unknown("a timeout"),
                };
                self.calls[index].1.fail(error);
                ["failure", "lost reply", "late request"][usize::from(fate)]
            }
        };
        match fate {
            0 => _ = self.calls.remove(index),
            1 => {}
            _ => self.calls[index].0 = self.step + self.rng.u64(..400),
        }
        mishap
    }

    /// Checks the invariants on the backends themselves.
    async fn inspect(&mut self, changed: Changes) -> Checked {
        match changed {
            Changes::Keys => self.keys = Keys::of(&self.site.keys, &self.cast).await,
            Changes::Data => {
                self.facts.borrow_mut().follow_ledger(&self.site, &self.cast)?;
                check_chain(&self.site).await?;
            }
            Changes::Nothing => {}
        }
        let facts = self.facts.borrow();
        facts.check(&self.keys).and(facts.check_finality(&self.site, &self.cast))
    }

    /// Reads as a new process would, on a copy, since opening finishes what others have left.
    async fn read_everything(&mut self) -> Checked {
        if self.facts.borrow().recovery.is_some_and(|recovery| recovery.part == Part::Both) {
            return Ok(());
        }
        let unopened = |error| Invariant::NothingIsLost.broken(self.cast.plain(error));
        let (_, tenant) = self.site.copy().open(None).await.map_err(unopened)?;
        for (who, person) in self.cast.0.iter().enumerate() {
            let began = self.facts.borrow_mut().begin_read();
            let found = read(&tenant, person).await;
            self.facts.borrow().check_read(who, began, &found, &self.cast)?;
        }
        Ok(())
    }

    /// With no more faults, all that is owed ends and every live scope takes a write.
    async fn calm_down(&mut self) -> Checked {
        let cast = self.cast.clone();
        let stuck = |error| Invariant::Recovers.broken(cast.plain(error));
        let open = self.site.open(None).await.map_err(stuck)?;
        let appends = (0..PEOPLE).map(|owner| Op::Append { owner, party: None });
        for op in [Op::Finish].into_iter().chain(appends) {
            let done = self.work().perform(op, &open).await;
            let facts = self.facts.borrow();
            match (op, done) {
                (_, Ok(())) => {}
                (_, Err(Failure::Broken(violation))) => return Err(violation),
                (Op::Append { owner, .. }, Err(Failure::Refused(Error::Erased(_))))
                    if facts.ledger.is_erased(owner) => {}
                (Op::Append { .. }, Err(Failure::Refused(Error::KeyMissing { .. })))
                    if facts.were_keys_restored => {}
                (_, Err(Failure::Refused(error))) => return Err(stuck(error)),
            }
        }
        self.keys = Keys::of(&self.site.keys, &cast).await;
        self.inspect(Changes::Data).await?;
        let facts = self.facts.borrow().clone();
        let is_owed = facts
            .ledger
            .erased
            .iter()
            .enumerate()
            .any(|(who, &life)| self.keys.has_any_up_to(who, life));
        require!(!is_owed, ErasedStaysErased, "nothing is owed, and an erased key is left");
        self.read_everything().await
    }
}
