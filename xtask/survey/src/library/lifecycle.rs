use super::{WHY, actor, count, fill, person, read, stream};
use crate::place::Place;
use crate::sheet::{Sheet, in_tasks};
use anyhow::{Result, ensure};
use shredlog::{Policy, Rule, Since, Tenant};

pub(crate) async fn cascades(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let (_log, tenant) = place.open(sheet).await?;
    fill(&tenant, 2 * size, 1).await?;
    let link = async |it: Tenant, child, parent| {
        Ok(it.link(&person(child), &person(parent), actor()).await?)
    };
    let chain = move |tenant, number| link(tenant, number + 1, number);
    sheet.writes("link a chain").each(size - 1, &tenant, chain).await?;
    let star = move |tenant, number| link(tenant, size + number + 1, size);
    sheet.writes("link to one, 64 writers").callers(64).each(size - 1, &tenant, star).await?;
    let [deep, wide] = [0, size].map(person);
    sheet.writes("erase the chain").units(size).once(tenant.erase(&deep, actor(), WHY)).await?;
    sheet.writes("erase the one").units(size).once(tenant.erase(&wide, actor(), WHY)).await?;
    sheet.reads("read the ledger").units(4 * size).once(count!(tenant.ledger().await?)).await?;
    sheet.writes("reconcile").units(2 * size).once(tenant.reconcile(&[])).await.map(drop)
}

pub(crate) async fn holds(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let (_log, tenant) = place.open(sheet).await?;
    fill(&tenant, 2 * size, 1).await?;
    let hold =
        async |it: Tenant, number| Ok(it.hold(&person(number), actor(), WHY).place().await?);
    sheet.writes("place").each(size / 2, &tenant, hold).await?;
    let more = move |tenant, number| hold(tenant, size / 2 + number);
    sheet.writes("place, 64 writers").callers(64).each(size / 2, &tenant, more).await?;
    let holds = sheet.reads("list").units(size).once(tenant.holds()).await?;
    let erase = |first| {
        move |it: Tenant, number| async move {
            Ok(it.erase(&person(first + number), actor(), WHY).await?)
        }
    };
    sheet.writes("erase another").each(size / 4, &tenant, erase(size)).await?;
    let step = sheet.writes("erase another, 64 writers").callers(64);
    step.each(size / 2, &tenant, erase(size + size / 2)).await?;
    let ids: std::sync::Arc<[_]> = holds.iter().map(|hold| hold.id).collect();
    let release = move |it: Tenant, number: usize| {
        let id = ids[number];
        async move { Ok(it.release(id, actor()).await?) }
    };
    sheet.writes("release").each(size / 4, &tenant, release).await
}

pub(crate) async fn retention(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let (_log, tenant) = place.open(sheet).await?;
    fill(&tenant, size, 1).await?;
    let since = "2001-01-01T00:00:00Z".parse()?;
    let closings = Vec::from_iter((0..size / 2).map(|it| (person(it), Some(since))));
    sheet
        .writes("close half")
        .units(size / 2)
        .once(tenant.close_scopes(&closings, actor()))
        .await?;
    let rules = Policy::new([Rule::erase("subject".parse()?, "7y".parse()?, Since::Closing)])?;
    let retention = || tenant.retention().rules(rules.clone());
    sheet.reads("plan").units(size).once(retention().plan()).await?;
    let report =
        sheet.writes("apply").units(size / 2).once(retention().apply(actor(), WHY)).await?;
    ensure!(report.erased == size as u64 / 2, "not all that was due is erased");
    let receipts = tenant.receipts_between(since..shredlog::Timestamp::MAX);
    sheet.reads("list the receipts").units(size / 2).once(count!(receipts)).await?;
    sheet.writes("reclaim").units(size / 2).once(tenant.reclaim(actor())).await.map(drop)
}

pub(crate) async fn archive(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let ((_log, tenant), scopes) = (place.open(sheet).await?, size.div_ceil(500));
    fill(&tenant, scopes, 500).await?;
    let close =
        async |it: Tenant, number| Ok(it.close_scope(&person(number), None, actor()).await?);
    in_tasks((scopes, 1), &tenant, close).await?;
    let away =
        async |it: Tenant, number| Ok(it.archive().move_out(&person(number), actor()).await?);
    sheet.writes("move out").units(500).each(scopes, &tenant, away).await?;
    let reading = |tenant: Tenant, number| read(stream(&tenant, number).read(), 500);
    sheet.reads("read each stream").units(500).each(scopes, &tenant, reading).await?;
    sheet.reads("read the feed").units(size).once(count!(tenant.feed())).await?;
    sheet.reads("verify").units(size).once(tenant.verify()).await?;
    let back =
        async |it: Tenant, number| Ok(it.archive().rehydrate(&person(number), actor()).await?);
    sheet.writes("rehydrate").units(500).each(scopes, &tenant, back).await
}

pub(crate) async fn copies(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let ((log, tenant), scopes) = (place.open(sheet).await?, size.div_ceil(100));
    fill(&tenant, scopes, 100).await?;
    let (copies, auditor) = (tenant.copies(), tenant.auditor());
    sheet.reads("follow").units(size).once(count!(copies.follow("index", actor()).await?)).await?;
    let forwarder = copies.attach("warehouse", place.path("warehouse"), actor()).await?;
    sheet.writes("forward").units(size).once(forwarder.catch_up()).await?;
    let checkpoint = sheet.reads("first checkpoint").units(size).once(tenant.checkpoint()).await?;
    sheet.reads("next checkpoint").once(tenant.checkpoint()).await?;
    sheet.reads("verify against it").units(size).once(auditor.verify(Some(&checkpoint))).await?;
    sheet.reads("prove a record").once(auditor.prove_record(17, &checkpoint)).await?;
    sheet.reads("drill").units(size).once(log.drill("default")).await?;
    let export = async { log.export("default").await?.write_to(tokio::io::sink()).await };
    sheet.reads("export").units(size).once(export).await.map(drop)
}
