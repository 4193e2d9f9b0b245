//! The fixture that all broken adapters share.

use shredlog_conformance::{Backend, BoxError, Fixture, async_trait};
use shredlog_store::BackendError;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// One backend's data, its flaw, and whether it is down.
#[derive(Debug)]
pub(crate) struct Site<F, D> {
    flaw: Option<F>,
    down: AtomicBool,
    pub(crate) data: D,
}

impl<F: PartialEq, D> Site<F, D> {
    pub(crate) fn has(&self, flaw: F) -> bool {
        self.flaw == Some(flaw)
    }

    pub(crate) fn reach(&self) -> Result<(), BackendError> {
        match self.down.load(Ordering::SeqCst) {
            true => Err(BackendError::unavailable("the site is down")),
            false => Ok(()),
        }
    }
}

/// Lets racing callers into a gap that a sound adapter would not have.
pub(crate) async fn gap() {
    tokio::time::sleep(Duration::from_millis(5)).await;
}

type Open<F, D, T> = fn(Arc<Site<F, D>>) -> Arc<T>;

struct SiteFixture<F, D, T: ?Sized>(Arc<Site<F, D>>, Open<F, D, T>);

pub(crate) fn backend<F, D, T>(flaw: Option<F>, open: Open<F, D, T>) -> Backend<T>
where
    F: Copy + Send + Sync + 'static,
    D: Default + Send + Sync + 'static,
    T: ?Sized + Send + Sync + 'static,
{
    Backend::new(move || async move {
        Ok(SiteFixture(Arc::new(Site { flaw, down: false.into(), data: D::default() }), open))
    })
}

#[async_trait]
impl<F, D, T> Fixture<T> for SiteFixture<F, D, T>
where
    F: Send + Sync + 'static,
    D: Send + Sync + 'static,
    T: ?Sized + Send + Sync + 'static,
{
    async fn open(&self) -> Result<Arc<T>, BoxError> {
        Ok(self.1(self.0.clone()))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.0.down.store(down, Ordering::SeqCst);
        Ok(())
    }
}
