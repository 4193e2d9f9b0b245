//! Reads of single rows, many to a round trip. Nothing is cached: each answer comes from a read that
//! began after its question.

use shredlog_store::{BackendError, Bytes, Key, Queue, View, Worker};
use std::sync::Arc;
use tokio::sync::oneshot;

type Answer = Result<Option<Bytes>, BackendError>;

#[derive(Clone, Debug)]
pub(crate) struct Lookup(Queue<Reader>);

struct Reader(Arc<dyn View>);

impl Lookup {
    pub(crate) fn new(view: Arc<dyn View>) -> Self {
        Self(Queue::new(Reader(view)))
    }

    pub(crate) async fn get(&self, key: Key) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.0.push((key, reply));
        answer.await.unwrap_or_else(|_| Err(BackendError::unavailable("the read was cut short")))
    }
}

impl Worker for Reader {
    type Item = (Key, oneshot::Sender<Answer>);

    async fn work(&mut self, questions: Vec<Self::Item>) {
        let mut keys: Vec<Key> = questions.iter().map(|(key, _)| key.clone()).collect();
        keys.sort_unstable();
        keys.dedup();
        let rows = self.0.get(&keys).await;
        for (key, reply) in questions {
            let index = keys.partition_point(|other| *other < key);
            _ = reply.send(rows.as_ref().map(|rows| rows[index].clone()).map_err(Clone::clone));
        }
    }
}
