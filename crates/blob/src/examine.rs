use crate::rows::{BlobRow, Tombstone};
use crate::{BlobAddress, Blobs};
use shredlog_scopes::rows::{scope_in, tag};
use shredlog_scopes::{Error, Examined};
use shredlog_store::Row;
use shredlog_store::row::FormatError;

impl Blobs {
    /// Reads the whole blob, or the tombstone, that `row` is.
    #[doc(hidden)]
    pub async fn examine(&self, Row { key, value }: &Row) -> Examined {
        let mut sealed = Vec::new();
        let opened = async {
            if key[0] == tag::EXPIRED_BLOB {
                return Tombstone::check_absent(self.scopes.naming(), key, Some(value));
            }
            sealed = BlobRow::decode(Some(value))?.map(|row| row.sealed_key).unwrap_or_default();
            let address = key.last_chunk().ok_or(FormatError::Unreadable("a blob's key"))?;
            let owner = self.scopes.located(&[scope_in(key)?]).await?.remove(0);
            let mut reader = self.get_located(owner, BlobAddress::from_bytes(*address)).await?;
            while reader.next_chunk().await?.is_some() {}
            Ok::<(), Error>(())
        };
        let opened = opened.await;
        Examined::new(scope_in(key).ok(), &sealed, opened)
    }
}
