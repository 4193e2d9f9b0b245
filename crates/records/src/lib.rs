#![doc = include_str!("../README.md")]

mod batch;
mod body;
mod catalog;
mod columns;
mod feed;
mod import;
mod reader;
mod record;
mod stream;

pub use batch::Batch;
pub use catalog::{StreamInfo, streams_of};
pub use columns::Columns;
pub use feed::{Feed, FeedItem};
pub use import::{Import, ImportRow, Imported, Progress};
pub use reader::Reader;
pub use record::{Content, Input, Payload, Record};
pub use stream::Stream;
