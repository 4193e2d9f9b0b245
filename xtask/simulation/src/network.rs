//! Calls on their way to a backend. None arrives until the scheduler says so.

use shredlog_store::BackendError;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

/// What a call can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Changes {
    Nothing,
    Data,
    Keys,
}

/// Hands the backend's answer to the caller, if that still waits.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

pub(crate) struct Call {
    pub(crate) process: usize,
    /// The backend, and the method.
    pub(crate) name: (&'static str, &'static str),
    pub(crate) changes: Changes,
    request: Pin<Box<dyn Future<Output = Reply> + Send>>,
    /// `None` once the caller has been told of a failure, or has crashed.
    verdict: Option<oneshot::Sender<Result<(), BackendError>>>,
}

impl Call {
    pub(crate) fn is_awaited(&self) -> bool {
        self.verdict.as_ref().is_some_and(|caller| !caller.is_closed())
    }

    /// Fails the caller. The request may still arrive.
    pub(crate) fn fail(&mut self, error: BackendError) {
        self.verdict.take().map(|caller| caller.send(Err(error)));
    }

    /// The caller never hears of it again. The request may still arrive.
    pub(crate) fn abandon(&mut self) {
        self.verdict = None;
    }

    pub(crate) async fn arrive(self) -> Reply {
        let reply = self.request.await;
        Box::new(move || {
            reply();
            self.verdict.map(|caller| caller.send(Ok(())));
        })
    }
}

/// The calls that the scheduler has not seen yet.
#[derive(Clone, Default)]
pub(crate) struct Network(Arc<Mutex<Vec<Call>>>);

impl Network {
    pub(crate) fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.0.lock().expect("no holder panics"))
    }
}

/// One process's way to the backends.
#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) network: Network,
    pub(crate) process: usize,
}

impl Line {
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        name: (&'static str, &'static str),
        changes: Changes,
        request: impl Future<Output = Result<T, BackendError>> + Send + 'static,
    ) -> Result<T, BackendError> {
        let ((answer, answered), (verdict, judged)) = (oneshot::channel(), oneshot::channel());
        let request = Box::pin(async move {
            let result = request.await;
            Box::new(move || _ = answer.send(result)) as Reply
        });
        let call = Call { process: self.process, name, changes, request, verdict: Some(verdict) };
        self.network.0.lock().expect("no holder panics").push(call);
        match judged.await {
            Ok(verdict) => verdict.and(Ok(answered))?.await.expect("it is sent first"),
            // The tasks of a crashed process stop here for good.
            Err(_) => std::future::pending().await,
        }
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Line({})", self.process)
    }
}
