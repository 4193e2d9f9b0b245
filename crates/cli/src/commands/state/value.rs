use super::{Expected, erasure_of, name_or_erased, print_data, read_input};
use crate::commands::names;
use crate::output::{Table, count};
use crate::{Context, Failure, Result};
use indicatif::HumanBytes;
use serde_json::json;
use shredlog::state::Value;
use shredlog::{Error, ErrorKind, Personal, Scope};

pub(super) const EXAMPLE: &str = "\
Example:
  printf applied | shredlog value put case:114 status --expect 0
  printf approved | shredlog value put case:114 status --expect 1
  shredlog value get case:114 status";

#[derive(clap::Subcommand)]
pub(crate) enum Values {
    /// Store standard input, as it is, under a key
    #[command(
        after_help = "Example:\n  printf open | shredlog value put case:114 status --expect 0"
    )]
    Put {
        #[command(flatten)]
        value: Named,
        #[command(flatten)]
        expected: Expected,
    },
    /// Write a value to standard output, or with --json also its version
    #[command(after_help = "Example:\n  shredlog value get case:114 status --json")]
    Get {
        #[command(flatten)]
        value: Named,
        /// Write this version, which a hold or a minimum has kept
        #[arg(long, value_name = "VERSION")]
        kept: Option<u64>,
    },
    /// List a scope's values
    #[command(after_help = "Example:\n  shredlog value list case:114 --kept")]
    List {
        /// The owner, as kind:name
        scope: Scope,
        /// List those that were overwritten or deleted under a hold or a minimum instead
        #[arg(long)]
        kept: bool,
    },
    /// Delete a value from the live store. A hold keeps it, and so do backups
    #[command(after_help = "Example:\n  shredlog value delete case:114 status --expect 2")]
    Delete {
        #[command(flatten)]
        value: Named,
        #[command(flatten)]
        expected: Expected,
    },
    /// Delete the kept values from the live store, once no hold or minimum covers them
    #[command(after_help = "Example:\n  shredlog value discard case:114")]
    Discard {
        /// The owner, as kind:name
        scope: Scope,
    },
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The owner, as kind:name
    scope: Scope,
    /// The value's key
    key: String,
}

fn summary(Value { key, version, stored_at, data, .. }: &Value) -> serde_json::Value {
    json!({ "key": key.as_str(), "version": version, "stored_at": stored_at, "size": data.len() })
}

fn cells(value: &Personal<Value>) -> [String; 4] {
    match value.get() {
        Some(Value { key, version, stored_at, data, .. }) => {
            let size = HumanBytes(data.len() as u64).to_string();
            [key.as_str().into(), version.to_string(), size, format!("{stored_at:.0}")]
        }
        None => [name_or_erased(None), "-".into(), "-".into(), "-".into()],
    }
}

fn no_such_value() -> Failure {
    Failure::not_found("the scope has no such value; `value list` shows those that it has")
}

impl Values {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let input = if let Self::Put { .. } = self { read_input()? } else { Vec::new() };
        let tenant = context.tenant().await?;
        match self {
            Self::Put { value: Named { scope, key }, expected } => {
                let advice = "It takes no writes until `shredlog allow` permits a new key.";
                let version = tenant.values(&scope).put(key, expected.get(), input).await;
                let version = version.map_err(Failure::advising(ErrorKind::Erased, advice))?;
                context
                    .out
                    .result(&json!({ "version": version }), format!("Stored version {version}."))
            }
            Self::Get { value: Named { scope, key }, kept } => {
                let value = match kept {
                    Some(version) => tenant.values(&scope).get_kept(key, version).await?,
                    None => tenant.values(&scope).get(key).await?,
                };
                let value = value.ok_or_else(no_such_value)?;
                print_data(&mut context.out, summary(&value), &value.data)
            }
            Self::List { scope, kept } => {
                names::find(&tenant, &scope).await?;
                let values = tenant.values(&scope);
                let mut list = if kept { values.kept().await? } else { values.list().await? };
                let mut table = Table::new(["KEY", "VERSION", "SIZE", "STORED"]);
                let json = |value: &Personal<Value>| match value {
                    Personal::Present(value) => summary(value),
                    Personal::Erased(it) => json!({ "key": null, "erased": erasure_of(it) }),
                };
                while let page @ [_, ..] = &list.next_page().await?[..] {
                    context.out.list(&mut table, page, json, cells)?;
                    context.out.check_is_read()?;
                }
                Ok(())
            }
            Self::Delete { value: Named { scope, key }, expected } => {
                context.confirm("Delete this value?")?;
                if !tenant.values(&scope).delete(key, expected.get()).await? {
                    return Err(no_such_value());
                }
                let text = "Deleted. Backups keep it until its scope is erased.";
                context.out.result(&json!({ "deleted": true }), text)
            }
            Self::Discard { scope } => {
                context.confirm("Delete the values that were kept?")?;
                let discarded = match tenant.values(&scope).discard_kept().await {
                    Err(kept @ (Error::Held { .. } | Error::MustKeep(_))) => {
                        return Err(Failure::Library(kept, Some("They stay until that ends.")));
                    }
                    discarded => discarded?,
                };
                let text = format!("Discarded {}.", count(discarded, "kept value"));
                context.out.result(&json!({ "discarded": discarded }), text)
            }
        }
    }
}
