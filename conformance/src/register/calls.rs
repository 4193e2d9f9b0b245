//! A register's calls in the short form that the cases use.

use crate::case::{Checked, Stop, ensure, expect_eq, expect_list};
use crate::context::Handle;
use crate::steps::brief;
use shredlog_keyring::{BackendError, Bytes, Entry, Register, Swap};
use shredlog_tenancy::ScopeId;

/// The scope whose ID starts with `number`, so that IDs sort as their numbers do.
pub(super) fn scope(number: u16) -> ScopeId {
    let mut bytes = [0xa0; ScopeId::LEN];
    bytes[..2].copy_from_slice(&number.to_be_bytes());
    ScopeId::from_bytes(bytes)
}

pub(super) fn swap(scope: ScopeId, expected: Option<u64>, value: impl AsRef<[u8]>) -> Swap {
    Swap { scope, expected, value: Bytes::copy_from_slice(value.as_ref()) }
}

impl Handle<dyn Register> {
    pub(super) async fn read(
        &self,
        scopes: &[ScopeId],
    ) -> Result<Vec<Option<Entry>>, BackendError> {
        let call = format!("read {}", brief(&scopes));
        self.call(call, self.backend.read(self.tenant.id, scopes)).await
    }

    pub(super) async fn list(&self, after: Option<ScopeId>) -> Result<Vec<ScopeId>, BackendError> {
        self.call(format!("list after {after:?}"), self.backend.list(self.tenant.id, after)).await
    }

    pub(super) async fn swap(&self, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError> {
        self.call(format!("swap {}", brief(&swaps)), self.backend.swap(self.tenant.id, swaps)).await
    }

    /// Every page of the list after `after`, joined.
    pub(super) async fn list_all(&self, mut after: Option<ScopeId>) -> Checked<Vec<ScopeId>> {
        let mut scopes = Vec::new();
        loop {
            let page = self.list(after).await?;
            if page.is_empty() {
                return Ok(scopes);
            }
            for scope in page {
                ensure!(Some(scope) > after, "{scope:?} is listed after {after:?}");
                after = Some(scope);
                scopes.push(scope);
            }
        }
    }

    /// Makes swaps that must all be stored.
    pub(super) async fn store(&self, swaps: Vec<Swap>) -> Checked {
        let all = vec![true; swaps.len()];
        expect_list("which swaps were stored", &self.swap(swaps).await?, &all)
    }

    pub(super) async fn expect_refusal(&self, swap: Swap) -> Checked {
        expect_list("whether the swap was stored", &self.swap(vec![swap]).await?, &[false])
    }

    /// Checks the value of an entry, and returns its version.
    pub(super) async fn expect_value(&self, scope: ScopeId, value: &[u8]) -> Checked<u64> {
        let entry = self.read(&[scope]).await?.pop().flatten();
        let entry = entry.ok_or_else(|| Stop::Failed(format!("{scope:?} has no entry")))?;
        expect_eq("the entry's value", entry.value, Bytes::copy_from_slice(value))?;
        Ok(entry.version)
    }

    pub(super) async fn values(&self, scopes: &[ScopeId]) -> Checked<Vec<Option<Bytes>>> {
        Ok(self.read(scopes).await?.into_iter().map(|entry| Some(entry?.value)).collect())
    }
}
