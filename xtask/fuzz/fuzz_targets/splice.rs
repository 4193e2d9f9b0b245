//! No layout makes splicing panic, or puts a placeholder outside the payload.
#![no_main]

use shredlog_fields::{Error, Opened, Tombstone, splice};
use shredlog_tenancy::Timestamp;

libfuzzer_sys::fuzz_target!(|layout: &[u8]| {
    let tombstone = Tombstone { at: Timestamp::UNIX_EPOCH, reason: String::new() };
    let spliced = splice::<Error>(layout, &mut |_, sealed| match sealed {
        [] => Ok(Opened::Erased(tombstone.clone())),
        plain => Ok(Opened::Plain(plain.to_vec())),
    });
    let Ok(spliced) = spliced else { return };
    for field in spliced.erased {
        assert_eq!(spliced.bytes[field.range], *tombstone.placeholder().as_bytes());
    }
});
