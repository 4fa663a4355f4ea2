//! What an activity knows about its call.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use windlass_core::instance::{Call, FrameId, Loss};
use windlass_core::{ErrorKind, Problem, Time, Value, limits};

use crate::{NamedThrottle, Passage};

/// What one call may add to history.
const LOG_BYTES: usize = 64 << 10;
/// Counted for each line, so that empty ones are bounded too.
const LINE_OVERHEAD: usize = 64;
const LINE_BYTES: usize = 16 << 10;
/// A call waits while it has published this much that its instance has not taken.
const UNTAKEN_BYTES: usize = 256 << 10;

/// How much a line of a log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    #[doc(hidden)]
    pub fn as_str(self) -> &'static str {
        ["debug", "info", "warn", "error"][self as usize]
    }
}

pub struct LogLine {
    pub at: Time,
    pub level: Level,
    pub message: String,
}

/// What a host does for a call under way.
#[async_trait]
pub trait Services: Send + Sync {
    /// The store's time.
    fn now(&self) -> Time;

    /// Waits until a request may begin.
    async fn pass(&self, throttle: NamedThrottle) -> Box<dyn Passage>;
}

/// What all calls of one instance have in common.
pub struct Caller {
    pub tenant: Arc<str>,
    pub instance: Arc<str>,
    pub workflow: Arc<str>,
    pub trace: Option<Arc<str>>,
    pub services: Arc<dyn Services>,
    /// Has the instance take the notes of a call that goes on.
    pub on_notes: Box<dyn Fn(FrameId) + Send + Sync>,
}

struct Facts {
    caller: Arc<Caller>,
    call: Call,
    notes: Mutex<Notes>,
    loss: OnceLock<Loss>,
    is_asked_to_stop: AtomicBool,
    stop: Notify,
    notes_taken: Notify,
    /// Of its guest, if that is metered.
    processor_nanos: AtomicU64,
}

/// What a call has to say besides its result.
#[derive(Default)]
pub struct Notes {
    pub lines: Vec<LogLine>,
    bytes: usize,
    pub progress: Option<Value>,
    pub published: Vec<(Time, Value)>,
    published_bytes: usize,
    is_announced: bool,
}

/// One call of an activity. Clones share it.
#[derive(Clone)]
pub struct Context(Arc<Facts>);

impl Context {
    #[doc(hidden)]
    pub fn new(caller: Arc<Caller>, call: Call) -> Self {
        Self(Arc::new(Facts {
            caller,
            call,
            notes: Mutex::default(),
            loss: OnceLock::new(),
            is_asked_to_stop: AtomicBool::new(false),
            stop: Notify::new(),
            notes_taken: Notify::new(),
            processor_nanos: AtomicU64::new(0),
        }))
    }

    #[doc(hidden)]
    pub fn call(&self) -> &Call {
        &self.0.call
    }

    #[doc(hidden)]
    pub fn services(&self) -> &dyn Services {
        &*self.0.caller.services
    }

    /// Its tenant's use of an activity or origin.
    #[doc(hidden)]
    pub fn party(&self, name: Arc<str>) -> crate::pool::Party {
        crate::pool::Party { tenant: self.0.caller.tenant.clone(), name }
    }

    #[doc(hidden)]
    pub fn now(&self) -> Time {
        self.services().now()
    }

    /// The instance's tenant.
    pub fn tenant(&self) -> &str {
        &self.0.caller.tenant
    }

    /// The instance's id.
    pub fn instance(&self) -> &str {
        &self.0.caller.instance
    }

    /// The instance's workflow, as `NAMESPACE.NAME`.
    pub fn workflow(&self) -> &str {
        &self.0.caller.workflow
    }

    /// The task's path, such as `/do/0/pay`.
    pub fn task(&self) -> &str {
        &self.call().task
    }

    /// Counts from 1 under the nearest Retry.
    pub fn attempt(&self) -> u32 {
        self.call().attempt
    }

    /// The same on every repeat of a call that did not complete. Hand it to the system that you call.
    pub fn idempotency_key(&self) -> String {
        self.call().key.to_string()
    }

    /// The W3C `traceparent` that the instance was started with, to send on.
    pub fn traceparent(&self) -> Option<&str> {
        self.0.caller.trace.as_deref()
    }

    /// Adds a line to the instance's history, up to 64 KiB for each call.
    pub fn log(&self, level: Level, message: &str) {
        let mut log = self.0.notes.lock();
        if log.bytes > LOG_BYTES {
            return;
        }
        let (at, message) = (self.now(), windlass_core::problem::shortened(message, LINE_BYTES));
        log.bytes += message.len() + LINE_OVERHEAD;
        let (level, message) = if log.bytes > LOG_BYTES {
            (Level::Warn, "[the log is cut: a call may write 64 KiB]".into())
        } else {
            (level, message)
        };
        let (instance, task) = (self.instance(), self.task());
        tracing::debug!(target: "windlass::activity", instance, task, level = level.as_str(), "{}", windlass_core::link::masked_text(&message));
        log.lines.push(LogLine { at, level, message });
    }

    /// Adds a value to the instance's stream, such as a token of a model. It waits while too much is not yet saved.
    ///
    /// # Errors
    /// If the value is over 64 KiB.
    pub async fn progress(&self, value: Value) -> Result<(), Problem> {
        if value.bytes() > limits::PROGRESS_BYTES || value.within_limits().is_err() {
            let detail =
                format!("a value of progress is too deep, or over the limit of {} bytes", limits::PROGRESS_BYTES);
            return Err(Problem::new(ErrorKind::Limit, detail));
        }
        loop {
            let taken = self.0.notes_taken.notified();
            if self.0.notes.lock().published_bytes < UNTAKEN_BYTES {
                break;
            }
            taken.await;
        }
        {
            let mut notes = self.0.notes.lock();
            notes.published_bytes += value.bytes() + LINE_OVERHEAD;
            notes.published.push((self.now(), value));
        }
        self.announce_notes();
        Ok(())
    }

    #[doc(hidden)]
    pub fn add_processor_time(&self, time: Duration) {
        self.0.processor_nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// What its guest has used since this was last asked.
    #[doc(hidden)]
    pub fn take_processor_time(&self) -> Duration {
        Duration::from_nanos(self.0.processor_nanos.swap(0, Relaxed))
    }

    #[doc(hidden)]
    pub fn log_is_full(&self) -> bool {
        self.0.notes.lock().bytes > LOG_BYTES
    }

    /// The last lines on standard error, where a guest's runtime says why it gives up.
    #[doc(hidden)]
    pub fn last_words(&self) -> Vec<String> {
        let log = self.0.notes.lock();
        let on_standard_error = log.lines.iter().filter(|line| line.level == Level::Warn);
        itertools::Itertools::tail(on_standard_error, 10).map(|line| line.message.clone()).collect()
    }

    /// It may then write as much again.
    #[doc(hidden)]
    pub fn take_notes(&self) -> Notes {
        let notes = std::mem::take(&mut *self.0.notes.lock());
        if notes.published_bytes >= UNTAKEN_BYTES {
            self.0.notes_taken.notify_waiters();
        }
        notes
    }

    #[doc(hidden)]
    pub fn note_progress(&self, progress: Option<Value>) {
        if progress.is_some() {
            self.0.notes.lock().progress = progress;
        }
    }

    /// Its result is then void.
    #[doc(hidden)]
    pub fn note_loss(&self, loss: Loss) {
        self.0.loss.get_or_init(|| loss);
    }

    #[doc(hidden)]
    pub fn loss(&self) -> Option<Loss> {
        self.0.loss.get().copied()
    }

    /// Has its notes saved now, and not only when it ends.
    #[doc(hidden)]
    pub fn announce_notes(&self) {
        if !std::mem::replace(&mut self.0.notes.lock().is_announced, true) {
            (self.0.caller.on_notes)(self.call().frame);
        }
    }

    /// Its instance no longer wants it, and still waits to hear how it ended.
    #[doc(hidden)]
    pub fn ask_to_stop(&self) {
        self.0.is_asked_to_stop.store(true, Relaxed);
        self.0.stop.notify_one();
    }

    #[doc(hidden)]
    pub fn is_asked_to_stop(&self) -> bool {
        self.0.is_asked_to_stop.load(Relaxed)
    }

    #[doc(hidden)]
    pub async fn asked_to_stop(&self) {
        self.0.stop.notified().await;
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context")
            .field("instance", &self.instance())
            .field("task", &self.task())
            .finish_non_exhaustive()
    }
}
