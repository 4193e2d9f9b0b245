//! A loopback proxy before a test's server, which counts round trips and loses messages.

use anyhow::Result;
use shredlog_test_servers::Postgres;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Replies {
    #[default]
    Pass,
    /// The next reply is lost, and its connection is closed.
    CutNext,
    /// Replies are lost, and connections stay open.
    Swallow,
}

#[derive(Default)]
struct State {
    replies: Replies,
    round_trips: usize,
    /// A connection from an earlier era is closed as soon as it is used.
    era: usize,
}

pub(crate) struct Proxy {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub(crate) async fn before(server: &Postgres) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("postgres://postgres@{}/postgres", listener.local_addr()?);
        let state = Arc::<Mutex<State>>::default();
        let (port, shared) = (server.port(), state.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, shared.clone()));
            }
        });
        Ok(Self { url, state })
    }

    pub(crate) fn set(&self, replies: Replies) {
        self.state.lock().unwrap().replies = replies;
    }

    /// Kills the open connections and tells no client, as a failover or a firewall does.
    pub(crate) fn forget_connections(&self) {
        self.state.lock().unwrap().era += 1;
    }

    /// How often a client has spoken after hearing from the server, since the last call.
    pub(crate) fn take_round_trips(&self) -> usize {
        std::mem::take(&mut self.state.lock().unwrap().round_trips)
    }
}

async fn relay(mut client: TcpStream, port: u16, state: Arc<Mutex<State>>) -> Result<()> {
    let era = state.lock().unwrap().era;
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut server_spoke_last = true;
    loop {
        tokio::select! {
            len = client.read(&mut request) => {
                let len = len?;
                if len == 0 || state.lock().unwrap().era != era {
                    return Ok(());
                }
                state.lock().unwrap().round_trips += usize::from(server_spoke_last);
                server_spoke_last = false;
                server.write_all(&request[..len]).await?;
            }
            len = server.read(&mut reply) => {
                let (len, replies) = (len?, state.lock().unwrap().replies);
                server_spoke_last = true;
                match replies {
                    _ if len == 0 => return Ok(()),
                    Replies::Pass => client.write_all(&reply[..len]).await?,
                    Replies::Swallow => {}
                    Replies::CutNext => {
                        state.lock().unwrap().replies = Replies::Pass;
                        return Ok(());
                    }
                }
            }
        }
    }
}
