//! What a host holds under one lease. When the lease is in doubt, all of it is dropped at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use windlass_core::Time;

use super::driver::Signal;
use super::{Engine, Gates};
use windlass_store::{InstanceKey, Notice, Owner, Watcher};

/// Loaded instances, also those that only wait for a permit or a reply.
const MOST_LOADED: usize = 50_000;
/// With more instances idle than this, the next is unloaded at once.
const MOST_LINGERING: usize = 4096;
/// A host keeps this many more instances than its peers have, since handing one over costs a save and a claim.
const SHARE_MARGIN: usize = 8;
/// How long a host leaves a program alone that it could not run.
const BLOCKED_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Session {
    pub owner: Owner,
    /// Fires when the lease is in doubt.
    pub stop: CancellationToken,
    pub gates: Arc<Gates>,
    /// Instances suspected of taking hosts down run one at a time.
    pub(super) solo: Arc<Semaphore>,
    safe_until: Mutex<Instant>,
    loaded: Mutex<HashMap<InstanceKey, Loaded>>,
    /// While a claim is under way: the instances that got letters, and may be among those that it brings.
    pub(super) mail_during_claim: Mutex<Option<HashSet<InstanceKey>>>,
    /// Loaded instances that use no capacity for now.
    parked: AtomicUsize,
    loads: AtomicUsize,
    max_running: usize,
    /// How many other hosts there are, and how many instances they had loaded in all, or were left since.
    pub(super) peers: Mutex<(usize, usize)>,
    blocked: Mutex<HashMap<Arc<str>, Instant>>,
    pub(super) wake_scheduler: Notify,
    /// When the scheduler next looks for work, in microseconds.
    pub(super) next_look: AtomicI64,
    /// The store may have more due instances than there was room for.
    pub(super) has_backlog: AtomicBool,
    /// An instance was dropped without being released.
    pub(super) has_strays: AtomicBool,
}

struct Loaded {
    signals: mpsc::UnboundedSender<Signal>,
    /// The number of the last letter that its driver was told of.
    told: u64,
    number: usize,
}

/// An instance's place among the loaded.
pub(super) struct Slot {
    pub session: Arc<Session>,
    key: InstanceKey,
    pub sender: mpsc::UnboundedSender<Signal>,
    pub signals: mpsc::UnboundedReceiver<Signal>,
    is_parked: bool,
    /// The store does not have it as this host's.
    pub is_released: bool,
}

impl Session {
    pub(super) fn new(engine: &Arc<Engine>, owner: Owner, safe_until: Instant) -> Arc<Self> {
        let stop = engine.stopped.child_token();
        let session = Arc::new(Self {
            gates: Arc::new(Gates::new(engine, owner.epoch, stop.clone())),
            owner,
            stop,
            solo: Arc::new(Semaphore::new(1)),
            safe_until: Mutex::new(safe_until),
            loaded: Mutex::default(),
            mail_during_claim: Mutex::default(),
            parked: AtomicUsize::new(0),
            loads: AtomicUsize::new(0),
            max_running: engine.settings.max_running,
            peers: Mutex::default(),
            blocked: Mutex::default(),
            wake_scheduler: Notify::new(),
            next_look: AtomicI64::new(0),
            has_backlog: AtomicBool::new(false),
            has_strays: AtomicBool::new(false),
        });
        engine.store.watch(Arc::downgrade(&session) as _);
        session
    }

    pub(super) fn extend(&self, safe_until: Instant) {
        *self.safe_until.lock() = safe_until;
    }

    /// False also for a process that has just thawed, and whose heartbeat has yet to notice.
    pub fn is_safe(&self) -> bool {
        Instant::now() < *self.safe_until.lock()
    }

    pub fn loaded(&self) -> usize {
        self.loaded.lock().len()
    }

    /// Loaded instances that are at work.
    pub fn running(&self) -> usize {
        self.loaded().saturating_sub(self.parked.load(Relaxed))
    }

    pub fn has_loaded(&self, key: &InstanceKey) -> bool {
        self.loaded.lock().contains_key(key)
    }

    /// How many more instances it can take on.
    pub(super) fn room(&self) -> usize {
        let loaded = self.loaded();
        let running = loaded.saturating_sub(self.parked.load(Relaxed));
        self.max_running.saturating_sub(running).min(MOST_LOADED.saturating_sub(loaded))
    }

    /// Whether it has clearly more to do than the other hosts.
    pub(super) fn is_above_its_share(&self) -> bool {
        let (hosts, loaded) = *self.peers.lock();
        hosts > 0 && self.running() > SHARE_MARGIN + loaded / hosts * 5 / 4
    }

    /// Whether a new instance is better left to another host.
    pub(super) fn leaves_to_peers(&self) -> bool {
        let leaves = self.is_above_its_share();
        self.peers.lock().1 += usize::from(leaves);
        leaves
    }

    pub(super) fn has_room_to_linger(&self) -> bool {
        self.parked.load(Relaxed) < MOST_LINGERING
    }

    /// Takes the place of a driver that has just released the instance, if there is one.
    pub(super) fn slot(self: &Arc<Self>, key: &InstanceKey, told: u64) -> Slot {
        self.slot_if(key, told, true).expect("it may replace")
    }

    /// For an instance that is about to be created, and so cannot be loaded unless its id is taken.
    pub(super) fn free_slot(self: &Arc<Self>, key: &InstanceKey) -> Option<Slot> {
        self.slot_if(key, 0, false)
    }

    fn slot_if(self: &Arc<Self>, key: &InstanceKey, told: u64, may_replace: bool) -> Option<Slot> {
        let (sender, signals) = mpsc::unbounded_channel();
        let mut loaded = self.loaded.lock();
        if !may_replace && loaded.contains_key(key) {
            return None;
        }
        loaded.insert(key.clone(), Loaded { signals: sender.clone(), told, number: self.loads.fetch_add(1, Relaxed) });
        Some(Slot { session: self.clone(), key: key.clone(), sender, signals, is_parked: false, is_released: false })
    }

    /// Tells a loaded instance of letters whose notices were lost. Returns whether it is loaded.
    pub(super) fn remind(&self, key: &InstanceKey, posted: u64) -> bool {
        let mut loaded = self.loaded.lock();
        let Some(loaded) = loaded.get_mut(key) else { return false };
        if posted > loaded.told {
            loaded.told = posted;
            drop(loaded.signals.send(Signal::Mail(None)));
        }
        true
    }

    pub(super) fn tell_all(&self, signal: impl Fn() -> Signal) {
        let loaded = self.loaded.lock();
        // In an order that a simulation can repeat.
        loaded.values().sorted_by_key(|loaded| loaded.number).for_each(|loaded| drop(loaded.signals.send(signal())));
    }

    pub(super) fn block(&self, program: &Arc<str>) {
        self.blocked.lock().insert(program.clone(), Instant::now() + BLOCKED_FOR);
    }

    /// The host has been given something new, and may be able to run more.
    pub fn unblock(&self) {
        self.blocked.lock().clear();
        self.look_by(None);
    }

    pub fn blocked(&self) -> Vec<Arc<str>> {
        let mut blocked = self.blocked.lock();
        blocked.retain(|_, until| *until > Instant::now());
        blocked.keys().cloned().collect()
    }

    /// Has the scheduler look for work at this time, or now.
    pub(super) fn look_by(&self, time: Option<Time>) {
        let micros = time.map_or(0, |time| time.timestamp_micros());
        if self.next_look.fetch_min(micros, Relaxed) > micros {
            self.wake_scheduler.notify_one();
        }
    }

    fn freed_room(&self) {
        if self.has_backlog.load(Relaxed) {
            self.wake_scheduler.notify_one();
        }
    }
}

impl Watcher for Session {
    fn notice(&self, notice: &Notice) {
        match notice {
            Notice::Due(time) => self.look_by(*time),
            Notice::Mail(key, letter) => {
                let mut loaded = self.loaded.lock();
                if let Some(keys) = &mut *self.mail_during_claim.lock() {
                    keys.insert(key.clone());
                }
                if let Some(loaded) = loaded.get_mut(key) {
                    loaded.told = loaded.told.max(letter.as_ref().map_or(0, |letter| letter.number));
                    drop(loaded.signals.send(Signal::Mail(letter.clone())));
                }
            }
        }
    }
}

impl Slot {
    pub fn set_parked(&mut self, parked: bool) {
        match (std::mem::replace(&mut self.is_parked, parked), parked) {
            (false, true) => {
                self.session.parked.fetch_add(1, Relaxed);
                self.session.freed_room();
            }
            (true, false) => drop(self.session.parked.fetch_sub(1, Relaxed)),
            _ => {}
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.set_parked(false);
        let mut loaded = self.session.loaded.lock();
        if loaded.get(&self.key).is_some_and(|loaded| loaded.signals.same_channel(&self.sender)) {
            loaded.remove(&self.key);
        }
        drop(loaded);
        self.session.freed_room();
        if !self.is_released && !self.session.has_strays.swap(true, Relaxed) {
            self.session.wake_scheduler.notify_one();
        }
    }
}
