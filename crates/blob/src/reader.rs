use crate::chunks::{CHUNK_LEN, ChunkCipher, IN_FLIGHT, last_chunk};
use crate::rows::{BlobRow, Content, Slot, Tombstone};
use crate::{BlobAddress, Blobs};
use shredlog_envelope::{Envelope, EnvelopeError, Place, SecretKey};
use shredlog_scopes::{Error, Located};
use shredlog_store::{BackendError, Bytes};
use shredlog_tenancy::{Revision, Scope, ScopeId};
use std::collections::VecDeque;
use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::JoinHandle;
use zeroize::Zeroizing;

/// Reads a blob in bounded memory. No byte is given out before it is authenticated.
#[must_use = "a reader reads nothing until it is asked"]
pub struct BlobReader {
    blobs: Blobs,
    slot: Slot,
    life: (ScopeId, Revision),
    content: Content,
    cipher: Arc<ChunkCipher>,
    /// The bytes that are yet to be given out.
    rest: Range<u64>,
    /// The chunks from the one that `rest` starts in.
    ahead: VecDeque<JoinHandle<Result<Vec<u8>, Error>>>,
}

pub(crate) fn missing() -> Error {
    Error::NotFound("the scope has no blob at that address".into())
}

impl Blobs {
    /// Opens a blob. One that is missing, expired, erased or altered fails, each in its own way.
    pub async fn get(&self, scope: &Scope, address: BlobAddress) -> Result<BlobReader, Error> {
        self.get_located(self.locate(scope).await?, address).await
    }

    /// Like [`get`](Self::get), for a scope that was just located.
    #[doc(hidden)]
    pub async fn get_located(
        &self,
        located: Located,
        address: BlobAddress,
    ) -> Result<BlobReader, Error> {
        let (scope, slot) = (located.id, Slot::new(located.id, address));
        let (rows, mut opener) =
            (self.scopes.view().get(&slot.keys()).await?, self.scopes.opener().knowing(located));
        Tombstone::check_absent(self.scopes.naming(), &slot.tombstone, rows[1].as_deref())?;
        let Some(BlobRow { content, sealed_key }) = BlobRow::decode(rows[0].as_deref())? else {
            let fence = opener.fence(scope).await?;
            return Err(fence
                .check(scope, fence.revision())
                .map_or_else(Error::from, |()| missing()));
        };
        let envelope = Envelope::parse(&sealed_key)?;
        if envelope.scope() != scope {
            return Err(EnvelopeError::NotAuthentic.into());
        }
        let key = opener.open_one(Place::new("blob", &slot.place(&content)), &sealed_key).await?;
        let key = SecretKey::from_slice(&Zeroizing::new(key)).ok_or(EnvelopeError::NotAuthentic)?;
        self.check_location().await?;
        Ok(BlobReader {
            blobs: self.clone(),
            slot,
            life: (scope, envelope.revision()),
            content,
            cipher: ChunkCipher::new(&key).into(),
            rest: 0..content.size,
            ahead: VecDeque::new(),
        })
    }
}

impl BlobReader {
    /// The length of the whole blob.
    pub fn size(&self) -> u64 {
        self.content.size
    }

    /// How many bytes are yet to be given out.
    pub fn remaining(&self) -> u64 {
        self.rest.end - self.rest.start
    }

    /// Reads only these bytes, as far as the blob has them.
    pub fn range(self, range: impl RangeBounds<u64>) -> Self {
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => u64::MAX,
        };
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = end.min(self.size());
        Self { rest: start.min(end)..end, ahead: VecDeque::new(), ..self }
    }

    /// The next bytes, about 1 MiB at most, or `None` at the end. After a failure, the next call
    /// tries the same bytes again.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let [first, last] = [self.rest.start, self.rest.end - 1].map(|at| at / CHUNK_LEN as u64);
        for number in (first..=last).take(IN_FLIGHT).skip(self.ahead.len()) {
            self.ahead.push_back(tokio::spawn(self.fetch(number)));
        }
        // The key is in hand, so only this check stops a long download at an erasure.
        let (scope, revision) = self.life;
        self.blobs.scopes.opener().fence(scope).await?.check(scope, revision)?;
        let fetched = (&mut self.ahead[0]).await.map_err(BackendError::unavailable);
        let chunk = match fetched.map_err(Error::from).flatten() {
            Ok(chunk) => Bytes::from(chunk),
            Err(error) => {
                self.ahead.clear();
                return Err(self.unless_expired(error).await);
            }
        };
        self.ahead.pop_front();
        let offset = first * CHUNK_LEN as u64;
        let end = self.rest.end.min(offset + chunk.len() as u64);
        let start = std::mem::replace(&mut self.rest.start, end);
        Ok(Some(chunk.slice((start - offset) as usize..(end - offset) as usize)))
    }

    /// Writes the bytes to `out`, and counts them. After a failure, `out` has only their start.
    pub async fn write_to(mut self, mut out: impl AsyncWrite + Unpin) -> Result<u64, Error> {
        let failed =
            |error| BackendError::unavailable(format!("the blob cannot be written out: {error}"));
        let len = self.remaining();
        while let Some(chunk) = self.next_chunk().await? {
            out.write_all(&chunk).await.map_err(failed)?;
        }
        out.flush().await.map_err(failed)?;
        Ok(len)
    }

    /// All the bytes, in memory.
    pub async fn to_vec(self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(self.remaining() as usize);
        self.write_to(&mut bytes).await.map(|_| bytes)
    }

    fn fetch(&self, number: u64) -> impl Future<Output = Result<Vec<u8>, Error>> + use<> {
        let (objects, cipher) = (self.blobs.objects.clone(), self.cipher.clone());
        let (name, is_last) =
            (self.blobs.name(self.content.object), number == last_chunk(self.size()));
        async move {
            let sealed = objects.read(name, number as u32).await?;
            let opened = sealed.and_then(|it| cipher.open(number as u32, is_last, it.into()));
            opened.ok_or(Error::BlobAltered { chunk: number })
        }
    }

    /// An expiry may have deleted the chunks since the blob was opened.
    async fn unless_expired(&self, error: Error) -> Error {
        let (scopes, key) = (&self.blobs.scopes, &self.slot.tombstone);
        let stored = scopes.view().get_one(key.clone()).await.unwrap_or_default();
        Tombstone::check_absent(scopes.naming(), key, stored.as_deref()).err().unwrap_or(error)
    }
}

impl fmt::Debug for BlobReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlobReader").field("rest", &self.rest).finish_non_exhaustive()
    }
}
