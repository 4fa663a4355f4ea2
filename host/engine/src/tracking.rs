//! Tells the application what instances have done, once it is durable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tokio::sync::broadcast;
use windlass_core::Value;
use windlass_core::event::{CloudEvent, lifecycle};
use windlass_core::history::{Entry, Happening};
use windlass_store::InstanceKey;

/// A subscriber that falls further behind misses entries, and is told so.
const BACKLOG: usize = 8192;

/// One entry of an instance's history, as it is committed.
#[derive(Clone, Debug)]
pub struct Tracked {
    /// The instance.
    pub key: InstanceKey,
    /// Its workflow, as `NAMESPACE.NAME`.
    pub workflow: Arc<str>,
    /// What happened.
    pub entry: Entry,
}

/// Makes a span the child of the one that a W3C `traceparent` names.
type SpanLinker = fn(&tracing::Span, &str);

static SPAN_LINKER: OnceLock<SpanLinker> = OnceLock::new();

/// For whatever exports spans. Only the first call counts.
pub fn link_spans_with(linker: SpanLinker) {
    SPAN_LINKER.get_or_init(|| linker);
}

pub(crate) fn link_span(span: &tracing::Span, traceparent: &str) {
    if let Some(link) = SPAN_LINKER.get() {
        link(span, traceparent);
    }
}

impl Tracked {
    pub(crate) fn new(key: &InstanceKey, workflow: &Arc<str>, entry: Entry) -> Self {
        Self { key: key.clone(), workflow: workflow.clone(), entry: entry.masked() }
    }

    /// The standard's type for this as a lifecycle event, if it is one.
    pub fn lifecycle_type(&self) -> Option<String> {
        lifecycle::type_of(&self.entry)
    }

    /// This as one of the standard's lifecycle events, if it is one. Its `subject` is the instance's id.
    pub fn lifecycle_event(&self) -> Option<CloudEvent> {
        let (event_type, entry) = (self.lifecycle_type()?, &self.entry);
        let (time, change) = (Value::from_serde(&entry.at).ok()?, event_type.rsplit('.').nth(1)?);
        let detail = match entry.event {
            Happening::Completed => "output",
            Happening::Faulted | Happening::Suspended | Happening::Cancelled => "error",
            Happening::Retrying => "retry",
            _ => "input",
        };
        let members = [
            (if entry.task.is_some() { "workflow" } else { "name" }.into(), Some(self.key.id.clone().into())),
            ("task".into(), entry.task.clone().map(Value::from)),
            (format!("{change}At"), Some(time.clone())),
            (detail.into(), entry.data.clone()),
        ];
        let data = Value::object(members.into_iter().filter_map(|(name, value): (String, _)| Some((name, value?))));
        let event = CloudEvent::new(&event_type, &format!("/workflows/{}", self.workflow.replace('.', "/")), data);
        event.and_then(|event| event.with("subject", self.key.id.clone())?.with("time", time)).ok()
    }
}

/// What one host has done since it started.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
#[serde(default, bound(deserialize = "T: Default + serde::Deserialize<'de>"))]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Counters<T = u64> {
    pub instances_started: T,
    pub instances_completed: T,
    pub instances_faulted: T,
    pub instances_cancelled: T,
    pub instances_suspended: T,
    /// Instances that could not be run at all.
    pub instances_set_aside: T,
    /// Instances taken on from a host that had gone down.
    pub takeovers: T,
    pub retries: T,
    pub saves: T,
    /// Loads and saves that the store refused or did not answer.
    pub failed_saves: T,
    /// Of state, parts and history.
    pub saved_bytes: T,
    pub calls: T,
    pub failed_calls: T,
    /// The time that calls took, in all.
    pub call_microseconds: T,
}

pub(crate) type Hook = Box<dyn Fn(&Tracked) + Send + Sync>;

pub(crate) struct Tracking {
    hooks: Vec<Hook>,
    subscribers: OnceLock<broadcast::Sender<Arc<Tracked>>>,
    pub counters: Counters<AtomicU64>,
}

impl Tracking {
    pub fn new(hooks: Vec<Hook>) -> Self {
        Self { hooks, subscribers: Default::default(), counters: Counters::default() }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Tracked>> {
        self.subscribers.get_or_init(|| broadcast::channel(BACKLOG).0).subscribe()
    }

    pub fn committed(&self, key: &InstanceKey, workflow: &Arc<str>, history: Vec<Entry>) {
        let subscribers = self.subscribers.get().filter(|subscribers| subscribers.receiver_count() > 0);
        for entry in history {
            self.count(&entry);
            if self.hooks.is_empty() && subscribers.is_none() {
                continue;
            }
            let tracked = Arc::new(Tracked::new(key, workflow, entry));
            // A hook's panic is reported by the panic handler, and is no reason to reload the instance.
            self.hooks.iter().for_each(|hook| drop(catch_unwind(AssertUnwindSafe(|| hook(&tracked)))));
            if let Some(subscribers) = subscribers {
                subscribers.send(tracked).ok();
            }
        }
    }

    fn count(&self, entry: &Entry) {
        let counters = &self.counters;
        let counter = match (entry.event, &entry.task) {
            (Happening::Started, None) => &counters.instances_started,
            (Happening::Completed, None) => &counters.instances_completed,
            (Happening::Faulted, None) => &counters.instances_faulted,
            (Happening::Cancelled, None) => &counters.instances_cancelled,
            (Happening::Suspended, None) => &counters.instances_suspended,
            (Happening::Retrying, _) => &counters.retries,
            (Happening::Saved, _) => &counters.saves,
            _ => return,
        };
        counter.fetch_add(1, Relaxed);
    }

    pub fn counters(&self) -> Counters {
        let counters = &self.counters;
        Counters {
            instances_started: counters.instances_started.load(Relaxed),
            instances_completed: counters.instances_completed.load(Relaxed),
            instances_faulted: counters.instances_faulted.load(Relaxed),
            instances_cancelled: counters.instances_cancelled.load(Relaxed),
            instances_suspended: counters.instances_suspended.load(Relaxed),
            instances_set_aside: counters.instances_set_aside.load(Relaxed),
            failed_saves: counters.failed_saves.load(Relaxed),
            takeovers: counters.takeovers.load(Relaxed),
            retries: counters.retries.load(Relaxed),
            saves: counters.saves.load(Relaxed),
            saved_bytes: counters.saved_bytes.load(Relaxed),
            calls: counters.calls.load(Relaxed),
            failed_calls: counters.failed_calls.load(Relaxed),
            call_microseconds: counters.call_microseconds.load(Relaxed),
        }
    }
}
