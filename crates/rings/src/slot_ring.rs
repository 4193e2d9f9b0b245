use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, Mark, SealedKey, SecretKey, Slot, Slots,
    WrappedKey, async_trait,
};
use shredlog_tenancy::TenantId;
use std::sync::Arc;

/// The number of the root key. Each slot records which root it is encrypted under.
const ROOT_NUMBER: u32 = 1;

/// A ring whose wrapping keys are random, and kept in [`Slots`] under a root key.
#[derive(Debug)]
pub struct SlotRing {
    slots: Arc<dyn Slots>,
    root: SecretKey,
}

impl SlotRing {
    /// A ring over `slots`. With the wrong `root`, every key fails as a mismatch.
    pub fn new(slots: Arc<dyn Slots>, root: SecretKey) -> Self {
        Self { slots, root: root.derive("shredlog/v1/slots") }
    }

    fn fresh_key(&self, name: &KeyName) -> SealedKey {
        let wrapped = self.root.wrap(&SecretKey::random(), &name.to_bytes());
        let sealed = [&ROOT_NUMBER.to_be_bytes()[..], &wrapped].concat();
        SealedKey(sealed.try_into().expect("a number and a wrapped key"))
    }

    fn wrapping_key(&self, name: &KeyName, slot: Option<&Slot>) -> Result<SecretKey, KeyFailure> {
        let Some(Slot::Key(SealedKey(sealed))) = slot else { return Err(KeyFailure::Missing) };
        sealed
            .strip_prefix(&ROOT_NUMBER.to_be_bytes())
            .and_then(|wrapped| self.root.unwrap(wrapped, &name.to_bytes()))
            .ok_or(KeyFailure::Mismatch)
    }
}

#[async_trait]
impl KeyRing for SlotRing {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError> {
        let fresh: Vec<_> = keys.iter().map(|(name, _)| (*name, self.fresh_key(name))).collect();
        let slots = self.slots.fill(&fresh).await?;
        let wrap = |((name, data_key), slot): (&(KeyName, SecretKey), &Slot)| {
            let wrapping_key = self.wrapping_key(name, Some(slot))?;
            Ok(WrappedKey::new(wrapping_key.wrap(data_key, &name.to_bytes())))
        };
        Ok(keys.iter().zip(&slots).map(wrap).collect())
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError> {
        let names: Vec<KeyName> = keys.iter().map(|(name, _)| *name).collect();
        let slots = self.slots.read(&names).await?;
        let unwrap = |((name, wrapped), slot): (&(KeyName, WrappedKey), &Option<Slot>)| {
            let wrapping_key = self.wrapping_key(name, slot.as_ref())?;
            wrapping_key.unwrap(wrapped.as_bytes(), &name.to_bytes()).ok_or(KeyFailure::Mismatch)
        };
        Ok(keys.iter().zip(&slots).map(unwrap).collect())
    }

    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError> {
        self.slots.destroy(names).await?;
        let finality = match self.slots.overwrites() {
            true => Finality::Final,
            false => Finality::OnceRootRetired(ROOT_NUMBER),
        };
        Ok(vec![Ok(finality); names.len()])
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        self.slots.applied(tenant).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.slots.set_applied(tenant, mark).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.slots.close().await
    }
}
