//! Metrics for Prometheus. No label holds a tenant's name or a scope's.

use axum::http::StatusCode;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use shredlog::access::{Backlog, Placement};
use std::time::Duration;
use tokio::sync::Mutex;

pub(crate) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    route: &'static str,
    status: u16,
}

type Route = [(&'static str, &'static str); 1];
type ByDatabase = Family<[(&'static str, String); 1], Gauge>;

/// What each database is asked at each scrape.
type Reading = (&'static str, &'static str, fn(&Backlog) -> u64);
const READINGS: [Reading; 4] = [
    ("erasures_owed", "Erasures that are decided and not complete", |it| it.owed),
    ("erasures_deferred", "Erasures that are asked for and have not run", |it| it.deferred),
    ("erasures_overdue", "Deferred erasures that nothing stops any more", |it| it.overdue),
    ("tenants_unread", "Tenants that could not be read, and are in no count", |it| it.unread),
];

#[derive(Debug)]
pub(crate) struct Metrics {
    requests: Family<Answer, Counter>,
    durations: Family<Route, Histogram, fn() -> Histogram>,
    /// Held through a scrape, so that only one at a time walks the tenants.
    scraping: Mutex<()>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 3.0, 10));
        let durations = Family::new_with_constructor(histogram);
        Self { requests: Family::default(), durations, scraping: Mutex::new(()) }
    }

    pub(crate) fn observe(&self, route: &'static str, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&Answer { route, status: status.as_u16() }).inc();
        self.durations.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    /// A database that does not answer has no counts, rather than counts of zero.
    pub(crate) async fn render(&self, tenants: &Placement) -> String {
        let _alone = self.scraping.lock().await;
        let (up, gauges) = (ByDatabase::default(), READINGS.map(|_| ByDatabase::default()));
        for database in tenants.databases() {
            let (label, backlog) =
                ([("database", database.name.clone())], database.backlog().await);
            up.get_or_create(&label).set(backlog.is_ok().into());
            let Ok(backlog) = backlog else { continue };
            for (gauge, (.., read)) in gauges.iter().zip(READINGS) {
                gauge.get_or_create(&label).set(read(&backlog).cast_signed());
            }
        }

        let mut registry = Registry::with_prefix("shredlog");
        registry.register("http_requests", "Requests that were answered", self.requests.clone());
        let help = "The time until the answer's first byte";
        registry.register("http_request_duration_seconds", help, self.durations.clone());
        registry.register("database_up", "Whether the database answers", up);
        for (gauge, (name, help, _)) in gauges.into_iter().zip(READINGS) {
            registry.register(name, help, gauge);
        }
        let mut out = String::new();
        text::encode(&mut out, &registry).expect("a string takes any text");
        out
    }
}
