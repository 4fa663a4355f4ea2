//! Values that are costly to make, made once, and forgotten when nobody has used them for a while.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

const KEPT_UNUSED: Duration = Duration::from_secs(600);

type Entry<V> = (Arc<OnceCell<Arc<V>>>, Instant);

pub struct Cache<K, V>(Mutex<HashMap<K, Entry<V>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    /// A failure is not remembered.
    pub async fn get_or_make<E, F>(&self, key: K, make: impl FnOnce() -> F) -> Result<Arc<V>, E>
    where
        F: Future<Output = Result<V, E>>,
    {
        let cell = {
            let mut entries = self.0.lock();
            let (cell, used) = entries.entry(key).or_insert_with(|| (Arc::default(), Instant::now()));
            *used = Instant::now();
            if let Some(value) = cell.get() {
                return Ok(value.clone());
            }
            cell.clone()
        };
        // Boxed, so that callers' futures stay small for the common case above.
        Box::pin(cell.get_or_try_init(|| async { make().await.map(Arc::new) })).await.cloned()
    }

    pub fn forget_unused(&self) {
        let is_held = |cell: &OnceCell<Arc<V>>| cell.get().is_some_and(|value| Arc::strong_count(value) > 1);
        self.0.lock().retain(|_, (cell, used)| used.elapsed() < KEPT_UNUSED || is_held(cell));
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
