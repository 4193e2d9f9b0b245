//! Calls over pooled connections: their time limits, and what may be sent a second time.

use crate::OpenError;
use crate::error::{Failure, STANDBY};
use crate::url::Settings;
use deadpool_postgres::{
    ClientWrapper, Hook, HookError, Manager, Object, Pool, PoolConfig, PoolError, QueueMode,
    Runtime, TimeoutType, Timeouts,
};
use shredlog_store::BackendError;
use std::time::Duration;
use tokio::task::yield_now;
use tokio::time::timeout;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, NoTls, Row};

const POOL_SIZE: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A failover or a firewall ends a connection without a word, so one that has been unused for this
/// long is tried before it is trusted with a commit.
const IDLE: Duration = Duration::from_secs(5);
const IDLE_ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// With their types given, a statement needs no name and no round trip to prepare it.
pub(crate) type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

#[derive(Clone)]
pub(crate) struct Connections {
    pool: Pool,
    is_own_pool: bool,
    /// Whether reads keep named statements on their connection, which a pooler may not allow.
    prepares: bool,
    pub(crate) call_timeout: Duration,
}

impl Connections {
    pub(crate) fn from_pool(pool: Pool) -> Self {
        Self { pool, is_own_pool: false, prepares: false, call_timeout: CALL_TIMEOUT }
    }

    pub(crate) fn from_settings(settings: &Settings) -> Result<Self, OpenError> {
        let mut driver = settings.driver.clone();
        if driver.get_password().is_none_or(<[u8]>::is_empty)
            && let Some(password) = std::env::var_os("PGPASSWORD")
        {
            driver.password(password.as_encoded_bytes());
        }
        if driver.get_application_name().is_none() {
            driver.application_name("shredlog");
        }
        let hosts = driver.get_hosts().len().max(driver.get_hostaddrs().len());
        if hosts > 1 {
            driver.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        // The driver's limit is for each address, and ends before the handshake.
        let connect = driver.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        driver.connect_timeout(connect);
        let create = connect.saturating_mul(hosts.max(1) as u32);

        let manager = match driver.get_ssl_mode() {
            SslMode::Disable => Manager::new(driver, NoTls),
            _ => Manager::new(driver, settings.tls.load()?),
        };
        let config = PoolConfig {
            max_size: POOL_SIZE,
            timeouts: Timeouts { create: Some(create), ..Timeouts::default() },
            queue_mode: QueueMode::Lifo,
        };
        let pool = Pool::builder(manager).config(config).runtime(Runtime::Tokio1);
        let pool = pool.post_create(refuse_standby()).pre_recycle(try_if_idle());
        let pool = pool.build().map_err(OpenError::bad_url)?;
        Ok(Self { is_own_pool: true, prepares: settings.prepares, ..Self::from_pool(pool) })
    }

    /// Runs a statement that changes nothing.
    pub(crate) async fn read(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, BackendError> {
        loop {
            let mut lease = self.lease().await?;
            match self.in_time(self.query(lease.object(), statement, parameters)).await {
                Ok(rows) => {
                    lease.is_clean = true;
                    return Ok(rows);
                }
                Err(failure) if lease.was_stale(&failure) => {}
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    async fn query(
        &self,
        client: &Object,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        if !self.prepares {
            return client.query_typed(statement, parameters).await;
        }
        let (values, types): (Vec<_>, Vec<_>) = parameters.iter().cloned().unzip();
        client.query(&client.prepare_typed_cached(statement, &types).await?, &values).await
    }

    /// Sends a statement that commits, and never sends it again.
    pub(crate) async fn commit(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, BackendError> {
        // If the thread was blocked meanwhile, a connection has yet to see that it was closed. That
        // takes one turn for the runtime to poll the sockets, and one for the connection's task.
        yield_now().await;
        yield_now().await;
        let mut lease = self.lease().await?;
        let rows = self.in_time(lease.client().query_typed(statement, parameters)).await;
        lease.is_clean = rows.is_ok();
        rows.map_err(Failure::after_commit)
    }

    /// Starts a transaction on a connection that leaves the pool, so that no number of long
    /// transactions starves other calls. Dropping the connection rolls the transaction back.
    pub(crate) async fn begin(&self, statements: &str) -> Result<ClientWrapper, BackendError> {
        loop {
            let lease = self.lease().await?;
            match self.in_time(lease.client().batch_execute(statements)).await {
                Ok(()) => return Ok(lease.keep()),
                Err(failure) if lease.was_stale(&failure) => {}
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    pub(crate) async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Failure> {
        let limit = self.call_timeout;
        Ok(timeout(limit, call).await.map_err(|_| Failure::TimedOut(limit))??)
    }

    /// Closes the pool, unless it is the caller's.
    pub(crate) fn close(&self) {
        if self.is_own_pool {
            self.pool.close();
        }
    }

    async fn lease(&self) -> Result<Lease, BackendError> {
        match timeout(self.call_timeout, self.pool.get()).await {
            Ok(Ok(object)) => Ok(Lease { object: Some(object), is_clean: false }),
            Ok(Err(
                PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)),
            )) => Err(Failure::Driver(error).into()),
            Ok(Err(PoolError::PostCreateHook(HookError::Message(cause)))) => {
                Err(BackendError::refused(cause))
            }
            Ok(Err(PoolError::Timeout(TimeoutType::Create))) => Err(BackendError::unavailable(
                "Postgres did not accept a connection in time; check the host and the port",
            )),
            Ok(Err(error)) => Err(BackendError::unavailable(format!("Postgres: {error}"))),
            Err(_) => Err(BackendError::unavailable(format!(
                "no connection to Postgres could be had within {:?}",
                self.call_timeout
            ))),
        }
    }
}

/// After a failover, the address that led to the primary can lead to a standby.
fn refuse_standby() -> Hook {
    Hook::async_fn(|client, _| {
        Box::pin(async move {
            let standby = client.query_typed("SELECT WHERE pg_is_in_recovery()", &[]).await;
            let is_primary = standby.map_err(HookError::Backend)?.is_empty();
            is_primary.then_some(()).ok_or(HookError::message(STANDBY))
        })
    })
}

fn try_if_idle() -> Hook {
    Hook::async_fn(|client, metrics| {
        Box::pin(async move {
            let answers = || timeout(IDLE_ANSWER_TIMEOUT, client.check_connection());
            if metrics.last_used() < IDLE || matches!(answers().await, Ok(Ok(()))) {
                return Ok(());
            }
            Err(HookError::message("an idle connection did not answer"))
        })
    })
}

/// A connection that goes back to the pool only after a call that succeeded. After any other, or a
/// cancelled one, it may still be busy, or lead to a server that is no longer the primary.
struct Lease {
    object: Option<Object>,
    is_clean: bool,
}

impl Lease {
    fn object(&self) -> &Object {
        self.object.as_ref().expect("a lease holds its connection until it ends")
    }

    fn client(&self) -> &Client {
        self.object()
    }

    /// Whether the connection died in the pool. A new one never did, which ends the retries.
    fn was_stale(&self, failure: &Failure) -> bool {
        failure.is_connection_lost() && Object::metrics(self.object()).recycle_count > 0
    }

    fn keep(mut self) -> ClientWrapper {
        Object::take(self.object.take().expect("a lease holds its connection until it ends"))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.is_clean {
            drop(self.object.take().map(Object::take));
        }
    }
}
