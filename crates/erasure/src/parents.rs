//! The scopes of a cascade whose children are yet to be visited.

use futures_util::future::try_join_all;
use shredlog_scopes::{Error, Located, Related, Scopes};
use shredlog_tenancy::ScopeId;
use std::collections::VecDeque;

/// A scope, the index of the root that it was reached from, and its children.
type Parent = (ScopeId, usize, Related);

/// A queue that reads the first children of several parents at once.
pub(crate) struct Parents<'a> {
    scopes: &'a Scopes,
    waiting: VecDeque<Parent>,
    /// How many at the front have their first page.
    ready: usize,
}

impl<'a> Parents<'a> {
    pub(crate) fn new<'b>(
        scopes: &'a Scopes,
        roots: impl Iterator<Item = (&'b Located, usize)>,
    ) -> Self {
        let mut parents = Self { scopes, waiting: VecDeque::new(), ready: 0 };
        roots.for_each(|(scope, root)| parents.push(scope, root));
        parents
    }

    pub(crate) fn push(&mut self, scope: &Located, root: usize) {
        // Most of a large cascade is leaves, which would only fill the queue.
        if scope.state.iter().any(|state| state.children > 0) {
            self.waiting.push_back((scope.id, root, self.scopes.children(scope)));
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Parent>, Error> {
        if self.ready == 0 {
            let next = self.waiting.iter_mut().take(Scopes::SCANS_IN_FLIGHT);
            self.ready = try_join_all(next.map(|(.., children)| children.fetch())).await?.len();
        }
        self.ready = self.ready.saturating_sub(1);
        Ok(self.waiting.pop_front())
    }
}
