//! One seed's history. At each step every task is idle, and the seed picks what happens next.

mod checks;

use crate::facts::{Checked, Facts, Invariant, Violation, require};
use crate::invariants::Keys;
use crate::network::{Call, Changes, Line, Network};
use crate::restore::{DataBackup, KeyBackup};
use crate::script::{Cue, Op, PEOPLE, Part, Setting, script};
use crate::site::{Cast, Site};
use crate::work::{Done, Failure, Instance, Work};
use fastrand::Rng;
use shredlog::Error;
use shredlog_store::BackendError;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::{JoinHandle, LocalSet, spawn_local};

const PROCESSES: usize = 3;
const MAX_RUNNING: usize = 5;
/// Far more than any history that ends.
const MAX_STEPS: u64 = 100_000;
const STEP: Duration = Duration::from_millis(1);

/// Runs seeds. Each starts from a copy of a small deployment.
#[derive(Debug)]
pub struct Simulation {
    starts: BTreeMap<Setting, (Site, Facts)>,
    cast: Rc<Cast>,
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
    /// Makes a deployment for each setting, in which all scopes but the last have a record.
    pub fn new() -> Result<Self, Error> {
        block_on(async {
            let (empty, cast) = Site::found().await?;
            let (cast, mut starts) = (Rc::new(cast), BTreeMap::new());
            for setting in Setting::ALL {
                let (site, facts) = (empty.equipped(setting).await?, Rc::default());
                let appends = (0..PEOPLE - 1).map(|owner| Op::Append { owner, party: None });
                for (op, number) in appends.chain([Op::CatchUp]).zip(0..) {
                    let (site, cast, facts) = (site.clone(), cast.clone(), Rc::clone(&facts));
                    let work =
                        Work { number, site, cast, facts, line: None, instance: Rc::default() };
                    assert!(work.perform(op).await.is_ok(), "nothing fails yet");
                }
                starts.insert(setting, (site, facts.take()));
            }
            Ok(Self { starts, cast })
        })
    }

    /// Runs one seed.
    pub fn run(&self, seed: u64, is_traced: bool) -> Run {
        let mut rng = Rng::with_seed(seed);
        let (setting, cues) = script(&mut rng);
        let (site, facts) = &self.starts[&setting];
        let site = Site { clock: Arc::default(), ..site.copy() };
        site.extra.set_lies(rng.u32(..4));
        let mut history = History {
            cues: cues.into(),
            haste: [8, 25, 60, 200][rng.usize(..4)],
            mishaps: rng.u32(..6),
            rng,
            site,
            cast: self.cast.clone(),
            facts: Rc::new(facts.clone().into()),
            processes: std::array::from_fn(|id| Process { id, instance: Rc::default() }),
            sleeper: None,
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
        history.trace(format_args!("the setting is {setting:?}"));
        block_on(async move {
            let violation = history.unfold().await.err();
            Run { violation, ..history.run }
        })
    }
}

struct Process {
    /// A restarted process gets a new one.
    id: usize,
    instance: Instance,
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
    /// The process that has outlived a restore. It makes no call until the repair has ended.
    sleeper: Option<usize>,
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
                (Some(Cue::Wait), None) => self.running.is_empty(),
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

    fn work(&mut self, line: Option<Line>, instance: &Instance) -> Work {
        self.ops += 1;
        let (site, cast, facts) = (self.site.clone(), self.cast.clone(), self.facts.clone());
        Work { number: self.ops, site, cast, facts, line, instance: instance.clone() }
    }

    fn start(&mut self, op: Op) {
        let asleep = self.sleeper.filter(|_| self.facts.borrow().recovery.is_some());
        let awake = Vec::from_iter(self.processes.iter().filter(|it| Some(it.id) != asleep));
        let Process { id: process, instance } = self.rng.choice(awake).expect("one sleeps at most");
        let (process, instance) = (*process, instance.clone());
        let work = self.work(Some(Line { network: self.network.clone(), process }), &instance);
        let (number, task) = (work.number, spawn_local(async move { work.perform(op).await }));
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
            Some(Cue::Wait) | None => {}
        }
        Ok(())
    }

    async fn restore(&mut self, part: Part) -> Checked {
        let serves = |backup: &&KeyBackup| part != Part::Data && backup.opens_at(&self.site);
        let keys = Vec::from_iter(self.facts.borrow().key_backups.iter().filter(serves).cloned());
        let keys = self.rng.choice(keys);
        let data = self.data_backup.take().filter(|_| matches!(part, Part::Data | Part::Both));
        let part = match (&data, &keys) {
            (None, None) => return Ok(()),
            (Some(_), None) => Part::Data,
            (None, Some(_)) if part == Part::Both => Part::Keys,
            _ => part,
        };
        // Only a repair tells a process that anything has happened, and restored keys need none.
        let is_idle = |id: &usize| {
            data.is_some()
                && self.running.iter().all(|it| it.process != *id)
                && self.calls.iter().all(|(_, it)| it.process != *id)
        };
        let ids = self.processes.each_ref().map(|process| process.id);
        let sleeper = self.rng.choice(Vec::from_iter(ids.into_iter().filter(is_idle)));
        self.trace(format_args!("{part:?} is restored, and only process {sleeper:?} lives on"));
        self.count(part.name());
        ids.into_iter().filter(|id| Some(*id) != sleeper).for_each(|id| self.crash(id));
        (self.sleeper, self.calls) = (sleeper, Vec::new());
        self.facts.borrow_mut().restore(&self.site, part, data, keys);
        self.keys = Keys::at(&self.site, &self.cast).await;
        self.inspect(Changes::Data).await
    }

    /// What the process has sent may still arrive.
    fn crash(&mut self, id: usize) {
        self.running.extract_if(.., |it| it.process == id).for_each(|it| it.task.abort());
        self.calls.iter_mut().filter(|(_, it)| it.process == id).for_each(|(_, it)| it.abandon());
        self.processes[id % PROCESSES] = Process { id: id + PROCESSES, instance: Rc::default() };
    }

    async fn deliver(&mut self, index: usize) -> Checked {
        let Call { process, name: (part, method), changes, .. } = self.calls[index].1;
        let odds = if changes == Changes::Nothing { 200 } else { 14 };
        if self.mishaps > 0 && self.calls[index].1.is_awaited() && self.one_in(odds) {
            self.mishaps -= 1;
            let mishap = self.spoil(index);
            self.trace(format_args!("  process {process}: {part}.{method}: {mishap}"));
            self.count(mishap);
            return Ok(());
        }
        let call = self.calls.remove(index).1;
        let late = if call.is_awaited() { "" } else { ", which nobody waits for" };
        self.trace(format_args!("  process {process}: {part}.{method}{late}"));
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
}
