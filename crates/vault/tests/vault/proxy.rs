use crate::support::http;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use shredlog_keyring::Bytes;
use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use tokio::net::TcpListener;

/// What the proxy does with a request.
#[derive(Clone)]
pub(crate) enum Act {
    Forward,
    /// Vault carries the request out, and the client's connection is cut.
    LoseReply,
    Answer(u16, String),
    Redirect(String),
    Hang,
}

#[derive(Clone)]
pub(crate) struct Seen {
    /// The method and the path.
    pub(crate) line: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

type Rule = Box<dyn FnMut(&Seen) -> Act + Send>;

/// A loopback proxy in front of a Vault, which records requests and forwards them unless told not to.
pub(crate) struct Proxy {
    pub(crate) address: String,
    upstream: String,
    rule: Mutex<Rule>,
    seen: Mutex<Vec<Seen>>,
    pub(crate) opened: AtomicUsize,
    pub(crate) closed: AtomicUsize,
}

impl Proxy {
    pub(crate) async fn start(upstream: &str) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Arc::new(Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            upstream: upstream.to_owned(),
            rule: Mutex::new(Box::new(|_| Act::Forward)),
            seen: Mutex::default(),
            opened: AtomicUsize::new(0),
            closed: AtomicUsize::new(0),
        });
        tokio::spawn(proxy.clone().accept(listener));
        proxy
    }

    pub(crate) fn set(&self, rule: impl FnMut(&Seen) -> Act + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// Does `act` to the next `times` requests whose line contains `words`.
    pub(crate) fn on(&self, words: &'static str, mut times: usize, act: Act) {
        self.set(move |seen| {
            if times == 0 || !seen.line.contains(words) {
                return Act::Forward;
            }
            times -= 1;
            act.clone()
        });
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub(crate) fn count(&self, words: &str) -> usize {
        self.seen.lock().unwrap().iter().filter(|seen| seen.line.contains(words)).count()
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            self.opened.fetch_add(1, SeqCst);
            let proxy = self.clone();
            tokio::spawn(async move {
                let service = service_fn(|request| proxy.answer(request));
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
                proxy.closed.fetch_add(1, SeqCst);
            });
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, String> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(|error| error.to_string())?.to_bytes();
        let seen = Seen {
            line: format!("{} {}", head.method, head.uri),
            headers: head.headers.clone(),
            body: String::from_utf8_lossy(&body).into_owned(),
        };
        let act = self.rule.lock().unwrap()(&seen);
        self.seen.lock().unwrap().push(seen);

        let url = format!("{}{}", self.upstream, head.uri);
        let token = head.headers.get("x-vault-token").map_or("", |token| token.to_str().unwrap());
        let forward = http(head.method.as_str(), &url, token, body);
        let reply = Response::builder();
        let (reply, body) = match act {
            Act::Forward => {
                let (status, body) = forward.await;
                (reply.status(status), body)
            }
            Act::LoseReply => return Err(format!("dropped a {}", forward.await.0)),
            Act::Answer(status, body) => (reply.status(status), body.into()),
            Act::Redirect(url) => (reply.status(307).header("location", url), Bytes::new()),
            Act::Hang => pending().await,
        };
        Ok(reply.body(Full::new(body)).unwrap())
    }
}
