use crate::input::{self, Cause, Columns, FileFlags, TimeFlags};
use crate::output::{self, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::json::{Document, Path};
use shredlog::{
    BadRow, Draft, ErrorKind, ImportRow, Imported, Kind, Mark, Marks, Name, Progress, Scope,
};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shredlog import customers.csv --scope-from email
  shredlog import visits.jsonl --scope-from '$.subject.reference' --time-from '$.period.start'")]
pub(crate) struct Import {
    /// JSON Lines, a JSON array, CSV or TSV; - for standard input
    file: PathBuf,
    #[command(flatten)]
    mapping: Mapping,
    /// Leave out rows that name an erased scope, in place of refusing the file
    #[arg(long)]
    skip_erased: bool,
    /// Import the file once more, although it was imported before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    file_flags: FileFlags,
}

/// How a row becomes a record.
#[derive(clap::Args)]
struct Mapping {
    /// Where each row names its owner: a column, a top-level key, or a JSONPath
    #[arg(long, value_name = "PATH")]
    scope_from: Path,
    /// The kind of those scopes
    #[arg(long, default_value = "subject")]
    kind: Kind,
    /// The stream of each scope to append to
    #[arg(long, default_value = "main", value_parser = |name: &str| Name::new(name))]
    stream: Name,
    /// Where each row names its stream
    #[arg(long, value_name = "PATH", conflicts_with = "stream")]
    stream_from: Option<Path>,
    /// Seal each value at the first path under the subject named at the second, which may start
    /// with @ to be read within that value
    #[arg(long, value_name = "PATH=PATH")]
    field: Vec<Mark>,
    /// The kind of the scopes that --field names [default: subject]
    #[arg(long, value_name = "KIND", requires = "field")]
    field_kind: Option<Kind>,
    /// Claim each value at the path as an alias of this kind for the row's owner
    #[arg(long, value_name = "KIND=PATH")]
    alias: Vec<Alias>,
    /// Where each row names its type. Types are stored in the clear, and outlive an erasure
    #[arg(long, value_name = "PATH")]
    type_from: Option<Path>,
    /// Where each row gives its time. Times are stored in the clear, and outlive an erasure
    #[arg(long, value_name = "PATH")]
    time_from: Option<Path>,
    #[command(flatten)]
    time: TimeFlags,
}

#[derive(Clone)]
struct Alias {
    kind: Kind,
    path: Path,
}

impl FromStr for Alias {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (kind, path) = text.split_once('=').ok_or("write KIND=PATH, as in email=mail")?;
        Ok(Self { kind: kind.parse()?, path: path.parse()? })
    }
}

impl Import {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        let source = input::Source::open(&self.file, self.file_flags, self.mapping.columns())?;
        let mapping = Arc::new(self.mapping);
        let has_other_kinds = mapping.kind != Kind::subject() || !mapping.alias.is_empty();
        if has_other_kinds && !mapping.field.is_empty() && mapping.field_kind.is_none() {
            output::note(
                "Each --field value is sealed under subject:NAME, so only erasing that scope hides it. \
                 --field-kind gives another kind, such as that of --kind or of an alias.",
            );
        }
        let bar = output::progress_bar("{msg} {human_pos} rows {wide_bar} {eta}");
        let on_progress = move |progress| match progress {
            Progress::Written { done, total } => {
                bar.set_message("Writing");
                bar.update(|state| (state.set_len(total), state.set_pos(done)).0);
            }
            Progress::Checked(rows) => {
                bar.set_message("Checking");
                bar.set_position(rows);
            }
            _ => {}
        };
        let import = tenant.import(move || Rows::new(mapping.clone(), source.rows()));
        let import =
            import.skip_erased(self.skip_erased).again(self.again).on_progress(on_progress);
        let advice = "Add --skip-erased to leave those rows out.";
        let imported = import.run().await.map_err(|error| match error.kind() {
            ErrorKind::Backend => Failure::Library(
                error,
                Some("Run the same import again: it resumes, without duplicates."),
            ),
            _ => Failure::advising(ErrorKind::Erased, advice)(error),
        })?;

        let Imported { records, scopes, skipped, done_before, was_finished, .. } = imported;
        let result = json!({
            "records": records,
            "scopes": scopes,
            "skipped": skipped,
            "done_before": done_before,
            "already_imported": was_finished,
            "note": Imported::CAVEAT,
        });
        context.out.result(&result, describe(&imported))?;
        context.out.flush()?;
        output::note(Imported::CAVEAT);
        Ok(())
    }
}

fn describe(imported: &Imported) -> String {
    let Imported { records, scopes, skipped, done_before, was_finished, .. } = *imported;
    if was_finished {
        return "This was already imported, so nothing was added. --again adds it again.".into();
    }
    let mut text = format!("Imported {} for {}.", count(records, "record"), count(scopes, "scope"));
    if done_before > 0 {
        text += &format!(" An earlier run had done {}.", count(done_before, "row"));
    }
    if skipped > 0 {
        text += &format!(" Left out {} that named an erased scope.", count(skipped, "row"));
    }
    text
}

impl Mapping {
    fn columns(&self) -> Columns {
        let marks = self.field.iter().flat_map(|mark| [mark.values(), mark.owner()]);
        let others = [&self.stream_from, &self.type_from, &self.time_from].into_iter().flatten();
        let others = others.chain(marks).chain(self.alias.iter().map(|alias| &alias.path));
        let mut naming: Vec<&Path> = vec![&self.scope_from];
        naming.extend(self.field.iter().map(Mark::owner));
        naming.extend(self.alias.iter().map(|alias| &alias.path));
        let keys =
            |paths: Vec<&Path>| paths.iter().filter_map(|it| Some(it.key()?.into())).collect();
        Columns {
            scope: self.scope_from.key().map(String::from),
            named: keys(others.collect()),
            naming: keys(naming),
        }
    }
}

/// One pass over the file.
struct Rows {
    mapping: Arc<Mapping>,
    marks: Marks,
    rows: input::Rows,
    /// The flags that have selected nothing yet: each `--field`, then each `--alias`.
    unused: Vec<Option<String>>,
    has_rows: bool,
}

impl Rows {
    fn new(mapping: Arc<Mapping>, rows: input::Rows) -> Self {
        let fields = mapping.field.iter().map(|mark| format!("--field {mark}"));
        let aliases = mapping.alias.iter().map(|it| format!("--alias {}={}", it.kind, it.path));
        let of_kind =
            |mark: &Mark| mapping.field_kind.iter().cloned().fold(mark.clone(), Mark::of_kind);
        let marks = mapping.field.iter().map(of_kind).collect();
        let unused = fields.chain(aliases).map(Some).collect();
        Self { marks, mapping, rows, unused, has_rows: false }
    }

    fn convert(&mut self, line: u64, json: Vec<u8>) -> std::result::Result<ImportRow, Cause> {
        let (mapping, document) = (&*self.mapping, Document::parse(&json)?);
        let (unused_fields, unused_aliases) = self.unused.split_at_mut(mapping.field.len());
        for (mark, unused) in mapping.field.iter().zip(unused_fields) {
            if unused.is_some() && mark.selects(&document)? {
                *unused = None;
            }
        }
        let mut aliases = Vec::new();
        for (Alias { kind, path }, unused) in mapping.alias.iter().zip(unused_aliases) {
            for name in document.texts(path)?.iter().filter(|name| !name.trim().is_empty()) {
                aliases.push(Scope::from_parts(kind.clone(), Name::new(name)?));
                *unused = None;
            }
        }
        let required = |path: &Path, what: &str| input::required(&document, path, what);
        let optional =
            |path: &Option<Path>, what| path.as_ref().map(|it| required(it, what)).transpose();
        let name = Name::new(required(&mapping.scope_from, "scope")?)?;
        let stream = optional(&mapping.stream_from, "stream")?.map(Name::new).transpose()?;
        let type_name = optional(&mapping.type_from, "type")?.map(|it| it.trim().to_owned());
        let time = optional(&mapping.time_from, "time")?.map(|it| mapping.time.parse(&it));
        let fields = self.marks.find_in(&document)?;

        let draft = type_name.into_iter().fold(Draft::new(json), |it, name| it.of_type(name, 1));
        let draft = time.transpose()?.into_iter().fold(draft, Draft::at);
        let scope = Scope::from_parts(mapping.kind.clone(), name);
        let mut row = ImportRow::new(line, scope, stream.unwrap_or(mapping.stream.clone()), draft);
        (row.fields, row.aliases) = (fields, aliases);
        Ok(row)
    }
}

impl Iterator for Rows {
    type Item = std::result::Result<ImportRow, BadRow>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(row) = self.rows.next() else {
            let flag = self.unused.iter_mut().find_map(Option::take).filter(|_| self.has_rows)?;
            return Some(Err(BadRow::anywhere(format!("{flag} selects nothing in any row"))));
        };
        Some(row.and_then(|input::Row { line, json }| {
            self.has_rows = true;
            self.convert(line, json).map_err(|cause| BadRow::at(line, cause))
        }))
    }
}
