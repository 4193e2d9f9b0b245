//! A scope with all that is erased with it, and which of that is its alone.

use shredlog_scopes::{Error, Located, Scopes};
use shredlog_tenancy::ScopeId;
use std::collections::{HashMap, HashSet};

pub(crate) struct Family {
    /// The root first, and each other scope after one that it is erased with.
    pub(crate) members: Vec<ScopeId>,
    /// Those that are erased with no scope outside. The others hold other people's data too.
    pub(crate) own: HashSet<ScopeId>,
}

impl Family {
    pub(crate) async fn of(scopes: &Scopes, root: &Located) -> Result<Self, Error> {
        let (mut members, mut parents) = (vec![root.id], vec![root.clone()]);
        // For each member, how many of the scopes that it is erased with were not met yet.
        let mut unmet = HashMap::from([(root.id, 0)]);
        let mut children: HashMap<ScopeId, Vec<ScopeId>> = HashMap::new();
        while let Some(parent) = parents.pop() {
            let mut pages = scopes.children(&parent);
            while let Some(page) = pages.next_page().await? {
                for child in page {
                    children.entry(parent.id).or_default().push(child.id);
                    let count = unmet.entry(child.id).or_insert_with(|| {
                        members.push(child.id);
                        let state = child.state.as_ref();
                        parents.extend(state.filter(|it| it.children > 0).map(|_| child.clone()));
                        state.map_or(0, |it| it.parents)
                    });
                    *count = count.saturating_sub(1);
                }
            }
        }
        let mut own = HashSet::from_iter(members.iter().copied());
        let mut shared = Vec::from_iter(unmet.into_iter().filter(|it| it.1 > 0).map(|it| it.0));
        while let Some(scope) = shared.pop() {
            if scope != root.id && own.remove(&scope) {
                shared.extend(children.remove(&scope).unwrap_or_default());
            }
        }
        Ok(Self { members, own })
    }
}
