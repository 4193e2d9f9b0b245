//! Mutable values, versioned items and the inbox. Start at [`Tenant::values`], [`Tenant::items`] and
//! [`Tenant::inbox`].

use crate::{Actor, Erase, Error, Plan, Scope, ScopeId, Tenant};
use shredlog_erasure::items;
use std::fmt::Display;

pub use shredlog_erasure::items::{Forget, Forgotten, Reach, ReachedVersion, Rest, Swept};
pub use shredlog_state::{
    Content, Data, DeadReason, Holding, Holdings, Inbox, Item, ItemInfo, ItemList, Items, Label,
    Message, MessageInfo, MessageList, MessageStatus, PutItem, Receive, Received, Sort, Value,
    ValueList, Values, VersionInfo, VersionList, VersionName,
};

/// Values, items and the inbox.
impl Tenant {
    /// The mutable values that are sealed under `owner`.
    pub fn values(&self, owner: &Scope) -> Values {
        Values::new(&self.scopes, owner)
    }

    /// Versioned items. To hold one, give its [scope](Items::scope) to [`hold`](Self::hold).
    pub fn items(&self) -> Items {
        Items::new(&self.scopes)
    }

    /// Inbound messages. To hold one, give its [scope](Inbox::scope) to [`hold`](Self::hold).
    pub fn inbox(&self) -> Inbox {
        Inbox::new(&self.scopes)
    }

    /// Forgets an item: destroys the key of each version, and of each that was derived from one.
    pub fn forget_item(&self, name: impl Display, actor: Actor, reason: &str) -> Forget {
        Forget::new(&self.scopes, name, actor, reason)
    }

    /// The erasure of one message, to plan or to run.
    pub async fn message_erasure(
        &self,
        source: impl Display,
        id: impl Display,
        actor: Actor,
        reason: &str,
    ) -> Result<Erase, Error> {
        items::message_erasure(&self.scopes, source, id, actor, reason).await
    }

    /// The versions of items that an erasure would reach, and whether each would go alone.
    pub async fn reached_versions(&self, plan: &Plan) -> Result<Reach, Error> {
        items::reached_versions(&self.scopes, &plan.targets).await
    }

    /// Erases the items that have expired and are not held. Nothing else does.
    pub async fn sweep_items(&self, actor: Actor, reason: &str) -> Result<Swept, Error> {
        items::sweep(&self.scopes, actor, reason).await
    }

    /// What [`sweep_items`](Self::sweep_items) would do now.
    pub async fn plan_item_sweep(&self) -> Result<Swept, Error> {
        items::plan_sweep(&self.scopes).await
    }

    /// Lists the values of the scope with this pseudonym, and the item, version or message that it is.
    pub fn holdings(&self, scope: ScopeId) -> Holdings {
        shredlog_state::holdings(&self.scopes, scope)
    }
}
