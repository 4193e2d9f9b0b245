//! What is stored outside streams.

use super::{RECORD_LEN, WHY, actor, count, fill, payload, person};
use crate::place::Place;
use crate::sheet::Sheet;
use anyhow::{Context, Result};
use shredlog::{Expect, Tenant};

const SCOPES: usize = 100;

async fn with_people(place: &Place, sheet: &Sheet) -> Result<Tenant> {
    let (_log, tenant) = place.open(sheet).await?;
    fill(&tenant, SCOPES, 1).await.map(|()| tenant)
}

pub(crate) async fn columns(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let tenant = with_people(place, sheet).await?;
    let (people, value) = (Vec::from_iter((0..SCOPES).map(person)), b"ada@example.org");
    let seal = move |it: Tenant, number| async move {
        Ok(it.columns().seal(&person(number % SCOPES), "email", value).await?)
    };
    sheet.reads("seal one").each(size / 10, &tenant, seal).await?;
    let handle = (tenant.clone(), seal(tenant.clone(), 0).await?);
    let open = async |(it, sealed): (Tenant, Vec<u8>), _| {
        Ok(it.columns().open(&person(0), "email", sealed).await?)
    };
    sheet.reads("open one").each(size / 10, &handle, open).await?;
    let cells =
        Vec::from_iter((0..size).map(|it| (&people[it % SCOPES], &b"email"[..], &value[..])));
    let sealed =
        sheet.reads("seal many").units(size).once(tenant.columns().seal_all(&cells)).await?;
    let sealed = sealed.into_iter().collect::<Result<Vec<_>, _>>()?;
    let cells =
        Vec::from_iter(cells.iter().zip(&sealed).map(|(it, sealed)| (it.0, it.1, &sealed[..])));
    sheet.reads("open many").units(size).once(tenant.columns().open_all(&cells)).await.map(drop)
}

pub(crate) async fn blobs(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let tenant = with_people(place, sheet).await?;
    let put = |first| {
        move |it: Tenant, number: usize| async move {
            let content = format!("{:4096}", first + number);
            Ok(it.blobs().put(&person(0), content.as_bytes()).await?.address)
        }
    };
    sheet.writes("put 4 KB").len(4096).each(size / 4, &tenant, put(0)).await?;
    sheet
        .writes("put 4 KB, 64 writers")
        .len(4096)
        .callers(64)
        .each(size, &tenant, put(size))
        .await?;
    let get = async |(it, address): (Tenant, _), _| {
        Ok(it.blobs().get(&person(0), address).await?.write_to(tokio::io::sink()).await?)
    };
    let small = (tenant.clone(), put(0)(tenant.clone(), 0).await?);
    sheet.reads("get 4 KB").len(4096).each(size, &small, get).await?;
    let (blobs, owner, large) = (tenant.blobs(), person(0), payload(size * 100_000));
    sheet.reads("list").units(size).once(count!(blobs.list(&owner).await?)).await?;
    let step = sheet.writes("put a large one, in KB").len(1000).units(size * 100);
    let address = step.once(blobs.put(&owner, &large[..])).await?.address;
    sheet.reads("get it").len(1000).units(size * 100).once(get((tenant, address), 0)).await?;
    sheet.writes("expire it").once(blobs.expire(&owner, address, actor(), WHY)).await.map(drop)
}

pub(crate) async fn values(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let tenant = with_people(place, sheet).await?;
    let put = async |it: Tenant, key| {
        Ok(it.values(&person(0)).put(key, Expect::Any, [7; RECORD_LEN]).await?)
    };
    sheet.writes("put, 64 writers").callers(64).each(size, &tenant, put).await?;
    sheet.writes("overwrite").each(size / 10, &tenant, put).await?;
    sheet.writes("overwrite, 64 writers").callers(64).each(size, &tenant, put).await?;
    let get = async |it: Tenant, key| it.values(&person(0)).get(key).await?.context("it is gone");
    sheet.reads("get").each(size, &tenant, get).await?;
    sheet
        .reads("list")
        .units(size)
        .once(count!(tenant.values(&person(0)).list().await?))
        .await
        .map(drop)
}

pub(crate) async fn items(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let tenant = with_people(place, sheet).await?;
    let put = async |it: Tenant, name| {
        Ok(it.items().put(name, [7; RECORD_LEN]).about(&person(name % SCOPES)).commit().await?)
    };
    sheet.writes("put a new one, 64 writers").callers(64).each(size, &tenant, put).await?;
    sheet.writes("put a version").each(size / 10, &tenant, put).await?;
    let new = move |tenant, name| put(tenant, size + name);
    sheet.writes("put a new one").each(size / 10, &tenant, new).await?;
    let get = async |it: Tenant, name| it.items().get(name).await?.context("it is gone");
    sheet.reads("get").each(size, &tenant, get).await?;
    sheet.reads("list").units(size).once(count!(tenant.items().list())).await?;
    let forget = async |it: Tenant, name| Ok(it.forget_item(name, actor(), WHY).run().await?);
    sheet.writes("forget").each(size / 10, &tenant, forget).await
}

pub(crate) async fn inbox(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let tenant = with_people(place, sheet).await?;
    let receive = async |it: Tenant, id: usize| {
        Ok(it.inbox().receive("bank", id, "order", [7; RECORD_LEN]).commit().await?)
    };
    sheet.writes("receive, 64 writers").callers(64).each(size, &tenant, receive).await?;
    let later = move |tenant, id| receive(tenant, size + id);
    sheet.writes("receive").each(size / 10, &tenant, later).await?;
    let handle = async |it: Tenant, waiter| {
        let message = it.inbox().claim("order", waiter).await?.context("none waits")?;
        Ok(it.inbox().acknowledge(message.source.as_str(), message.id.as_str(), waiter).await?)
    };
    sheet.writes("claim and acknowledge").each(size / 4, &tenant, handle).await?;
    sheet.writes("the same, 16 waiters").callers(16).each(size / 4, &tenant, handle).await?;
    sheet.reads("list").units(size).once(count!(tenant.inbox().list())).await.map(drop)
}
