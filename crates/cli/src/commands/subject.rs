//! One person's data: reporting on it, exporting it, and disclosing it.

use crate::output::{self, count, escape};
use crate::{Context, Result};
use indicatif::HumanBytes;
use serde_json::json;
use shredlog::Scope;
use shredlog::copies::{Exported, ScopeReport, SubjectReport};
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog subject export subject:ada@example.org --out request-17"
)]
pub(crate) enum Subject {
    /// Show where a scope's data is, what was derived from it, and where it was sent
    #[command(after_help = "Example:\n  shredlog subject report subject:ada@example.org")]
    Report {
        /// The scope or an alias, as kind:name
        scope: Scope,
    },
    /// Write a scope's data as ordinary files, without other people's fields
    #[command(
        after_help = "Example:\n  shredlog subject export subject:ada@example.org --out request-17"
    )]
    Export {
        /// The scope or an alias, as kind:name
        scope: Scope,
        /// A new or empty folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

impl Subject {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        match self {
            Self::Report { scope } => {
                let report = tenant.subject_report(&scope).await?;
                context.out.result(&report, describe(&report).join("\n"))
            }
            Self::Export { scope, out } => {
                let exported = tenant.subject_export(&scope, &out).await?;
                context.out.result(&exported, wrote(&exported, &out))?;
                context.out.flush()?;
                output::note(
                    "No erasure reaches these files, and nothing records them. `disclose` does record.",
                );
                Ok(())
            }
        }
    }
}

fn describe(report: &SubjectReport) -> Vec<String> {
    let mut lines = vec!["This report cannot see:".to_owned()];
    lines.extend(report.not_covered.iter().map(|it| format!("  {it}")));
    for (index, scope) in report.scopes.iter().enumerate() {
        let name = scope.name.as_deref().filter(|name| !name.starts_with("shredlog-"));
        let name = name.map_or_else(|| format!("{} {}", scope.kind, scope.scope), escape);
        let relation = match (index, scope.shared) {
            (0, _) => "",
            (_, false) => ", which is erased with it",
            (_, true) => ", which is erased with it and derived from others too",
        };
        let contents = contents(scope);
        if index == 0 || !contents.is_empty() {
            lines.push(format!("{name}{relation}:"));
            lines.extend(contents.is_empty().then(|| "  nothing".to_owned()));
            lines.extend(contents.iter().map(|it| format!("  {}", escape(it))));
        }
    }
    lines.push("Sent to:".into());
    lines.extend(
        report.disclosures.iter().map(|it| format!("  {it}, by {}", escape(it.sender.name()))),
    );
    lines.extend(report.copies.iter().map(|it| {
        let sort = if it.store.is_some() { "forwarded store" } else { "derived copy" };
        format!(
            "  The {sort} {}{}",
            it.name,
            if it.retired_at.is_some() { ", which is retired" } else { "" }
        )
    }));
    lines.extend(
        (report.disclosures.is_empty() && report.copies.is_empty())
            .then(|| "  nobody, on the record".into()),
    );
    lines
}

fn contents(scope: &ScopeReport) -> Vec<String> {
    let some = |number: u64, text: String| (number > 0).then_some(text);
    let mut lines = Vec::from_iter(scope.erased_at.map(|at| format!("erased at {at:.0}")));
    lines.extend(scope.aliases.iter().map(|alias| format!("alias {alias}")));
    lines.extend(some(scope.holds, count(scope.holds, "legal hold")));
    for it in &scope.streams {
        let facts = [
            Some(count(it.version, "record")),
            it.clear.then(|| "clear, so it outlives an erasure".into()),
            it.forked_at.map(|at| format!("forked at {at}")),
            some(it.snapshots, count(it.snapshots, "snapshot")),
        ];
        lines.push(format!(
            "stream {}: {}",
            it.name,
            Vec::from_iter(facts.into_iter().flatten()).join(", ")
        ));
    }
    lines.extend(some(
        scope.archived_records,
        format!("{} in the archive", count(scope.archived_records, "record")),
    ));
    let linked = scope.fields_in.len() as u64;
    lines.extend(some(linked, format!("fields in {} of other scopes", count(linked, "stream"))));
    let held = scope.held.iter();
    lines.extend(held.map(|it| {
        format!("{} {}: {}, stored {:.0}", it.sort, it.label, HumanBytes(it.size), it.stored_at)
    }));
    lines
}

fn wrote(exported: &Exported, path: &Path) -> String {
    let Exported { records, fields, blobs, values, not_covered, case_variants, .. } = exported;
    let variants =
        case_variants.iter().map(|name| format!("{name:?}, whose name differs only by case."));
    format!(
        "Wrote {}, its fields in {}, {} and {} to {}.\nIt does not hold:\n  {}",
        count(*records, "record"),
        count(*fields, "other record"),
        count(*blobs, "blob"),
        count(*values, "value"),
        escape(&path.display().to_string()),
        Vec::from_iter(not_covered.iter().cloned().chain(variants)).join("\n  ")
    )
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  shredlog disclose case:114 --to 'District Court' --reason 'order 9' --out court"
)]
pub(crate) struct Disclose {
    /// The scope or an alias, as kind:name
    scope: Scope,
    /// Who gets it. It is kept for good, so it must not name the person
    #[arg(long, value_name = "RECIPIENT")]
    to: String,
    /// Why. It is kept for good too
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// A new folder, or with --sealed a new file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Seal it under the scope. It then opens only with `unpack`, and only until the scope is erased
    #[arg(long)]
    sealed: bool,
}

impl Disclose {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let disclose =
            context.tenant().await?.disclose(&self.scope, &self.to, context.actor()?, &self.reason);
        let (disclosure, exported) = match self.sealed {
            true => disclose.to_sealed_file(&self.out).await?,
            false => disclose.to_folder(&self.out).await?,
        };
        let mut result = json!(disclosure);
        result["package"] = json!(exported);
        context
            .out
            .result(&result, format!("{disclosure} is recorded.\n{}", wrote(&exported, &self.out)))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shredlog unpack audit.package --out audit")]
pub(crate) struct Unpack {
    /// What `disclose --sealed` wrote
    file: PathBuf,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Unpack {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let id = context.tenant().await?.open_package(&self.file, &self.out).await?;
        let text = format!("Unpacked disclosure {id}. No erasure reaches these files.");
        context.out.result(&json!({ "id": id }), text)
    }
}
