//! Timing a story's steps, and printing them.

use crate::counting::Counts;
use crate::floor::Floor;
use anyhow::{Context, Result};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

pub(crate) const HEADING: &str = "                                      units/s  \
    x floor  x tenth    median       p99  commits    reads   MiB";

/// One story's steps, at one size.
#[derive(Default)]
pub(crate) struct Sheet {
    pub(crate) counts: Arc<Counts>,
    lines: RefCell<Vec<Line>>,
}

/// The work of one line.
#[derive(Clone, Copy)]
#[must_use]
pub(crate) struct Step<'a> {
    sheet: &'a Sheet,
    work: Work,
}

#[derive(Clone, Copy)]
struct Work {
    name: &'static str,
    writes: bool,
    callers: usize,
    /// For each call.
    units: usize,
    len: usize,
}

struct Line {
    work: Work,
    time: Duration,
    /// Of each call, in ascending order.
    latencies: Vec<Duration>,
    counts: [usize; 2],
    peak_kib: Option<u64>,
}

impl Sheet {
    pub(crate) fn writes(&self, name: &'static str) -> Step<'_> {
        Step { sheet: self, work: Work { name, writes: true, callers: 1, units: 1, len: 0 } }
    }

    pub(crate) fn reads(&self, name: &'static str) -> Step<'_> {
        Step { sheet: self, work: Work { writes: false, ..self.writes(name).work } }
    }

    /// Notes the peak resident memory of the process that did the last step.
    pub(crate) fn note_peak(&self, kib: Option<u64>) {
        self.lines.borrow_mut().last_mut().into_iter().for_each(|line| line.peak_kib = kib);
    }

    pub(crate) fn print(&self, tenth: &Self, floor: &Floor) {
        for (line, tenth) in self.lines.borrow().iter().zip(&*tenth.lines.borrow()) {
            let Line { work: Work { name, writes, callers, units, len }, latencies, .. } = line;
            let (calls, seconds) = (latencies.len(), line.time.as_secs_f64());
            let cost = if *writes { floor.write } else { floor.read };
            let gap = seconds / cost.seconds(calls.div_ceil(*callers), calls * units, *len);
            let (rate, growth) =
                ((calls * units) as f64 / seconds, line.time.div_duration_f64(tenth.time));
            let [median, p99] = [50, 99].map(|percent| latencies[calls * percent / 100]);
            let [commits, reads] = line.counts.map(|count| match line.peak_kib {
                None => format!("{:.2}", count as f64 / calls as f64),
                Some(_) => String::new(),
            });
            let peak = line.peak_kib.map(|kib| (kib >> 10).to_string()).unwrap_or_default();
            println!(
                "  {name:<34}{rate:>9.0}{gap:>9.1}{growth:>9.1}{median:>10.1?}{p99:>10.1?}{commits:>9}{reads:>9}{peak:>6}"
            );
        }
    }
}

impl Step<'_> {
    /// Each call deals with this many records, scopes or the like.
    pub(crate) fn units(mut self, units: usize) -> Self {
        self.work.units = units;
        self
    }

    /// Each unit has this many bytes.
    pub(crate) fn len(mut self, len: usize) -> Self {
        self.work.len = len;
        self
    }

    pub(crate) fn callers(mut self, callers: usize) -> Self {
        self.work.callers = callers;
        self
    }

    pub(crate) async fn once<T, E>(self, call: impl Future<Output = Result<T, E>>) -> Result<T>
    where
        Result<T, E>: Context<T, E>,
    {
        let began = self.begin();
        let result = call.await.context(self.work.name)?;
        self.end(began, vec![began.elapsed()]);
        Ok(result)
    }

    /// Makes `calls` calls, each with its number and a clone of `handle`.
    pub(crate) async fn each<H, T, F>(
        self,
        calls: usize,
        handle: &H,
        call: impl Fn(H, usize) -> F + Clone + Send + 'static,
    ) -> Result<()>
    where
        H: Clone + Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let began = self.begin();
        let latencies = in_tasks((calls.max(1), self.work.callers), handle, call).await;
        self.end(began, latencies.context(self.work.name)?);
        Ok(())
    }

    fn begin(self) -> Instant {
        self.sheet.counts.take();
        Instant::now()
    }

    fn end(self, began: Instant, mut latencies: Vec<Duration>) {
        let (work, time, counts) = (self.work, began.elapsed(), self.sheet.counts.take());
        latencies.sort_unstable();
        self.sheet.lines.borrow_mut().push(Line { work, time, latencies, counts, peak_kib: None });
    }
}

/// Shares numbered calls out among tasks, and gives the time of each.
pub(crate) async fn in_tasks<H, T, F>(
    (calls, callers): (usize, usize),
    handle: &H,
    call: impl Fn(H, usize) -> F + Clone + Send + 'static,
) -> Result<Vec<Duration>>
where
    H: Clone + Send + 'static,
    F: Future<Output = Result<T>> + Send,
{
    let next = Arc::new(AtomicUsize::new(0));
    let caller = |_| {
        let (next, handle, call) = (next.clone(), handle.clone(), call.clone());
        async move {
            let mut latencies = Vec::new();
            while let number = next.fetch_add(1, Relaxed)
                && number < calls
            {
                let began = Instant::now();
                call(handle.clone(), number).await?;
                latencies.push(began.elapsed());
            }
            Ok(latencies)
        }
    };
    let latencies = JoinSet::from_iter((0..callers).map(caller)).join_all().await;
    Ok(latencies.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// The most that a process has had resident, where the system tells.
pub(crate) fn peak_kib(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    peak.split_whitespace().next()?.parse().ok()
}
