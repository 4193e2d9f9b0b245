use crate::support::{ADA, Client, Instance, appending};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use shredlog::access::{Caller, Grant, Placement};
use shredlog::adapter::Store;
use shredlog::testing::{Fault, Sandbox};
use shredlog::{Actor, Error, TenantName};
use shredlog_server::axum::Router;
use shredlog_server::axum::http::request::Parts;
use shredlog_server::{Authenticator, Service, async_trait};
use shredlog_store::KeyRange;
use std::time::Duration;

#[tokio::test]
async fn srv_1_a_token_stops_working_on_every_instance_once_it_is_revoked_or_expired() {
    let one = Instance::new().await;
    let (other, tenant) = (one.another().await, "default".parse().unwrap());
    let create = async |lifetime| {
        let grants = [Grant::Write].into_iter().collect();
        one.tenants.create_token(&tenant, "app", grants, lifetime).await.unwrap()
    };
    let ((revoked, first), (_, second)) = (create(None).await, create("1h".parse().ok()).await);
    let [first, second] = [first, second].map(|secret| other.presenting(&secret.expose()));

    first.append(ADA, "x").await.ok();
    one.tenants.of(&tenant).tokens.revoke(&tenant, revoked.id).await.unwrap();
    first.append(ADA, "x").await.fails(401, "unauthenticated");

    one.sandbox.clock.advance(Duration::from_secs(3599));
    second.append(ADA, "x").await.ok();
    one.sandbox.clock.advance(Duration::from_secs(1));
    second.append(ADA, "x").await.fails(401, "unauthenticated");
}

#[tokio::test]
async fn srv_1_a_token_is_stored_hashed_and_no_altered_one_works() {
    let instance = Instance::new().await;
    instance.sandbox.log.create_tenant("defaulu").await.unwrap();
    let client = instance.owner().await;
    let text = client.headers["authorization"].to_str().unwrap().replace("Bearer shredlog_", "");
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    for index in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[index] ^= 1;
        let altered = format!("shredlog_{}", BASE64_URL_SAFE_NO_PAD.encode(altered));
        instance.presenting(&altered).get("/v1/tenant").await.fails(401, "unauthenticated");
    }
    let system = instance.sandbox.data.latest(&TenantName::system());
    let rows = system.next_page(&mut KeyRange::prefix(b"t")).await.unwrap();
    let stored = [&rows[0].key[..], &rows[0].value].concat();
    assert!(!stored.windows(8).any(|window| window == &bytes[8..16]));
    assert_eq!(client.get("/v1/tenant").await.ok()["tenant"], "default");
}

#[tokio::test]
async fn srv_1_a_request_cannot_name_its_tenant_or_its_actor() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    client.with("shredlog-tenant", "default").append(ADA, "x").await.ok();
    client.post("/v1/append?tenant=other", appending(ADA, "x")).await.fails(400, "invalid");
    for field in ["tenant", "actor"] {
        let body = json!({ "scopes": [ADA], "reason": "request 17", field: "other" });
        client.post("/v1/erase", body).await.fails(400, "invalid");
    }
    let receipt = client.erase(ADA).await.ok()["receipts"][0].take();
    assert_eq!(receipt["statement"]["actor"], json!({ "name": "app", "authenticated": true }));
}

#[derive(Debug)]
struct ByHeader;

#[async_trait]
impl Authenticator for ByHeader {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Caller>, Error> {
        let Some(tenant) = request.headers.get("x-org") else { return Ok(None) };
        let (tenant, grants) =
            (tenant.to_str().unwrap().parse()?, Grant::ALL.into_iter().collect());
        Ok(Some(Caller::new(tenant, Actor::authenticated("sso"), grants)))
    }
}

#[tokio::test]
async fn srv_1_a_mounted_router_takes_its_own_authenticator_and_creates_no_tenant() {
    let instance = Instance::new().await;
    let service = Service::builder(instance.tenants.clone()).authenticator(ByHeader).build();
    let router = Router::new().nest("/records", service.router());
    let client = Client { router, ..instance.owner().await };
    let append =
        async |client: Client| client.post("/records/v1/append", appending(ADA, "x")).await;

    append(client.clone()).await.fails(401, "unauthenticated");
    append(client.with("x-org", "default")).await.ok();
    append(client.with("x-org", "new")).await.fails(404, "not_found");
    let visitor = client.with("x-org", "default").with("shredlog-reason", "why");
    append(visitor.with("shredlog-tenant", "new")).await.fails(404, "not_found");
    assert_eq!(instance.sandbox.log.tenants().await.unwrap().len(), 1);
}

#[tokio::test]
async fn srv_3_a_visit_that_cannot_be_recorded_reads_nothing() {
    let instance = Instance::new().await;
    instance.owner().await.append(ADA, "x").await.ok();
    instance.sandbox.log.create_tenant("support").await.unwrap();
    let visitor = instance.client("support", &[Grant::Read, Grant::OtherTenants]).await;
    let visitor = visitor.with("shredlog-tenant", "default").with("shredlog-reason", "ticket 9");
    instance.sandbox.data_faults.fail_next("commit", Fault::Unavailable);
    visitor.read(ADA).await.fails(503, "unavailable");
    visitor.read(ADA).await.ok();
}

#[tokio::test]
async fn tenants_in_two_databases_are_served_together_and_fail_apart() {
    let (main, eu) = (Sandbox::new().await, Sandbox::new().await);
    let acme: TenantName = "acme".parse().unwrap();
    let placed = eu.log.create_tenant("acme").await.unwrap();
    let tenants = Placement::new(main.log.clone()).with("eu", eu.log.clone(), [acme]).unwrap();
    assert!(tenants.clone().with("eu", main.log.clone(), []).is_err());
    let service = Service::builder(tenants.clone()).build();
    let instance = Instance { sandbox: main, tenants, service };
    let (home, away) = (instance.owner().await, instance.client("acme", &[Grant::Write]).await);

    away.append(ADA, "x").await.ok();
    assert!(placed.scope(&ADA.parse().unwrap()).await.unwrap().is_some());
    eu.data_faults.set_down(true);
    away.append(ADA, "x").await.fails(503, "unavailable");
    home.append(ADA, "x").await.ok();
    instance.anonymous().get("/ready").await.ok();
    let metrics = home.get("/metrics").await.text();
    assert!(metrics.contains("shredlog_database_up{database=\"eu\"} 0\n"), "{metrics}");
    assert!(!metrics.contains("shredlog_erasures_owed{database=\"eu\"}"), "{metrics}");

    instance.sandbox.data_faults.set_down(true);
    instance.anonymous().get("/ready").await.fails(503, "unavailable");
    instance.anonymous().get("/health").await.ok();
}
