//! Every route of the OpenAPI document, which is made from the same table as the router. A new route
//! fails these tests until `World::case` has a request for it.

use crate::support::{ADA, Answer, Client, Instance, all_but, appending};
use serde_json::{Value, json};
use shredlog::access::{Grant, Grant::*};
use shredlog::adapter::Store;
use shredlog::{Act, Actor};
use shredlog_store::{KeyRange, Row};
use std::time::Duration;

const PROBES: [&str; 3] = ["/health", "/openapi.json", "/ready"];
const SECRET: &str = "a secret of theirs";
const ERASED: &str = "subject:erased";
const DEFERRED: &str = "subject:deferred";
const HELD: &str = "subject:held";
const COPY: &str = "their-index";
const ALIAS: &str = "email:ada";

/// The tenant `theirs` has one of everything. The tenant `default` has nothing.
struct World {
    instance: Instance,
    pseudonym: Value,
    blob: String,
    sealed: Value,
    hold: Value,
    checkpoint: Value,
}

/// Each route that needs a caller, with its method.
fn routes() -> Vec<(String, String)> {
    let document = shredlog_server::openapi();
    let paths = document["paths"].as_object().unwrap().iter();
    let methods = |(path, item): (&String, &Value)| {
        let methods = item.as_object().unwrap().keys();
        Vec::from_iter(methods.map(|method| (method.to_uppercase(), path.clone())))
    };
    let mut routes: Vec<_> = paths.flat_map(methods).collect();
    routes.retain(|(method, path)| !(method == "GET" && PROBES.contains(&path.as_str())));
    assert!(routes.len() > 30);
    routes
}

impl World {
    async fn new() -> Self {
        let instance = Instance::new().await;
        instance.sandbox.log.create_tenant("theirs").await.unwrap();
        let them = instance.client("theirs", &Grant::ALL).await;
        for scope in [ERASED, DEFERRED, HELD] {
            them.append(scope, SECRET).await.ok();
        }
        let mut first = appending(ADA, SECRET);
        first["aliases"] = json!([ALIAS]);
        them.post("/v1/append", first).await.ok();
        them.post("/v1/erase", json!({ "scopes": [ERASED], "reason": SECRET })).await.ok();
        let deferral = json!({ "scopes": [DEFERRED], "reason": SECRET, "grace": "30d" });
        them.post("/v1/erase", deferral).await.is(202);
        let value =
            json!({ "values": [{ "scope": ADA, "context": "c", "data": { "text": SECRET } }] });
        let hold = json!({ "scope": HELD, "reason": SECRET });
        let shown = them.post("/v1/scopes/show", json!({ "scope": ADA })).await.ok();
        let checkpoint = them.post("/v1/checkpoint", json!({})).await.ok()["checkpoint"].take();
        them.post("/v1/copies/register", json!({ "name": COPY })).await.ok();
        Self {
            checkpoint,
            pseudonym: shown["pseudonym"].clone(),
            blob: them.put_blob(ADA, SECRET).await.ok()["address"].as_str().unwrap().into(),
            sealed: them.post("/v1/seal", value).await.ok()[0]["sealed"].take(),
            hold: them.post("/v1/holds/place", hold).await.ok()[0]["id"].take(),
            instance,
        }
    }

    /// The grant that a route must need, and a request that succeeds in `theirs`.
    fn case(&self, method: &str, path: &str) -> (Grant, Value) {
        let (ada, why) = (json!({ "scope": ADA }), "request 17");
        let value =
            |key: &str, it| json!({ "values": [{ "scope": ADA, "context": "c", key: it }] });
        match (method, path) {
            ("POST", "/v1/append") => (Write, appending(ADA, "more")),
            ("POST", "/v1/batch") => (Write, json!({ "appends": [appending(ADA, "more")] })),
            ("POST", "/v1/streams/close" | "/v1/blobs") => (Write, ada),
            ("POST", "/v1/seal") => (Write, value("data", json!({ "text": "more" }))),
            ("POST", "/v1/read" | "/v1/blobs/list" | "/v1/scopes/show") => (Read, ada),
            ("POST", "/v1/feed") => (Read, json!({})),
            ("POST", "/v1/open") => (Read, value("sealed", self.sealed.clone())),
            ("POST", "/v1/scopes/resolve") => (Read, json!({ "pseudonyms": [self.pseudonym] })),
            ("GET", "/v1/blobs/{address}" | "/v1/scopes" | "/v1/tenant") => (Read, Value::Null),
            ("POST", "/v1/scopes/open" | "/v1/scopes/close") => (Scopes, ada),
            ("POST", "/v1/scopes/link") => (Scopes, json!({ "scope": HELD, "erased_with": ADA })),
            ("POST", "/v1/erase" | "/v1/erase/plan") => {
                (Erase, json!({ "scopes": [ADA], "reason": why }))
            }
            ("POST", "/v1/erasures/run") => (Erase, json!({})),
            ("POST", "/v1/erasures/cancel") => (Erase, json!({ "scope": DEFERRED })),
            ("POST", "/v1/retention/apply") => (Erase, json!({ "reason": why })),
            ("POST", "/v1/blobs/expire") => {
                (Erase, json!({ "scope": ADA, "address": self.blob, "reason": why }))
            }
            ("POST", "/v1/allow") => (Allow, json!({ "scope": ERASED, "reason": why })),
            ("POST", "/v1/aliases/free") => (Allow, json!({ "alias": ALIAS, "reason": why })),
            ("POST", "/v1/holds/place") => (PlaceHold, json!({ "scope": ADA, "reason": why })),
            ("POST", "/v1/holds/release") => (ReleaseHold, json!({ "id": self.hold })),
            ("POST", "/v1/holds/list") => (ListHolds, json!({})),
            ("GET", "/v1/erasures") => (Audit, Value::Null),
            ("POST", "/v1/receipts/list" | "/v1/retention/plan") => (Audit, json!({})),
            ("POST", "/v1/receipts/show") => (Audit, json!({ "scope": ERASED })),
            ("POST", "/v1/subject/report") => (Audit, ada),
            ("POST", "/v1/checkpoint") => (Audit, json!({})),
            ("POST", "/v1/proofs/record") => {
                (Audit, json!({ "checkpoint": self.checkpoint, "position": 1 }))
            }
            ("POST", "/v1/proofs/consistency") => {
                (Audit, json!({ "earlier": self.checkpoint, "later": self.checkpoint }))
            }
            ("GET", "/v1/copies") => (Follow, Value::Null),
            ("POST", "/v1/copies/register") => (Follow, json!({ "name": "another" })),
            ("POST", "/v1/copies/rewind") => (Follow, json!({ "name": COPY })),
            ("POST", "/v1/copies/acknowledge") => (Follow, json!({ "name": COPY, "position": 0 })),
            ("GET", "/metrics") => (Metrics, Value::Null),
            _ => panic!("{method} {path} needs a case here"),
        }
    }

    async fn call(&self, client: &Client, (method, path): &(String, String)) -> Answer {
        let body = self.case(method, path).1.to_string();
        let client = client.with("shredlog-scope", ADA);
        let path = path.replace("{address}", &self.blob);
        tokio::select! {
            answer = client.send(method, &path, body) => answer,
            never = self.acknowledge_erasures() => never,
        }
    }

    /// Stands for their copy, which an erasure waits for.
    async fn acknowledge_erasures(&self) -> ! {
        let theirs = self.instance.sandbox.log.tenant("theirs").await;
        loop {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let Ok(theirs) = &theirs else { continue };
            for owed in theirs.owed_erasures().await.unwrap() {
                theirs.copies().acknowledge(COPY, owed.position()).await.unwrap();
            }
        }
    }

    /// Every row of `theirs`, and the length of its feed.
    async fn their_state(&self) -> (Vec<Row>, u64) {
        let view = self.instance.sandbox.data.latest(&"theirs".parse().unwrap());
        let rows = view.next_page(&mut KeyRange::prefix(&[])).await.unwrap();
        (rows, view.feed_len().await.unwrap())
    }
}

#[tokio::test]
async fn srv_1_no_route_serves_a_request_without_a_valid_credential() {
    let world = World::new().await;
    let (instance, theirs) = (&world.instance, "theirs".parse().unwrap());
    let grants = Grant::ALL.into_iter().collect();
    let (token, secret) = instance.tenants.create_token(&theirs, "a", grants, None).await.unwrap();
    instance.tenants.of(&theirs).tokens.revoke(&theirs, token.id).await.unwrap();
    let before = world.their_state().await;
    for route in routes() {
        for client in [instance.anonymous(), instance.presenting(&secret.expose())] {
            let answer = world.call(&client.with("shredlog-tenant", "theirs"), &route).await;
            assert_eq!(answer.headers["www-authenticate"], "Bearer", "{route:?}");
            answer.fails(401, "unauthenticated");
        }
    }
    assert_eq!(world.their_state().await, before);
}

#[tokio::test]
async fn srv_2_each_route_needs_its_own_grant_and_no_other() {
    for route in routes() {
        let world = World::new().await;
        let (needed, before) = (world.case(&route.0, &route.1).0, world.their_state().await);
        let lacking = world.instance.client("theirs", &all_but(&[needed])).await;
        world.call(&lacking, &route).await.fails(403, "forbidden");
        assert_eq!(world.their_state().await, before, "{route:?}");

        let answer = world.call(&world.instance.client("theirs", &[needed]).await, &route).await;
        assert!((200..300).contains(&answer.status), "{route:?}: {}", answer.text());
    }
}

#[tokio::test]
async fn srv_1_ten_2_no_route_reaches_another_tenant_by_its_ids_or_its_name() {
    for route in routes() {
        let world = World::new().await;
        let (us, before) = (world.instance.owner().await, world.their_state().await);
        let answer = world.call(&us, &route).await;
        let is_foreign = answer.status == 400 && answer.text().contains("this tenant's signature");
        assert!(is_foreign || [200, 404].contains(&answer.status), "{route:?}: {}", answer.text());
        let ids = [&world.pseudonym, &world.hold].map(|id| id.as_str().unwrap());
        for mark in
            [SECRET, "theirs", ALIAS, r#""name":"their-index""#, &world.blob].into_iter().chain(ids)
        {
            assert!(!answer.text().contains(mark), "{route:?}: {}", answer.text());
        }
        let naming = us.with("shredlog-tenant", "theirs").with("shredlog-reason", "ticket 9");
        world.call(&naming, &route).await.fails(403, "forbidden");
        assert_eq!(world.their_state().await, before, "{route:?}");
    }
}

#[tokio::test]
async fn srv_3_each_visit_needs_its_grant_and_a_reason_and_is_recorded_first() {
    for route in routes() {
        let world = World::new().await;
        let (needed, before) = (world.case(&route.0, &route.1).0, world.their_state().await);
        let visit = async |grants: &[Grant], reason: &str| {
            let visitor = world.instance.client("default", grants).await;
            let visitor = visitor.with("shredlog-tenant", "theirs").with("shredlog-reason", reason);
            world.call(&visitor, &route).await
        };
        visit(&all_but(&[needed]), "ticket 9").await.fails(403, "forbidden");
        visit(&Grant::ALL, "%20").await.fails(403, "forbidden");
        assert_eq!(world.their_state().await, before, "{route:?}");

        let answer = visit(&[needed, OtherTenants], "ticket%209").await;
        assert!((200..300).contains(&answer.status), "{route:?}: {}", answer.text());
        let theirs = world.instance.sandbox.log.tenant("theirs").await.unwrap();
        let ledger = theirs.ledger().await.unwrap().next_page().await.unwrap();
        let noted = ledger.iter().find(|it| it.position() == before.1 + 1).unwrap().decision();
        assert_eq!(noted.act, Act::Access { from: "default".into() }, "{route:?}");
        assert_eq!((&noted.actor, &*noted.reason), (&Actor::authenticated("app"), "ticket 9"));
    }
}

#[tokio::test]
async fn era_10_every_route_answers_gone_once_another_instance_has_erased_the_tenant() {
    let world = World::new().await;
    let them = world.instance.client("theirs", &Grant::ALL).await;
    them.post("/v1/holds/release", json!({ "id": world.hold })).await.ok();
    let other = world.instance.another().await;
    let copies = other.sandbox.log.tenant_or_remains("theirs").await.unwrap().copies();
    copies.retire(COPY, Actor::asserted("dpo"), "unused").await.unwrap();
    other.sandbox.log.erase_tenant("theirs", Actor::asserted("dpo"), "left").await.unwrap();
    let visiting = them.with("shredlog-tenant", "default").with("shredlog-reason", "why");
    for route in routes() {
        for client in [them.clone(), them.at(&other), visiting.clone()] {
            let problem = world.call(&client, &route).await.fails(410, "erased");
            assert_eq!(problem["erased"]["reason"], "left", "{route:?}");
        }
    }
}
