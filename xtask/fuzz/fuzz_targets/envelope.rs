//! No bytes make the envelope's parser panic, or open under a key that never sealed them.
#![no_main]

use shredlog_envelope::{Envelope, KeyBlock, Place, ScopeKey, SecretKey};
use shredlog_tenancy::TenantId;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(it) = Envelope::parse(bytes) else { return };
    let block = KeyBlock { scope: it.scope(), revision: it.revision(), wrapped: it.wrapped_key() };
    let key = ScopeKey::new(
        TenantId::from_bytes([1; 16]),
        &block,
        &SecretKey::from_slice(&[2; 32]).unwrap(),
    );
    assert!(key.cipher().open(Place::new("record", b""), bytes).is_err());
});
