use super::prelude::*;
use crate::wire::{Data, Erasure, Form};
use shredlog::{Act, FeedItem, Payload, Personal, Reader, ScopeStatus, Sensitivity};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

/// How often a waiting follower looks, since another instance may be the one that commits.
const POLL: Duration = Duration::from_millis(100);
const MAX_WAIT_SECONDS: u64 = 30;

pub(super) fn add(api: &mut Api) {
    api.route(("/v1/read", Grant::Read, Work::Read), "Read a page of a stream", read);
    let summary = "Read a page of the tenant's commits, or wait for one";
    api.route(("/v1/feed", Grant::Read, Work::Read), summary, feed);
}

/// A record. All but `data` outlives an erasure.
#[derive(Serialize, JsonSchema)]
struct Record {
    /// Its number in its stream, from 1.
    seq: u64,
    /// Its place in the feed, from 1.
    position: u64,
    time: Text<Timestamp>,
    #[serde(rename = "type")]
    type_name: String,
    type_version: u16,
    #[serde(with = "wire::Sensitivity")]
    sensitivity: Sensitivity,
    /// Its stream's pseudonym.
    stream: String,
    owner: Text<ScopeId>,
    /// The other scopes that it has fields of.
    parties: Vec<Text<ScopeId>>,
    /// Absent if the record is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Data>,
    /// Present if the record is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    erased: Option<Erasure>,
    /// The start and the end of each placeholder among the data's bytes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    erased_fields: Vec<[usize; 2]>,
}

impl Record {
    fn new(record: shredlog::Record<Personal<Payload>>, form: Form) -> Self {
        let (data, erased, erased_fields) = match record.data {
            Personal::Present(payload) => {
                let fields =
                    payload.erased_fields().iter().map(|it| [it.range.start, it.range.end]);
                let fields = fields.collect();
                (Some(Data::new(payload.into_bytes(), form)), None, fields)
            }
            Personal::Erased(it) => (None, Some(Erasure::new(it.at, it.reason)), Vec::new()),
        };
        Self {
            seq: record.seq,
            position: record.position,
            time: Text(record.time),
            type_name: record.type_name,
            type_version: record.type_version,
            sensitivity: record.sensitivity,
            stream: record.stream.to_string(),
            owner: Text(record.owner),
            parties: record.parties.into_iter().map(Text).collect(),
            data,
            erased,
            erased_fields,
        }
    }
}

/// Where to read in a stream.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    scope: Text<Scope>,
    #[serde(default = "wire::main_stream")]
    stream: String,
    /// The number of the record to start at.
    from: Option<u64>,
    /// Reads from newer to older.
    #[serde(default)]
    backward: bool,
    /// The most records. A page also ends at about 1 MiB.
    limit: Option<NonZeroUsize>,
    /// Fails at an erased field or an earlier revision, in place of giving a placeholder.
    #[serde(default)]
    strict: bool,
    #[serde(default, rename = "as")]
    form: Form,
}

/// Some records of a stream.
#[derive(Serialize, JsonSchema)]
struct Page {
    records: Vec<Record>,
    /// The number of the stream's last record.
    version: u64,
    /// The `from` of the next page, or null at the end.
    next: Option<u64>,
}

async fn read(call: Call, Json(it): Json<Read>) -> Result<Json<Page>> {
    let stream = call.tenant.raw_stream(&it.scope.0, &it.stream);
    let reader = it.from.into_iter().fold(stream.read(), Reader::from);
    let mut reader = if it.backward { reader.backward() } else { reader };
    let mut page = match it.strict {
        true => reader.next_page().await?.into_iter().map(|it| it.map(Personal::Present)).collect(),
        false => reader.tolerant().next_page().await?,
    };
    page.truncate(it.limit.map_or(usize::MAX, NonZeroUsize::get));
    let version = stream.version().await?;
    if page.is_empty() || page.iter().any(|record| record.data.is_erased()) {
        let scope = call.tenant.scope(&it.scope.0).await?;
        let erased = scope.filter(|it| it.status == ScopeStatus::Erased);
        erased.and_then(|mut it| it.erasures.pop()).map_or(Ok(()), |it| Err(Error::from(it)))?;
    }
    if version == 0 {
        return Err(Error::NotFound("there is no such stream".into()).into());
    }
    let next = page.last().map(|last| if it.backward { last.seq - 1 } else { last.seq + 1 });
    let records = page.into_iter().map(|record| Record::new(record, it.form)).collect();
    Ok(Json(Page { records, version, next: next.filter(|next| (1..=version).contains(next)) }))
}

/// Where to read in the feed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Follow {
    /// The position to start at, 1 by default.
    from: Option<u64>,
    /// The most commits. A page also ends at about 1 MiB.
    limit: Option<NonZeroUsize>,
    /// How many seconds to wait if there is nothing yet. More than 30 counts as 30.
    #[serde(default)]
    wait: u64,
    #[serde(default, rename = "as")]
    form: Form,
}

/// One commit. Other acts of the ledger, such as holds, take a position and are not shown.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Event {
    Record(Box<Record>),
    /// A stream was closed.
    Closed {
        position: u64,
        stream: String,
    },
    /// A stream begins with another's records, up to the one numbered `seq`.
    Forked {
        position: u64,
        stream: String,
        from: String,
        seq: u64,
    },
    /// A scope was erased. A copy must now delete what it has of it.
    Erased {
        position: u64,
        scope: Text<ScopeId>,
        revision: u32,
        at: Text<Timestamp>,
    },
    /// An erased scope may take writes again.
    Allowed {
        position: u64,
        scope: Text<ScopeId>,
        revision: u32,
        at: Text<Timestamp>,
    },
}

impl Event {
    fn new(item: FeedItem, form: Form) -> Option<Self> {
        let position = item.position();
        match item {
            FeedItem::Record(record) => Some(Self::Record(Record::new(record, form).into())),
            FeedItem::Closed(it) => Some(Self::Closed { position, stream: it.stream.to_string() }),
            FeedItem::Forked(it) => {
                let (stream, from) = (it.stream.to_string(), it.data.to_string());
                Some(Self::Forked { position, stream, from, seq: it.seq })
            }
            FeedItem::Act(entry) => {
                let it = entry.decision();
                let (scope, revision, at) = (Text(it.scope), it.revision.get(), Text(it.at));
                match it.act {
                    Act::Erase => Some(Self::Erased { position, scope, revision, at }),
                    Act::Allow => Some(Self::Allowed { position, scope, revision, at }),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// Some commits, in order.
#[derive(Serialize, JsonSchema)]
struct Events {
    events: Vec<Event>,
    /// The `from` of the next request. If it has not moved, this is the present end.
    next: u64,
}

async fn feed(call: Call, Json(it): Json<Follow>) -> Result<Json<Events>> {
    let end = Instant::now() + Duration::from_secs(it.wait.min(MAX_WAIT_SECONDS));
    let from = it.from.unwrap_or(1).max(1);
    let mut page = call.tenant.feed().from(from).next_page().await?;
    while page.is_empty() && Instant::now() < end && call.idle(POLL).await? {
        page = call.tenant.feed().from(from).next_page().await?;
    }
    // The tenant may have been erased since the request began, which no event says.
    if page.iter().any(|item| matches!(item, FeedItem::Act(_))) {
        call.tenant.check_live().await?;
    }
    page.truncate(it.limit.map_or(usize::MAX, NonZeroUsize::get));
    let next = page.last().map_or(from, |last| last.position() + 1);
    let events = page.into_iter().filter_map(|item| Event::new(item, it.form)).collect();
    Ok(Json(Events { events, next }))
}
