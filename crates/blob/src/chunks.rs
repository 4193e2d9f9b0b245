//! The STREAM construction over AES-256-GCM, with one chunk in each part of an object.

use aead_stream::{NewStream, StreamBE32, StreamPrimitive};
use aes_gcm::Aes256Gcm;
use shredlog_envelope::SecretKey;

/// Just under 1 MiB, so that with its tag and its row's key it fills one page of a store.
pub(crate) const CHUNK_LEN: usize = (1 << 20) - 1024;
pub(crate) const TAG_LEN: usize = 16;
/// How many chunks of one blob are being read or written at a time.
pub(crate) const IN_FLIGHT: usize = 4;

/// The last chunk is the first one that is not full, so it may be empty.
pub(crate) fn last_chunk(size: u64) -> u64 {
    size / CHUNK_LEN as u64
}

pub(crate) struct ChunkCipher(StreamBE32<Aes256Gcm>);

impl ChunkCipher {
    /// A key serves one blob, so the nonces need no prefix.
    pub(crate) fn new(key: &SecretKey) -> Self {
        Self(StreamBE32::new(key.expose().into(), &Default::default()))
    }

    pub(crate) fn seal(&self, number: u32, mut chunk: Vec<u8>) -> Vec<u8> {
        let is_last = chunk.len() < CHUNK_LEN;
        self.0.encrypt_in_place(number, is_last, &[], &mut chunk).expect("a chunk is short");
        chunk
    }

    /// `None` unless it was sealed under this key, at this place.
    pub(crate) fn open(&self, number: u32, is_last: bool, mut chunk: Vec<u8>) -> Option<Vec<u8>> {
        self.0.decrypt_in_place(number, is_last, &[], &mut chunk).ok().map(|()| chunk)
    }
}
