//! Which objects a tenant's rows stand for. It needs no key, so that an export can copy them.

use crate::chunks::last_chunk;
use crate::leftovers::{FINISHED_PART, Leftover};
use crate::rows::BlobRow;
use shredlog_envelope::Envelope;
use shredlog_scopes::Error;
use shredlog_scopes::rows::{self, ScopeState, tag};
use shredlog_store::{ObjectId, Row, View, row};

/// The object that a row is of no use without.
#[derive(Clone, Copy, Debug)]
pub struct Backing {
    /// The object.
    pub object: ObjectId,
    /// `None` for the marker, which has one part.
    last_chunk: Option<u32>,
}

/// Why an object lacks a part that a row of some snapshot calls for.
#[derive(Clone, Debug)]
pub enum Loss {
    /// The blob was expired since. These rows now stand in place of its own.
    Expired(Vec<Row>),
    /// The blob was reclaimed since, or stored again.
    Superseded,
    /// Nothing excuses it.
    Damage,
}

impl Backing {
    /// `None` for a row that needs no object.
    pub fn of(Row { key, value }: &Row) -> Result<Option<Self>, Error> {
        Ok(match key[..] {
            [tag::OBJECT_MARKER] => {
                Some(Self { object: row::decode("the objects' marker", value)?, last_chunk: None })
            }
            [tag::BLOB, ..] => BlobRow::decode(Some(value))?.filter(|row| !row.is_reclaimed()).map(
                |BlobRow { content, .. }| Self {
                    object: content.object,
                    last_chunk: Some(last_chunk(content.size) as u32),
                },
            ),
            _ => None,
        })
    }

    /// The part that follows `part`. The first is 0.
    pub fn part_after(&self, part: u32) -> Option<u32> {
        let last = self.last_chunk.filter(|_| part != FINISHED_PART)?;
        Some(if part < last { part + 1 } else { FINISHED_PART })
    }

    /// Asks the `latest` state why `part` of `row`'s object is absent. `None` if it may be.
    pub async fn loss(
        &self,
        row: &Row,
        part: u32,
        latest: &dyn View,
    ) -> Result<Option<Loss>, Error> {
        if self.last_chunk.is_none() {
            return Err(Error::WrongObjects);
        }
        if part == FINISHED_PART {
            return Ok(None);
        }
        let key = rows::key(tag::EXPIRED_BLOB, &[&row.key[1..]]);
        Ok(Some(match &latest.get(&[row.key.clone(), key.clone()]).await?[..] {
            [Some(now), _] if *now == row.value && !is_erased(row, latest).await? => Loss::Damage,
            [_, Some(tombstone)] => Loss::Expired(vec![
                Row { key, value: tombstone.clone() },
                Row { key: Leftover::key(self.object), value: row::encode(&Leftover::Doomed) },
            ]),
            _ => Loss::Superseded,
        }))
    }
}

/// Reclaiming deletes a blob's chunks before it changes its row.
async fn is_erased(blob: &Row, latest: &dyn View) -> Result<bool, Error> {
    let stored = latest.get_one(rows::scope_key(rows::scope_in(&blob.key)?)).await?;
    let sealed = BlobRow::decode(Some(&blob.value))?.map(|it| it.sealed_key).unwrap_or_default();
    let life = ScopeState::decode(stored.as_deref())?.zip(Envelope::parse(&sealed).ok());
    Ok(life.is_some_and(|(state, sealed)| state.fence.erasure_of(sealed.revision()).is_some()))
}
