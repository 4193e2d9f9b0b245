//! The one way from a request to a tenant.

use crate::input::{Incoming, Input, text_header};
use crate::problem::{Kind, Problem, Result};
use crate::service::Shared;
use axum::extract::Request;
use shredlog::access::{Admission, Grant};
use shredlog::{Actor, Tenant, TenantName};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

pub(crate) const TENANT_HEADER: &str = "shredlog-tenant";
pub(crate) const REASON_HEADER: &str = "shredlog-reason";

/// What a request keeps until its reply is sent: a place among the reads or the transfers, or else its
/// body's share of memory.
pub(crate) type Turn = Option<OwnedSemaphorePermit>;

/// How a route's work is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// One commit, which checks by itself that the tenant is live.
    Append,
    /// It changes something in several steps, and goes on if the client hangs up.
    Act,
    /// It changes nothing, and takes a turn among the reads.
    Read,
    /// It takes a turn among the blobs.
    Transfer,
    /// It also runs while the whole tenant's erasure waits for its copies.
    Follow,
}

/// An admitted request. A handler gets nothing else, and only [`Session::begin`] makes one.
pub(crate) struct Session {
    pub(crate) tenant: Tenant,
    admission: Admission,
    shared: Arc<Shared>,
    turn: Mutex<Turn>,
    _memory: Option<OwnedSemaphorePermit>,
}

impl Session {
    /// No byte of the body is read before the caller is admitted, and no tenant is opened before the
    /// body is understood.
    pub(crate) async fn begin<I: Input>(
        shared: &Arc<Shared>,
        (grant, work): (Grant, Work),
        request: Request,
    ) -> Result<(Self, I)> {
        let (head, body) = request.into_parts();
        let caller = shared.authenticator.authenticate(&head).await?.ok_or_else(|| {
            Problem::new(
                Kind::Unauthenticated,
                "the credential is missing, unknown, expired or revoked",
            )
        })?;
        let tenant = text_header(&head.headers, TENANT_HEADER)?.map(|it| TenantName::new(&it));
        let reason = text_header(&head.headers, REASON_HEADER)?;
        let admission = caller.admit(
            grant,
            tenant.transpose().map_err(Problem::invalid)?,
            reason.as_deref(),
        )?;
        if head.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(Problem::invalid("no route takes a query, so that no name is in a URL"));
        }

        let mut incoming = Incoming { shared, head, body, memory: None };
        let input = I::read(&mut incoming).await?;
        let turn = match work {
            Work::Read => take_turn(shared, &shared.reads).await?,
            Work::Transfer => take_turn(shared, &shared.transfers).await?,
            Work::Append | Work::Act | Work::Follow => incoming.memory.take(),
        };
        let tenant = match work {
            Work::Append => shared.tenants.enter_to_append(&admission).await?,
            Work::Follow => shared.tenants.enter_to_follow(&admission).await?,
            _ => shared.tenants.enter(&admission).await?,
        };
        let (shared, turn) = (shared.clone(), Mutex::new(turn));
        Ok((Self { tenant, admission, shared, turn, _memory: incoming.memory }, input))
    }

    pub(crate) fn actor(&self) -> Actor {
        self.admission.caller().actor.clone()
    }

    pub(crate) fn grants(&self) -> shredlog::access::Grants {
        self.admission.caller().grants
    }

    /// The instance's metrics, which name no tenant.
    pub(crate) async fn metrics(&self) -> String {
        self.shared.metrics.render(&self.shared.tenants).await
    }

    /// Lets a read wait without its turn. It says whether to go on, which it must not at shutdown.
    pub(crate) async fn idle(&self, duration: Duration) -> Result<bool> {
        self.swap_turn(None);
        let is_stopping = timeout(duration, self.shared.stopping.cancelled()).await.is_ok();
        if !is_stopping {
            self.swap_turn(take_turn(&self.shared, &self.shared.reads).await?);
        }
        Ok(!is_stopping)
    }

    pub(crate) fn swap_turn(&self, turn: Turn) -> Turn {
        std::mem::replace(&mut self.turn.lock().unwrap_or_else(PoisonError::into_inner), turn)
    }
}

async fn take_turn(shared: &Shared, turns: &Arc<Semaphore>) -> Result<Turn> {
    let turn = timeout(shared.limits.timeout, turns.clone().acquire_owned()).await;
    turn.ok().and_then(std::result::Result::ok).map(Some).ok_or_else(Problem::busy)
}
