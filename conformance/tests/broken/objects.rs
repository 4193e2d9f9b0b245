//! Objects with one flaw at a time.

use crate::Proofs;
use crate::site::{self, Site};
use Flaw::*;
use shredlog_conformance::Suite;
use shredlog_store::{BackendError, Bytes, ObjectName, Objects, async_trait};
use shredlog_tenancy::TenantId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    AbsentIsEmpty,
    CutsLongParts,
    KeepsTheLastPartAlone,
    AppendsToParts,
    DeletesOnePage,
    FailsOnAbsentObjects,
    IgnoresTheTenant,
    KeepsPartsInTheHandle,
    OutageIsAbsence,
}

pub(crate) const PROOFS: Proofs<Flaw> = &[
    (AbsentIsEmpty, &["objects.unwritten"]),
    (CutsLongParts, &["objects.write.sizes"]),
    (KeepsTheLastPartAlone, &["objects.write.race"]),
    (AppendsToParts, &["objects.write.again"]),
    (DeletesOnePage, &["objects.delete.all"]),
    (FailsOnAbsentObjects, &["objects.delete.twice"]),
    (IgnoresTheTenant, &["objects.delete.others", "objects.clear"]),
    (KeepsPartsInTheHandle, &["objects.reopen"]),
    (OutageIsAbsence, &["objects.outage"]),
];

pub(crate) fn suite(flaw: Option<Flaw>) -> Suite {
    let open = |site| Arc::new(BrokenObjects { site, own: Mutex::default() }) as Arc<dyn Objects>;
    Suite::new().objects("broken", site::backend(flaw, open))
}

type Parts = BTreeMap<ObjectName, BTreeMap<u32, Vec<u8>>>;

#[derive(Debug)]
struct BrokenObjects {
    site: Arc<Site<Flaw, Mutex<Parts>>>,
    own: Mutex<Parts>,
}

impl BrokenObjects {
    fn all(&self) -> MutexGuard<'_, Parts> {
        if self.site.has(KeepsPartsInTheHandle) { &self.own } else { &self.site.data }
            .lock()
            .unwrap()
    }

    fn stored(&self, name: ObjectName) -> ObjectName {
        let nobody = TenantId::from_bytes([0; TenantId::LEN]);
        if self.site.has(IgnoresTheTenant) { ObjectName { tenant: nobody, ..name } } else { name }
    }
}

#[async_trait]
impl Objects for BrokenObjects {
    async fn write(
        &self,
        object: ObjectName,
        part: u32,
        mut bytes: Bytes,
    ) -> Result<(), BackendError> {
        self.site.reach()?;
        let mut all = self.all();
        let parts = all.entry(self.stored(object)).or_default();
        if self.site.has(CutsLongParts) {
            bytes.truncate(1 << 20);
        }
        parts.retain(|&number, _| match number == part {
            true => self.site.has(AppendsToParts),
            false => !self.site.has(KeepsTheLastPartAlone),
        });
        parts.entry(part).or_default().extend_from_slice(&bytes);
        Ok(())
    }

    async fn read(&self, object: ObjectName, part: u32) -> Result<Option<Bytes>, BackendError> {
        if self.site.has(OutageIsAbsence) && self.site.reach().is_err() {
            return Ok(None);
        }
        self.site.reach()?;
        let found =
            self.all().get(&self.stored(object)).and_then(|parts| parts.get(&part).cloned());
        Ok(found.or(self.site.has(AbsentIsEmpty).then(Vec::new)).map(Bytes::from))
    }

    async fn clear(&self, tenant: TenantId) -> Result<(), BackendError> {
        self.site.reach()?;
        self.all().retain(|name, _| name.tenant != tenant);
        Ok(())
    }

    async fn delete(&self, object: ObjectName) -> Result<(), BackendError> {
        self.site.reach()?;
        let mut all = self.all();
        match all.remove(&self.stored(object)) {
            None if self.site.has(FailsOnAbsentObjects) => {
                return Err(BackendError::refused("404"));
            }
            Some(parts) if self.site.has(DeletesOnePage) => {
                all.insert(object, parts.into_iter().skip(1000).collect());
            }
            _ => {}
        }
        Ok(())
    }
}
