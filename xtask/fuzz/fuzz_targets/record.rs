//! No record, head row or index row makes reading or verifying panic.
#![no_main]

use shredlog_journal::{Direction, Head, Journal, StreamId};
use shredlog_store::Bytes;
use shredlog_tenancy::TenantName;
use shredlog_testkit::MemoryStore;
use std::sync::Arc;

libfuzzer_sys::fuzz_target!(|stored: (&[u8], &[u8], &[u8])| {
    let (store, tenant) = (MemoryStore::new(), TenantName::new("t").unwrap());
    let [head, index, record] = <[_; 3]>::from(stored).map(Bytes::copy_from_slice);
    let stream = StreamId::new("s").unwrap();
    store.tamper(&tenant, |rows, feed| {
        rows.extend([(Head::key(stream), head), (b"X\x01s\0\0\0\0\0\0\0\x01"[..].into(), index)]);
        feed.insert(1, record);
    });
    let journal = Journal::new(Arc::new(store), tenant);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        _ = journal.verify().await;
        for record in journal.feed().without_hash_checks().next_page().await.unwrap_or_default() {
            _ = (record.type_name(), record.previous_hash(), record.check_hash());
        }
        for direction in [Direction::Forward, Direction::Backward] {
            if let Ok(mut cursor) = journal.read(stream, direction).await {
                _ = cursor.next_page().await;
            }
        }
    });
});
