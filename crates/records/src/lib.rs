#![doc = include_str!("../README.md")]

mod absent;
mod archive;
mod batch;
mod body;
mod bundle;
mod catalog;
mod columns;
mod compact;
pub mod examine;
mod feed;
mod fold;
mod fork;
mod import;
mod mirror;
mod mover;
mod portion;
mod reader;
mod reclaim;
mod record;
mod snapshot;
mod stream;

pub use archive::{Archive, Archived, ArchivedList};
pub use batch::Batch;
pub use catalog::{StreamInfo, count_open_streams, streams_of};
pub use columns::Columns;
pub use compact::Compacted;
pub use feed::{Feed, FeedItem};
pub use fold::{Fold, Folded, Folding};
pub use import::{Import, ImportRow, Imported, Progress};
pub use mirror::describing_rows;
pub use portion::Portion;
pub use reader::Reader;
pub use reclaim::{ReclaimedRecords, reclaim};
pub use record::{Content, Input, Payload, Record};
pub use snapshot::snapshots_of;
pub use stream::Stream;
