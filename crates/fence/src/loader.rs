//! Gathers concurrent cold requests, so that they share calls to the register and the rings.

use crate::members::Members;
use crate::resolve::Purpose;
use crate::{Error, Want};
use foldhash::{HashMap, HashSet};
use shredlog_envelope::ScopeKey;
use shredlog_store::Worker;
use std::sync::Arc;
use tokio::sync::oneshot;

/// The most keys in one call to a ring or the register.
const KEYS_PER_CALL: usize = 4096;

pub(crate) type Loaded = Result<Arc<ScopeKey>, Error>;

pub(crate) struct Request {
    pub(crate) wants: Vec<Want>,
    pub(crate) reply: oneshot::Sender<Vec<Loaded>>,
}

pub(crate) struct Loader {
    pub(crate) members: Arc<Members>,
    pub(crate) purpose: Purpose,
}

impl Worker for Loader {
    type Item = Request;

    async fn work(&mut self, requests: Vec<Request>) {
        let Members { tenant, service, .. } = &*self.members;
        let mut loaded = HashMap::default();
        let mut cold: HashSet<&Want> = requests.iter().flat_map(|it| &it.wants).collect();
        loop {
            let begun = service.cache.begin_loading(self.members.now());
            // The previous call may have loaded what these were waiting for.
            cold.retain(|&want| {
                let warm = service.cache.get(*tenant, want, begun.at);
                warm.map(|key| loaded.insert(want.clone(), Ok(key))).is_none()
            });
            if cold.is_empty() {
                break;
            }
            let mut scopes = HashSet::default();
            let one_per_scope = cold.extract_if(|want| scopes.insert(want.scope));
            let wants: Vec<Want> = one_per_scope.take(KEYS_PER_CALL).cloned().collect();
            let answers = self.members.resolve(&wants, self.purpose).await;
            for (want, answer) in wants.into_iter().zip(answers) {
                let key = answer.map(|(block, key)| Arc::new(ScopeKey::new(*tenant, &block, &key)));
                if let Ok(key) = &key {
                    service.cache.insert(*tenant, key.clone(), want.epoch, begun);
                }
                loaded.insert(want, key);
            }
        }
        for Request { wants, reply } in requests {
            _ = reply.send(wants.iter().map(|want| loaded[want].clone()).collect());
        }
    }
}
