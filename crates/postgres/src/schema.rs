//! Finding and creating the store's schema.

use crate::OpenError;
use crate::connections::Connections;
use crate::error::STANDBY;
use crate::reply::{column, only};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use shredlog_store::BackendError;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

const VERSION: i32 = 1;
/// Postgres cuts a longer name short, so two names could mean one schema.
const MAX_NAME_LEN: usize = 63;

/// Every statement in the functions has one good plan, a walk of the primary key. These settings
/// leave the planner no other, whatever its statistics say, and make it plan only once.
const INDEX_PLANS: &str = "SET plan_cache_mode = force_generic_plan SET enable_seqscan = off \
    SET enable_bitmapscan = off SET enable_sort = off SET jit = off";

const SURVEY: &str = "
    SELECT pg_is_in_recovery(), count(n.oid) > 0, count(c.oid) > 0,
        count(*) FILTER (WHERE c.relname = 'shredlog_store') > 0
    FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid
    WHERE n.nspname = $1";

/// Creators take turns, and each then sees what the one before it made.
const BEGIN_CREATING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL synchronous_commit = on;
    SELECT pg_advisory_xact_lock(hashtextextended('shredlog: create a store', 0))";

/// What the database has under the schema's name.
#[derive(PartialEq, Eq)]
enum Found {
    Nothing,
    EmptySchema,
    OtherTables,
    Store,
}

impl Found {
    fn in_survey(rows: Vec<Row>) -> Result<Self, BackendError> {
        let row = only(rows)?;
        if column(&row, 0)? {
            return Err(BackendError::refused(STANDBY));
        }
        Ok(match (column(&row, 1)?, column(&row, 2)?, column(&row, 3)?) {
            (_, _, true) => Self::Store,
            (_, true, _) => Self::OtherTables,
            (true, _, _) => Self::EmptySchema,
            _ => Self::Nothing,
        })
    }
}

pub(crate) struct Schema {
    pub(crate) name: String,
    /// The name as an SQL identifier.
    pub(crate) quoted: String,
}

impl Schema {
    pub(crate) fn new(name: String) -> Result<Self, OpenError> {
        if !(1..=MAX_NAME_LEN).contains(&name.len()) || name.contains(char::is_control) {
            return Err(OpenError::bad_url(format!(
                "a schema's name has 1 to {MAX_NAME_LEN} bytes, and no control character"
            )));
        }
        Ok(Self { quoted: escape_identifier(&name), name })
    }

    /// Succeeds if the schema holds a store that this release can use.
    pub(crate) async fn check(&self, connections: &Connections) -> Result<(), OpenError> {
        let schema = self.name.clone();
        let survey = connections.read(SURVEY, &[(&schema, Type::TEXT)]).await?;
        if Found::in_survey(survey)? != Found::Store {
            return Err(OpenError::NoStore { schema });
        }
        let describe = format!("SELECT version, created_in FROM {}.shredlog_store", self.quoted);
        let row = only(connections.read(&describe, &[]).await?)?;
        let found = column(&row, 0)?;
        if found > VERSION {
            return Err(OpenError::NewerSchema { schema, found, supported: VERSION });
        }
        // The functions name their schema, and would reach whichever store has that name now.
        let created_in: &str = column(&row, 1)?;
        if created_in != schema {
            let cause = format!("the schema {schema:?} was renamed; rename it to {created_in:?}");
            return Err(BackendError::refused(cause).into());
        }
        Ok(())
    }

    /// Creates the store in one transaction, unless it is there by now.
    pub(crate) async fn create(&self, connections: &Connections) -> Result<(), BackendError> {
        let client = connections.begin(BEGIN_CREATING).await?;
        let name = [(&self.name as _, Type::TEXT)];
        let survey = connections.in_time(client.query_typed(SURVEY, &name)).await?;
        let script = match Found::in_survey(survey)? {
            Found::Nothing => format!("CREATE SCHEMA {}; {}", self.quoted, self.script()),
            Found::EmptySchema => self.script(),
            Found::Store => String::new(),
            Found::OtherTables => {
                return Err(BackendError::refused(format!(
                    "the schema {:?} holds other tables; name a new or empty one with ?schema=",
                    self.name
                )));
            }
        };
        Ok(connections.in_time(client.batch_execute(&format!("{script} COMMIT"))).await?)
    }

    /// `schema.sql` for this schema. The bodies between `$$` become ordinary string literals, which
    /// no name can end.
    fn script(&self) -> String {
        let template = include_str!("schema.sql").replace("{index_plans}", INDEX_PLANS);
        let parts = template.split("$$").map(|part| part.replace("{schema}", &self.quoted));
        let objects: String = (parts.enumerate())
            .map(|(index, part)| if index % 2 == 1 { escape_literal(&part) } else { part })
            .collect();
        let (quoted, name) = (&self.quoted, escape_literal(&self.name));
        format!("{objects} INSERT INTO {quoted}.shredlog_store VALUES ({VERSION}, {name});")
    }
}
