//! A root key that is itself wrapped by one key of another ring, such as Vault.
//!
//! That ring is asked once, at opening, however many scopes there are.

use shredlog_keyring::{
    BackendError, KeyFailure, KeyName, KeyRing, Register, SecretKey, Swap, WrappedKey,
};
use shredlog_tenancy::{Revision, ScopeId, TenantId};

/// No tenant draws this id, so its entries are free for the key location itself.
const LOCATION: TenantId = TenantId::from_bytes([0; TenantId::LEN]);
const ENTRY: ScopeId = ScopeId::TENANT;

/// The id is random, so that two key locations on one ring share no key.
fn name(id: TenantId) -> KeyName {
    KeyName { tenant: id, scope: ENTRY, revision: Revision::FIRST }
}

/// Unwraps the root that `register` keeps. It fails as `Missing` if there is none.
pub async fn open(register: &dyn Register, ring: &dyn KeyRing) -> Result<SecretKey, KeyFailure> {
    let entry = register.read(LOCATION, &[ENTRY]).await?.pop().flatten();
    let entry = entry.ok_or(KeyFailure::Missing)?;
    let (id, wrapped) = (entry.value.split_first_chunk())
        .ok_or_else(|| BackendError::damaged("the wrapped root key is unreadable"))?;
    let wrapped = (name(TenantId::from_bytes(*id)), WrappedKey::new(wrapped.to_vec()));
    ring.unwrap(&[wrapped]).await?.pop().unwrap_or(Err(KeyFailure::Missing))
}

/// Like [`open`], after making a root if there is none. Racing calls get the same one.
pub async fn open_or_create(
    register: &dyn Register,
    ring: &dyn KeyRing,
    fresh_id: TenantId,
) -> Result<SecretKey, KeyFailure> {
    if register.read(LOCATION, &[ENTRY]).await? == [None] {
        let wrapped = ring.wrap(&[(name(fresh_id), SecretKey::random())]).await?.pop();
        let wrapped = wrapped.unwrap_or(Err(KeyFailure::Missing))?;
        let value = [fresh_id.as_bytes(), wrapped.as_bytes()].concat().into();
        register.swap(LOCATION, vec![Swap { scope: ENTRY, expected: None, value }]).await?;
    }
    open(register, ring).await
}
