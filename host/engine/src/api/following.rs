//! What an instance's calls publish, as it is saved.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use windlass_core::Value;
use windlass_core::history::{Entry, Happening};
use windlass_core::instance::Status;

use super::InstanceHandle;
use crate::{Error, Result};

/// While another host is at work on the instance.
const QUICK_POLL: Duration = Duration::from_millis(15);
const SLOW_POLL: Duration = Duration::from_millis(200);

/// One item of an instance's stream.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Streamed {
    /// A call has published a value.
    Progress {
        /// Where to go on from after it.
        next: u64,
        /// The path of the call's task.
        task: Arc<str>,
        /// The value.
        value: Value,
    },
    /// A task runs again, so what it and those within it have published is void.
    Again {
        /// Where to go on from after it.
        next: u64,
        /// Its path.
        task: Arc<str>,
    },
    /// The instance has ended or is suspended. It is the last item.
    End(Status),
}

struct Following {
    instance: InstanceHandle,
    next: u64,
    ready: VecDeque<Streamed>,
    has_ended: bool,
}

impl Following {
    fn add(&mut self, entry: Entry) {
        self.next += 1;
        let next = self.next;
        self.ready.extend(entry.task.and_then(|task| match entry.event {
            Happening::Progress => Some(Streamed::Progress { next, task, value: entry.data.unwrap_or_default() }),
            Happening::Retrying | Happening::Repeated => Some(Streamed::Again { next, task }),
            _ => None,
        }));
    }

    async fn look(&mut self) -> Result<()> {
        let engine = self.instance.tenant.engine().clone();
        let key = self.instance.key.clone();
        let saved = engine.waiters.progress.listen(&key);
        let summary = self.instance.head().await?.summary;
        if summary.history_len > self.next {
            let page = self.instance.history(self.next, u64::MAX).await?;
            self.next = page.from;
            page.entries.into_iter().for_each(|entry| self.add(entry));
        } else if summary.status().is_settled() && !summary.has_unseen_mail() {
            self.has_ended = true;
            self.ready.push_back(Streamed::End(summary.status()));
        } else if engine.stopped.is_cancelled() {
            return Err(Error::ShutDown);
        } else {
            let is_busy_elsewhere = summary.status().is_busy() && !engine.has_loaded(&key);
            let pause = if is_busy_elsewhere { QUICK_POLL } else { SLOW_POLL };
            tokio::time::timeout(engine.poll_interval(pause), saved).await.ok();
        }
        Ok(())
    }

    async fn item(mut self) -> Result<Option<(Streamed, Self)>> {
        while self.ready.is_empty() && !self.has_ended {
            self.look().await?;
        }
        Ok(self.ready.pop_front().map(|item| (item, self)))
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.instance.tenant.engine().waiters.progress.forget(&self.instance.key);
    }
}

impl InstanceHandle {
    /// All that its calls have published and will publish, on whichever host. `from` is 0, or the `next` of the last item
    /// that was had.
    pub fn stream(&self, from: u64) -> impl Stream<Item = Result<Streamed>> + Send + use<> {
        let instance = self.tenant.instance(&self.key.id);
        let following = Following { instance, next: from, ready: VecDeque::new(), has_ended: false };
        futures_util::stream::try_unfold(following, Following::item)
    }
}
