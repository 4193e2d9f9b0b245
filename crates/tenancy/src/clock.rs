use jiff::Timestamp;
use std::fmt::Debug;

/// The source of every time that shredlog records or compares.
pub trait Clock: Debug + Send + Sync + 'static {
    /// The present instant, at any precision.
    fn now_precise(&self) -> Timestamp;

    /// The present instant in whole microseconds, the precision of every stored time.
    fn now(&self) -> Timestamp {
        Timestamp::from_microsecond(self.now_precise().as_microsecond())
            .expect("truncating a timestamp keeps it in range")
    }
}

/// The operating system's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now_precise(&self) -> Timestamp {
        Timestamp::now()
    }
}
