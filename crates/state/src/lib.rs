#![doc = include_str!("../README.md")]

mod content;
mod holdings;
mod inbox;
mod items;
mod rows;
mod sealed;
mod upkeep;
mod values;
mod walk;

pub use content::{Content, Data, Label, Sort, VersionName};
pub use holdings::{Holding, Holdings, holdings};
pub use inbox::{
    DeadReason, Inbox, Message, MessageInfo, MessageList, MessageStatus, Receive, Received,
};
pub use items::{
    Expired, ExpiredList, Item, ItemInfo, ItemList, Items, PutItem, VersionInfo, VersionList,
};
pub use upkeep::{Envelopes, Examined, envelopes, reclaim};
pub use values::{Value, ValueList, Values};
