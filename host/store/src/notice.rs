//! Hints that something has changed.

use std::sync::Weak;

use parking_lot::Mutex;
use windlass_core::Time;

use crate::{InstanceKey, StoredLetter};

/// Hears of changes in a store. It must not block.
pub trait Watcher: Send + Sync {
    /// Called once the change is durable.
    fn notice(&self, notice: &Notice);
}

/// A change that a host may want to act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// An owned instance has a new letter, which comes along if it is at hand.
    Mail(InstanceKey, Option<StoredLetter>),
    /// An instance that nobody owns is due at this time, or now.
    Due(Option<Time>),
}

/// The watchers of one store.
#[derive(Default)]
pub struct Watchers(Mutex<Vec<Weak<dyn Watcher>>>);

impl Watchers {
    /// Adds one, for as long as it lives.
    pub fn add(&self, watcher: Weak<dyn Watcher>) {
        let mut watchers = self.0.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(watcher);
    }

    /// Tells each of them.
    pub fn tell(&self, notices: &[Notice]) {
        if notices.is_empty() {
            return;
        }
        let watchers: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        for watcher in watchers {
            notices.iter().for_each(|notice| watcher.notice(notice));
        }
    }
}
