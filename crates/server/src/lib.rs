#![doc = include_str!("../README.md")]

mod api;
mod auth;
mod input;
mod limits;
mod listen;
mod metrics;
mod openapi;
mod problem;
mod reply;
mod routes;
mod service;
mod session;
mod wire;

pub use auth::Authenticator;
pub use axum;
pub use limits::Limits;
pub use listen::{Listener, Transport};
pub use service::{Service, ServiceBuilder, openapi};
pub use shredlog::adapter::async_trait;
