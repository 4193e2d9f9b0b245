use crate::connections::Connections;
use crate::reply::{column, only, position};
use crate::schema::Schema;
use crate::view::PostgresView;
use crate::{Connector, DatabaseId, OpenError};
use deadpool_postgres::Pool;
use shredlog_store::{
    BackendError, Batch, Capabilities, Change, Durability, Outcome, Reach, Store, View, Write,
    async_trait,
};
use shredlog_tenancy::TenantName;
use std::fmt;
use std::sync::Arc;
use tokio_postgres::types::Type;

/// With the longest tenant name, this is well within the 2,692 bytes of an index entry.
pub(crate) const MAX_KEY_LEN: usize = 1024;

/// The query fixes the snapshot, which `BEGIN` alone does not.
const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT";

/// `synchronous_commit` is not among them, since each commit turns it on for itself.
const RISKS: &str = "
    SELECT name || ' is off' FROM pg_catalog.pg_settings
    WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'
    UNION ALL
    SELECT 'the table ' || relname || ' is unlogged'
    FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1 AND relkind = 'r' AND relpersistence = 'u'";

/// A store in one schema of a Postgres database. Clones share one pool.
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) connections: Connections,
    pub(crate) statements: Statements,
    schema: String,
}

/// The calls of the functions in `schema.sql`, whose plans the server keeps by itself.
pub(crate) struct Statements {
    pub(crate) get: String,
    pub(crate) scan: String,
    pub(crate) feed: String,
    pub(crate) feed_len: String,
    check: String,
    commit: String,
}

impl PostgresStore {
    /// Opens the store at `url`, and creates nothing. See [`Connector::from_url`].
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        Connector::from_url(url)?.open().await
    }

    /// Opens the store at `url`, after creating it if there is none.
    pub async fn open_or_create(url: &str) -> Result<Self, OpenError> {
        Connector::from_url(url)?.open_or_create().await
    }

    /// Like [`open`](Self::open), through the caller's pool. See [`Connector::from_pool`].
    pub async fn open_in(pool: Pool) -> Result<Self, OpenError> {
        Connector::from_pool(pool).open().await
    }

    /// Like [`open_or_create`](Self::open_or_create), through the caller's pool.
    pub async fn open_or_create_in(pool: Pool) -> Result<Self, OpenError> {
        Connector::from_pool(pool).open_or_create().await
    }

    /// Asks the server which database the store is in.
    pub async fn database_id(&self) -> Result<DatabaseId, BackendError> {
        DatabaseId::ask(&self.0.connections).await
    }

    pub(crate) fn new(connections: Connections, schema: &Schema) -> Self {
        let at = &schema.quoted;
        let statements = Statements {
            get: format!("SELECT {at}.get($1, $2)"),
            scan: format!("SELECT * FROM {at}.scan($1, $2, $3, $4, $5, $6)"),
            feed: format!("SELECT * FROM {at}.read_feed($1, $2, $3, $4, $5, $6)"),
            feed_len: format!("SELECT {at}.feed_len($1)"),
            check: format!("SELECT * FROM {at}.check_rows($1, $2, $3)"),
            commit: format!(
                "CALL {at}.commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, NULL, NULL)"
            ),
        };
        Self(Arc::new(Shared { connections, statements, schema: schema.name.clone() }))
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("schema", &self.0.schema).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            max_key_len: MAX_KEY_LEN,
            max_value_len: 4 << 20,
            max_commit_len: 64 << 20,
            reach: Reach::Network,
        }
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        Arc::new(PostgresView { store: self.0.clone(), tenant: tenant.clone(), snapshot: None })
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        let snapshot = Some(self.0.connections.begin(BEGIN_SNAPSHOT).await?);
        Ok(Arc::new(PostgresView { store: self.0.clone(), tenant: tenant.clone(), snapshot }))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        let Shared { connections, statements, .. } = &*self.0;
        let columns = Columns::of(&batch);
        let parameters = [
            (&tenant.as_str().as_bytes() as _, Type::BYTEA),
            (&columns.check_keys as _, Type::BYTEA_ARRAY),
            (&columns.expected as _, Type::BYTEA_ARRAY),
            (&columns.put_keys as _, Type::BYTEA_ARRAY),
            (&columns.put_values as _, Type::BYTEA_ARRAY),
            (&columns.stamped as _, Type::BOOL_ARRAY),
            (&columns.deleted as _, Type::BYTEA_ARRAY),
            (&columns.entries as _, Type::BYTEA_ARRAY),
            (&columns.rewritten as _, Type::INT8_ARRAY),
            (&columns.rewrites as _, Type::BYTEA_ARRAY),
        ];
        if batch.is_read_only() {
            return outcome(connections.read(&statements.check, &parameters[..3]).await?);
        }
        outcome(connections.commit(&statements.commit, &parameters).await?)
            .map_err(BackendError::outcome_unknown)
    }

    async fn durability(&self) -> Result<Durability, BackendError> {
        let rows = self.0.connections.read(RISKS, &[(&self.0.schema, Type::TEXT)]).await?;
        let risks = rows.iter().map(|row| column(row, 0)).collect::<Result<Vec<&str>, _>>()?;
        Ok(if risks.is_empty() {
            Durability::Synced
        } else {
            Durability::AtRisk(risks.join(", and "))
        })
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.connections.close();
        Ok(())
    }
}

fn outcome(rows: Vec<tokio_postgres::Row>) -> Result<Outcome, BackendError> {
    let row = only(rows)?;
    let failed: Vec<i64> = column(&row, 0)?;
    if failed.is_empty() {
        return Ok(Outcome::Applied { first_position: position(&row, 1)? });
    }
    Ok(Outcome::Refused { failed: failed.into_iter().map(|index| index as usize).collect() })
}

/// A batch as parallel arrays.
#[derive(Default)]
struct Columns<'a> {
    check_keys: Vec<&'a [u8]>,
    expected: Vec<Option<&'a [u8]>>,
    put_keys: Vec<&'a [u8]>,
    put_values: Vec<&'a [u8]>,
    stamped: Vec<bool>,
    deleted: Vec<&'a [u8]>,
    entries: Vec<&'a [u8]>,
    rewritten: Vec<i64>,
    rewrites: Vec<&'a [u8]>,
}

impl<'a> Columns<'a> {
    fn of(batch: &'a Batch) -> Self {
        let mut columns = Self {
            check_keys: batch.checks.iter().map(|check| &check.key[..]).collect(),
            expected: batch.checks.iter().map(|check| check.expected.as_deref()).collect(),
            entries: batch.feed.iter().map(|entry| &entry[..]).collect(),
            rewritten: batch.rewrites.iter().map(|it| it.position.cast_signed()).collect(),
            rewrites: batch.rewrites.iter().map(|it| &it.value[..]).collect(),
            ..Self::default()
        };
        for Write { key, change } in &batch.writes {
            match change {
                Change::Put(value) | Change::PutStamped(value) => {
                    columns.put_keys.push(key);
                    columns.put_values.push(value);
                    columns.stamped.push(matches!(change, Change::PutStamped(_)));
                }
                Change::Delete => columns.deleted.push(key),
            }
        }
        columns
    }
}
