use crate::lock;
use shredlog_tenancy::{Clock, Timestamp};
use std::sync::Mutex;
use std::time::Duration;

/// A clock that moves only when told to.
#[derive(Debug)]
pub struct ManualClock(Mutex<Timestamp>);

impl ManualClock {
    /// Sets the time.
    pub fn set(&self, now: Timestamp) {
        *lock(&self.0) = now;
    }

    /// Moves the time forward.
    pub fn advance(&self, by: Duration) {
        *lock(&self.0) += by;
    }
}

impl Default for ManualClock {
    /// Starts at 2030-01-01T00:00:00Z.
    fn default() -> Self {
        Self(Mutex::new(Timestamp::from_second(1_893_456_000).expect("the date is in range")))
    }
}

impl Clock for ManualClock {
    fn now_precise(&self) -> Timestamp {
        *lock(&self.0)
    }
}
