#![doc = include_str!("../README.md")]

mod caller;
mod grant;
mod lookup;
mod quota;
mod secret;
mod tokens;

pub use caller::{Admission, Caller, Denied};
pub use grant::{Grant, Grants, UnknownGrant};
pub use quota::{Usage, set_quota, usage};
pub use secret::{Secret, TokenId};
pub use tokens::{Token, TokenStatus, Tokens};
