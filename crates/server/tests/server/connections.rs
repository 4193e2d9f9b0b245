//! The service on a socket of its own.

use crate::support::{ADA, Client, Instance, appending};
use futures_util::stream;
use serde_json::json;
use shredlog::Error;
use shredlog::testing::Sandbox;
use shredlog_server::axum::body::Body;
use shredlog_server::{Limits, Listener, Transport};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

struct Running {
    instance: Instance,
    client: Client,
    address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    serving: JoinHandle<()>,
}

impl Running {
    async fn start(transport: Transport, limits: Limits) -> Self {
        let instance = Instance::over(Sandbox::new().await, limits);
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), transport).await.unwrap();
        let (address, (stop, stopped)) = (listener.address(), oneshot::channel());
        let serving = listener.serve(instance.service.clone(), async { _ = stopped.await });
        let (client, serving) = (instance.owner().await, tokio::spawn(serving));
        Self { instance, client, address, stop: Some(stop), serving }
    }

    /// The start of a request that announces `len` bytes.
    fn head(&self, path: &str, len: usize) -> String {
        let token = self.client.headers["authorization"].to_str().unwrap();
        format!(
            "POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: {token}\r\nConnection: close\r\n\
             Shredlog-Scope: {ADA}\r\nContent-Type: application/json\r\nContent-Length: {len}\r\n\r\n"
        )
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        socket.write_all(text.as_bytes()).await.unwrap();
        socket
    }

    async fn post(&self, path: &str, body: serde_json::Value) -> TcpStream {
        self.send(&(self.head(path, body.to_string().len()) + &body.to_string())).await
    }
}

/// All that comes until the server ends the connection.
async fn rest(mut socket: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let read = tokio::time::timeout(Duration::from_secs(60), socket.read_to_end(&mut bytes));
    _ = read.await.expect("the server ends the connection");
    String::from_utf8_lossy(&bytes).into_owned()
}

fn impatient() -> Limits {
    let mut limits = Limits::default();
    limits.timeout = Duration::from_millis(500);
    limits
}

#[tokio::test]
async fn srv_5_oversized_and_malformed_requests_are_refused_before_their_end() {
    let server = Running::start(Transport::Loopback, Limits::default()).await;
    for (request, status) in [
        (server.head("/v1/append", 1 << 40), 413),
        (server.head("/v1/append", 1).replace("Bearer", "Basic"), 401),
        (server.head("/v1/append", 1).replace("application/json", "text/plain"), 415),
        (server.head("/v1/append", 2) + "{\"", 400),
        (server.head("/v1/nothing", 0), 404),
        (server.head("/v1/tenant", 0), 405),
        (format!("GET /health HTTP/1.1\r\nA: {}", "a".repeat(Limits::HEAD_LEN)), 431),
        ("not HTTP\r\n\r\n".into(), 400),
    ] {
        let answer = rest(server.send(&request).await).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{status}: {answer}");
    }
    let client = &server.client;
    let endless = Body::from_stream(stream::repeat_with(|| Ok::<_, Error>(vec![b' '; 1 << 16])));
    client.send("POST", "/v1/append", endless).await.fails(413, "invalid");
    let large = client.append(ADA, &"x".repeat((1 << 20) + 1)).await.fails(400, "invalid");
    assert!(large["detail"].as_str().unwrap().contains("blob"), "{large}");
    let many = json!({ "appends": vec![appending(ADA, ""); Limits::ITEMS + 1] });
    client.post("/v1/batch", many).await.fails(400, "invalid");
    client.read(ADA).await.fails(404, "not_found");
}

#[tokio::test]
async fn srv_5_a_client_that_stalls_or_trickles_is_cut_off_and_stores_nothing() {
    let server = Running::start(Transport::Loopback, impatient()).await;
    assert_eq!(rest(server.send("GET /health HTT").await).await, "");
    for path in ["/v1/append", "/v1/blobs"] {
        let (answer, mut request) = server.send(&server.head(path, 10_000)).await.into_split();
        tokio::spawn(async move {
            while request.write_all(b" ").await.is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        });
        assert!(rest(answer).await.starts_with("HTTP/1.1 408"));
    }
    let mut cut_short = server.send(&(server.head("/v1/blobs", 10) + "half")).await;
    cut_short.shutdown().await.unwrap();
    assert!(rest(cut_short).await.starts_with("HTTP/1.1 400"));
    assert_eq!(server.client.post("/v1/blobs/list", json!({ "scope": ADA })).await.ok(), json!([]));
}

#[tokio::test]
async fn srv_5_bodies_in_progress_share_a_bounded_memory() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    let unfinished = |_| {
        let start = stream::iter([Ok::<_, Error>(vec![b' '; Limits::BODY_LEN])]);
        let body = Body::from_stream(stream::StreamExt::chain(start, stream::pending()));
        Box::pin(client.send("POST", "/v1/append", body))
    };
    let (refused, _, waiting) = futures_util::future::select_all((0..8).map(unfinished)).await;
    refused.fails(503, "unavailable");
    drop(waiting);
    client.append(ADA, &"x".repeat(1 << 20)).await.ok();
}

#[tokio::test]
async fn srv_5_a_reader_that_stalls_gives_its_turn_back() {
    let mut limits = impatient();
    limits.transfers = 1;
    let server = Running::start(Transport::Loopback, limits).await;
    let address = server.client.put_blob(ADA, vec![7; 32 << 20]).await.ok()["address"].take();
    let path = format!("/v1/blobs/{}", address.as_str().unwrap());
    let mut stalled = server.send(&server.head(&path, 0).replace("POST", "GET")).await;
    stalled.read_u8().await.unwrap();
    while server.client.put_blob(ADA, "next").await.status != 200 {}
    assert!(rest(stalled).await.len() < 32 << 20);
}

#[tokio::test]
async fn srv_5_an_erasure_is_finished_although_its_client_is_gone() {
    let instance = Instance::new().await;
    let client = instance.owner().await;
    client.append(ADA, "x").await.ok();
    let mut pause = instance.sandbox.key_faults.pause_next("destroy");
    tokio::select! {
        answer = client.erase(ADA) => panic!("{answer:?}"),
        _ = pause.reached() => {}
    }
    let tenant = &instance.sandbox.tenant;
    assert_eq!(tenant.owed_erasures().await.unwrap().len(), 1);
    drop(pause);
    instance.service.drain().await;
    assert_eq!(tenant.receipts(&ADA.parse().unwrap()).await.unwrap().len(), 1);
    instance.anonymous().get("/ready").await.fails(503, "unavailable");
}

#[tokio::test]
async fn srv_5_shutdown_finishes_what_was_accepted_and_takes_no_more() {
    let mut server = Running::start(Transport::Loopback, Limits::default()).await;
    server.client.append(ADA, "x").await.ok();
    let faults = server.instance.sandbox.data_faults.clone();
    let mut polled = faults.pause_next("feed");
    let follower = server.post("/v1/feed", json!({ "from": 99, "wait": 30 })).await;
    polled.reached().await;
    drop(polled);
    let mut pause = faults.pause_next("commit");
    let accepted = server.post("/v1/append", appending(ADA, "last")).await;
    pause.reached().await;

    server.stop.take();
    assert!(rest(follower).await.ends_with(r#"{"events":[],"next":99}"#));
    assert!(TcpStream::connect(server.address).await.is_err() && !server.serving.is_finished());
    drop(pause);
    assert!(rest(accepted).await.ends_with(r#"{"version":2,"replayed":false}"#));
    server.serving.await.unwrap();
}

#[tokio::test]
async fn only_loopback_is_served_without_tls() {
    let refused = Listener::bind("0.0.0.0:0".parse().unwrap(), Transport::Loopback).await;
    assert!(refused.unwrap_err().to_string().contains("needs TLS"));

    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["test".into()]).unwrap());
    let tls = |key: &rcgen::KeyPair| {
        Transport::tls(own.cert.pem().as_bytes(), key.serialize_pem().as_bytes())
    };
    assert!(tls(&other.signing_key).is_err());
    let server = Running::start(tls(&own.signing_key).unwrap(), Limits::default()).await;
    let request = "GET /health HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n";
    assert!(!rest(server.send(request).await).await.contains("HTTP"));

    let mut roots = rustls::RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring is the one provider that is built")]
    let config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let mut socket =
        connector.connect("test".try_into().unwrap(), server.send("").await).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    assert!(rest(socket).await.ends_with(r#"{"ok":true}"#));
}
