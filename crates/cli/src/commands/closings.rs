//! `scope close --from`: a file of scopes, each with the date of its closing.

use crate::input::{Cause, Columns, FileFlags, Row, Source, TimeFlags, filled};
use crate::output::{self, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::json::{Document, Path};
use shredlog::{BadRow, BadRows, ErrorKind, Kind, Scope, Timestamp};
use std::path::PathBuf;

const ROWS_PER_BATCH: usize = 1000;

#[derive(clap::Args)]
#[command(next_help_heading = "A list of scopes")]
pub(crate) struct ClosingList {
    /// Close the scope of each row of this file, which is read as `import` reads it
    #[arg(long, value_name = "FILE", requires = "scope_from")]
    from: Option<PathBuf>,
    /// Where each row has its name or alias
    #[arg(long, value_name = "PATH", requires = "from")]
    scope_from: Option<Path>,
    /// The kind of those names
    #[arg(long, default_value = "subject", requires = "from")]
    kind: Kind,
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
        let (Some(file), Some(path)) = (&self.from, &self.scope_from) else { return Ok(()) };
        let named = self.time_from.iter().filter_map(Path::key).map(String::from).collect();
        let source = Source::open(file, self.file_flags.clone(), Columns::naming(path, named))?;
        let closings = || {
            source.rows().map(|row| {
                let row = row?;
                Ok(self.closing(&row, path, at)?.map(|closing| (row.line, closing)))
            })
        };
        let (mut bad, mut undated) = (BadRows::new(ErrorKind::Invalid), 0);
        for closing in closings() {
            closing.map_or_else(|row| bad.add(row), |it| undated += u64::from(it.is_none()));
        }
        bad.check()?;

        let (tenant, mut rest) =
            (context.tenant().await?, closings().flat_map(|it| it.transpose()));
        let (mut closed, mut unchanged, mut failed, mut first) = (0, 0, 0, None);
        loop {
            let batch = rest.by_ref().take(ROWS_PER_BATCH).collect::<std::result::Result<_, _>>();
            let (lines, batch): (Vec<u64>, Vec<Closing>) =
                batch.map_err(|_| Failure::usage("the file changed while it was being read"))?;
            if batch.is_empty() {
                break;
            }
            for (line, end) in
                lines.iter().zip(tenant.close_scopes(&batch, context.actor()?).await?)
            {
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

    fn closing(
        &self,
        row: &Row,
        path: &Path,
        at: Option<Timestamp>,
    ) -> std::result::Result<Option<Closing>, BadRow> {
        let scope = row.scope(path, &self.kind)?;
        let Some(time_from) = &self.time_from else { return Ok(Some((scope, at))) };
        let date = || -> std::result::Result<_, Cause> {
            let document = Document::parse(&row.json)?;
            let text = filled(&document, time_from)?;
            Ok(text.map(|text| self.time.parse(&text)).transpose()?)
        };
        Ok(date().map_err(|cause| BadRow::at(row.line, cause))?.map(|date| (scope, Some(date))))
    }
}
