use crate::output::{Output, escape};
use crate::{Context, Failure, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use shredlog::{FeedItem, Name, Payload, Personal, Record, Scope, ScopeStatus, Tenant};
use std::borrow::Cow;
use std::time::Duration;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shredlog read subject:ada@example.org --stream orders
  shredlog read --all --follow")]
pub(crate) struct Read {
    /// The stream's owner, as kind:name
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    scope: Option<Scope>,
    /// The stream
    #[arg(long, default_value = "main", conflicts_with = "all")]
    stream: String,
    /// Read every stream, in the order of commits
    #[arg(long)]
    all: bool,
    /// With --all: wait for more, until interrupted
    #[arg(long, conflicts_with = "scope")]
    follow: bool,
    /// Fail at anything erased, in place of printing a placeholder
    #[arg(long)]
    strict: bool,
    /// Start at this record, or with --all at this position
    #[arg(long, value_name = "N")]
    from: Option<u64>,
    /// Read the newest record first
    #[arg(long, conflicts_with = "all")]
    backward: bool,
    /// Print each payload as text inside a JSON object, with its number, time and type
    #[arg(long)]
    meta: bool,
}

impl Read {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        match &self.scope {
            Some(scope) => self.stream(&tenant, scope, &mut context.out).await,
            None => self.all(&tenant, &mut context.out).await,
        }
    }

    async fn stream(&self, tenant: &Tenant, scope: &Scope, out: &mut Output) -> Result<()> {
        let info = super::names::find(tenant, scope).await?;
        let stream = tenant.raw_stream(scope, &self.stream);
        if info.status == ScopeStatus::Live && stream.version().await? == 0 {
            return Err(no_such_stream(tenant, scope).await?);
        }
        let reader = self.from.into_iter().fold(stream.read(), shredlog::Reader::from);
        let mut reader = if self.backward { reader.backward() } else { reader };
        // Of an erased scope, only a clear stream has anything left to show.
        let streams = match info.status {
            ScopeStatus::Live => Vec::new(),
            _ => tenant.streams(scope).await?,
        };
        let id = stream.id().await?;
        let is_gone = info.status != ScopeStatus::Live
            && !streams.iter().any(|stream| stream.id == id && stream.is_clear);
        if let Some(erased) = info.erasures.last().filter(|_| is_gone) {
            // Reading first lets damage be told from erasure.
            reader.next().await?;
            return Err(erased.clone().into());
        }
        if self.strict {
            while let Some(record) = reader.next().await? {
                self.print(record.map(Personal::Present), out)?;
            }
            return Ok(());
        }
        let mut reader = reader.tolerant();
        while let Some(record) = reader.next().await? {
            self.print(record, out)?;
        }
        Ok(())
    }

    async fn all(&self, tenant: &Tenant, out: &mut Output) -> Result<()> {
        let feed = tenant.feed().from(self.from.unwrap_or(1));
        let mut feed = if self.strict { feed.strict() } else { feed };
        loop {
            let page = feed.next_page().await?;
            if page.is_empty() {
                if !self.follow {
                    return Ok(());
                }
                out.flush()?;
                out.check_is_read()?;
                tokio::time::sleep(FOLLOW_INTERVAL).await;
            }
            for item in page {
                if let FeedItem::Record(record) = item {
                    self.print(record, out)?;
                }
            }
        }
    }

    fn print(&self, record: Record<Personal<Payload>>, out: &mut Output) -> Result<()> {
        out.check_is_read()?;
        match self.meta {
            true => out.line(described(&record, out).to_string().as_bytes()),
            false => out.line(line(&record, out).as_bytes()),
        }
    }
}

fn line<'a>(record: &'a Record<Personal<Payload>>, out: &Output) -> Cow<'a, str> {
    match &record.data {
        Personal::Present(payload) => as_line(payload, out.is_terminal),
        Personal::Erased(tombstone) => tombstone.placeholder().into(),
    }
}

pub(super) fn described(record: &Record<Personal<Payload>>, out: &Output) -> serde_json::Value {
    json!({
        "position": record.position,
        "seq": record.seq,
        "time": record.time,
        "type": record.type_name,
        "sensitivity": record.sensitivity,
        "scope": record.owner,
        "stream": record.stream.to_string(),
        "parties": record.parties,
        "erased": record.data.is_erased(),
        "payload": line(record, out),
    })
}

/// The payload if it is one line of text, and otherwise its bytes in JSON. JSON text may hold the
/// upper control characters, so they count as text except where they could steer a terminal.
fn as_line(payload: &[u8], is_terminal: bool) -> Cow<'_, str> {
    // Not `any`, which would stop early and so not be vectorised.
    let has_control = payload.iter().fold(false, |has, &byte| has | (byte < b' ' && byte != b'\t'));
    let steers = |text: &str| is_terminal && text.chars().any(|c| c.is_control() && c != '\t');
    match str::from_utf8(payload) {
        Ok(text) if !has_control && !steers(text) => text.into(),
        _ => json!({ "$base64": BASE64_STANDARD.encode(payload) }).to_string().into(),
    }
}

async fn no_such_stream(tenant: &Tenant, scope: &Scope) -> Result<Failure> {
    let streams = tenant.streams(scope).await?;
    let names = streams.iter().filter_map(|stream| stream.name.as_ref().map(Name::as_str));
    let names: Vec<_> = names.take(20).map(escape).collect();
    Ok(Failure::not_found(match names.is_empty() {
        true => "the scope has no stream of that name".to_owned(),
        false => format!("the scope has no such stream; --stream can be {}", names.join(", ")),
    }))
}
