//! What the interpreter asks of its host, and what it decides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::activity::{Answer, Credentials, Round};
use super::filing::Search;
use super::hold::QueueChange;
use super::identity::Parent;
use super::keys::IdempotencyKey;
use super::mail::Message;
use super::state::FrameId;
use super::status::Status;
use crate::definition::WorkflowName;
use crate::event::{CloudEvent, Topic};
use crate::history::Entry;
use crate::saved::PartChanges;
use crate::{ErrorKind, Problem, Time, Value};

/// What the interpreter needs to know of its surroundings. No answer may wait for I/O.
pub trait Host {
    /// How calls of this activity are saved.
    fn traits(&self, activity: &str) -> Traits;

    /// Checks that a child can start now, and returns its name with an exact version.
    ///
    /// # Errors
    /// The error that the task raises.
    fn admit_child(&self, workflow: &WorkflowName) -> Result<WorkflowName, Problem>;

    /// How far back a `listen` reaches for broadcasts.
    fn event_window(&self) -> Duration {
        Duration::from_secs(7 * 24 * 3600)
    }

    /// Whether an activity has this name. It then takes the place of a built-in one that came later.
    fn supplies(&self, _activity: &str) -> bool {
        false
    }

    /// The URL of this instance's callback links, up to their secret.
    ///
    /// # Errors
    /// The error that the task raises.
    fn link_base(&self) -> Result<String, Problem> {
        Err(Problem::new(ErrorKind::Configuration, "this host serves no callback links"))
    }

    /// The line of the store to wait in, if such a call would have to wait for long.
    fn line_for(&self, _activity: &str, _input: &Value) -> Option<Arc<str>> {
        None
    }

    /// Whether it can hand a round to the body of a workflow in code now. If not, the news waits in the state.
    fn runs_bodies(&self) -> bool {
        true
    }

    /// Whether the interpreter should hand back control for a moment.
    fn wants_a_break(&self) -> bool {
        false
    }
}

/// How an activity's calls are saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// It can have an effect, so the instance is saved around it.
    pub reaches_outside: bool,
    /// It asks for a save when it completes.
    pub persist_on_close: bool,
}

/// The result of advancing an instance.
#[derive(Debug, Default)]
#[must_use]
pub struct Transition {
    /// To commit first. If that fails, the instance must be dropped and loaded again.
    pub save: Option<Save>,
    /// To make once `save` is durable.
    pub calls: Vec<Call>,
    /// Calls under way that are no longer wanted.
    pub stops: Vec<(FrameId, Stop)>,
    /// Filed letters to fetch once `save` is durable, for [`Instance::found`](super::Instance::found).
    pub search: Option<Search>,
    /// News to hand to the body of a workflow in code, before anything else is done with the instance. Its answer goes
    /// to [`Instance::hear`](super::Instance::hear).
    pub round: Option<Round>,
    /// It can go on without waiting for anything.
    pub more: bool,
}

/// How a call is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Only if it has not begun; the instance still waits to hear how it ended.
    IfQueued,
    /// At once; the instance has gone on without it.
    Interrupt,
}

/// Everything that one commit carries.
#[derive(Debug)]
pub struct Save {
    /// The encoded state.
    pub state: Vec<u8>,
    /// Changes to the large values that the state refers to.
    pub parts: PartChanges,
    /// The status.
    pub status: Status,
    /// When a host must next look at the instance, even if nothing arrives.
    pub wake_at: Option<Time>,
    /// The path of the task that it is at, or stopped at.
    pub task: Option<Arc<str>>,
    /// The type of the error that stopped it.
    pub error_type: Option<String>,
    /// It has faulted, and can be resumed.
    pub is_resumable: bool,
    /// It has ended with keys that a rerun would take up.
    pub has_open_keys: bool,
    /// The line that its calls wait in, and since when.
    pub line: Option<(Arc<str>, Time)>,
    /// Its labels, each with a value.
    pub labels: Vec<(Arc<str>, Arc<str>)>,
    /// What changes besides the state.
    pub effects: Effects,
}

/// What a commit changes besides the state.
#[derive(Debug, Default)]
pub struct Effects {
    /// New history.
    pub history: Vec<Entry>,
    /// Instances to create.
    pub children: Vec<ChildStart>,
    /// Messages for other instances, by id.
    pub messages: Vec<(Arc<str>, Message)>,
    /// Events to broadcast, and the frames that emitted them.
    pub emitted: Vec<(FrameId, CloudEvent)>,
    /// Letters that are used up. A duplicate of one is not delivered.
    pub consumed: Vec<u64>,
    /// Letters to forget, as if they had never arrived.
    pub discarded: Vec<u64>,
    /// Letters to move out of the inbox, each with its topics.
    pub filed: Vec<(u64, Vec<Topic>)>,
    /// What to say of requests and links from now on.
    pub answers: BTreeMap<Uuid, Answer>,
    /// It has taken a request, and must be refused after this.
    pub not_after: Option<Time>,
    /// What it does about its queue.
    pub queue: Option<QueueChange>,
    /// Topics to listen on, and how far back to deliver their retained events.
    pub subscribed: Vec<(Topic, Option<Time>)>,
    /// Topics to stop listening on.
    pub unsubscribed: Vec<Topic>,
}

/// A child to create in its parent's commit.
#[derive(Clone, Debug)]
pub struct ChildStart {
    /// Its id.
    pub id: Arc<str>,
    /// As the task names it, so the version may be `latest`.
    pub requested: WorkflowName,
    /// Its input.
    pub input: Value,
    /// Its tie to the parent.
    pub parent: Parent,
    /// Its input stays out of history.
    pub hides_input: bool,
}

/// A call of an activity.
#[derive(Clone, Debug)]
pub struct Call {
    /// Names the call when its result comes back.
    pub frame: FrameId,
    /// `COMPONENT.FUNCTION`, a native activity's name, or `http`.
    pub activity: Arc<str>,
    /// Its input.
    pub input: Value,
    /// The task's path.
    pub task: Arc<str>,
    /// Counts from 1 under the nearest Retry.
    pub attempt: u32,
    /// The same on every repeat.
    pub key: IdempotencyKey,
    /// The workflow says that repeating it is harmless, so no save guards it.
    pub repeatable: bool,
    /// The workflow says how long it may take, and the interpreter interrupts it then.
    pub has_own_timeout: bool,
    /// For `http`: the headers and authentication.
    pub credentials: Option<Credentials>,
    /// What the last heartbeat of an earlier try carried; null if there was none.
    pub progress: Value,
    /// How many workers have gone down during it, since it last made progress.
    pub losses: u32,
}

/// Why a call has no result, though it was handed to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The call may be the cause.
    WorkerWentDown,
    /// The worker has left in good order, or never got it.
    GivenBack,
}
