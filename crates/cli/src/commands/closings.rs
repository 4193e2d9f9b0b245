//! `scope close --from`: a file of scopes, each with the date of its closing.

use crate::input::list::{self, ListFlags};
use crate::input::{Cause, FileFlags, Row, TimeFlags, filled};
use crate::output::{self, count};
use crate::{Context, Result};
use serde_json::json;
use shredlog::json::{Document, Path};
use shredlog::{BadRow, Scope, Timestamp};

const ROWS_PER_BATCH: usize = 1000;

#[derive(clap::Args)]
#[command(next_help_heading = "A list of scopes")]
pub(crate) struct ClosingList {
    #[command(flatten)]
    list: ListFlags,
    /// Where each row has its date of closing. A row without one is passed over
    #[arg(long, value_name = "PATH", requires = "from", conflicts_with = "at")]
    time_from: Option<Path>,
    #[command(flatten)]
    time: TimeFlags,
    #[command(flatten)]
    file_flags: FileFlags,
}

type Closing = (Scope, Option<Timestamp>);

impl ClosingList {
    pub(super) async fn run(self, at: Option<Timestamp>, context: &mut Context) -> Result<()> {
        let list = self.list.open(self.file_flags, self.time_from.as_ref())?;
        let closing = |(row, scope): (Row, Scope)| {
            let Some(path) = &self.time_from else { return Ok(Some((row.line, (scope, at)))) };
            let date = date_in(&row, path, &self.time).map_err(|it| BadRow::at(row.line, it))?;
            Ok(date.map(|date| (row.line, (scope, Some(date)))))
        };
        let closings = || list.rows().map(|row| row.and_then(closing));
        let undated = list::check(closings(), Option::is_none)?;

        let tenant = context.tenant().await?;
        let (mut closed, mut unchanged, mut failed, mut first) = (0, 0, 0, None);
        for batch in list::batches(closings().filter_map(|it| it.transpose()), ROWS_PER_BATCH) {
            let (lines, batch): (Vec<u64>, Vec<Closing>) = batch?.into_iter().unzip();
            let ends = tenant.close_scopes(&batch, context.actor()?).await?;
            for (line, end) in lines.iter().zip(ends) {
                match end {
                    Ok(true) => closed += 1,
                    Ok(false) => unchanged += 1,
                    Err(error) => {
                        output::note(format_args!("line {line} is not closed: {error}"));
                        (failed, first) = (failed + 1, first.or(Some(error)));
                    }
                }
            }
        }
        context.out.result(
            &json!({ "closed": closed, "unchanged": unchanged, "undated": undated, "failed": failed }),
            format!(
                "Closed {}. Closed already: {unchanged}. Without a date: {undated}. Failed: {failed}.",
                count(closed, "scope")
            ),
        )?;
        let Some(first) = first else { return Ok(()) };
        context.out.flush()?;
        output::note(format_args!("For the first row that failed:"));
        Err(first.into())
    }
}

fn date_in(
    row: &Row,
    path: &Path,
    time: &TimeFlags,
) -> std::result::Result<Option<Timestamp>, Cause> {
    let document = Document::parse(&row.json)?;
    Ok(filled(&document, path)?.map(|text| time.parse(&text)).transpose()?)
}
