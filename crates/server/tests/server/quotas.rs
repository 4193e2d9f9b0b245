use crate::support::{ADA, Answer, Client, Instance, appending};
use futures_util::future::join_all;
use futures_util::stream;
use serde_json::json;
use shredlog::access::Quota;
use shredlog::{Error, Expect};
use shredlog_server::axum::body::Body;
use std::time::Duration;

fn bytes_a_day(limit: u64) -> Quota {
    Quota::default().with_bytes(limit, "1d".parse().unwrap())
}

/// Sends 60 requests at once to three instances, and counts those that were not over the quota.
async fn race<F>(instance: &Instance, send: impl Fn(Client, usize) -> F) -> usize
where
    F: Future<Output = Answer> + Send + 'static,
{
    let (client, others) = (instance.owner().await, [(); 3].map(|()| instance.another()));
    let others = join_all(others).await;
    let sent = (0..60).map(|number| tokio::spawn(send(client.at(&others[number % 3]), number)));
    let answers = join_all(sent).await.into_iter().map(Result::unwrap);
    let refused =
        answers.filter(|answer| answer.status != 200).map(|it| it.fails(429, "over_quota"));
    60 - refused.count()
}

#[tokio::test(flavor = "multi_thread")]
async fn srv_4_racing_instances_open_exactly_as_many_streams_as_the_quota_has() {
    let instance = Instance::new().await;
    instance.owner().await.append(ADA, "from before the quota").await.ok();
    let tenant = &instance.sandbox.tenant;
    tenant.set_quota(Quota::default().with_open_streams(18)).await.unwrap();
    let open =
        |client: Client, it| async move { client.append(&format!("subject:{it}"), "x").await };
    assert_eq!(race(&instance, open).await, 17);
    assert_eq!(instance.sandbox.reopen().await.tenant.usage().await.unwrap().open_streams, 18);
}

#[tokio::test(flavor = "multi_thread")]
async fn srv_4_racing_instances_write_exactly_as_many_bytes_as_the_quota_has() {
    let instance = Instance::new().await;
    instance.sandbox.tenant.set_quota(bytes_a_day(235)).await.unwrap();
    let write = |client: Client, number: usize| async move {
        let ten = format!("{number:10}");
        if number.is_multiple_of(2) {
            client.append(ADA, &ten).await
        } else {
            client.put_blob(ADA, ten).await
        }
    };
    assert_eq!(race(&instance, write).await, 23);
    let client = instance.owner().await.at(&instance.another().await);
    assert_eq!(client.get("/v1/tenant").await.ok()["bytes"]["used"], 230);

    let refused = client.append(ADA, "123456").await;
    assert!(refused.headers.contains_key("retry-after"));
    assert!(refused.fails(429, "over_quota")["retry_at"].is_string());
    instance.sandbox.clock.advance(Duration::from_secs(86_400));
    client.append(ADA, &"x".repeat(235)).await.ok();
}

#[tokio::test]
async fn srv_4_what_is_refused_or_repeated_uses_nothing() {
    let instance = Instance::new().await;
    let (client, tenant) = (instance.owner().await, &instance.sandbox.tenant);
    tenant.set_quota(bytes_a_day(8).with_open_streams(2)).await.unwrap();
    for _ in 0..3 {
        client.with("idempotency-key", "k").append(ADA, "123").await.ok();
        client.put_blob(ADA, "45").await.ok();
    }
    let mut conflicting = appending("subject:bob", "6");
    conflicting["expect"] = 7.into();
    client.post("/v1/append", conflicting).await.fails(409, "conflict");
    let both = json!({ "appends": [appending("subject:bob", "6"), appending("subject:cy", "7")] });
    client.post("/v1/batch", both).await.fails(429, "over_quota");
    let endless = stream::repeat_with(|| Ok::<_, Error>(vec![0; 1 << 16]));
    client.put_blob(ADA, Body::from_stream(endless)).await.fails(429, "over_quota");
    let usage = tenant.usage().await.unwrap();
    assert_eq!((usage.bytes, usage.open_streams), (5, 1));
}

#[tokio::test]
async fn srv_4_a_tenant_over_its_quota_makes_no_keys() {
    let instance = Instance::new().await;
    let (client, tenant) = (instance.owner().await, &instance.sandbox.tenant);
    let keys = || instance.sandbox.keys.slots.live_keys().len();
    tenant.set_quota(bytes_a_day(3)).await.unwrap();
    client.append(ADA, "123").await.ok();
    let before = keys();
    client.append("subject:bob", "4").await.fails(429, "over_quota");
    client.put_blob("subject:bob", "4").await.fails(429, "over_quota");
    tenant.set_quota(Quota::default().with_open_streams(1)).await.unwrap();
    client.append("subject:bob", "4").await.fails(429, "over_quota");
    assert_eq!(keys(), before);
}

#[tokio::test]
async fn srv_4_closing_and_erasing_each_free_a_stream_once() {
    let instance = Instance::new().await;
    let (client, tenant) = (instance.owner().await, &instance.sandbox.tenant);
    tenant.set_quota(Quota::default().with_open_streams(1)).await.unwrap();
    let close =
        async |scope| client.post("/v1/streams/close", json!({ "scope": scope })).await.ok();
    let takes_only = async |scope| {
        client.append(scope, "x").await.ok();
        client.append("subject:extra", "x").await.fails(429, "over_quota");
    };
    takes_only("subject:a").await;
    close("subject:a").await;
    close("subject:a").await;
    takes_only("subject:b").await;
    client.erase("subject:b").await.ok();
    takes_only("subject:c").await;
    close("subject:b").await;
    takes_only("subject:c").await;

    client.erase("subject:c").await.ok();
    client.post("/v1/allow", json!({ "scope": "subject:c", "reason": "back" })).await.ok();
    takes_only("subject:c").await;
    let stream = tenant.raw_stream(&"subject:c".parse().unwrap(), "main");
    assert!(matches!(stream.fork("fork", 2).await, Err(Error::OverQuota(_))));
    tenant.set_quota(Quota::default()).await.unwrap();
    stream.fork("fork", 2).await.unwrap().append(Expect::Any, ["x"]).await.unwrap();
}

#[tokio::test]
async fn srv_4_a_quota_never_blocks_a_read_a_hold_or_an_erasure() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    client.append(ADA, "x").await.ok();
    instance.sandbox.tenant.set_quota(bytes_a_day(0).with_open_streams(0)).await.unwrap();
    client.append(ADA, "x").await.fails(429, "over_quota");

    client.read(ADA).await.ok();
    for scope in [ADA, "subject:never-seen"] {
        let hold = json!({ "scope": scope, "reason": "a case", "unknown": true });
        let id = client.post("/v1/holds/place", hold).await.ok()[0]["id"].take();
        client.post("/v1/holds/release", json!({ "id": id })).await.ok();
        assert_eq!(client.erase(scope).await.ok()["complete"], true);
    }
}
