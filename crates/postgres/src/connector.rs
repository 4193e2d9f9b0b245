use crate::connections::Connections;
use crate::reply::{column, only};
use crate::schema::Schema;
use crate::url::Settings;
use crate::{OpenError, PostgresStore};
use deadpool_postgres::Pool;
use shredlog_store::BackendError;
use std::fmt;
use std::time::Duration;

const DEFAULT_SCHEMA: &str = "shredlog";

/// Where a store is, or is to be. Making one connects to nothing.
#[derive(Clone)]
pub struct Connector {
    connections: Connections,
    schema: String,
}

impl Connector {
    /// Connects by a `postgres://` URL. If it has no password, `PGPASSWORD` gives one.
    ///
    /// Any host but this machine must show a valid certificate, unless the URL says
    /// `sslmode=disable`.
    pub fn from_url(url: &str) -> Result<Self, OpenError> {
        let settings = Settings::parse(url)?;
        let connections = Connections::from_settings(&settings)?;
        Ok(Self { connections, schema: settings.schema.unwrap_or_else(|| DEFAULT_SCHEMA.into()) })
    }

    /// Connects through the caller's pool, with the caller's TLS. Closing the store leaves it open.
    pub fn from_pool(pool: Pool) -> Self {
        Self { connections: Connections::from_pool(pool), schema: DEFAULT_SCHEMA.into() }
    }

    /// Names the store's schema, in place of the URL's `schema` or the default, `shredlog`.
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = name.into();
        self
    }

    /// Limits each wait for a connection or an answer. The default is a minute.
    pub fn call_timeout(mut self, limit: Duration) -> Self {
        self.connections.call_timeout = limit;
        self
    }

    /// Opens the store, and creates nothing.
    pub async fn open(self) -> Result<PostgresStore, OpenError> {
        let schema = Schema::new(self.schema)?;
        schema.check(&self.connections).await?;
        Ok(PostgresStore::new(self.connections, &schema))
    }

    /// Opens the store, after creating it if there is none. Any number of processes may race here.
    pub async fn open_or_create(self) -> Result<PostgresStore, OpenError> {
        match self.clone().open().await {
            Err(OpenError::NoStore { .. }) => {
                Schema::new(self.schema.clone())?.create(&self.connections).await?;
                self.open().await
            }
            opened => opened,
        }
    }

    /// Asks the server which database this is. It needs no store, and no privilege.
    pub async fn database_id(&self) -> Result<DatabaseId, BackendError> {
        DatabaseId::ask(&self.connections).await
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// A database, by whatever host name, pooler or role it is reached.
///
/// A replica or a physical copy of a cluster counts as that cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DatabaseId {
    cluster: i64,
    name: String,
}

impl DatabaseId {
    pub(crate) async fn ask(connections: &Connections) -> Result<Self, BackendError> {
        let ask = "SELECT system_identifier, current_database() FROM pg_control_system()";
        let row = only(connections.read(ask, &[]).await?)?;
        Ok(Self { cluster: column(&row, 0)?, name: column(&row, 1)? })
    }
}

impl fmt::Display for DatabaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "database {:?} of cluster {}", self.name, self.cluster)
    }
}
