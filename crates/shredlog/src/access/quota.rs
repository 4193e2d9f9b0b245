//! Setting and showing a quota. Each write applies it, in its own commit.

use crate::{Error, Tenant};
use shredlog_envelope::random_bytes;
use shredlog_records::count_open_streams;
use shredlog_scopes::quota::{Meter, Quota};
use shredlog_store::{Resend, Txn, row};
use shredlog_tenancy::Timestamp;

/// A tenant's quota, and what is used of it. What has no limit is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The limits.
    pub quota: Quota,
    /// The streams that are neither closed nor erased.
    pub open_streams: u64,
    /// The bytes written in the present period.
    pub bytes: u64,
    /// When that period ends, if one runs.
    pub period_ends_at: Option<Timestamp>,
}

/// Quotas.
impl Tenant {
    /// Replaces the tenant's quota. It binds the appends and blobs of every process, and never a
    /// read, a hold or an erasure. Streams that are open already count, and so do the bytes that
    /// the present period has counted.
    pub async fn set_quota(&self, quota: Quota) -> Result<(), Error> {
        let scopes = &self.scopes;
        if quota.bytes.is_some_and(|(_, per)| per.at_least().is_zero()) {
            return Err(Error::invalid("a quota's period must be longer than nothing"));
        }
        scopes.check_writable().await?;
        let replace = move |txn: &mut Txn| {
            let mut meter = Meter::decode(txn.get(&Meter::KEY))?.unwrap_or_default();
            if meter.quota.open_streams.is_none() {
                (meter.open_streams, meter.counted_at) = (0, None);
                meter.turn = u64::from_be_bytes(random_bytes());
            }
            meter.quota = quota;
            match quota == Quota::default() {
                true => txn.delete(Meter::KEY),
                false => txn.put(Meter::KEY, row::encode(&meter)),
            }
            Ok::<(), Error>(())
        };
        scopes.journal().committer().transact_with(Resend::Once, vec![Meter::KEY], replace).await?;
        count_open_streams(scopes).await
    }

    /// The tenant's quota, and what is used of it.
    pub async fn usage(&self) -> Result<Usage, Error> {
        let scopes = &self.scopes;
        if !scopes.needs_reconciling() {
            count_open_streams(scopes).await?;
        }
        let meter = scopes.meter().await?.unwrap_or_default();
        let (bytes, period_ends_at) = meter.written(scopes.now()).unzip();
        Ok(Usage {
            quota: meter.quota,
            open_streams: meter.quota.open_streams.map_or(0, |_| meter.open_streams.unsigned_abs()),
            bytes: bytes.unwrap_or(0),
            period_ends_at,
        })
    }
}
