use crate::lock;
use shredlog_store::BackendError;
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

/// How a call goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It fails as unavailable, without reaching the backend.
    Unavailable,
    /// It fails as refused, without reaching the backend.
    Refused,
    /// It takes effect, and its reply is lost.
    ReplyLost,
}

#[derive(Debug, Default)]
struct State {
    calls: Vec<&'static str>,
    down: bool,
    crash: Option<(usize, Fault)>,
    next: Vec<(&'static str, Fault)>,
    pauses: Vec<(&'static str, oneshot::Sender<()>, oneshot::Receiver<()>)>,
}

/// Counts, fails and pauses the calls to the backends that it wraps. Clones share one state.
///
/// A call is named by its method, as in `commit`, `get`, `wrap`, `destroy` or `swap`.
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Mutex<State>>);

impl Faults {
    /// No faults yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts or ends an outage, in which every call fails as unavailable.
    pub fn set_down(&self, down: bool) {
        let mut state = lock(&self.0);
        (state.down, state.crash) = (down, None);
    }

    /// Fails the next call of this name, once.
    pub fn fail_next(&self, call: &'static str, fault: Fault) {
        lock(&self.0).next.push((call, fault));
    }

    /// Lets `calls` more calls through, fails the next with `fault`, and then stays down. To the
    /// backends this looks like the caller's crash.
    pub fn crash_after(&self, calls: usize, fault: Fault) {
        let mut state = lock(&self.0);
        state.crash = Some((state.calls.len() + calls, fault));
    }

    /// Whether an outage or a crash is in force.
    pub fn is_down(&self) -> bool {
        lock(&self.0).down
    }

    /// Holds the next call of this name, before it reaches the backend, until the pause is dropped.
    pub fn pause_next(&self, call: &'static str) -> Pause {
        let ((arrive, arrived), (release, released)) = (oneshot::channel(), oneshot::channel());
        lock(&self.0).pauses.push((call, arrive, released));
        Pause { arrived, _release: release }
    }

    /// The names of the calls so far, failed ones too, in order.
    pub fn calls(&self) -> Vec<&'static str> {
        lock(&self.0).calls.clone()
    }

    /// How many calls of this name there were so far.
    pub fn count(&self, call: &str) -> usize {
        lock(&self.0).calls.iter().filter(|&&name| name == call).count()
    }

    pub(crate) async fn around<T>(
        &self,
        call: &'static str,
        backend: impl Future<Output = Result<T, BackendError>>,
    ) -> Result<T, BackendError> {
        let pause = {
            let mut state = lock(&self.0);
            let found = state.pauses.iter().position(|(name, ..)| *name == call);
            found.map(|index| state.pauses.remove(index))
        };
        if let Some((_, arrive, released)) = pause {
            _ = arrive.send(());
            _ = released.await;
        }
        // As a real backend would, this gives other tasks a turn, and a chance to cancel.
        tokio::task::yield_now().await;
        match self.fault_for(call) {
            None => backend.await,
            Some(Fault::Unavailable) => Err(BackendError::unavailable("an injected outage")),
            Some(Fault::Refused) => Err(BackendError::refused("an injected refusal")),
            Some(Fault::ReplyLost) => {
                backend.await?;
                Err(BackendError::outcome_unknown("an injected loss of the reply"))
            }
        }
    }

    fn fault_for(&self, call: &'static str) -> Option<Fault> {
        let mut state = lock(&self.0);
        let number = state.calls.len();
        state.calls.push(call);
        if state.down {
            return Some(Fault::Unavailable);
        }
        if let Some((_, fault)) = state.crash.take_if(|(at, _)| *at == number) {
            state.down = true;
            return Some(fault);
        }
        let index = state.next.iter().position(|(name, _)| *name == call)?;
        Some(state.next.remove(index).1)
    }
}

/// Holds one call until it is dropped.
#[derive(Debug)]
pub struct Pause {
    arrived: oneshot::Receiver<()>,
    _release: oneshot::Sender<()>,
}

impl Pause {
    /// Waits until the call has been made.
    pub async fn reached(&mut self) {
        _ = (&mut self.arrived).await;
    }
}
