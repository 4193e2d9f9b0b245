//! Tokens, grants and quotas, and the way from a credential to a [`Tenant`](crate::Tenant).
//!
//! A [`Caller`] is a tenant, an actor and some [`Grants`]. A [`Placement`] finds the caller that a
//! token stands for, and [`Caller::admit`] decides each request.
//!
//! ```
//! use shredlog::access::{Denied, Grant, Placement, Secret};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let log = shredlog::testing::Sandbox::new().await.log;
//! let tenants = Placement::new(log);
//! let grants = [Grant::Read].into_iter().collect();
//! let (_, secret) = tenants.create_token(&"default".parse()?, "reports", grants, None).await?;
//! let text = secret.expose(); // for its holder
//!
//! let secret = Secret::parse(&text).ok_or("malformed")?;
//! let caller = tenants.authenticate(&secret).await?.ok_or("unknown, expired or revoked")?;
//! let tenant = tenants.enter(&caller.admit(Grant::Read, None, None)?).await?;
//! assert_eq!(tenant.name().as_str(), "default");
//! assert_eq!(caller.admit(Grant::Erase, None, None).unwrap_err(), Denied::Lacks(Grant::Erase));
//! assert!(caller.admit(Grant::Read, Some("globex".parse()?), Some("curious")).is_err());
//! # Ok(()) }
//! ```

mod caller;
mod grant;
mod lookup;
mod placement;
mod quota;
mod secret;
mod tokens;

pub use caller::{Admission, Caller, Denied};
pub use grant::{Grant, Grants, UnknownGrant};
pub use placement::{Backlog, Database, Placement};
pub use quota::Usage;
pub use secret::{Secret, TokenId};
pub use shredlog_scopes::quota::{OverQuota, Quota};
pub use tokens::{Token, TokenStatus, Tokens};
