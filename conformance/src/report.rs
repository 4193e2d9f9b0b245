use serde::Serialize;
use std::fmt;

/// The results of a run. It displays as a matrix of cases and backends, followed by each failure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Each case that ran on each backend.
    pub results: Vec<CaseResult>,
}

/// How one backend did in one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The name that the backend was given.
    pub backend: String,
    /// The case's stable ID, such as `store.scan.order`.
    pub case: &'static str,
    /// The guarantee that the case protects, such as `CNF-4`.
    pub clause: &'static str,
    /// What the case checks.
    pub promise: &'static str,
    /// How it ended.
    pub verdict: Verdict,
    /// Why it did not pass.
    pub reason: Option<String>,
    /// The last calls before a failure, with their answers.
    pub steps: Vec<String>,
}

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The backend kept the promise.
    Passed,
    /// The case needs something optional that the backend or its fixture lacks.
    Skipped,
    /// The backend broke the promise, or panicked.
    Failed,
    /// The case did not end within the time limit.
    TimedOut,
    /// The backend could not be made or opened.
    NotStarted,
}

impl Verdict {
    /// Whether the verdict counts against the backend.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }

    fn cell(self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::Skipped => "skip",
            Self::Failed => "FAIL",
            Self::TimedOut => "HUNG",
            Self::NotStarted => "DOWN",
        }
    }
}

impl CaseResult {
    fn battery(&self) -> &str {
        self.case.split_once('.').map_or(self.case, |(battery, _)| battery)
    }
}

impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { backend, case, clause, promise, .. } = self;
        writeln!(f, "{} {backend}::{case} ({clause}): {promise}", self.verdict.cell())?;
        self.reason.iter().try_for_each(|reason| writeln!(f, "  {reason}"))?;
        self.steps.iter().try_for_each(|step| writeln!(f, "    {step}"))
    }
}

impl Report {
    /// Whether no case failed, and each backend passed at least one. An empty run has not passed.
    pub fn passed(&self) -> bool {
        self.count(Verdict::is_failure) == 0 && self.idle().is_empty() && !self.results.is_empty()
    }

    /// The report as one JSON object, with `passed` and `results`.
    pub fn to_json(&self) -> String {
        format!("{:#}", serde_json::json!({ "passed": self.passed(), "results": self.results }))
    }

    fn count(&self, counts: impl Fn(Verdict) -> bool) -> usize {
        self.results.iter().filter(|result| counts(result.verdict)).count()
    }

    /// The backends whose every case was skipped.
    fn idle(&self) -> Vec<&str> {
        let mut backends = distinct(self.results.iter().map(|result| &*result.backend));
        backends.retain(|&backend| {
            let mut own = self.results.iter().filter(|result| result.backend == backend);
            own.all(|result| result.verdict == Verdict::Skipped)
        });
        backends
    }

    fn write_matrix(&self, battery: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let results = || self.results.iter().filter(|result| result.battery() == battery);
        let backends = distinct(results().map(|result| &*result.backend));
        let width = results().map(|result| result.case.len()).max().unwrap_or(0);
        let mut row = |case: &str, clause: &str, cells: Vec<&str>| {
            let mut line = format!("{case:width$}  {clause:6}");
            for (cell, backend) in cells.iter().zip(&backends) {
                line += &format!("  {cell:0$}", backend.chars().count().max(4));
            }
            writeln!(f, "{}", line.trim_end())
        };
        row(battery, "clause", backends.clone())?;
        for (case, clause) in distinct(results().map(|result| (result.case, result.clause))) {
            let cell = |&backend: &&str| {
                let result = results().find(|it| it.case == case && it.backend == backend);
                result.map_or("-", |result| result.verdict.cell())
            };
            row(case, clause, backends.iter().map(cell).collect())?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for battery in distinct(self.results.iter().map(CaseResult::battery)) {
            self.write_matrix(battery, f)?;
        }
        let with = |verdict| self.results.iter().filter(move |result| result.verdict == verdict);
        for result in with(Verdict::Failed).chain(with(Verdict::TimedOut)) {
            writeln!(f, "{result}")?;
        }
        for (verdict, what) in
            [(Verdict::NotStarted, "did not start"), (Verdict::Skipped, "skipped")]
        {
            for (backend, reason) in distinct(with(verdict).map(|it| (&it.backend, &it.reason))) {
                writeln!(f, "{backend} {what}: {}", reason.as_deref().unwrap_or_default())?;
            }
        }
        self.idle().iter().try_for_each(|backend| writeln!(f, "{backend} ran no case"))?;
        if self.results.is_empty() {
            writeln!(f, "no case was selected")?;
        }
        writeln!(
            f,
            "{}: {} passed, {} failed, {} skipped",
            if self.passed() { "ok" } else { "FAILED" },
            with(Verdict::Passed).count(),
            self.count(Verdict::is_failure),
            with(Verdict::Skipped).count(),
        )
    }
}

/// Each item once, in order of first appearance.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
