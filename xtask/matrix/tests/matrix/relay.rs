//! Outages for one case, on a server that all cases share.

use shredlog_conformance::BoxError;
use std::net::Ipv4Addr;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// A way to a server that can be cut. It ends with the case's runtime.
pub(crate) struct Route {
    pub(crate) url: String,
    down: Option<watch::Sender<bool>>,
}

impl Route {
    /// Relays a URL on 127.0.0.1. Any other is used as it is, since its certificate names its host.
    pub(crate) async fn to(url: &str) -> Result<Self, BoxError> {
        let Some((before, rest)) = url.split_once("127.0.0.1:") else {
            return Ok(Self { url: url.to_owned(), down: None });
        };
        let (port, after) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let port: u16 = port.parse()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("{before}{}{after}", listener.local_addr()?);
        let (down, is_down) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, is_down.clone()));
            }
        });
        Ok(Self { url, down: Some(down) })
    }

    pub(crate) fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.down.as_ref().ok_or(shredlog_conformance::NoOutages)?.send_replace(down);
        Ok(())
    }
}

async fn relay(mut client: TcpStream, port: u16, mut is_down: watch::Receiver<bool>) {
    let copy = async {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    };
    // Biased, so that no byte passes once the outage has started.
    tokio::select! {
        biased;
        _ = is_down.wait_for(|&down| down) => {}
        _ = copy => {}
    }
}
