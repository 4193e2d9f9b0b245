//! Values, items and the inbox.

mod across;
mod inbox;
mod items;
mod values;

use crate::support::*;
use shredlog::testing::Sandbox;
use shredlog::{Error, HoldId, Scope, Tenant};

/// Everything that a listing gives.
macro_rules! all {
    ($list:expr) => {{
        let (mut list, mut all) = ($list, Vec::new());
        while let page @ [_, ..] = &list.next_page().await?[..] {
            all.extend_from_slice(page);
        }
        all
    }};
}
use all;

fn text(data: &[u8]) -> String {
    String::from_utf8(data.to_vec()).unwrap()
}

/// The text that was read, or that it is erased or absent.
fn shown<T: std::ops::Deref<Target = [u8]>>(read: Result<Option<T>, Error>) -> String {
    match read {
        Err(Error::Erased(_)) => ERASED.into(),
        read => read.unwrap().map_or("(none)".into(), |data| text(&data)),
    }
}

async fn value(tenant: &Tenant, owner: &str, key: &str) -> String {
    shown(tenant.values(&subject(owner)).get(key).await.map(|it| it.map(|it| it.data)))
}

async fn item(tenant: &Tenant, name: &str) -> String {
    shown(tenant.items().get(name).await.map(|it| it.map(|it| it.data)))
}

async fn version(tenant: &Tenant, name: &str, number: u64) -> String {
    shown(tenant.items().get_version(name, number).await.map(|it| it.map(|it| it.data)))
}

async fn claim(tenant: &Tenant, correlation: &str, waiter: &str) -> String {
    shown(tenant.inbox().claim(correlation, waiter).await.map(|it| it.map(|it| it.data)))
}

async fn hold(tenant: &Tenant, scope: &Scope) -> HoldId {
    tenant.hold(scope, dpo(), "litigation").place().await.unwrap()[0].hold.id
}

fn live_keys(sandbox: &Sandbox) -> usize {
    sandbox.keys.slots.live_keys().len()
}
