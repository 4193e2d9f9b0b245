//! The story for the service. Its clients share the machine with it.

use crate::library::RECORD_LEN;
use crate::place::Place;
use crate::sheet::{Sheet, Step, in_tasks, peak_kib};
use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use tokio::net::TcpStream;

const SCOPES: usize = 1000;

struct Client {
    address: String,
    token: String,
    idle: Mutex<Vec<SendRequest<Full<Bytes>>>>,
}

impl Client {
    async fn connection(&self) -> Result<SendRequest<Full<Bytes>>> {
        let idle = self.idle.lock().expect("no client panics").pop();
        if let Some(sender) = idle.filter(|it| !it.is_closed()) {
            return Ok(sender);
        }
        let socket = TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    /// A `POST`, or a `GET` if the body is empty.
    async fn send(self: Arc<Self>, path: &str, body: String) -> Result<Bytes> {
        let request = if body.is_empty() { Request::get(path) } else { Request::post(path) };
        let request = request.header("host", &self.address).header("authorization", &self.token);
        let request = request.header("content-type", "application/json");
        let request = request.header("shredlog-scope", "subject:0").body(body.into())?;
        let mut sender = self.connection().await?;
        sender.ready().await?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        ensure!(head.status == 200, "{path} gave {}: {body:?}", head.status);
        self.idle.lock().expect("no client panics").push(sender);
        Ok(body)
    }
}

fn scope(number: usize) -> String {
    format!("subject:{}", number % SCOPES)
}

fn appending(records: usize, len: usize) -> impl Fn(usize) -> String + Clone {
    let records = json!(vec![json!({ "data": { "text": "x".repeat(len) } }); records]).to_string();
    move |number| format!(r#"{{"scope":"{}","records":{records}}}"#, scope(number))
}

struct Service<'a> {
    client: Arc<Client>,
    process: u32,
    sheet: &'a Sheet,
}

impl Service<'_> {
    async fn time<B: ToString>(
        &self,
        step: Step<'_>,
        calls: usize,
        path: &str,
        body: impl Fn(usize) -> B + Clone + Send + 'static,
    ) -> Result<()> {
        let handle: (_, Arc<str>) = (self.client.clone(), format!("/v1/{path}").into());
        let call = move |(client, path): (Arc<Client>, Arc<str>), number| {
            let body = body(number).to_string();
            async move { client.send(&path, body).await }
        };
        step.each(calls, &handle, call).await?;
        self.sheet.note_peak(peak_kib(self.process).or(Some(0)));
        Ok(())
    }
}

pub(crate) async fn run(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let site = place.site()?;
    let token = site.run("token create survey --grant read,write,erase,audit,place-hold")?;
    let instance = site.serve_with(if place.is_exclusive { &["--exclusive"] } else { &[] })?;
    let (address, token) = (instance.url.replace("http://", ""), format!("Bearer {token}"));
    let client = Arc::new(Client { address, token, idle: Mutex::default() });
    let it = Service { client: client.clone(), process: instance.id(), sheet };
    let (one, few) = (appending(1, RECORD_LEN), size.div_ceil(250));
    let first = |client: Arc<Client>, number| client.send("/v1/append", appending(1, 1)(number));
    in_tasks((SCOPES, 64), &client, first).await?;

    it.time(sheet.writes("append, 64 writers").callers(64), size, "append", one.clone()).await?;
    it.time(sheet.writes("append, 1 writer"), size / 50, "append", one).await?;
    let batches = sheet.writes("append, batches").units(100);
    it.time(batches, size / 100, "append", appending(100, RECORD_LEN)).await?;
    let (of_scope, each) = (|number| json!({ "scope": scope(number) }), 2 * size / SCOPES);
    it.time(sheet.reads("read each stream").units(each), SCOPES, "read", of_scope).await?;
    let page = |number| json!({ "from": 1 + number * 1000, "limit": 1000 });
    it.time(sheet.reads("read the feed").units(1000), size / 500, "feed", page).await?;
    it.time(sheet.writes("append 500 KB").len(500_000), few, "append", appending(1, 500_000))
        .await?;
    let value =
        |number| json!({ "scope": scope(number), "context": "c", "data": { "text": "Ada" } });
    let values = move |_| json!({ "values": Vec::from_iter((0..100).map(value)) });
    it.time(sheet.reads("seal a hundred").units(100), few, "seal", values).await?;
    it.time(sheet.writes("put 4 KB").len(4096), few, "blobs", |it| format!("{it:4096}")).await?;
    let large = |_| "x".repeat(10_000_000);
    it.time(sheet.writes("put 10 MB, in KB").len(1000).units(10_000), 1, "blobs", large).await?;
    let stored: Value = serde_json::from_slice(&client.send("/v1/blobs", large(0)).await?)?;
    let blob = format!("blobs/{}", stored["address"].as_str().unwrap_or_default());
    it.time(sheet.reads("get it").len(1000).units(10_000), few / 10, &blob, |_| "").await?;
    it.time(sheet.reads("show a scope"), few, "scopes/show", of_scope).await?;
    it.time(sheet.reads("report on a person"), few, "subject/report", of_scope).await?;
    let erase = |number| json!({ "scopes": [scope(number)], "reason": "asked" });
    it.time(sheet.writes("erase"), few, "erase", erase).await?;
    let hold = move |number| json!({ "scope": scope(few + number % 100), "reason": "a case" });
    it.time(sheet.writes("place a hold"), few, "holds/place", hold).await
}
