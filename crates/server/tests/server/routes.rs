use crate::support::{ADA, Instance, appending};
use serde_json::{Value, json};
use shredlog::access::Placement;
use shredlog::audit::Proof;
use shredlog::testing::{Fault, Sandbox};
use shredlog::{Actor, Error, Kind, Policy, Receipt, Rule, Since};
use shredlog_server::Service;
use std::time::Duration;

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it.pointer(pointer).cloned()).collect()
}

#[tokio::test]
async fn rec_2_bytes_come_back_as_they_were_sent_in_each_form() {
    let client = Instance::new().await.owner().await;
    let body = r#"{"scope":"subject:a","records":[{"data":{"json":{"b": 1.0,"a":"\u00e9"}}},
        {"data":{"text":" 42"}},{"data":{"base64":"AP8="},"type":"photo"}]}"#;
    assert_eq!(client.send("POST", "/v1/append", body).await.ok()["version"], 3);
    let page = client.read("subject:a").await.ok();
    let expected =
        json!([{ "text": r#"{"b": 1.0,"a":"\u00e9"}"# }, { "text": " 42" }, { "base64": "AP8=" }]);
    assert_eq!(each(&page["records"], "/data"), expected);
    assert_eq!(page["records"][2]["type"], "photo");
    let text = client.post("/v1/read", json!({ "scope": "subject:a", "as": "json" })).await.text();
    assert!(
        text.contains(r#"{"json":{"b": 1.0,"a":"\u00e9"}}"#) && text.contains(r#"{"text":" 42"}"#)
    );
}

#[tokio::test]
async fn jrn_7_an_append_lands_once_and_a_conflict_names_the_version() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    client.append(ADA, "first").await.ok();
    instance.sandbox.data_faults.fail_next("commit", Fault::ReplyLost);
    client.append(ADA, "in doubt").await.fails(503, "outcome_unknown");
    let keyed = client.with("idempotency-key", "order 17");
    assert_eq!(keyed.append(ADA, "once").await.ok(), json!({ "version": 3, "replayed": false }));
    let again = keyed.at(&instance.another().await).append(ADA, "once").await.ok();
    assert_eq!(again, json!({ "version": 3, "replayed": true }));
    let mut stale = appending(ADA, "late");
    stale["expect"] = 1.into();
    assert_eq!(client.post("/v1/append", stale).await.fails(409, "conflict")["current"], 3);
}

#[tokio::test]
async fn cursors_lead_through_a_stream_in_both_directions() {
    let client = Instance::new().await.owner().await;
    client.read(ADA).await.fails(404, "not_found");
    for number in 1..=5 {
        client.append(ADA, &number.to_string()).await.ok();
    }
    for (backward, expected) in
        [(false, json!([[1, 2], [3, 4], [5]])), (true, json!([[5, 4], [3, 2], [1]]))]
    {
        let (mut from, mut pages) = (Value::Null, Vec::new());
        while pages.is_empty() || !from.is_null() {
            let body = json!({ "scope": ADA, "limit": 2, "from": from, "backward": backward });
            let mut page = client.post("/v1/read", body).await.ok();
            pages.push(each(&page["records"], "/seq"));
            from = page["next"].take();
        }
        assert_eq!(json!(pages), expected);
    }
}

#[tokio::test]
async fn jrn_6_a_follower_waits_for_another_instance_and_sees_erasures_but_no_holds() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    let (writer, calls) = (client.at(&instance.another().await), &instance.sandbox.data_faults);
    let write_once_it_waits = async {
        while calls.count("feed") < 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        writer.append(ADA, "hello").await.ok()
    };
    let (page, _) =
        tokio::join!(client.post("/v1/feed", json!({ "wait": 30 })), write_once_it_waits);
    let page = page.ok();
    assert_eq!(
        (&page["events"][0]["record"]["data"]["text"], &page["next"]),
        (&json!("hello"), &json!(2))
    );

    let hold = json!({ "scope": "subject:bob", "reason": "a case", "unknown": true });
    client.post("/v1/holds/place", hold).await.ok();
    client.erase(ADA).await.ok();
    let rest = client.post("/v1/feed", json!({ "from": 2 })).await.ok();
    assert_eq!(
        each(&rest["events"], "/erased/scope"),
        json!([page["events"][0]["record"]["owner"]])
    );
    assert_eq!(rest["next"], 4);
}

#[tokio::test]
async fn fen_4_an_erasure_is_held_then_done_then_gone_on_every_instance() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    let warm = client.at(&instance.another().await);
    warm.append(ADA, "hello").await.ok();
    let note = json!({ "scope": "case:1", "fields": ["$.note=$.by"],
        "records": [{ "data": { "json": { "by": "ada@example.org", "note": "hers" } } }] });
    warm.post("/v1/append", note).await.ok();
    let value = json!({ "values": [{ "scope": ADA, "context": "c", "data": { "text": "555" } }] });
    let sealed = warm.post("/v1/seal", value).await.ok()[0]["sealed"].take();
    let open = json!({ "values": [{ "scope": ADA, "context": "c", "sealed": sealed }] });
    assert_eq!(warm.post("/v1/open", open.clone()).await.ok()[0]["data"]["text"], "555");

    let hold =
        client.post("/v1/holds/place", json!({ "scope": ADA, "reason": "a case" })).await.ok();
    client.erase(ADA).await.fails(409, "held");
    let mut request = json!({ "scopes": [ADA], "reason": "request 17" });
    assert_eq!(
        client.post("/v1/erase/plan", request.clone()).await.ok()["refusal"]["kind"],
        "held"
    );
    request["defer"] = true.into();
    assert_eq!(client.post("/v1/erase", request).await.is(202)["complete"], false);
    warm.read(ADA).await.ok();
    client.post("/v1/holds/release", json!({ "id": hold[0]["id"] })).await.ok();
    let receipts = client.post("/v1/erasures/run", json!({})).await.ok()["receipts"].take();

    let key = client.get("/v1/tenant").await.ok()["public_key"].as_str().unwrap().parse().unwrap();
    Receipt::from_json(receipts[0].to_string().as_bytes()).unwrap().verify(&key).unwrap();
    assert_eq!(client.post("/v1/receipts/list", json!({})).await.ok(), receipts);
    assert_eq!(warm.read(ADA).await.fails(410, "erased")["erased"]["reason"], "request 17");
    warm.append(ADA, "more").await.fails(410, "erased");
    assert_eq!(warm.post("/v1/open", open).await.ok()[0]["problem"]["kind"], "erased");
    let shared = warm.read("case:1").await;
    assert!(
        !shared.text().contains("hers") && shared.ok()["records"][0]["erased_fields"].is_array()
    );

    client.post("/v1/allow", json!({ "scope": ADA, "reason": "new consent" })).await.ok();
    warm.append(ADA, "again").await.ok();
    assert_eq!(each(&warm.read(ADA).await.ok()["records"], "/data/text"), json!([null, "again"]));
}

#[tokio::test]
async fn era_3_an_incomplete_erasure_is_no_success_and_is_in_the_metrics() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    for scope in [ADA, "subject:bob"] {
        client.append(scope, "x").await.ok();
    }
    let later = json!({ "scopes": ["subject:bob"], "reason": "request 18", "grace": "1d" });
    client.post("/v1/erase", later).await.is(202);
    instance.sandbox.key_faults.fail_next("destroy", Fault::Unavailable);
    client.erase(ADA).await.fails(503, "incomplete");
    let counts = async || {
        let text = client.get("/metrics").await.text();
        assert!(!text.contains("ada") && !text.contains("default"), "{text}");
        ["owed", "deferred", "overdue"].map(|state| {
            let name = format!("shredlog_erasures_{state}{{database=\"main\"}} ");
            text.lines().find_map(|line| line.strip_prefix(&name)).unwrap().parse::<u8>().unwrap()
        })
    };
    assert_eq!(counts().await, [1, 1, 0]);
    instance.sandbox.clock.advance(Duration::from_secs(86_400));
    assert_eq!(counts().await, [1, 1, 1]);
    assert_eq!(client.post("/v1/erasures/run", json!({})).await.ok()["complete"], true);
    assert_eq!(counts().await, [0, 0, 0]);
    let counted = "shredlog_http_requests_total{route=\"/v1/erase\",status=\"503\"} 1\n";
    assert!(client.get("/metrics").await.text().contains(counted));
}

#[tokio::test]
async fn blb_3_a_blob_goes_in_and_out_in_ranges_and_never_as_a_page() {
    let client = Instance::new().await.owner().await;
    let content = "<script>alert(1)</script>".repeat(100_000);
    let page = client.with("content-type", "text/html");
    let address = page.put_blob("subject:Zo%C3%AB", content.clone()).await.ok()["address"].take();
    let path = format!("/v1/blobs/{}", address.as_str().unwrap());
    let zoe = client.with("shredlog-scope", "subject:Zoe\u{308}");
    let whole = zoe.get(&path).await;
    assert!(whole.body == content);
    for (name, value) in [
        ("content-type", "application/octet-stream"),
        ("content-disposition", "attachment"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ] {
        assert_eq!(whole.headers[name], value);
    }
    for (range, start, end) in [
        ("1047550-1047559", 1_047_550, 1_047_560),
        ("-3", 2_499_997, 2_500_000),
        ("2499990-9999999", 2_499_990, 2_500_000),
    ] {
        let part = zoe.with("range", format!("bytes={range}")).get(&path).await;
        assert_eq!((part.status, &*part.text()), (206, &content[start..end]));
        assert_eq!(part.headers["content-range"], format!("bytes {start}-{}/2500000", end - 1));
    }
    zoe.with("range", "bytes=2500000-").get(&path).await.fails(416, "invalid");
    client.with("shredlog-scope", b"subject:Zo\xeb").get(&path).await.fails(400, "invalid");
    client.erase("subject:Zoë").await.ok();
    zoe.get(&path).await.fails(410, "erased");
}

#[tokio::test]
async fn ret_1_a_pass_erases_what_its_plan_showed_and_a_long_list_is_one_array() {
    let sandbox = Sandbox::new().await;
    let rule = Rule::erase(Kind::new("case").unwrap(), "1d".parse().unwrap(), Since::Closing);
    let builder = sandbox.keys.beside(&sandbox.data).clock(sandbox.clock.clone());
    let tenants =
        Placement::new(builder.retention(Policy::new([rule]).unwrap()).open().await.unwrap());
    let instance =
        Instance { service: Service::builder(tenants.clone()).build(), tenants, sandbox };
    let client = instance.owner().await;
    assert_eq!(client.get("/v1/scopes").await.ok(), json!([]));
    let appends = Vec::from_iter((0..1100).map(|number| appending(&format!("case:{number}"), "x")));
    client.post("/v1/batch", json!({ "appends": appends })).await.ok();
    assert_eq!(client.get("/v1/scopes").await.ok().as_array().unwrap().len(), 1100);

    client.post("/v1/scopes/close", json!({ "scope": "case:7" })).await.ok();
    instance.sandbox.clock.advance(Duration::from_secs(86_400));
    let plan = client.post("/v1/retention/plan", json!({})).await.ok();
    client.read("case:7").await.ok();
    let pass = client.post("/v1/retention/apply", json!({ "reason": "rule 1" })).await.ok();
    assert_eq!(
        (&plan["due"], &plan["open"], &pass["erased"]),
        (&json!(1), &json!(1099), &json!(1))
    );
    assert_eq!(each(&plan["scopes"], "/pseudonym"), each(&pass["scopes"], "/pseudonym"));
    client.read("case:7").await.fails(410, "erased");
}

#[tokio::test]
async fn out_1_erasures_wait_for_a_cursor_which_moves_even_while_its_tenant_is_erased() {
    let sandbox = Sandbox::new().await;
    let log = sandbox.keys.beside(&sandbox.data).copy_wait(Duration::ZERO).open().await.unwrap();
    let tenants = Placement::new(log.clone());
    let instance =
        Instance { service: Service::builder(tenants.clone()).build(), tenants, sandbox };
    let client = instance.owner().await;
    let acknowledge = async || {
        let end = client.get("/v1/copies").await.ok()["end"].take();
        client
            .post("/v1/copies/acknowledge", json!({ "name": "search", "position": end }))
            .await
            .ok();
    };
    client.post("/v1/copies/register", json!({ "name": "search" })).await.ok();
    for scope in [ADA, "subject:bob"] {
        client.append(scope, "x").await.ok();
    }
    let report = client.post("/v1/subject/report", json!({ "scope": ADA })).await.ok();
    assert_eq!(
        (&report["scopes"][0]["name"], &report["copies"][0]["name"]),
        (&json!(ADA), &json!("search"))
    );
    client.erase(ADA).await.fails(503, "incomplete");
    acknowledge().await;
    client.erase(ADA).await.ok();

    let erase_all = async || log.erase_tenant("default", Actor::asserted("dpo"), "left").await;
    assert!(matches!(erase_all().await, Err(Error::Incomplete(_))));
    client.post("/v1/feed", json!({})).await.fails(410, "erased");
    acknowledge().await;
    erase_all().await.unwrap();
    client.get("/v1/copies").await.fails(410, "erased");
}

#[tokio::test]
async fn aud_2_a_checkpoint_and_a_proof_can_be_checked_offline() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    client.append(ADA, "x").await.ok();
    let checkpoint = client.post("/v1/checkpoint", json!({})).await.ok()["checkpoint"].take();
    let asked = json!({ "checkpoint": checkpoint, "position": 1 });
    let proof = client.post("/v1/proofs/record", asked).await.ok()["proof"].take();
    let Ok(Proof::Inclusion(proof)) = proof.as_str().unwrap().parse() else { panic!("{proof}") };
    proof.check(&instance.sandbox.tenant.public_key()).unwrap();
    assert_eq!(proof.checkpoint().to_string(), checkpoint);
}

#[tokio::test]
async fn srv_5_a_request_names_a_bounded_number_of_scopes_however_it_names_them() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    let keys = instance.sandbox.keys.slots.live_keys().len();
    let record = |first: u32| {
        let parties = Vec::from_iter((first..first + 1000).map(|id| json!({ "id": id })));
        json!({ "data": { "json": parties } })
    };
    let records = Vec::from_iter((0..11).map(|it| record(it * 1000)));
    let many = json!({ "scope": ADA, "records": records, "fields": ["$[*]=@.id"] });
    let listed = json!({ "scopes": vec![ADA; 10_001], "reason": "asked" });
    for (route, body, why) in
        [("/v1/append", many, "10000 scopes"), ("/v1/erase", listed, "10000 items")]
    {
        let refused = client.post(route, body).await;
        let detail = refused.fails(400, "invalid")["detail"].to_string();
        assert!(detail.contains(why), "{detail}");
    }
    assert_eq!(instance.sandbox.keys.slots.live_keys().len(), keys);
}

#[tokio::test]
async fn a_client_that_waits_at_the_end_learns_of_the_erasure_of_a_scope_and_of_the_tenant() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    client.append(ADA, "x").await.ok();
    client.post("/v1/erase", json!({ "scopes": [ADA], "reason": "asked" })).await.ok();
    client.post("/v1/read", json!({ "scope": ADA, "from": 2 })).await.fails(410, "erased");

    let next = client.post("/v1/feed", json!({})).await.ok()["next"].clone();
    let erase = async {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        let by = shredlog::Actor::asserted("dpo");
        instance.sandbox.log.erase_tenant("default", by, "left").await.unwrap()
    };
    let waiting = client.post("/v1/feed", json!({ "from": next, "wait": 30 }));
    tokio::join!(waiting, erase).0.fails(410, "erased");
}
