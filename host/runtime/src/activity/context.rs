//! What an activity knows about its call.

use std::sync::Arc;

use parking_lot::Mutex;
use windlass_core::Time;
use windlass_core::instance::Call;

use crate::clock::Clock;
use crate::runtime::Gates;
use crate::store::InstanceKey;

/// What one call may add to history.
const LOG_BYTES: usize = 64 << 10;
/// Counted for each line, so that empty ones are bounded too.
const LINE_OVERHEAD: usize = 64;
const LINE_BYTES: usize = 16 << 10;

/// How much a line of a log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub(crate) fn as_str(self) -> &'static str {
        ["debug", "info", "warn", "error"][self as usize]
    }
}

pub(crate) struct LogLine {
    pub at: Time,
    pub level: Level,
    pub message: String,
}

pub(crate) struct CallFacts {
    pub key: InstanceKey,
    pub workflow: Arc<str>,
    pub call: Call,
    pub clock: Arc<Clock>,
    pub gates: Arc<Gates>,
}

#[derive(Default)]
struct Log {
    lines: Vec<LogLine>,
    bytes: usize,
}

/// One call of an activity. Clones share it.
#[derive(Clone)]
pub struct Context(Arc<(CallFacts, Mutex<Log>)>);

impl Context {
    pub(crate) fn new(facts: CallFacts) -> Self {
        Self(Arc::new((facts, Mutex::default())))
    }

    pub(crate) fn call(&self) -> &Call {
        &self.0.0.call
    }

    pub(crate) fn gates(&self) -> &Gates {
        &self.0.0.gates
    }

    pub(crate) fn now(&self) -> Time {
        self.0.0.clock.now()
    }

    /// The instance's tenant.
    pub fn tenant(&self) -> &str {
        &self.0.0.key.tenant
    }

    /// The instance's id.
    pub fn instance(&self) -> &str {
        &self.0.0.key.id
    }

    /// The instance's workflow, as `NAMESPACE.NAME`.
    pub fn workflow(&self) -> &str {
        &self.0.0.workflow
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

    /// Adds a line to the instance's history, up to 64 KiB for each call.
    pub fn log(&self, level: Level, message: &str) {
        let mut log = self.0.1.lock();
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
        tracing::debug!(target: "windlass::activity", instance, task, level = level.as_str(), "{message}");
        log.lines.push(LogLine { at, level, message });
    }

    pub(crate) fn log_is_full(&self) -> bool {
        self.0.1.lock().bytes > LOG_BYTES
    }

    /// The last lines on standard error, where a guest's runtime says why it gives up.
    pub(crate) fn last_words(&self) -> Vec<String> {
        let log = self.0.1.lock();
        let on_standard_error = log.lines.iter().filter(|line| line.level == Level::Warn);
        itertools::Itertools::tail(on_standard_error, 10).map(|line| line.message.clone()).collect()
    }

    pub(crate) fn take_log(&self) -> Vec<LogLine> {
        std::mem::take(&mut self.0.1.lock().lines)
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
