//! What a host holds under one lease. When the lease is in doubt, all of it is dropped at once.

mod heartbeat;
mod lines;
mod peers;
mod scheduler;
mod seats;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use windlass_store::{Notice, Owner, Watcher};

pub(crate) use self::heartbeat::Heartbeat;
pub(crate) use self::lines::{Lines, Ticket};
use self::peers::Peers;
pub(crate) use self::scheduler::Alarm;
pub(crate) use self::seats::{Seat, Seats};
use crate::engine::Engine;
use crate::gate::Gates;

/// How long a host leaves a program alone that it could not run.
const BLOCKED_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Session {
    pub owner: Owner,
    /// Fires when the lease is in doubt.
    pub stop: CancellationToken,
    pub gates: Arc<Gates>,
    pub seats: Seats,
    pub lines: Lines,
    pub peers: Peers,
    pub alarm: Arc<Alarm>,
    /// Instances suspected of taking hosts down run one at a time.
    pub solo: Arc<Semaphore>,
    safe_until: Mutex<Instant>,
    /// Programs, and until when each is left alone.
    blocked: Mutex<HashMap<Arc<str>, Instant>>,
}

impl Session {
    fn new(engine: &Arc<Engine>, owner: Owner, safe_until: Instant) -> Arc<Self> {
        let stop = engine.stopped.child_token();
        let alarm = Arc::new(Alarm::default());
        engine.workers.wake_with(alarm.clone());
        let session = Arc::new(Self {
            gates: Arc::new(Gates::new(engine, owner.epoch, stop.clone())),
            seats: Seats::new(engine.settings.max_running, engine.budget.instance_bytes()),
            lines: Lines::new(alarm.clone(), engine.budget.instance_bytes()),
            peers: Peers::default(),
            alarm,
            owner,
            stop,
            solo: Arc::new(Semaphore::new(1)),
            safe_until: Mutex::new(safe_until),
            blocked: Mutex::default(),
        });
        engine.store.watch(Arc::downgrade(&session) as _);
        session
    }

    fn extend(&self, safe_until: Instant) {
        *self.safe_until.lock() = safe_until;
    }

    /// False also for a process that has just thawed, and whose heartbeat has yet to notice.
    pub fn is_safe(&self) -> bool {
        self.is_safe_at(Instant::now())
    }

    pub fn is_safe_at(&self, now: Instant) -> bool {
        now < *self.safe_until.lock()
    }

    pub fn block(&self, program: &Arc<str>) {
        self.blocked.lock().insert(program.clone(), Instant::now() + BLOCKED_FOR);
    }

    pub fn unblock(&self) {
        self.blocked.lock().clear();
        self.alarm.look_by(None);
    }

    pub fn blocked(&self) -> Vec<Arc<str>> {
        let mut blocked = self.blocked.lock();
        blocked.retain(|_, until| *until > Instant::now());
        blocked.keys().cloned().collect()
    }
}

impl Watcher for Session {
    fn notice(&self, notice: &Notice) {
        match notice {
            Notice::Mail(key, letter) => self.seats.pass_on(key, letter.as_ref()),
            Notice::Due(time) => self.alarm.look_by(*time),
            _ => {}
        }
    }
}
