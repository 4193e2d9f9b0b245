//! Reading through the library, and judging what comes back.

use crate::facts::{Checked, Facts, Form, Invariant, Lives, Moment, Seal, require};
use crate::script::Who;
use crate::site::{Cast, Person};
use shredlog::{Error, ErrorKind, Personal, Tenant};

pub(crate) const VALUE_KEY: &str = "status";

/// All of one scope's data that opened.
#[derive(Debug, Default)]
pub(crate) struct Found {
    /// The numbers of the records, and of the other scopes' fields in them.
    records: Vec<u64>,
    fields: Vec<u64>,
    /// The version and the number of the value, and of each that was kept.
    values: Vec<(u64, u64)>,
}

impl Found {
    pub(crate) fn add(&mut self, payload: &[u8]) {
        let json: serde_json::Value = serde_json::from_slice(payload).unwrap_or_default();
        self.records.extend(json["number"].as_u64());
        self.fields.extend(json["party"]["number"].as_u64());
    }
}

pub(crate) async fn read(tenant: &Tenant, person: &Person) -> Result<Found, Error> {
    let mut found = Found::default();
    for record in person.stream(tenant).read().tolerant().to_vec().await? {
        record.data.get().iter().for_each(|payload| found.add(payload));
    }
    let values = tenant.values(&person.scope);
    let present = match values.get(VALUE_KEY).await {
        Err(Error::Erased(_)) => None,
        value => value?,
    };
    let mut kept = Vec::new();
    if present.as_ref().is_some_and(|value| value.version > 1) {
        kept = values.kept().await?.next_page().await?;
    }
    for value in present.iter().chain(kept.iter().filter_map(Personal::get)) {
        found.values.extend(serde_json::from_slice(&value.data).map(|it| (value.version, it)));
    }
    Ok(found)
}

/// What held when a read began.
#[derive(Clone, Copy)]
pub(crate) struct Began {
    at: Moment,
    gone: Lives,
}

impl Facts {
    pub(crate) fn begin_read(&mut self) -> Began {
        Began { at: self.tick(), gone: self.gone }
    }

    /// Only an outage, a key that a restore lost, or the tenant's erasure may fail a read.
    pub(crate) fn check_read(
        &self,
        who: Who,
        began: Began,
        found: &Result<Found, Error>,
        cast: &Cast,
    ) -> Checked {
        match found {
            Ok(found) => {
                self.check_hidden(began.gone, found).and(self.check_shown(who, began, found))
            }
            Err(error) if error.kind() == ErrorKind::Backend => Ok(()),
            Err(Error::Erased(_)) if self.ledger.is_tenant_erased => Ok(()),
            Err(Error::KeyMissing { scope })
                if cast.who(*scope).is_some_and(|who| self.lacks_keys[who]) =>
            {
                Ok(())
            }
            Err(error) => Err(Invariant::NothingIsLost.broken(cast.plain(error))),
        }
    }

    pub(crate) fn check_hidden(&self, gone: Lives, found: &Found) -> Checked {
        let is_gone = |seal: Seal| gone[seal.who] >= seal.latest;
        for write in &self.writes {
            let number = write.number;
            let is_shown =
                found.records.contains(&number) || found.values.iter().any(|it| it.1 == number);
            let leaks = (is_shown && is_gone(write.owner))
                || (found.fields.contains(&number) && write.party.is_some_and(is_gone));
            require!(!leaks, ErasedStaysErased, "write {number} was read after its erasure");
        }
        Ok(())
    }

    fn check_shown(&self, who: Who, began: Began, found: &Found) -> Checked {
        let own = || self.writes.iter().filter(|it| it.owner.who == who && it.at < began.at);
        for write in own().filter(|write| self.must_open(write.owner)) {
            let number = write.number;
            let Form::Value { version, .. } = write.form else {
                let is_whole = found.records.contains(&number)
                    && write
                        .party
                        .is_none_or(|it| !self.must_open(it) || found.fields.contains(&number));
                require!(is_whole, NothingIsLost, "write {number} cannot be read");
                continue;
            };
            if !found.values.contains(&(version, number)) {
                let is_replaced = found.values.first().is_some_and(|now| now.0 > version);
                require!(is_replaced, NothingIsLost, "value {number} cannot be read");
                let next = Form::Value { version: version + 1, was_under_hold: true };
                let is_held = own().any(|write| write.form == next);
                require!(!is_held, HoldsBind, "value {number} was overwritten under a hold");
            }
        }
        Ok(())
    }
}
