use super::{database_names, open_database};
use crate::output::{self, escape};
use crate::{Context, Failure, Result, settings};
use serde_json::json;
use shredlog::access::Placement;
use shredlog::{Error, ErrorKind};
use shredlog_server::{Limits, Listener, Service, Transport};
use std::net::{Ipv4Addr, SocketAddr};
use tokio::signal::unix::{SignalKind, signal};

const DEFAULT_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 7480);

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  shredlog token create shop --grant read,write > token
  shredlog serve &
  curl -H \"Authorization: Bearer $(cat token)\" http://127.0.0.1:7480/v1/tenant

SIGTERM or Ctrl-C finishes the requests that were accepted. A second one ends it at once.")]
pub(crate) struct Serve {
    /// Any but a loopback address needs TLS [default: 127.0.0.1:7480]
    #[arg(long, value_name = "IP:PORT", env = "SHREDLOG_LISTEN")]
    listen: Option<SocketAddr>,
    /// The certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<String>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<String>,
    /// State that a proxy in front provides TLS, and that nothing else can reach the address
    #[arg(long, conflicts_with = "tls_cert")]
    behind_tls_proxy: bool,
    /// Keep every other process out of the folders, which makes writes faster
    #[arg(long)]
    exclusive: bool,
    /// Print the OpenAPI document, and serve nothing
    #[arg(long)]
    openapi: bool,
}

impl Serve {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        if self.openapi {
            return context.out.line(format!("{:#}", shredlog_server::openapi()).as_bytes());
        }
        _ = tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).try_init();
        let file = context.settings.serve.clone();
        let (transport, limits) = (self.transport(&file)?, limits(&file)?);
        let address = self.listen.or(file.listen).unwrap_or(DEFAULT_ADDRESS.into());
        let advice = "See --listen, --tls-cert and --behind-tls-proxy in `shredlog serve --help`.";
        let listener = Listener::bind(address, transport).await;
        let listener = listener.map_err(Failure::advising(ErrorKind::Invalid, advice))?;
        context.copy_wait = file.copy_wait;
        if self.exclusive {
            context.adapters = context.adapters.clone().exclusive(true);
        }
        let tenants = open_all(context).await?;
        let mut stop_asked = signals()?;

        let url = listener.url();
        context.out.result(&json!({ "url": url }), format!("Listening on {url}"))?;
        context.out.flush()?;
        let (stop, stopping) = tokio::sync::oneshot::channel();
        let service = Service::builder(tenants.clone()).limits(limits).build();
        let stop_twice = async {
            stop_asked().await;
            output::note("Finishing the requests that were accepted.");
            _ = stop.send(());
            stop_asked().await;
        };
        tokio::select! {
            () = listener.serve(service, async { _ = stopping.await }) => {}
            () = stop_twice => {
                let advice = "Requests were cut short. `shredlog erasure run` finishes erasures";
                return Err(Failure::unexpected("stopped at once", advice));
            }
        }
        for database in tenants.databases() {
            database.log.clone().close().await?;
        }
        Ok(())
    }

    fn transport(&self, file: &settings::Serve) -> Result<Transport> {
        let read = |path: &String| std::fs::read(path).map_err(Failure::file(path.as_ref()));
        let files = match self.tls_cert.is_some() || self.behind_tls_proxy {
            true => (&self.tls_cert, &self.tls_key),
            false => (&file.tls_cert, &file.tls_key),
        };
        match files {
            (Some(chain), Some(key)) => Ok(Transport::tls(&read(chain)?, &read(key)?)?),
            (None, None) if self.behind_tls_proxy || file.behind_tls_proxy => {
                Ok(Transport::BehindTlsProxy)
            }
            (None, None) => Ok(Transport::Loopback),
            _ => Err(Failure::usage("[serve] needs both `tls_cert` and `tls_key`, or neither")),
        }
    }
}

fn limits(file: &settings::Serve) -> Result<Limits> {
    let mut limits = Limits::default();
    limits.connections = file.connections.map_or(limits.connections, usize::from);
    limits.reads = file.reads.map_or(limits.reads, usize::from);
    limits.transfers = file.transfers.map_or(limits.transfers, usize::from);
    limits.timeout = file.timeout.map_or(limits.timeout, |it| it.at_least());
    match limits.timeout.as_secs() {
        1..=3600 => Ok(limits),
        _ => Err(Failure::usage("[serve] needs a `timeout` from 1s to 1h")),
    }
}

/// Each call waits for the next SIGTERM or SIGINT.
fn signals() -> Result<impl AsyncFnMut()> {
    let listen = |kind| signal(kind).map_err(|it| Failure::unexpected("cannot take signals", it));
    let (mut term, mut int) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move || {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
        }
    })
}

async fn open_all(context: &mut Context) -> Result<Placement> {
    if context.settings.is_data_given && !context.settings.databases.is_empty() {
        return Err(Failure::usage(
            "--data or SHREDLOG_DATA would hide the tenants of [databases]; put `data` in the file",
        ));
    }
    let mut tenants = Placement::new(open_database(context, Placement::MAIN).await?);
    for name in &database_names(context)[1..] {
        let log = open_database(context, name).await?;
        tenants = tenants.with(name, log, context.settings.databases[name].tenants())?;
    }
    note_misplaced(&tenants).await?;
    Ok(tenants)
}

async fn note_misplaced(tenants: &Placement) -> std::result::Result<(), Error> {
    for database in tenants.databases() {
        for tenant in database.log.tenants().await? {
            let (here, home) = (&database.name, &tenants.of(&tenant).name);
            if here != home {
                output::note(format_args!(
                    "note: database {here:?} has a tenant \"{}\" that is not served, since that name \
                     is placed in {home:?}",
                    escape(tenant.as_str())
                ));
            }
        }
    }
    Ok(())
}
