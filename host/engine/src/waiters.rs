//! Callers on this host that wait for an instance. They also poll the store, since another host may have it.

use std::hash::Hash;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use uuid::Uuid;
use windlass_core::instance::{Answer, End};
use windlass_store::InstanceKey;

#[derive(Default)]
pub(crate) struct Waiters {
    /// They hear how the instance ended; with nothing, that they should look in the store.
    pub ends: Listeners<InstanceKey, Option<End>>,
    /// They hear that history has more for a stream.
    pub progress: Listeners<InstanceKey, ()>,
    /// By instance and the identity of a request.
    pub answers: Listeners<(InstanceKey, Uuid), Answer>,
}

pub(crate) struct Listeners<K, T>(Mutex<HashMap<K, Vec<oneshot::Sender<T>>>>);

impl<K, T> Default for Listeners<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, T: Clone> Listeners<K, T> {
    pub fn listen(&self, key: &K) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        let mut all = self.0.lock();
        let listeners = all.entry(key.clone()).or_default();
        listeners.retain(|listener| !listener.is_closed());
        listeners.push(sender);
        receiver
    }

    /// Forgets the listeners of a key, if they have all given up.
    pub fn forget(&self, key: &K) {
        let mut all = self.0.lock();
        if all.get(key).is_some_and(|listeners| listeners.iter().all(oneshot::Sender::is_closed)) {
            all.remove(key);
        }
    }

    pub fn tell(&self, key: &K, news: impl FnOnce() -> T) {
        let Some(listeners) = self.0.lock().remove(key) else { return };
        let news = news();
        for listener in listeners {
            listener.send(news.clone()).ok();
        }
    }
}
