#![doc = include_str!("../README.md")]

mod connections;
mod connector;
mod error;
mod reply;
mod schema;
mod store;
mod tls;
mod url;
mod view;

pub use connector::{Connector, DatabaseId};
pub use deadpool_postgres;
pub use error::OpenError;
pub use store::PostgresStore;
pub use url::{is_url, without_password};
