//! The service, over backends in memory.

mod connections;
mod credentials;
mod isolation;
mod quotas;
mod routes;
mod support;
