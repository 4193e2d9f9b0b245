use crate::{BodyKind, Error, Head, Problem, Record};
use foldhash::HashMap;
use shredlog_store::{Key, Txn};
use std::collections::hash_map::Entry;

/// Records of another journal, to be appended byte for byte.
#[derive(Debug)]
pub struct Copies(Vec<Record>);

impl Copies {
    /// Checks each record against its hash.
    pub fn new(records: Vec<Record>) -> Result<Self, Error> {
        records.iter().try_for_each(Record::check_hash)?;
        Ok(Self(records))
    }

    /// The rows that [`stage`](Self::stage) reads.
    pub fn rows(&self) -> Vec<Key> {
        self.0.iter().map(|record| Head::key(record.stream())).collect()
    }

    /// Adds the records to a transaction. It fails unless each continues its stream's chain there.
    pub fn stage(&self, txn: &mut Txn) -> Result<(), Error> {
        let mut heads = HashMap::default();
        for record in &self.0 {
            let head = match heads.entry(record.stream()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(Head::from_stamped(txn.get_stamped(&Head::key(record.stream())))?)
                }
            };
            if head.version() == 0 && record.kind() == BodyKind::FORK {
                *head = Head::forking(record.seq(), *record.previous_hash());
            }
            if (head.version() + 1, head.hash()) != (record.seq(), record.previous_hash()) {
                return Err(Error::Damaged(record.finding(Problem::OutOfOrder)));
            }
            head.advance(txn.push(record.to_entry().value), *record.hash());
        }
        heads.into_iter().for_each(|(stream, head)| head.save(stream, Head::key(stream), txn));
        Ok(())
    }
}
