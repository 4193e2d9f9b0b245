//! All that a tenant holds, as text. Old listings are compared with it, so a line's form never changes.

use crate::story::{Balance, Transfer};
use anyhow::{Result, bail};
use shredlog::state::{DeadReason, MessageStatus};
use shredlog::{Error, FeedItem, Personal, Scope, Tenant, Timestamp};
use std::fmt::Display;

/// Everything that a list gives, page by page.
macro_rules! all {
    ($list:expr) => {{
        let (mut list, mut all) = ($list, Vec::new());
        while let page @ [_, ..] = &list.next_page().await?[..] {
            all.extend_from_slice(page);
        }
        all
    }};
}

/// Reads everything of the tenant, and gives a line for each thing.
pub async fn contents(tenant: &Tenant) -> Result<String> {
    let mut lines = feed(tenant).await?;
    for it in all!(tenant.scopes()) {
        lines.push(format!(
            "scope {} {} {}: revision {}, {} erasures, opened {}, closed {}, {} links, {} children",
            it.id,
            it.kind,
            or_dash(it.name.as_ref()),
            it.revision.get(),
            it.erasures.len(),
            it.opened_at,
            or_dash(it.closed_at),
            it.links,
            it.children
        ));
        if let Some(name) = it.name.filter(|_| !it.kind.as_str().starts_with("shredlog-")) {
            lines.extend(of_scope(tenant, &name).await?.iter().map(|line| format!("  {line}")));
        }
    }
    lines.extend(items_and_messages(tenant).await?);
    lines.extend(books(tenant).await?);
    Ok(lines.join("\n") + "\n")
}

fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn text(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string().replace("\\\"", "\"")
}

fn unless_erased<T>(value: &Personal<T>, show: impl Fn(&T) -> String) -> String {
    match value {
        Personal::Present(value) => show(value),
        Personal::Erased(tombstone) => format!("(gone at {}: {})", tombstone.at, tombstone.reason),
    }
}

fn unless_gone(read: Result<impl AsRef<[u8]>, Error>) -> Result<String> {
    Ok(match read {
        Ok(bytes) => text(bytes.as_ref()),
        Err(Error::Erased(erased)) => format!("(erased at {}: {})", erased.at, erased.reason),
        Err(Error::Expired { at, reason }) => format!("(expired at {at}: {reason})"),
        Err(error) => bail!(error),
    })
}

/// Joins a run of equal lines.
fn counted(lines: &[String]) -> Vec<String> {
    let runs = lines.chunk_by(|a, b| a == b);
    runs.map(|run| format!("{} x {}", run.len(), run[0])).collect()
}

async fn feed(tenant: &Tenant) -> Result<Vec<String>> {
    let line = |item| match item {
        FeedItem::Record(it) => {
            let data = unless_erased(&it.data, |payload| text(payload));
            let (stream, name, version) = (it.stream, it.type_name, it.type_version);
            format!(
                "record of {stream} at {}, {}, {name:?} {version}: {data}",
                it.time, it.sensitivity
            )
        }
        FeedItem::Closed(it) => format!("end of {}", it.stream),
        FeedItem::Forked(it) => format!("fork {} of {} at {}", it.stream, it.data, it.seq),
        FeedItem::Act(entry) => {
            let it = entry.decision();
            let (act, actor) = (it.act.as_str(), it.actor.name());
            format!(
                "act {act} on {} {} at {} by {actor}: {:?}",
                it.kind, it.scope, it.at, it.reason
            )
        }
        _ => "something new".into(),
    };
    Ok(counted(&Vec::from_iter(all!(tenant.feed()).into_iter().map(line))))
}

async fn of_scope(tenant: &Tenant, scope: &Scope) -> Result<Vec<String>> {
    let mut lines =
        Vec::from_iter(tenant.names(scope).await?.iter().map(|it| format!("name {it}")));
    for it in tenant.streams(scope).await? {
        let Some(name) = it.name.as_ref().map(|name| name.as_str()) else { continue };
        let records = tenant.raw_stream(scope, name).read().tolerant().to_vec().await?;
        let places = Vec::from_iter(records.iter().map(|it| (it.seq, it.position)));
        lines.push(format!(
            "stream {name} {}: closed {}, forked at {}, ceiling {}, records at {places:?}",
            it.id,
            it.is_closed,
            or_dash(it.forked_at),
            or_dash(it.ceiling)
        ));
        if records.iter().all(|it| it.type_name == "Transfer") {
            let folded = tenant.stream::<Transfer>(scope, name).folding::<Balance>().load().await?;
            lines.push(format!("balance {} with {} replayed", folded.state.0, folded.replayed));
        }
    }
    for it in all!(tenant.blobs().list(scope).await?) {
        let read = async { tenant.blobs().get(scope, it.address).await?.to_vec().await }.await;
        lines.push(format!("blob {} of {} bytes: {}", it.address, it.size, unless_gone(read)?));
    }
    let values = tenant.values(scope);
    for (sort, list) in [("value", values.list().await?), ("kept value", values.kept().await?)] {
        for value in all!(list) {
            let value = unless_erased(&value, |it| {
                format!(
                    "{} {} at {}: {}",
                    it.key.as_str(),
                    it.version,
                    it.stored_at,
                    text(&it.data)
                )
            });
            lines.push(format!("{sort} {value}"));
        }
    }
    let report = tenant.subject_report(scope).await?;
    lines.extend(report.disclosures.iter().map(|it| format!("disclosed to {}", it.recipient)));
    Ok(lines)
}

async fn items_and_messages(tenant: &Tenant) -> Result<Vec<String>> {
    let (items, mut lines) = (tenant.items(), Vec::new());
    for it in all!(items.list()) {
        let name = unless_erased(&it.name, |name| name.as_str().into());
        let (subjects, expiry) = (it.subjects.len(), or_dash(it.expires_at));
        lines.push(format!("item {name}: {subjects} subjects, expires {expiry}"));
        for number in (it.first..=it.latest).filter(|_| !it.name.is_erased()) {
            let read = items.get_version(&name, number).await.map(|it| it.expect("it is listed"));
            let sources = read.iter().flat_map(|it| &it.derived_from);
            let sources =
                Vec::from_iter(sources.map(|it| (it.item.as_str().to_owned(), it.number)));
            let data = unless_gone(read.map(|it| it.data.into_bytes()))?;
            lines.push(format!("  version {number} from {sources:?}: {data}"));
        }
    }
    for it in all!(tenant.inbox().list()) {
        let status = match it.status {
            MessageStatus::Waiting => "waiting",
            MessageStatus::Claimed => "claimed",
            MessageStatus::Dead(DeadReason::Unclaimed) => "unclaimed",
            MessageStatus::Dead(DeadReason::Erased) => "erased",
            MessageStatus::Done => "done",
            _ => "something new",
        };
        let message = unless_erased(&it.message, |it| {
            let names = [&it.source, &it.id, &it.correlation].map(|name| name.as_str());
            format!("{names:?}: {}", text(&it.data))
        });
        lines.push(format!("message, {status}, at {}: {message}", it.received_at));
    }
    Ok(lines)
}

async fn books(tenant: &Tenant) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for it in tenant.hold_history().await? {
        let details = or_dash(it.details.map(|(name, reason)| format!("{name} for {reason}")));
        lines.push(format!(
            "hold {} on {details}, released {}",
            it.id,
            or_dash(it.released.map(|it| it.1))
        ));
    }
    for receipt in all!(tenant.receipts_between(Timestamp::MIN..Timestamp::MAX)) {
        let it = receipt.verify(&tenant.public_key())?;
        lines.push(format!(
            "receipt for {} {} at {}: {}",
            it.kind, it.scope, it.erased_at, it.reason
        ));
    }
    let pending =
        [("owed", tenant.owed_erasures().await?), ("deferred", tenant.deferred_erasures().await?)];
    for (state, entries) in pending {
        lines.extend(entries.iter().map(|it| format!("{state}: {}", it.decision().reason)));
    }
    for it in all!(tenant.archive().list()) {
        lines.push(format!(
            "archived {}: {} records, rehydrated {}",
            it.object, it.records, it.is_rehydrated
        ));
    }
    for it in tenant.copies().list().await? {
        let (store, retired) = (or_dash(it.store), or_dash(it.retired_at));
        lines.push(format!("copy {} in {store} at {}, retired {retired}", it.name, it.cursor));
    }
    for it in tenant.minimums().await?.iter() {
        lines.push(format!("minimum for {}: {}", it.kind, serde_json::to_string(&it.period)?));
    }
    let usage = tenant.usage().await?;
    let (streams, bytes) =
        (or_dash(usage.quota.open_streams), or_dash(usage.quota.bytes.map(|it| it.0)));
    lines.push(format!(
        "quota: {} of {streams} streams, {} of {bytes} bytes",
        usage.open_streams, usage.bytes
    ));
    lines.push(format!("ceiling {}", or_dash(tenant.ceiling().await?)));
    Ok(lines)
}
