#![doc = include_str!("../README.md")]

mod folder;
#[cfg(feature = "s3")]
mod s3;

pub use folder::FolderObjects;
#[cfg(feature = "s3")]
pub use s3::S3Objects;
