/// Who else may open the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Any process on this machine. A commit syncs twice.
    #[default]
    Shared,
    /// Nobody, not even to read. A commit is one write to a log beside the file, and one sync.
    Exclusive,
}

/// How a file is opened. An [`Access`] converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub(crate) access: Access,
    pub(crate) cache_len: usize,
}

impl Options {
    /// The bytes of redb's own page cache, by default 16 MiB. The system's cache stands behind it.
    /// An exclusive store also remembers up to about 8 MiB of rows.
    pub fn cache_len(self, cache_len: usize) -> Self {
        Self { cache_len, ..self }
    }
}

impl From<Access> for Options {
    fn from(access: Access) -> Self {
        Self { access, cache_len: 16 << 20 }
    }
}
