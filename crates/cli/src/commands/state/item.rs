use super::forget::{Forget, Sweep};
use super::{Expected, erasure_of, name_or_erased, print_data, read_input};
use crate::commands::names::Labels;
use crate::input::parse_date;
use crate::output::{self, Table, escape};
use crate::{Context, Failure, Result};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use shredlog::state::{Item, ItemInfo, PutItem, VersionInfo};
use shredlog::{ErrorKind, Name, Period, Scope, Tenant, Timestamp};

pub(super) const EXAMPLE: &str = "\
Example:
  shredlog item put notes/ada --about subject:ada --expires-in 90d < notes.txt
  shredlog item put digest --derived-from notes/ada@1 < digest.txt
  shredlog item forget notes/ada --reason 'request 17'";

#[derive(clap::Subcommand)]
pub(crate) enum Items {
    /// Store standard input, as it is, as an item's next version
    #[command(after_help = EXAMPLE)]
    Put {
        /// The item's name
        name: String,
        /// Erase the item with this scope. The first version settles its subjects
        #[arg(long, value_name = "SCOPE")]
        about: Vec<Scope>,
        /// Erase this version with that one
        #[arg(long, value_name = "NAME@VERSION", value_parser = source)]
        derived_from: Vec<(String, u64)>,
        #[command(flatten)]
        expiry: ExpiryFlags,
        #[command(flatten)]
        expected: Expected,
    },
    /// Write an item's newest version to standard output
    #[command(after_help = "Example:\n  shredlog item get notes/ada --version 1")]
    Get(Named),
    /// List the items
    #[command(after_help = "Example:\n  shredlog item list --json")]
    List {
        /// List those that are forgotten too
        #[arg(long)]
        forgotten: bool,
    },
    /// Show an item's scope, subjects and expiry
    #[command(after_help = "Example:\n  shredlog item show notes/ada")]
    Show {
        /// The item's name
        name: String,
    },
    /// List an item's versions, erased ones too
    #[command(after_help = "Example:\n  shredlog item versions notes/ada")]
    Versions {
        /// The item's name
        name: String,
    },
    /// Change from when a sweep erases an item
    #[command(after_help = "Example:\n  shredlog item expiry notes/ada --expires-at 2031-01-31")]
    Expiry {
        /// The item's name
        name: String,
        #[command(flatten)]
        expiry: ExpiryFlags,
    },
    /// Place a legal hold on an item, or on one version
    #[command(after_help = "Example:\n  shredlog item hold notes/ada --reason 'case 114'")]
    Hold {
        #[command(flatten)]
        item: Named,
        /// Why. It is sealed under the item, and goes with its erasure
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Destroy the key of each version of an item, and of each that was derived from one
    #[command(
        after_help = "Example:\n  shredlog item forget notes/ada --reason 'request 17' --dry-run"
    )]
    Forget(Forget),
    /// Erase the items that have expired and are not held
    #[command(after_help = "Example:\n  shredlog item sweep --reason expired --yes")]
    Sweep(Sweep),
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The item's name
    pub(super) name: String,
    /// Only this version
    #[arg(long, value_name = "NUMBER")]
    pub(super) version: Option<u64>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct ExpiryFlags {
    /// Let a sweep erase the whole item after this long
    #[arg(long, value_name = "DURATION")]
    expires_in: Option<Period>,
    /// Let a sweep erase the whole item from then on
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    expires_at: Option<Timestamp>,
    /// Take its expiry away
    #[arg(long)]
    never_expires: bool,
}

impl ExpiryFlags {
    /// `None` if no flag is given.
    fn get(&self) -> Option<Option<Timestamp>> {
        let at = self.expires_at.or(self.expires_in.map(|period| period.after(Timestamp::now())));
        (at.is_some() || self.never_expires).then_some(at)
    }
}

/// A name may hold `@` too, so the number is what follows the last.
fn source(text: &str) -> std::result::Result<(String, u64), &'static str> {
    let parts = text.rsplit_once('@').and_then(|(name, n)| Some((name.into(), n.parse().ok()?)));
    parts.ok_or("write the item's name, @ and the number of its version, as in notes@1")
}

fn summary(ItemInfo { name, scope, subjects, latest, expires_at, .. }: &ItemInfo) -> Value {
    json!({
        "name": name.get().map(Name::as_str),
        "scope": scope.to_string(),
        "subjects": subjects,
        "version": latest,
        "expires_at": expires_at,
        "erased": name.clone().into_result().err().as_ref().map(erasure_of),
    })
}

fn version_summary(
    VersionInfo { number, scope, size, stored_at, erased, .. }: &VersionInfo,
) -> Value {
    json!({
        "version": number,
        "scope": scope.to_string(),
        "size": size,
        "stored_at": stored_at,
        "erased": erased.as_ref().map(erasure_of),
    })
}

fn expiry_text(at: Option<Timestamp>) -> String {
    at.map_or("never".into(), |at| format!("{at:.0}"))
}

impl Items {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let input = if let Self::Put { .. } = self { read_input()? } else { Vec::new() };
        let tenant = context.tenant().await?;
        let items = tenant.items();
        match self {
            Self::Put { name, about, derived_from, expiry, expected } => {
                let put = about
                    .iter()
                    .fold(items.put(name, input).expect(expected.get()), PutItem::about);
                let put =
                    derived_from.iter().fold(put, |put, (name, n)| put.derived_from(name, *n));
                let advice = "A subject or a source is erased. Without --about, the subjects are \
                              those that the name last had.";
                let stored = expiry.get().into_iter().fold(put, PutItem::expires_at).commit().await;
                let stored = stored.map_err(Failure::advising(ErrorKind::Erased, advice))?;
                context
                    .out
                    .result(&version_summary(&stored), format!("Stored version {}.", stored.number))
            }
            Self::Get(Named { name, version }) => {
                let item = match version {
                    Some(number) => items.get_version(name, number).await?,
                    None => items.get(name).await?,
                };
                let missing = "there is no such item or version; `item list` shows the items";
                let Item { version, derived_from, stored_at, data, .. } =
                    item.ok_or_else(|| Failure::not_found(missing))?;
                let facts = json!({
                    "name": version.item.as_str(), "version": version.number,
                    "derived_from": derived_from, "stored_at": stored_at, "size": data.len(),
                });
                print_data(&mut context.out, facts, &data)
            }
            Self::List { forgotten } => {
                let (mut list, mut table) =
                    (items.list(), Table::new(["NAME", "VERSION", "EXPIRES"]));
                while let page @ [_, ..] = &list.next_page().await?[..] {
                    let page =
                        Vec::from_iter(page.iter().filter(|it| forgotten || !it.name.is_erased()));
                    context.out.list(
                        &mut table,
                        &page,
                        |it| summary(it),
                        |it| {
                            [
                                name_or_erased(it.name.get()),
                                it.latest.to_string(),
                                expiry_text(it.expires_at),
                            ]
                        },
                    )?;
                    context.out.check_is_read()?;
                }
                Ok(())
            }
            Self::Show { name } => show(&tenant, &items.info(name).await?, context).await,
            Self::Versions { name } => {
                items.scope(&name, None).await?;
                let mut table = Table::new(["VERSION", "SIZE", "STORED", "ERASED"]);
                let mut list = items.versions(name)?;
                while let page @ [_, ..] = &list.next_page().await?[..] {
                    context.out.list(&mut table, page, version_summary, |it| {
                        let erased =
                            it.erased.as_ref().map(|it| format!("{:.0}, {}", it.at, it.reason));
                        let (size, at) = (HumanBytes(it.size), format!("{:.0}", it.stored_at));
                        [it.number.to_string(), size.to_string(), at, erased.unwrap_or("-".into())]
                    })?;
                    context.out.check_is_read()?;
                }
                Ok(())
            }
            Self::Expiry { name, expiry } => {
                let usage = "say when: --expires-in, --expires-at or --never-expires";
                let at = expiry.get().ok_or_else(|| Failure::usage(usage))?;
                items.set_expiry(name, at).await?;
                context.out.result(
                    &json!({ "expires_at": at }),
                    format!("Expires: {}", expiry_text(at)),
                )?;
                context.out.flush()?;
                at.inspect(|_| output::note("Nothing runs on a timer: `item sweep` erases it."));
                Ok(())
            }
            Self::Hold { item: Named { name, version }, reason } => {
                super::hold(&tenant, &items.scope(name, version).await?, &reason, context).await
            }
            Self::Forget(command) => command.run(&tenant, context).await,
            Self::Sweep(command) => command.run(&tenant, context).await,
        }
    }
}

async fn show(tenant: &Tenant, info: &ItemInfo, context: &mut Context) -> Result<()> {
    let labels = Labels::of(tenant, info.subjects.iter().copied()).await;
    let mut subjects: Vec<_> = info.subjects.iter().map(|id| labels.or_id(*id)).collect();
    subjects.sort();
    let title = match info.name.clone().into_result() {
        Ok(name) => escape(name.as_str()),
        Err(it) => format!("Forgotten at {:.0} (reason: {:?})", it.at, it.reason),
    };
    let text = format!(
        "{title}\n  Scope:    {}\n  About:    {}\n  Version:  {}\n  Expires:  {}",
        info.scope,
        if subjects.is_empty() { "-".into() } else { subjects.join(", ") },
        info.latest,
        expiry_text(info.expires_at),
    );
    context.out.result(&summary(info), text)
}
