use std::time::Duration;

/// What bounds one instance's memory, and how long it waits for a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Open connections of a [`Listener`](crate::Listener). Further ones wait to be accepted.
    pub connections: usize,
    /// Pages and lists that are being read or sent. Each takes about 2 MiB.
    pub reads: usize,
    /// Blobs that are going in or out. Each takes about 6 MiB.
    pub transfers: usize,
    /// How long a client may stall or idle, and how long a request waits for its turn.
    pub timeout: Duration,
}

impl Limits {
    /// The longest JSON body, in bytes.
    pub const BODY_LEN: usize = 4 << 20;
    /// The most bytes of JSON bodies that are in progress, with an allowance for each record.
    pub const BODIES_LEN: usize = 24 << 20;
    /// The longest request line and headers, in bytes.
    pub const HEAD_LEN: usize = 32 << 10;
    /// The most records, values or scopes in one request.
    pub const ITEMS: usize = 10_000;
    /// A body must come at least this fast on average, in bytes a second.
    pub const MIN_RATE: u32 = 16 << 10;
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 1000, reads: 24, transfers: 8, timeout: Duration::from_secs(10) }
    }
}
