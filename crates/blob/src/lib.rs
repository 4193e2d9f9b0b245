#![doc = include_str!("../README.md")]

mod backing;
mod blobs;
mod chunks;
mod examine;
mod expire;
mod leftovers;
mod put;
mod reader;
mod reclaim;
mod rows;

pub use backing::{Backing, Loss};
pub use blobs::{BlobInfo, BlobList, BlobStatus, Blobs};
pub use expire::Expiry;
pub use reader::BlobReader;

shredlog_tenancy::hex_id! {
    /// A keyed hash of a blob's content. It means nothing in another scope, or in another life of
    /// the same scope.
    BlobAddress, 32
}
