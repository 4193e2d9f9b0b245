use super::{RECORD_LEN, WHY, actor, append, count, fill, payload, person, read, stream};
use crate::place::Place;
use crate::sheet::Sheet;
use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shredlog::{Fold, Marks, Payload, Tenant};

const SCOPES: usize = 100;

/// The work of the benchmark's rows, for the command's and the service's to be compared with.
pub(crate) async fn plain(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    of_len(place, sheet, (size, 1000), RECORD_LEN).await
}

pub(crate) async fn small(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    of_len(place, sheet, (size, 100), 50).await
}

pub(crate) async fn large(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    of_len(place, sheet, (size, 4), 500_000).await
}

async fn of_len(
    place: &Place,
    sheet: &Sheet,
    (size, scopes): (usize, usize),
    len: usize,
) -> Result<()> {
    let (_log, tenant) = place.open(sheet).await?;
    let batch = (5_000_000 / len).min(100);
    fill(&tenant, scopes, 1).await?;
    let handle = (tenant.clone(), payload(len));
    let appending = |records| {
        move |(tenant, payload), number| append(stream(&tenant, number % scopes), records, payload)
    };
    let (writes, reads) = (|it| sheet.writes(it).len(len), |it| sheet.reads(it).len(len));
    writes("append, 1 writer").each(size.div_ceil(50), &handle, appending(1)).await?;
    writes("append, 64 writers").callers(64).each(size, &handle, appending(1)).await?;
    writes("append, batches").units(batch).each(size / batch, &handle, appending(batch)).await?;
    let all = reads("read the feed").units(2 * size).once(count!(tenant.feed())).await?;
    let reading = |tenant, number| async move { count!(stream(&tenant, number).read()).await };
    reads("read each stream").units(all / scopes).each(scopes, &tenant, reading).await?;
    reads("verify").units(all).once(tenant.verify()).await.map(drop)
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Total(usize);

impl Fold for Total {
    type Event = Payload;
    const NAME: &'static str = "total";

    fn apply(&mut self, event: Payload) {
        self.0 += event.len();
    }
}

pub(crate) async fn long_stream(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let (_log, tenant) = place.open(sheet).await?;
    let (long, size) = (stream(&tenant, 0), size.next_multiple_of(200));
    let handle = (long.clone(), payload(RECORD_LEN));
    let appending = |records| move |(stream, payload), _| append(stream, records, payload);
    sheet.writes("append, 64 writers").callers(64).each(size / 2, &handle, appending(1)).await?;
    sheet.writes("append, batches").units(100).each(size / 200, &handle, appending(100)).await?;
    sheet.reads("read").units(size).once(read(long.read(), size)).await?;
    sheet.reads("read backward").units(size).once(read(long.read().backward(), size)).await?;
    let newest = async |it: shredlog::Stream, _| Ok(it.read().backward().next().await?);
    sheet.reads("read the newest").each(200, &long, newest).await?;
    let one = async |it: shredlog::Stream, at| Ok(it.read().from(at as u64 * 7).next().await?);
    sheet.reads("read one by its number").each(200, &long, one).await?;
    sheet.reads("fold and snapshot").units(size).once(long.folding::<Total>().snapshot()).await?;
    let fold = async |it: shredlog::Stream, _| Ok(it.folding::<Total>().load().await?);
    sheet.reads("fold from the snapshot").each(200, &long, fold).await?;
    sheet.writes("fork").once(long.fork("fork", size as u64 / 2)).await?;
    sheet.writes("erase").once(tenant.erase(&person(0), actor(), WHY)).await?;
    sheet.reads("read the erased feed").units(size).once(count!(tenant.feed())).await?;
    sheet.writes("reclaim").units(size).once(tenant.reclaim(actor())).await.map(drop)
}

pub(crate) async fn many_scopes(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let (log, tenant) = place.open(sheet).await?;
    let handle = (tenant, payload(RECORD_LEN));
    let appending = |(tenant, payload), number| append(stream(&tenant, number), 1, payload);
    sheet.writes("first append, 64 writers").callers(64).each(size, &handle, appending).await?;
    sheet.writes("append, 64 writers").callers(64).each(size, &handle, appending).await?;
    let first = move |handle, number| appending(handle, size + number);
    sheet.writes("first append, 1 writer").each(200, &handle, first).await?;
    drop(handle);
    log.close().await?;

    let (log, tenant) = sheet.reads("open").once(place.open(sheet)).await?;
    let reading = |tenant: Tenant, number| read(stream(&tenant, number).read(), 2);
    sheet.reads("read each, cold").units(2).each(size / 10, &tenant, reading).await?;
    sheet.reads("read each, warm").units(2).each(size / 10, &tenant, reading).await?;
    let step = sheet.reads("read each, 64 readers").units(2).callers(64);
    step.each(size, &tenant, reading).await?;
    sheet.reads("read the feed").units(2 * size).once(count!(tenant.feed())).await?;
    sheet.reads("list the scopes").units(size).once(count!(tenant.scopes())).await?;
    sheet.reads("verify").units(2 * size).once(tenant.verify()).await?;
    let report = async |it: Tenant, number| Ok(it.subject_report(&person(number)).await?);
    sheet.reads("report on one person").each(SCOPES, &tenant, report).await?;
    let erase = async |it: Tenant, number| Ok(it.erase(&person(number), actor(), WHY).await?);
    sheet.writes("erase one").each(SCOPES, &tenant, erase).await?;
    let allow = async |it: Tenant, number| Ok(it.allow(&person(number), actor(), WHY).await?);
    sheet.writes("allow one").each(SCOPES, &tenant, allow).await?;
    let everyone = log.erase_tenant("default", actor(), WHY);
    sheet.writes("erase the tenant").units(size).once(everyone).await.map(drop)
}

pub(crate) async fn fifty_fields(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let (_log, tenant) = place.open(sheet).await?;
    fill(&tenant, 1000, 1).await?;
    let meeting = |number: usize| {
        let guest = |seat: usize| json!({ "id": ((number + seat * 19) % 1000).to_string(), "name": "Ada King" });
        Bytes::from(json!({ "guests": Vec::from_iter((0..50).map(guest)) }).to_string())
    };
    let (len, meetings) = (meeting(0).len(), Vec::from_iter((0..100).map(meeting)));
    let marks = Marks::new().field("$.guests[*]", "@.id")?;
    let marked =
        move |tenant: &Tenant, number| stream(tenant, 1000 + number % 10).marks(marks.clone());
    let appending = move |(tenant, meetings): (Tenant, std::sync::Arc<[Bytes]>), number: usize| {
        append(marked(&tenant, number), 1, meetings[number % 100].clone())
    };
    let step = sheet.writes("append, 64 writers").len(len).callers(64);
    step.each(size, &(tenant.clone(), meetings.into()), appending).await?;
    let reading =
        |tenant, number| async move { count!(stream(&tenant, 1000 + number).read()).await };
    sheet.reads("read each stream").len(len).units(size / 10).each(10, &tenant, reading).await?;
    let guest = person(19);
    let export = tenant.subject_export(&guest, place.path("export"));
    sheet.reads("export one guest").len(len).units(size / 20).once(export).await?;
    sheet.writes("erase one guest").once(tenant.erase(&guest, actor(), WHY)).await.map(drop)
}
