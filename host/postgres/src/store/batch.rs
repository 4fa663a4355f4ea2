//! Sends many instances' commits in one round trip.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use windlass_store::{Commit, Committed, InstanceKey, StoreError, StoreResult};

use super::commits::{Pending, send, send_steps};
use super::connections::Connections;

/// One batch is worked on while another waits for its sync.
const SENDERS: usize = 2;
const BATCH_COMMITS: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

struct Waiting {
    pending: Pending,
    /// The epoch, if it is to be tried as a step. All commits of a batch have the same.
    step_under: Option<i64>,
    reply: oneshot::Sender<StoreResult<Committed>>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    senders: usize,
}

#[derive(Default)]
pub(super) struct Batcher(Mutex<Queue>);

impl Batcher {
    /// The commit is under way even if the future is dropped.
    pub async fn commit(
        self: &Arc<Self>,
        connections: &Arc<Connections>,
        epoch: Option<i64>,
        commit: Arc<Commit>,
    ) -> StoreResult<Committed> {
        let (reply, answer) = oneshot::channel();
        // A broadcast from outside, or an operator's action, may reach very many, and would hold up its batch.
        let goes_alone = commit.changes.is_empty() && (!commit.broadcasts.is_empty() || commit.posts.len() > 1);
        let pending = Pending { epoch, commit };
        let waiting = Waiting { step_under: pending.step_under(), pending, reply };
        if goes_alone {
            let connections = connections.clone();
            tokio::spawn(async move { settle(&connections, vec![waiting]).await });
        } else if self.add(waiting) {
            tokio::spawn(self.clone().work(connections.clone()));
        }
        answer.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the commit was interrupted".into())))
    }

    /// Returns whether another sender is to start.
    fn add(&self, waiting: Waiting) -> bool {
        let mut queue = self.0.lock();
        queue.waiting.push_back(waiting);
        let is_short_of_senders = queue.senders < SENDERS;
        queue.senders += usize::from(is_short_of_senders);
        is_short_of_senders
    }

    /// The oldest commit, and those that can go with it. With none, the sender has ended.
    fn take(&self) -> Vec<Waiting> {
        let mut queue = self.0.lock();
        let mut batch = Vec::new();
        let mut keys = HashSet::<InstanceKey>::new();
        let mut bytes = 0;
        let mut passed_over = Vec::new();
        let kind = queue.waiting.front().and_then(|oldest| oldest.step_under);
        while batch.len() < BATCH_COMMITS && bytes < BATCH_BYTES {
            let fits =
                |next: &mut Waiting| next.pending.commit.changes.iter().all(|change| !keys.contains(&change.key));
            let Some(next) = queue.waiting.pop_front_if(fits) else { break };
            keys.extend(next.pending.commit.changes.iter().map(|change| change.key.clone()));
            if next.step_under == kind {
                bytes += next.pending.commit.bytes();
                batch.push(next);
            } else {
                passed_over.push(next);
            }
        }
        passed_over.into_iter().rev().for_each(|waiting| queue.waiting.push_front(waiting));
        queue.senders -= usize::from(batch.is_empty());
        batch
    }

    async fn work(self: Arc<Self>, connections: Arc<Connections>) {
        loop {
            let batch = self.take();
            match batch.first().map(|waiting| waiting.step_under) {
                None => return,
                Some(None) => settle(&connections, batch).await,
                Some(Some(epoch)) => self.try_as_steps(&connections, epoch, batch).await,
            }
        }
    }

    /// Those that turn out to be no steps go first in the queue.
    async fn try_as_steps(&self, connections: &Connections, epoch: i64, batch: Vec<Waiting>) {
        let pending: Vec<_> = batch.iter().map(|waiting| &waiting.pending).collect();
        let applied = match send_steps(connections, epoch, &pending).await {
            Ok(applied) => applied,
            Err(error) => return batch.into_iter().for_each(|waiting| drop(waiting.reply.send(Err(error.clone())))),
        };
        for (waiting, has_applied) in batch.into_iter().zip(applied) {
            if has_applied {
                waiting.reply.send(Ok(Committed::default())).ok();
            } else {
                self.0.lock().waiting.push_front(Waiting { step_under: None, ..waiting });
            }
        }
    }
}

/// A batch that the server refuses is halved until the commits that it objects to stand alone.
async fn settle(connections: &Connections, batch: Vec<Waiting>) {
    let mut batches = vec![batch];
    while let Some(mut batch) = batches.pop() {
        let pending: Vec<_> = batch.iter().map(|waiting| &waiting.pending).collect();
        match send(connections, &pending).await {
            Err(StoreError::Refused(_)) if batch.len() > 1 => {
                let second_half = batch.split_off(batch.len() / 2);
                batches.extend([second_half, batch]);
            }
            Err(error) => batch.into_iter().for_each(|waiting| drop(waiting.reply.send(Err(error.clone())))),
            Ok(sent) => {
                batch.into_iter().zip(sent.results).for_each(|(waiting, result)| drop(waiting.reply.send(result)));
                connections.watchers.tell(&sent.notices);
            }
        }
    }
}
