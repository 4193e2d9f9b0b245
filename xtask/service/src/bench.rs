//! Appends over HTTP beside the library's, on the work of the benchmark's row `append-64`.

use crate::site::Site;
use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::rt::TokioIo;
use serde_json::json;
use shredlog::{Expect, Scope, Shredlog};
use std::ops::Range;
use std::time::Instant;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const WRITERS: usize = 64;
const SCOPES: usize = 1000;
const RECORD_LEN: usize = 512;
const RECORDS: usize = 100_000;
const SAMPLES: usize = 3;

pub(crate) fn run() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    // The clients share the machine with the service, so they get one thread.
    let clients = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut rates, mut memory) = ([(); 3].map(|()| Vec::new()), None);
    for _ in 0..SAMPLES {
        rates[0].push(runtime.block_on(library(true))?);
        rates[1].push(runtime.block_on(library(false))?);
        let site = Site::embedded()?;
        let (token, instance) = (site.run("token create bench --grant write")?, site.serve()?);
        let address = instance.url.trim_start_matches("http://");
        rates[2].push(clients.block_on(rate(|it| client(address.into(), token.clone(), it)))?);
        memory = instance.peak_memory();
        eprintln!("A sample of each: {:.0?}", rates.each_ref().map(|it| it[it.len() - 1]));
    }
    let [exclusive, shared, http] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[SAMPLES / 2]
    });
    println!(
        "{WRITERS} writers, {RECORD_LEN} bytes a record, {SCOPES} scopes; medians of {SAMPLES}"
    );
    println!("library, exclusive  {exclusive:8.0} records/s");
    println!("library, shared     {shared:8.0} records/s");
    println!("shredlog serve      {http:8.0} records/s (it opens the store shared)");
    println!("That is {:.2} of exclusive, and {:.2} of shared.", http / exclusive, http / shared);
    memory.into_iter().for_each(|memory| println!("The service's peak memory was {memory}."));
    Ok(())
}

type Share = std::iter::StepBy<Range<usize>>;

/// Records a second, once every scope has its key. Each writer appends its share, one at a time.
async fn rate<F>(writer: impl Fn(Share) -> F) -> Result<f64>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let write = async |records: usize| {
        let writers = (0..WRITERS).map(|first| writer((first..records).step_by(WRITERS)));
        JoinSet::from_iter(writers).join_all().await.into_iter().collect::<Result<()>>()
    };
    write(SCOPES).await?;
    let began = Instant::now();
    write(RECORDS).await?;
    Ok(RECORDS as f64 / began.elapsed().as_secs_f64())
}

async fn library(is_exclusive: bool) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let builder =
        Shredlog::builder().data(folder.path().join("data")).keys(folder.path().join("keys"));
    let log = builder.exclusive(is_exclusive).open_or_create().await?;
    let tenant = log.tenant("default").await?;
    let rate = rate(|share| {
        let tenant = tenant.clone();
        async move {
            for record in share {
                let stream = tenant.raw_stream(&Scope::subject(record % SCOPES)?, "main");
                stream.append(Expect::Any, [&[b'x'; RECORD_LEN]]).await?;
            }
            Ok(())
        }
    });
    let rate = rate.await;
    log.close().await?;
    rate
}

async fn client(address: String, token: String, share: Share) -> Result<()> {
    let socket = TcpStream::connect(&address).await?;
    socket.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    let records = json!([{ "data": { "text": "x".repeat(RECORD_LEN) } }]).to_string();
    let token = format!("Bearer {token}");
    for record in share {
        let body = format!(r#"{{"scope":"subject:{}","records":{records}}}"#, record % SCOPES);
        let request =
            Request::post("/v1/append").header("host", &address).header("authorization", &token);
        let request = request.header("content-type", "application/json");
        sender.ready().await?;
        let response = sender.send_request(request.body(Full::new(Bytes::from(body)))?).await?;
        ensure!(response.status() == 200, "an append gave {}", response.status());
        response.into_body().collect().await?;
    }
    Ok(())
}
