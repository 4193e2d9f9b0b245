use crate::Vault;
use crate::client::{BATCH_WIDTH, each};
use futures_util::future::try_join_all;
use shredlog_keyring::{BackendError, BackendErrorKind, Entry, Register, Swap, async_trait};
use shredlog_tenancy::{ScopeId, TenantId};

const LARGEST_ENTRY: usize = 256 << 10;
/// The most scopes in one answer of `list`.
const PAGE: usize = 1000;

/// A register in Vault's KV version 2 engine.
///
/// Vault lists only whole folders, so a tenant's entries are spread over up to 256 of them, by the
/// first byte of the scope's id.
#[derive(Clone, Debug)]
pub struct VaultRegister(Vault);

/// The first byte of a scope's id.
type Shard = u8;

fn shard_of(scope: &ScopeId) -> Shard {
    scope.as_bytes()[0]
}

fn folder(tenant: TenantId, shard: Shard) -> String {
    format!("{tenant}/scopes/{shard:02x}")
}

fn path(tenant: TenantId, scope: &ScopeId) -> String {
    format!("{}/{scope}", folder(tenant, shard_of(scope)))
}

/// Parses and sorts a listing of `folder`.
fn sorted<T: Ord>(
    folder: &str,
    names: &[String],
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, BackendError> {
    let parsed: Option<Vec<T>> = names.iter().map(|name| parse(name)).collect();
    let mut parsed = parsed.ok_or_else(|| {
        BackendError::damaged(format_args!("{folder} in Vault has an entry that is not shredlog's"))
    })?;
    parsed.sort_unstable();
    Ok(parsed)
}

impl VaultRegister {
    pub(crate) fn new(vault: Vault) -> Self {
        Self(vault)
    }

    async fn shards(&self, tenant: TenantId) -> Result<Vec<Shard>, BackendError> {
        let folder = format!("{tenant}/scopes");
        let names = self.0.kv().list(&folder).await?;
        sorted(&folder, &names, |name| Shard::from_str_radix(name.strip_suffix('/')?, 16).ok())
    }

    async fn scopes(&self, tenant: TenantId, shard: Shard) -> Result<Vec<ScopeId>, BackendError> {
        let folder = folder(tenant, shard);
        let names = self.0.kv().list(&folder).await?;
        sorted(&folder, &names, |name| name.parse().ok().filter(|scope| shard_of(scope) == shard))
    }
}

#[async_trait]
impl Register for VaultRegister {
    async fn read(
        &self,
        tenant: TenantId,
        scopes: &[ScopeId],
    ) -> Result<Vec<Option<Entry>>, BackendError> {
        let kv = &self.0.kv();
        let read = |scope| async move { kv.read(&path(tenant, scope)).await };
        each(scopes, read).await.into_iter().collect()
    }

    async fn list(
        &self,
        tenant: TenantId,
        after: Option<ScopeId>,
    ) -> Result<Vec<ScopeId>, BackendError> {
        let mut shards = self.shards(tenant).await?;
        shards.retain(|&shard| Some(shard) >= after.as_ref().map(shard_of));
        // One folder can fill a page, so more are listed at once only as they prove small.
        let (mut rest, mut width, mut page) = (&shards[..], 1, Vec::new());
        while !rest.is_empty() && page.len() < PAGE {
            let (wave, later) = rest.split_at(width.min(rest.len()));
            for scopes in try_join_all(wave.iter().map(|&shard| self.scopes(tenant, shard))).await?
            {
                page.extend(scopes.into_iter().filter(|&scope| Some(scope) > after));
            }
            (rest, width) = (later, BATCH_WIDTH.min(width * 2));
        }
        page.truncate(PAGE);
        Ok(page)
    }

    async fn swap(&self, tenant: TenantId, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError> {
        if swaps.iter().any(|swap| swap.value.len() > LARGEST_ENTRY) {
            let limit = LARGEST_ENTRY >> 10;
            return Err(BackendError::refused(format_args!(
                "a register entry is over {limit} KiB"
            )));
        }
        let kv = &self.0.kv();
        let stored = each(&swaps, |Swap { scope, expected, value }| async move {
            kv.swap(&path(tenant, scope), *expected, value).await
        })
        .await;
        // The other kinds of error promise that nothing was changed.
        let changed = stored.iter().any(|stored| match stored {
            Ok(stored) => *stored,
            Err(error) => error.kind() == BackendErrorKind::OutcomeUnknown,
        });
        let stored = stored.into_iter().collect::<Result<_, _>>();
        stored.map_err(|error| if changed { BackendError::outcome_unknown(error) } else { error })
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.disconnect();
        Ok(())
    }
}
