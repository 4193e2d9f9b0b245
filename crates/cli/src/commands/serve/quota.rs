use crate::{Context, Result};
use bytesize::ByteSize;
use serde_json::json;
use shredlog::{Period, Tenant};

#[derive(clap::Args)]
#[command(after_help = "\
A quota binds appends, imports and blobs in every process. It never blocks a read, a hold or an erasure.

Example:
  shredlog tenant quota acme --open-streams 100000 --bytes 10GiB/30d")]
pub(crate) struct Change {
    /// The tenant's name [default: --tenant]
    pub(crate) name: Option<String>,
    /// The most streams that are neither closed nor erased, or `none`
    #[arg(long, value_name = "N", value_parser = |text: &str| limit(text, streams))]
    open_streams: Option<Limit<u64>>,
    /// The most bytes of records and blobs in each period, or `none`
    #[arg(long, value_name = "SIZE/DURATION", value_parser = |text: &str| limit(text, bytes))]
    bytes: Option<Limit<(u64, Period)>>,
}

/// `None` lifts the limit.
#[derive(Clone)]
struct Limit<T>(Option<T>);

type Parsed<T> = std::result::Result<T, &'static str>;

fn limit<T>(text: &str, parse: fn(&str) -> Parsed<T>) -> Parsed<Limit<T>> {
    (text != "none").then(|| parse(text)).transpose().map(Limit)
}

fn streams(text: &str) -> Parsed<u64> {
    text.parse().map_err(|_| "give a whole number, or none")
}

fn bytes(text: &str) -> Parsed<(u64, Period)> {
    let parse = |(size, per): (&str, &str)| {
        Some((size.trim().parse::<ByteSize>().ok()?.0, per.parse().ok()?))
    };
    text.split_once('/')
        .and_then(parse)
        .ok_or("give a size and a duration, as in 10GiB/30d, or none")
}

impl Change {
    pub(crate) async fn run(self, tenant: &Tenant, context: &mut Context) -> Result<()> {
        let mut usage = tenant.usage().await?;
        let mut quota = usage.quota;
        quota.open_streams = self.open_streams.map_or(quota.open_streams, |limit| limit.0);
        quota.bytes = self.bytes.map_or(quota.bytes, |limit| limit.0);
        if quota != usage.quota {
            tenant.set_quota(quota).await?;
            usage = tenant.usage().await?;
        }

        let (used, ends_at) = (usage.bytes, usage.period_ends_at);
        let result = json!({
            "tenant": tenant.name().as_str(),
            "open_streams": quota.open_streams.map(|limit| json!({ "limit": limit, "used": usage.open_streams })),
            "bytes": quota.bytes.map(|(limit, per)| {
                json!({ "limit": limit, "per": per, "used": used, "resets_at": ends_at })
            }),
        });
        let streams = quota.open_streams.map(|limit| format!("{} of {limit}", usage.open_streams));
        let bytes = quota.bytes.map(|(limit, per)| {
            let until = ends_at.map(|at| format!(", until {at:.0}")).unwrap_or_default();
            format!("{} of {} in {per}{until}", ByteSize(used), ByteSize(limit))
        });
        let [streams, bytes] = [streams, bytes].map(|it| it.unwrap_or("no limit".into()));
        context.out.result(&result, format!("Open streams: {streams}\nBytes: {bytes}"))
    }
}
