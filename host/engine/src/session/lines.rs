//! Calls that wait for the same thing. About a second's worth wait in memory, and the rest in a *line* of the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::scheduler::Alarm;

/// So many may always wait in memory.
const SHORT: usize = 256;
const LONGEST: usize = 4096;
const MOST_BYTES: usize = 16 << 20;
/// A burst that is over within this time never reaches the store.
const PATIENCE: Duration = Duration::from_millis(250);
const RATE_WINDOW: Duration = Duration::from_secs(1);

struct Queue {
    waiting: usize,
    bytes: usize,
    since: Instant,
    /// How many have left in this window, and in the one before.
    served: usize,
    served_before: usize,
    window_began: Instant,
    /// The store has instances in this line, and they go first.
    has_overflowed: bool,
}

impl Queue {
    fn new() -> Self {
        let now = Instant::now();
        Self { waiting: 0, bytes: 0, since: now, served: 0, served_before: 0, window_began: now, has_overflowed: false }
    }

    fn count_served(&mut self) {
        if self.window_began.elapsed() >= RATE_WINDOW {
            self.served_before = std::mem::take(&mut self.served);
            self.window_began = Instant::now();
        }
        self.served += 1;
    }

    /// 1 when it is as long, or as large, as it should be.
    fn fill(&self, most_bytes: usize) -> f32 {
        let is_a_burst = !self.has_overflowed && self.since.elapsed() < PATIENCE;
        let is_moving = self.window_began.elapsed() < 2 * RATE_WINDOW;
        let rate = if is_moving { self.served.max(self.served_before) } else { 0 };
        let most_waiting = if is_a_burst { LONGEST } else { rate.clamp(SHORT, LONGEST) };
        let by_size = if self.waiting > 1 { self.bytes as f32 / most_bytes as f32 } else { 0.0 };
        by_size.max(self.waiting as f32 / most_waiting as f32)
    }
}

#[derive(Clone)]
pub(crate) struct Lines(Arc<Shared>);

struct Shared {
    queues: Mutex<HashMap<Arc<str>, Queue>>,
    /// Lets a call skip all this while nothing waits.
    has_queues: AtomicBool,
    most_bytes: usize,
    alarm: Arc<Alarm>,
}

/// Counts a call as waiting.
pub(crate) struct Ticket {
    lines: Lines,
    line: Arc<str>,
    bytes: usize,
    is_a_call: bool,
}

impl Lines {
    pub(super) fn new(alarm: Arc<Alarm>, instance_bytes: usize) -> Self {
        let most_bytes = MOST_BYTES.min(instance_bytes / 8).max(1);
        Self(Arc::new(Shared { queues: Mutex::default(), has_queues: AtomicBool::new(false), most_bytes, alarm }))
    }

    pub fn are_in_use(&self) -> bool {
        self.0.has_queues.load(Relaxed)
    }

    /// For a call that waits in memory, where its instance takes `bytes`.
    pub fn join(&self, line: Arc<str>, bytes: usize) -> Ticket {
        let mut queues = self.0.queues.lock();
        let queue = queues.entry(line.clone()).or_insert_with(Queue::new);
        queue.waiting += 1;
        queue.bytes += bytes;
        self.0.has_queues.store(true, Relaxed);
        Ticket { lines: self.clone(), line, bytes, is_a_call: true }
    }

    /// For an instance that was claimed from a line, until it has made its call.
    pub(super) fn expect(&self, line: Arc<str>, bytes: usize) -> Ticket {
        let mut ticket = self.join(line, bytes);
        ticket.is_a_call = false;
        ticket
    }

    /// Whether a new call is to wait in the store.
    pub fn sends_to_store(&self, line: &str) -> bool {
        let mut queues = self.0.queues.lock();
        let Some(queue) = queues.get_mut(line) else { return false };
        queue.has_overflowed |= queue.fill(self.0.most_bytes) >= 1.0;
        queue.has_overflowed
    }

    /// Whether even calls that wait in memory already are to go to the store.
    pub fn is_far_too_long(&self, line: &str) -> bool {
        self.0.queues.lock().get(line).is_some_and(|queue| queue.fill(self.0.most_bytes) >= 2.0)
    }

    /// Those that are not to be claimed from.
    pub(super) fn full(&self) -> Vec<Arc<str>> {
        let queues = self.0.queues.lock();
        let full = queues.iter().filter(|(_, queue)| queue.fill(self.0.most_bytes) >= 0.5);
        full.map(|(line, _)| line.clone()).collect()
    }

    /// A claim has left nothing in the store's lines, other than in these.
    pub(super) fn note_emptied(&self, except: &[Arc<str>]) {
        let mut queues = self.0.queues.lock();
        queues.retain(|line, queue| {
            queue.has_overflowed &= except.contains(line);
            queue.has_overflowed || queue.waiting > 0
        });
        self.0.has_queues.store(!queues.is_empty(), Relaxed);
    }
}

impl Ticket {
    pub fn line(&self) -> &Arc<str> {
        &self.line
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let shared = &self.lines.0;
        let mut queues = shared.queues.lock();
        let Some(queue) = queues.get_mut(&self.line) else { return };
        let was_full = queue.fill(shared.most_bytes) >= 0.5;
        queue.waiting -= 1;
        queue.bytes -= self.bytes;
        if self.is_a_call {
            queue.count_served();
        }
        if was_full && queue.fill(shared.most_bytes) < 0.5 {
            shared.alarm.look_by(None);
        }
        if queue.waiting == 0 && !queue.has_overflowed {
            queues.remove(&self.line);
            shared.has_queues.store(!queues.is_empty(), Relaxed);
        }
    }
}
