//! Accepting connections, with or without TLS.

use crate::api::no_such_route;
use crate::{Limits, Service};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use shredlog::Error;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

/// What keeps tokens and plaintext off the network.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Transport {
    /// Nothing, so only a loopback address is allowed.
    Loopback,
    /// A proxy in front provides TLS, and nothing else can reach the address.
    BehindTlsProxy,
    /// TLS.
    Tls(Arc<ServerConfig>),
}

impl Transport {
    /// TLS with this certificate chain and its private key, both in PEM.
    pub fn tls(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| Error::invalid("the TLS certificate is not in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| Error::invalid("the TLS key is no unencrypted private key in PEM"))?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let unusable = |error| format!("the TLS certificate and key cannot be used: {error}");
        Ok(Self::Tls(config.map_err(|error| Error::invalid(unusable(error)))?.into()))
    }
}

/// An address that is being listened on.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
}

impl Listener {
    /// Listens on `address`. With port 0, the system picks one.
    pub async fn bind(address: SocketAddr, transport: Transport) -> Result<Self, Error> {
        let tls = match transport {
            Transport::Loopback if !address.ip().to_canonical().is_loopback() => {
                return Err(Error::invalid(format!(
                    "{address} is no loopback address, so it needs TLS, or the statement that a \
                     proxy provides it"
                )));
            }
            Transport::Tls(config) => Some(config),
            _ => None,
        };
        let failed = |error| Error::invalid(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, tls })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same, as a URL.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Serves HTTP/1.1 until `stop`. It then takes no more connections, and returns once every
    /// request that was accepted is answered.
    pub async fn serve(self, service: Service, stop: impl Future<Output = ()>) {
        let router = service.router().fallback(no_such_route);
        let places = service.shared.limits.connections.min(Semaphore::MAX_PERMITS);
        let places = Arc::new(Semaphore::new(places));
        let accept = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let socket = match self.socket.accept().await {
                    Ok((socket, _)) => socket,
                    Err(error) => {
                        // Such as too many open files, which passes as connections end.
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                };
                let connection = Connection { service: service.clone(), router: router.clone() };
                let tls = self.tls.clone();
                service.shared.tasks.spawn(async move {
                    connection.open(socket, tls).await;
                    drop(place);
                });
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(self.socket);
        service.drain().await;
    }
}

struct Connection {
    service: Service,
    router: Router,
}

impl Connection {
    async fn open(self, socket: TcpStream, tls: Option<Arc<ServerConfig>>) {
        let limit = self.service.shared.limits.timeout;
        _ = socket.set_nodelay(true);
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(limit));
        let socket = Box::pin(socket);
        let Some(tls) = tls else { return self.serve(socket).await };
        if let Ok(Ok(socket)) = timeout(limit, TlsAcceptor::from(tls).accept(socket)).await {
            self.serve(socket).await;
        }
    }

    /// A connection that fails concerns only its client, so nothing is logged.
    async fn serve(self, socket: impl AsyncRead + AsyncWrite + Unpin) {
        let shared = &self.service.shared;
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(shared.limits.timeout)
            .max_buf_size(Limits::HEAD_LEN)
            // A request that arrived whole is carried out, whatever its client does next.
            .half_close(true)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(self.router));
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = shared.stopping.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        _ = connection.await;
    }
}
