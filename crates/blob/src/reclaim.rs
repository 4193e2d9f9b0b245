use crate::Blobs;
use crate::rows::BlobRow;
use shredlog_envelope::Envelope;
use shredlog_scopes::rows::{scope_in, tag};
use shredlog_scopes::{Error, Freed};
use shredlog_store::{KeyRange, Row, row};

impl Blobs {
    /// Deletes the chunks of every erased blob. Its row stays, so that it still reads as erased.
    pub async fn reclaim(&self) -> Result<Freed, Error> {
        let (mut range, mut freed) = (KeyRange::prefix(&[tag::BLOB]), Freed::default());
        while let rows @ [_, ..] = &self.scopes.view().next_page(&mut range).await?[..] {
            let dead = self.scopes.dead_lives(rows.iter().flat_map(|it| scope_in(&it.key))).await?;
            let mut emptied = Vec::new();
            for Row { key, value } in rows {
                // A row that is damaged is left for the drill to find.
                let Ok(Some(blob)) = BlobRow::decode(Some(value)) else { continue };
                let Ok(sealed) = Envelope::parse(&blob.sealed_key) else { continue };
                if !blob.is_reclaimed()
                    && scope_in(key) == Ok(sealed.scope())
                    && dead.has(sealed.scope(), sealed.revision())
                {
                    self.shelf.delete(&self.scopes, blob.content.object).await?;
                    freed.add(blob.content.size);
                    emptied.push((key.clone(), row::encode(&blob.reclaimed())));
                }
            }
            let commit = self.scopes.journal().committer().transact(Vec::new(), move |txn| {
                emptied.iter().for_each(|(key, value)| txn.put(key.clone(), value.clone()));
                Ok::<(), Error>(())
            });
            commit.await?;
        }
        Ok(freed)
    }
}
