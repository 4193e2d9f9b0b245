//! The battery for the calls of `Slots` that reach a whole ring, as backups, rotations and moves do.
//! The battery for `KeyRing` has the others.

use crate::case::{Case, Checked, Stop, cases, ensure, expect_eq, expect_list, race};
use crate::context::{Context, Handle, Namespace, noise};
use shredlog_keyring::{Bytes, KeyName, MAX_STATE_LEN, Mark, SealedKey, SecretKey, Slot, Slots};
use shredlog_tenancy::{Revision, ScopeId};
use std::collections::BTreeMap;
use std::sync::Arc;

type Cx = Context<dyn Slots>;
type Listing = BTreeMap<KeyName, Slot>;

const MAX_PAGE: usize = 4096;
const MARK: Mark = Mark { seq: 5, hash: [5; 32] };

pub(crate) const CASES: &[&[Case<Cx>]] = &[cases! {
    state: "slots.state", "KEY-9", "the state is swapped only for the expected one, and lasts";
    state_race: "slots.state.race", "KEY-9", "one of several racing swaps of the state wins";
    outdated: "slots.fill.outdated", "KEY-9", "no key is added under an outdated state";
    list: "slots.list", "KEY-9", "a listing has every tenant's keys and markers";
    reseal: "slots.reseal", "KEY-9", "resealing durably changes every key, and nothing else";
    reseal_race: "slots.reseal.race", "KEY-9", "resealing writes no destroyed key back";
    clear: "slots.clear", "KEY-10", "clearing removes every slot and mark, and leaves the state";
}];

async fn state(cx: Cx) -> Checked {
    let [first, second] = open_empty(&cx).await?;
    let longest = noise(MAX_STATE_LEN);
    expect_eq("the first swap", first.swap("".into(), longest.clone()).await?, true)?;
    expect_eq("an outdated swap", second.swap("".into(), "rival".into()).await?, false)?;
    expect_eq("the state", second.state().await?, longest.clone())?;
    expect_eq("the next swap", second.swap(longest, "short".into()).await?, true)?;
    drop(second);
    expect_eq("the state after reopening", cx.reopen(first).await?.state().await?, "short".into())
}

async fn state_race(cx: Cx) -> Checked {
    let handles = open_empty(&cx).await?;
    let swap = |(slots, rival): (Handle<dyn Slots>, u8)| async move {
        Ok(slots.swap("".into(), vec![rival].into()).await?.then_some(rival))
    };
    let won = race(handles.iter().cloned().cycle().zip(0..8).map(swap)).await?;
    let winners = Bytes::from_iter(won.into_iter().flatten());
    expect_eq("the winners, and the state", winners, handles[0].state().await?)
}

async fn outdated(cx: Cx) -> Checked {
    let [first, second] = open_empty(&cx).await?;
    let mut keys = second.fill_new(1).await?;
    first.swap("".into(), "rotated".into()).await?;
    let late = [(second.new_name(), under(1))];
    let filled = second.call("fill under the old state", second.backend.fill(&late, "".into()));
    expect_eq("the answer", filled.await?, None)?;
    keys.extend(second.fill_new(1).await?);
    first.expect(&keys).await
}

async fn list(cx: Cx) -> Checked {
    let [first, second] = open_empty(&cx).await?;
    second.expect(&first.fill_pages().await?).await
}

async fn reseal(cx: Cx) -> Checked {
    let [first, second] = open_empty(&cx).await?;
    let mut slots = first.fill_pages().await?;
    let spared = *slots.iter().find(|(_, slot)| slot.key().is_some()).expect("there are keys").0;
    first.reseal(Some(spared)).await?;
    let changed = slots.iter_mut().filter(|(name, slot)| **name != spared && slot.key().is_some());
    changed.for_each(|(_, slot)| *slot = Slot::Key(under(2)));
    second.expect(&slots).await?;
    second.expect_notes(Some(MARK)).await?;
    drop(second);
    cx.reopen(first).await?.expect(&slots).await
}

async fn reseal_race(cx: Cx) -> Checked {
    let [first, second] = open_empty(&cx).await?;
    let names = Vec::from_iter(first.fill_new(32).await?.into_keys());
    for name in &names {
        tokio::try_join!(first.reseal(None), second.destroy(*name))?;
    }
    first.expect(&names.into_iter().map(|name| (name, Slot::Destroyed)).collect()).await
}

async fn clear(cx: Cx) -> Checked {
    let [first, second] = open_empty(&cx).await?;
    first.fill_pages().await?;
    second.call("clear", second.backend.clear()).await?;
    first.expect(&Listing::new()).await?;
    first.expect_notes(None).await
}

/// These calls know no tenant, so they are made only where nobody else has anything.
async fn open_empty(cx: &Cx) -> Checked<[Handle<dyn Slots>; 2]> {
    let handles = cx.open_two().await?;
    match handles[0].state().await?.is_empty() && handles[0].list().await?.is_empty() {
        true => Ok(handles),
        false => Err(Stop::NotStarted("this battery needs empty slots for each case".into())),
    }
}

fn under(root: u16) -> SealedKey {
    SealedKey::new(0, root, &[7; SecretKey::WRAPPED_LEN])
}

impl Handle<dyn Slots> {
    fn new_name(&self) -> KeyName {
        let scope = ScopeId::from_bytes(rand::random());
        KeyName { tenant: self.tenant.id, scope, revision: Revision::FIRST }
    }

    async fn state(&self) -> Checked<Bytes> {
        Ok(self.call("state", self.backend.state()).await?)
    }

    async fn swap(&self, expected: Bytes, state: Bytes) -> Checked<bool> {
        Ok(self.call("swap_state", self.backend.swap_state(expected, state)).await?)
    }

    async fn fill_new(&self, count: usize) -> Checked<Listing> {
        let keys = Vec::from_iter((0..count).map(|_| (self.new_name(), under(1))));
        let filled = self.backend.fill(&keys, self.state().await?);
        let filled = self.call(format!("fill {count}"), filled).await?;
        ensure!(filled.is_some(), "keys were refused under the present state");
        Ok(keys.into_iter().map(|(name, key)| (name, Slot::Key(key))).collect())
    }

    /// Stores a state, a mark, a marker, and more keys than a page holds, of two tenants.
    async fn fill_pages(&self) -> Checked<Listing> {
        self.swap("".into(), "state".into()).await?;
        self.call("set_applied", self.backend.set_applied(self.tenant.id, MARK)).await?;
        let mut slots = self.fill_new(MAX_PAGE).await?;
        slots.extend(self.for_tenant("another tenant", Namespace::random()).fill_new(2).await?);
        let mut first = slots.first_entry().expect("there are keys");
        self.destroy(*first.key()).await?;
        first.insert(Slot::Destroyed);
        Ok(slots)
    }

    async fn destroy(&self, name: KeyName) -> Checked {
        Ok(self.call("destroy 1", self.backend.destroy(&[name])).await?)
    }

    async fn reseal(&self, spared: Option<KeyName>) -> Checked {
        let change = move |name: &KeyName, _: &SealedKey| (Some(*name) != spared).then(|| under(2));
        Ok(self.call("reseal", self.backend.reseal(Arc::new(change))).await?)
    }

    async fn list(&self) -> Checked<Listing> {
        let (mut slots, mut from) = (Listing::new(), Some(Bytes::new()));
        while let Some(cursor) = from {
            let page = self.call("list", self.backend.list(cursor)).await?;
            ensure!(page.slots.len() <= MAX_PAGE, "a page has {} slots", page.slots.len());
            slots.extend(page.slots);
            from = page.next;
        }
        Ok(slots)
    }

    async fn expect(&self, wanted: &Listing) -> Checked {
        let found = self.list().await?;
        expect_list("the slots", &Vec::from_iter(&found), &Vec::from_iter(wanted))
    }

    /// The state is as [`fill_pages`](Self::fill_pages) left it.
    async fn expect_notes(&self, mark: Option<Mark>) -> Checked {
        let applied = self.call("applied", self.backend.applied(self.tenant.id)).await?;
        expect_eq("the mark", applied, mark)?;
        expect_eq("the state", self.state().await?, "state".into())
    }
}
