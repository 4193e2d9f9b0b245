use crate::chunks::{CHUNK_LEN, ChunkCipher, IN_FLIGHT, TAG_LEN};
use crate::leftovers::{FINISHED_PART, HEARTBEAT, Leftover, swept};
use crate::rows::{BlobRow, Content, Slot, Tombstone};
use crate::{BlobAddress, BlobInfo, BlobStatus, Blobs};
use shredlog_envelope::{Place, ScopeKey, SecretKey, random_bytes};
use shredlog_scopes::quota::Meter;
use shredlog_scopes::{Error, ErrorKind, Located, Named, Permit, Write};
use shredlog_store::{BackendError, ObjectId, Resend, Txn, row};
use shredlog_tenancy::{Scope, Timestamp};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;

struct Upload<'a> {
    blobs: &'a Blobs,
    owner: Named,
    owner_key: Arc<ScopeKey>,
    object: ObjectId,
    key: SecretKey,
    /// As it was when the upload began.
    meter: Option<Meter>,
    writes: JoinSet<Result<(), BackendError>>,
}

impl Blobs {
    /// Stores everything that `content` gives, durably and in bounded memory. The same bytes twice
    /// in one scope are one blob.
    pub async fn put(
        &self,
        scope: &Scope,
        content: impl AsyncRead + Unpin,
    ) -> Result<BlobInfo, Error> {
        let owner = self.scopes.name(scope);
        let meter = self.scopes.meter().await?;
        let one_byte = |meter: &mut Meter, _: &[Located]| meter.write(1, self.scopes.now());
        let keys = self.scopes.sealing_keys_within_quota(std::slice::from_ref(&owner), &one_byte);
        let owner_key = keys.await?.remove(0)?;
        self.check_location().await?;
        let (object, key) = (ObjectId::from_bytes(random_bytes()), SecretKey::random());
        let mut upload =
            Upload { blobs: self, owner, owner_key, object, key, meter, writes: JoinSet::new() };
        let stored = upload.run(content).await;
        if !stored.as_ref().is_ok_and(|(_, content)| content.object == object) {
            while upload.writes.join_next().await.is_some() {}
            if stored == Err(swept()) {
                // The sweep may have missed the parts that were written after it.
                _ = self.objects.delete(self.name(object)).await;
            }
            // What a failure here leaves behind is listed, and a sweep takes it.
            _ = self.discard(object, Timestamp::MAX).await;
        }
        stored.map(|(address, content)| content.info(address, BlobStatus::Live))
    }
}

impl Upload<'_> {
    async fn run(
        &mut self,
        content: impl AsyncRead + Unpin,
    ) -> Result<(BlobAddress, Content), Error> {
        let (address, size) = self.write_chunks(content).await?;
        self.blobs.shelf.confirm(&self.blobs.scopes).await?;
        let own = Content { object: self.object, size, stored_at: self.blobs.scopes.now() };
        let mut stored = self.commit(address, own, None).await?;
        // The caller may delete its own copy next, so the one that stands for it must be whole.
        if stored != own && !self.is_whole(address).await? {
            stored = self.commit(address, own, Some(stored.object)).await?;
        }
        if stored == own {
            self.blobs
                .objects
                .write(self.blobs.name(self.object), FINISHED_PART, "shredlog".into())
                .await?;
        }
        Ok((address, stored))
    }

    async fn write_chunks(
        &mut self,
        mut content: impl AsyncRead + Unpin,
    ) -> Result<(BlobAddress, u64), Error> {
        let (cipher, mut address) =
            (Arc::new(ChunkCipher::new(&self.key)), self.owner_key.addressing());
        let (mut size, mut heard) = (0, self.report_progress(true).await?);
        for number in 0..FINISHED_PART {
            let mut chunk = Vec::with_capacity(CHUNK_LEN + TAG_LEN);
            let read = (&mut content).take(CHUNK_LEN as u64).read_to_end(&mut chunk).await;
            let len = read
                .map_err(|error| Error::invalid(format!("the content cannot be read: {error}")))?;
            address.push(&chunk);
            size += len as u64;
            // The commit decides. This only stops an upload that cannot fit.
            self.meter
                .clone()
                .map_or(Ok(()), |mut meter| meter.write(size, self.blobs.scopes.now()))?;
            let (objects, name, cipher) =
                (self.blobs.objects.clone(), self.blobs.name(self.object), cipher.clone());
            self.writes.spawn(async move {
                objects.write(name, number, cipher.seal(number, chunk).into()).await
            });
            if len < CHUNK_LEN {
                self.wait_until_at_most(0).await?;
                return Ok((BlobAddress::from_bytes(address.finish()), size));
            }
            self.wait_until_at_most(IN_FLIGHT).await?;
            if self.blobs.scopes.now().duration_since(heard).unsigned_abs() >= HEARTBEAT {
                heard = self.report_progress(false).await?;
            }
        }
        Err(Error::invalid("a blob holds at most 4 petabytes"))
    }

    async fn wait_until_at_most(&mut self, writes: usize) -> Result<(), Error> {
        while self.writes.len() > writes
            && let Some(written) = self.writes.join_next().await
        {
            written.map_err(BackendError::unavailable)??;
        }
        Ok(())
    }

    async fn report_progress(&self, is_start: bool) -> Result<Timestamp, Error> {
        let (object, now) = (self.object, self.blobs.scopes.now());
        let report = move |txn: &mut Txn| {
            if !is_start {
                Leftover::check_uploading(txn, object)?;
            }
            Leftover::Uploading(now).put(txn, object);
            Ok(now)
        };
        self.blobs.change_leftover(object, report).await
    }

    /// Makes the upload the blob at `address`, unless another object than `broken` is. It gives the
    /// one that is.
    async fn commit(
        &self,
        address: BlobAddress,
        own: Content,
        broken: Option<ObjectId>,
    ) -> Result<Content, Error> {
        let slot = Slot::new(self.owner_key.scope(), address);
        let place = slot.place(&own);
        let sealed_key =
            self.owner_key.cipher().seal(Place::new("blob", &place), self.key.expose());
        let row = row::encode(&BlobRow { content: own, sealed_key });
        let prepare = |permits: &[Permit]| {
            if permits[0].key().fingerprint() != self.owner_key.fingerprint() {
                return Err(Error::Refused("the scope was erased during the upload".into()));
            }
            let reads = [slot.keys(), vec![Leftover::key(own.object)]].concat();
            let (slot, row, scopes) = (slot.clone(), row.clone(), self.blobs.scopes.clone());
            let plan = move |txn: &mut Txn, _: &[Permit], _| {
                Tombstone::check_absent(
                    scopes.naming(),
                    &slot.tombstone,
                    txn.get(&slot.tombstone),
                )?;
                match BlobRow::decode(txn.get(&slot.blob))?.map(|row| row.content) {
                    Some(other) if Some(other.object) != broken => return Ok(other),
                    Some(other) => Leftover::Doomed.put(txn, other.object),
                    None => {}
                }
                Leftover::check_uploading(txn, own.object)?;
                Meter::update(txn, |meter| meter.write(own.size, scopes.now()))?;
                txn.delete(Leftover::key(own.object));
                txn.put(slot.blob.clone(), row.clone());
                Ok(own)
            };
            Ok(Write { reads, resend: Resend::Once, plan })
        };
        Ok(self.blobs.scopes.write(std::slice::from_ref(&self.owner), prepare).await?.value)
    }

    async fn is_whole(&self, address: BlobAddress) -> Result<bool, Error> {
        let read = async {
            self.blobs.get(self.owner.scope(), address).await?.write_to(tokio::io::sink()).await
        };
        match read.await {
            Err(error) if error.kind() == ErrorKind::Integrity => Ok(false),
            read => read.map(|_| true),
        }
    }
}
