//! What the kit tells its user, and what it counts as a pass.

use shredlog_conformance::{Backend, BoxError, Fixture, Report, Suite, Verdict, async_trait};
use shredlog_store::{Bytes, Store};
use shredlog_tenancy::TenantName;
use shredlog_testkit::MemoryStore;
use std::sync::Arc;
use std::time::Duration;

/// Opens each handle with a function.
struct Opens<F>(F);

#[async_trait]
impl<F: Fn() -> MemoryStore + Send + Sync + 'static> Fixture<dyn Store> for Opens<F> {
    async fn open(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(self.0()))
    }
}

fn opening(open: impl Fn() -> MemoryStore + Clone + Send + Sync + 'static) -> Backend<dyn Store> {
    Backend::new(move || std::future::ready(Ok(Opens(open.clone()))))
}

fn sound() -> Backend<dyn Store> {
    let store = MemoryStore::new();
    opening(move || store.clone())
}

fn absent() -> Backend<dyn Store> {
    Backend::new(|| async { Err::<Opens<fn() -> MemoryStore>, _>("no server is listening".into()) })
}

fn mixed_report() -> Report {
    let suite = Suite::new().store("sound", sound()).store("forgetful", opening(MemoryStore::new));
    suite.store("absent", absent()).run(|name| name.ends_with("reopen") || name.ends_with("outage"))
}

fn verdicts(report: &Report) -> Vec<Verdict> {
    report.results.iter().map(|result| result.verdict).collect()
}

#[test]
fn cnf_1_a_failure_names_its_clause_and_shows_the_steps() {
    insta::assert_snapshot!(mixed_report());
}

#[test]
fn the_json_report() {
    insta::assert_snapshot!(mixed_report().to_json());
}

#[test]
fn cnf_1_other_tenants_are_left_alone() {
    let (store, tenant) = (MemoryStore::new(), TenantName::new("conformance").unwrap());
    let key = Bytes::from("k");
    store.tamper(&tenant, |rows, _| rows.insert(key.clone(), "a user's row".into()));

    let backend = opening({
        let store = store.clone();
        move || store.clone()
    });
    let suite = Suite::new().store("s", backend.clone()).ring("s", backend.as_ring());
    let report = suite.register("s", backend.as_register()).run(|name| !name.contains("limits"));
    assert!(report.passed(), "{report}");

    let sizes = |tenant| store.tamper(tenant, |rows, feed| (rows.len(), feed.len()));
    assert_eq!((sizes(&tenant), sizes(&TenantName::system())), ((1, 0), (0, 0)));
    assert_eq!(store.tamper(&tenant, |rows, _| rows[&key].clone()), "a user's row");
}

#[test]
fn cnf_2_a_backend_that_did_not_start_has_failed() {
    let report = Suite::new().store("absent", absent()).run(|name| name.ends_with("unwritten"));
    assert_eq!(verdicts(&report), [Verdict::NotStarted]);
    assert!(!report.passed());
}

#[test]
fn cnf_2_a_backend_that_ran_no_case_has_failed() {
    let suite = Suite::new().store("a", sound()).store("b", sound());
    assert!(suite.run(|name| name.ends_with("unwritten")).passed());
    assert!(!suite.run(|_| false).passed());

    let report = suite.run(|name| ["a::store.unwritten", "b::store.outage"].contains(&name));
    assert_eq!(verdicts(&report), [Verdict::Passed, Verdict::Skipped]);
    assert!(!report.passed());
}

#[test]
fn a_backend_that_blocks_its_thread_times_out() {
    let stuck = opening(|| {
        loop {
            std::thread::park();
        }
    });
    let suite = Suite::new().store("stuck", stuck).time_limit(Duration::from_millis(100));
    assert_eq!(verdicts(&suite.run(|name| name.ends_with("unwritten"))), [Verdict::TimedOut]);
}

#[test]
fn a_panic_fails_one_case() {
    let suite = Suite::new().store("panics", opening(|| panic!("a bug"))).store("sound", sound());
    let report = suite.run(|name| name.ends_with("unwritten"));
    assert_eq!(verdicts(&report), [Verdict::Failed, Verdict::Passed]);
    assert!(report.to_string().contains("a bug"), "{report}");
}
