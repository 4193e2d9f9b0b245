//! Stores a little of everything. Whatever a release adds to the formats belongs here.

use crate::set::{Set, run};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use shredlog::access::{Caller, Grant, Grants, Placement, Quota};
use shredlog::{Actor, BadRow, Draft, Error, Event, Expect, Fold, ImportRow, Kind, Marks, Name};
use shredlog::{
    Personal, Policy, Rule, Scope, Sensitivity, Shredlog, Since, Tenant, Timestamp, Waiting,
};
use std::fs;
use std::process::Command;
use std::time::Duration;

/// The live tenant.
pub const TENANT: &str = "shop";
/// Someone who is live.
pub const ADA: &str = "subject:Ada@example.org";
/// Someone who is erased.
pub const BOB: &str = "subject:bob";

#[derive(Serialize, Deserialize, Event)]
#[shredlog(version = 2)]
pub(crate) struct Transfer {
    cents: u64,
    to: String,
    #[shredlog(subject = to)]
    payee: Personal<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Balance(pub(crate) u64);

impl Fold for Balance {
    type Event = Transfer;
    const NAME: &str = "balance";

    fn apply(&mut self, transfer: Transfer) {
        self.0 += transfer.cents;
    }
}

fn scope(text: &str) -> Scope {
    text.parse().expect("a valid scope")
}

fn dpo() -> Actor {
    Actor::asserted("dpo")
}

/// The one row that was imported.
pub fn import_row() -> [Result<ImportRow, BadRow>; 1] {
    let draft = Draft::new("imported").of_type("Old", 3).at(Timestamp::UNIX_EPOCH);
    [Ok(ImportRow::new(1, scope(ADA), Name::new("main").expect("a valid name"), draft))]
}

/// Fills an empty set.
pub async fn write(set: &Set) -> Result<()> {
    let rule = |kind: &str| -> Result<Rule> {
        Ok(Rule::erase(kind.parse()?, "7y".parse()?, Since::Closing).at_least("5y".parse()?))
    };
    let policy = Policy::new([rule("case")?, rule("bill")?])?.must_close([Kind::new("case")?]);
    set.builder().retention(policy).open_or_create().await?.tenant(TENANT).await?;
    let builder = set.builder().attached("warehouse", set.path("forwarded"));
    let log = builder.exclusive(true).open().await?;
    let shop = log.tenant(TENANT).await?;

    records(set, &shop).await?;
    let earlier = shop.checkpoint().await?;
    set.clock.advance(Duration::from_micros(1_500_001));
    state(&shop).await?;
    log.rotate_root(set.path("keys.backup"), Some(&set.path("root.key"))).await?;
    acts(set, &shop).await?;
    let gone = log.create_tenant("gone").await?;
    access(set, &log).await?;
    gone.raw_stream(&scope(ADA), "main").append(Expect::New, ["erased with its tenant"]).await?;
    log.erase_tenant("gone", dpo(), "contract ended").await?;
    set.clock.advance(Duration::from_secs(60));
    erasures(set, &shop).await?;

    let (checkpoint, auditor) = (shop.checkpoint().await?, shop.auditor());
    for (name, text) in [
        ("public-key.txt", shop.public_key().to_string()),
        ("earlier.txt", earlier.to_string()),
        ("checkpoint.txt", checkpoint.to_string()),
        ("record.proof", auditor.prove_record(1, &checkpoint).await?.to_string()),
        ("consistency.proof", auditor.prove_consistency(&earlier, &checkpoint).await?.to_string()),
    ] {
        fs::write(set.path(name), text)?;
    }
    run(Command::new("cp").arg("-R").arg(set.path("data")).arg(set.path("crashed")))?;
    let mut export = shredlog::backup::NewFile::create(set.path("shop.export"), false)?;
    log.export(TENANT).await?.write_to(export.writer()).await?;
    export.finish().await?;
    log.back_up_keys(set.path("keys.backup"), None).await?;
    log.close().await?;
    dumps(set).await
}

async fn records(set: &Set, shop: &Tenant) -> Result<()> {
    let (ada, bob) = (scope(ADA), scope(BOB));
    shop.set_quota(Quota::default().with_open_streams(99).with_bytes(1 << 20, "30d".parse()?))
        .await?;
    shop.set_ceiling(Some(Sensitivity::Confidential)).await?;
    let main = shop.raw_stream(&ada, "main");
    let first = shop.batch().append(&main, Expect::New, ["two pencils"]).idempotency_key("order-1");
    first.claim(&scope("order:1"), &ada).claim(&scope("order:2"), &ada).commit().await?;
    shop.import(import_row).run().await?;
    let secret = main.clone().classified(Sensitivity::Confidential);
    secret.append(Expect::Any, [Draft::new(vec![0, 159, 255])]).await?;
    main.set_ceiling(Some(Sensitivity::Confidential)).await?;
    let fork = main.fork("trial", 2).await?;
    fork.append(Expect::Any, ["in the fork"]).await?;
    fork.close().await?;

    let marks = Marks::new().field("$.guest", "@.id")?.field("$.guest.friend", "@.id")?;
    let visit = |guest: &str, friend: &str| {
        format!(r#"{{"room":4,"guest":{{"id":"{guest}","friend":{{"id":"{friend}"}}}}}}"#)
    };
    let visits = [visit("cleo", "bob"), visit("bob", "cleo")];
    shop.raw_stream(&ada, "visits").marks(marks.clone()).append(Expect::New, visits).await?;

    // Turns fill rows of the index, and a long stream those of links and of the tree.
    let ticks = shop.raw_stream(&bob, "ticks").clear();
    let guests = ticks.clone().marks(marks);
    guests.append(Expect::New, [visit("cleo", "cleo")]).await?;
    for turn in 0..20 {
        ticks.append(Expect::Any, ["tick"]).await?;
        shop.raw_stream(&bob, "main").append(Expect::Any, [format!("bob {turn}")]).await?;
    }
    ticks.append(Expect::Any, ["tick"; 220]).await?;
    guests.append(Expect::Any, [visit("cleo", "bob")]).await?;

    for (name, drops) in [("compacted", false), ("dropped", true)] {
        let account = shop.stream::<Transfer>(&ada, name);
        let transfer = |cents| Transfer { cents, to: "cleo".into(), payee: "Cleo".into() };
        account.append(Expect::New, [1, 20, 300].map(transfer)).await?;
        account.folding::<Balance>().snapshot().await?;
        match drops {
            true => account.compact_and_drop(dpo(), "folded").await?,
            false => account.compact(dpo()).await?,
        };
        account.append(Expect::Any, [transfer(4000)]).await?;
    }
    for (owner, file) in [(&ada, "ada.column"), (&bob, "bob.column")] {
        fs::write(set.path(file), shop.columns().seal(owner, "phone", "555-0100").await?)?;
        shop.blobs().put(owner, &b"a scan"[..]).await?;
    }
    shop.blobs().put(&ada, &b""[..]).await?;
    let draft = shop.blobs().put(&ada, &b"a draft"[..]).await?;
    Ok(shop.blobs().expire(&ada, draft.address, dpo(), "superseded").await.map(drop)?)
}

async fn state(shop: &Tenant) -> Result<()> {
    let (ada, bob) = (scope(ADA), scope(BOB));
    shop.values(&bob).put("status", Expect::New, "bob's").await?;
    let (values, hold) = (shop.values(&ada), shop.hold(&ada, dpo(), "first suit").place().await?);
    for (key, value) in [("status", "applied"), ("status", "approved"), ("note", "deleted")] {
        values.put(key, Expect::Any, value).await?;
    }
    values.delete("note", Expect::Any).await?;
    shop.release(hold[0].hold.id, dpo()).await?;

    let (items, expiry) = (shop.items(), "2040-01-01T00:00:00Z".parse::<Timestamp>()?);
    items.put("notes", "first").about(&ada).expires_at(expiry).commit().await?;
    items.put("notes", "second").commit().await?;
    items.put("of bob", "bob's").about(&bob).commit().await?;
    items.put("digest", "from bob's").derived_from("of bob", 1).commit().await?;
    items.put("digest", "from the notes").derived_from("notes", 2).commit().await?;

    let inbox = shop.inbox();
    let receive = |id: &str| inbox.receive("bank", id, format!("about {id}"), format!("is {id}"));
    receive("unclaimed").commit().await?;
    inbox.expire("0s".parse()?).await?;
    for id in ["waiting", "claimed", "done"] {
        receive(id).commit().await?;
    }
    receive("erased").about(&bob).commit().await?;
    inbox.claim("about claimed", "worker").await?;
    inbox.claim("about done", "worker").await?;
    Ok(inbox.acknowledge("bank", "done", "worker").await?)
}

async fn acts(set: &Set, shop: &Tenant) -> Result<()> {
    let (ada, case, past) = (scope(ADA), scope("case:114"), "2029-03-01T00:00:00Z".parse()?);
    shop.free_alias(&scope("order:2"), dpo(), "a mistake").await?;
    shop.link(&scope("marketing:ada"), &ada, dpo()).await?;
    shop.open_scope(&case, Some(past), dpo()).await?;
    shop.raw_stream(&case, "file").append(Expect::New, ["filed", "heard"]).await?;
    shop.close_scope(&case, None, dpo()).await?;
    shop.archive().move_out(&case, dpo()).await?;
    shop.hold(&case, dpo(), "second suit").place().await?;
    shop.lift_minimums(&"bill".parse()?, dpo(), "repealed").await?;

    let eve = scope("subject:eve");
    shop.raw_stream(&eve, "main").append(Expect::New, ["rehydrated"]).await?;
    shop.archive().move_out(&eve, dpo()).await?;
    shop.archive().rehydrate(&eve, dpo()).await?;
    let (request, grace) = (shop.erasure([eve.clone()], dpo(), "request 19"), "30d".parse()?);
    request.run_or_defer(Waiting::Grace(grace)).await?;
    shop.cancel_erasure(&eve, dpo()).await?;
    request.run_or_defer(Waiting::Grace(grace)).await?;

    shop.disclose(&ada, "auditors", dpo(), "audit").to_sealed_file(set.path("ada.package")).await?;
    let package = set.path("bob.package");
    shop.disclose(&scope(BOB), "court", dpo(), "order 9").to_sealed_file(&package).await?;
    Ok(fs::remove_file(package)?)
}

async fn access(set: &Set, log: &Shredlog) -> Result<()> {
    let (placement, shop) = (Placement::new(log.clone()), log.tenant(TENANT).await?);
    let grants = Grants::from_iter([Grant::Read, Grant::Audit, Grant::OtherTenants]);
    let (_, secret) =
        placement.create_token(shop.name(), "api", grants, Some("90d".parse()?)).await?;
    fs::write(set.path("token.txt"), secret.expose())?;
    let visitor = Caller::new("gone".parse()?, dpo(), grants);
    let admission = visitor.admit(Grant::Read, Some(shop.name().clone()), Some("ticket 5"))?;
    Ok(placement.enter(&admission).await.map(drop)?)
}

async fn erasures(set: &Set, shop: &Tenant) -> Result<()> {
    let copies = shop.copies();
    let forwarder = copies.attach("warehouse", "/srv/warehouse", dpo()).await?;
    let dan = scope("subject:dan");
    shop.raw_stream(&dan, "main").append(Expect::New, ["reclaimed"]).await?;
    shop.values(&dan).put("status", Expect::New, "reclaimed").await?;
    shop.blobs().put(&dan, &b"reclaimed"[..]).await?;
    shop.erase(&dan, dpo(), "request 16").await?;
    shop.reclaim(dpo()).await?;
    shop.allow(&dan, dpo(), "came back").await?;
    shop.raw_stream(&dan, "main").append(Expect::Any, ["second life"]).await?;

    let receipt = shop.erase(&scope(BOB), dpo(), "request 17").await?;
    fs::write(set.path("receipt.json"), receipt.to_json())?;
    forwarder.catch_up().await?;
    copies.retire("warehouse", dpo(), "switched off").await?;

    let fay = scope("subject:fay");
    shop.raw_stream(&fay, "main").append(Expect::New, ["owed"]).await?;
    copies.register("search", dpo()).await?;
    copies.acknowledge("search", 7).await?;
    let owed = shop.erase(&fay, dpo(), "request 18").await;
    ensure!(matches!(owed, Err(Error::Incomplete(_))), "the erasure should wait for the copy");
    Ok(())
}

async fn dumps(set: &Set) -> Result<()> {
    let (server, builder) = set.on_postgres()?;
    builder.clone().restore_keys(set.path("keys.backup")).await?;
    builder.restore(tokio::fs::File::open(set.path("shop.export")).await?, None).await?;
    set.with_dumps(&server, "pg_dump", &["--no-owner"])
}
