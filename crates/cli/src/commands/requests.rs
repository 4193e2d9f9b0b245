//! `erase --from`: a file of requests, decided row by row.

use super::erase::How;
use crate::input::FileFlags;
use crate::input::list::{self, ListFlags};
use crate::output::{self, Table, count, escape};
use crate::{Context, Result};
use serde_json::json;
use shredlog::{Error, ErrorKind, Owing, Scope, Settled, Standing, Target, Waiting};

const ROWS_PER_BATCH: usize = 500;

#[derive(clap::Args)]
#[command(next_help_heading = "A list of requests")]
pub(super) struct RequestList {
    #[command(flatten)]
    list: ListFlags,
    #[command(flatten)]
    file_flags: FileFlags,
}

struct Request {
    /// Its number among the rows, from 1.
    row: u64,
    line: u64,
    scope: Scope,
}

/// One row's outcome, and what keeps it from being a success.
struct Answer(&'static str, Option<Error>);

impl Answer {
    fn of(settled: &Settled, how: &How) -> Self {
        let is_new = |target: &Target| target.standing != Standing::Erased;
        match how.waiting().obstacle(&settled.refused) {
            Some((_, blocker)) => Self::refused(blocker),
            None if !settled.owing.is_empty() => Self::incomplete(settled.owing.clone()),
            None if !settled.deferred.is_empty() => Self("deferred", None),
            None if settled.erased.iter().all(|it| !it.target.is_in_data()) => Self("fenced", None),
            None if settled.erased.iter().any(|it| is_new(&it.target)) => Self("erased", None),
            None => Self("already_erased", None),
        }
    }

    fn planned(targets: &[Target], how: &How) -> Self {
        let waits = matches!(how.waiting(), Waiting::Grace(_))
            || targets.iter().any(|it| it.blocker().is_some());
        match how.waiting().obstacle(targets) {
            Some((_, blocker)) => Self::refused(blocker),
            None if targets.iter().all(|it| it.standing == Standing::Erased) => {
                Self("already_erased", None)
            }
            None => Self(if waits { "would_defer" } else { "would_erase" }, None),
        }
    }

    fn refused(blocker: &Error) -> Self {
        let outcome = match blocker {
            Error::NotFound(_) => "not_found",
            Error::CaseVariants { .. } => "ambiguous",
            _ => "held",
        };
        Self(outcome, Some(blocker.clone()))
    }

    fn incomplete(owing: Vec<Owing>) -> Self {
        Self("incomplete", Some(Error::Incomplete(owing)))
    }
}

impl RequestList {
    pub(super) fn is_given(&self) -> bool {
        self.list.is_given()
    }

    pub(super) async fn run(self, how: &How, context: &mut Context) -> Result<()> {
        let list = self.list.open(self.file_flags, None)?;
        let total = list::check(list.rows(), |_| true)?;
        if !how.dry_run {
            context.confirm(&format!("Erase what {} ask for?", count(total, "row")))?;
        }

        let requests = (1..).zip(list.rows()).map(|(number, read)| {
            read.map(|(row, scope)| Request { row: number, line: row.line, scope })
        });
        let mut table = Table::new(["ROW", "OUTCOME", "SCOPE", "WHY"]);
        let (mut failures, mut deferred, mut worst) = (0, 0, None::<Error>);
        for batch in list::batches(requests, ROWS_PER_BATCH) {
            for Answer(outcome, error) in decide(&batch?, how, &mut table, context).await? {
                failures += u64::from(error.is_some());
                deferred += u64::from(matches!(outcome, "deferred" | "would_defer"));
                worst = worst.into_iter().chain(error).min_by_key(gravity);
            }
        }
        if deferred > 0 {
            output::note(format_args!("{} of {total} must wait.", count(deferred, "row")));
        }
        let Some(worst) = worst else { return Ok(()) };
        output::note(format_args!("{} of {total} failed. The gravest:", count(failures, "row")));
        Err(worst.into())
    }
}

fn gravity(error: &Error) -> Option<usize> {
    [ErrorKind::Incomplete, ErrorKind::Refused, ErrorKind::NotFound]
        .iter()
        .position(|it| *it == error.kind())
}

async fn decide(
    batch: &[Request],
    how: &How,
    table: &mut Table<4>,
    context: &mut Context,
) -> Result<Vec<Answer>> {
    let erasure = how.erasure(batch.iter().map(|it| it.scope.clone()).collect(), context).await?;
    let (answers, settled): (Vec<_>, _) = match how.dry_run {
        true => (
            erasure.plan_each().await?.iter().map(|it| Answer::planned(it, how)).collect(),
            Vec::new(),
        ),
        false => match erasure.run_each(how.waiting()).await {
            Ok(settled) => (settled.iter().map(|it| Answer::of(it, how)).collect(), settled),
            Err(Error::Incomplete(owing)) => (
                batch.iter().map(|_| Answer::incomplete(owing[..1].to_vec())).collect(),
                Vec::new(),
            ),
            Err(error) => return Err(error.into()),
        },
    };
    let receipts = |index: usize| {
        settled.get(index).into_iter().flat_map(|it| &it.erased).map(|it| &it.receipt)
    };
    let is_any_held = answers.iter().any(|it| matches!(it.1, Some(Error::Held { .. })));
    let standing = if is_any_held { context.tenant().await?.holds().await? } else { Vec::new() };
    let holds = |index: usize| match answers[index].1 {
        Some(Error::Held { by }) => {
            standing.iter().filter(|it| it.scope == by).map(|it| it.id.to_string()).collect()
        }
        _ => Vec::new(),
    };
    let why = |index: usize| match &holds(index)[..] {
        [] => answers[index].1.as_ref().map(ToString::to_string),
        [id] => Some(format!("legal hold {id} covers this data")),
        ids => Some(format!("legal holds {} cover this data", ids.join(", "))),
    };
    let json = |&index: &usize| {
        let (Request { row, line, .. }, receipts) =
            (&batch[index], Vec::from_iter(receipts(index)));
        json!({ "row": row, "line": line, "outcome": answers[index].0, "why": why(index), "holds": holds(index), "receipts": receipts })
    };
    context.out.list(table, &Vec::from_iter(0..batch.len()), json, |&index| {
        let (Request { row, scope, .. }, outcome) =
            (&batch[index], answers[index].0.replace('_', " "));
        [row.to_string(), outcome, escape(&scope.to_string()), why(index).unwrap_or_default()]
    })?;
    context.out.flush()?;
    context.write_more_receipts((0..batch.len()).flat_map(receipts))?;
    Ok(answers)
}
