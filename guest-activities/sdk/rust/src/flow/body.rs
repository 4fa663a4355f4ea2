//! What a body knows of its steps and stretches, and how its code reaches that.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use super::Workflows;
use super::command::{Answer, Command, Json};
use super::listeners::Listeners;
use super::stretch::{End, MAIN, Stretch};
use crate::Failure;

pub type Outcome = Result<Json, Failure>;
pub type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;
/// The host runs a handler again if it has failed and the instance is resumed.
pub(super) type Handler = Rc<dyn Fn(Json) -> Boxed<'static, Outcome>>;

thread_local! {
    // Apart from `BODY`, so that the optimiser sees that a component with no workflows never sets it.
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
    static BODY: RefCell<Option<Body>> = const { RefCell::new(None) };
}

pub(super) struct Body {
    pub workflows: &'static Workflows,
    pub component: String,
    pub id: String,
    pub is_past_long: bool,
    /// The stretch whose code is being polled.
    pub stretch: u32,
    /// That code is the workflow's function, not a handler or a cleanup that has outlived its branch.
    pub is_in_function: bool,
    pub commands: Answer,
    /// Those that the host is running.
    pub stretches: BTreeMap<u32, Stretch>,
    pub handlers: BTreeMap<u32, Handler>,
    /// The stretch of each cleanup under way, by the order in which they began.
    pub cleanups: BTreeMap<u32, u32>,
    pub cleanups_begun: u32,
    /// Code for the executor to take over.
    pub new_tasks: Vec<Boxed<'static, ()>>,
    pub listeners: Listeners,
    /// The host is told in this round that the workflow's function has ended.
    pub is_ending: bool,
    last_number: u32,
    open: BTreeMap<u32, Waiter>,
    outcomes: BTreeMap<u32, Outcome>,
}

struct Waiter {
    waker: Waker,
    has_deadline: bool,
}

/// Whether this is a workflow's code, and not an activity's.
pub(crate) fn is_running() -> bool {
    IS_RUNNING.get()
}

/// `work` must not poll or drop a user's code, which would come back here.
#[track_caller]
pub(super) fn with<T>(work: impl FnOnce(&mut Body) -> T) -> T {
    assert!(
        is_running(),
        "`flow` works only in a workflow, which `workflows!` lists. An activity uses `http` and `sql`, and a test \
         runs a workflow with `testing::WorkflowTest`"
    );
    BODY.with_borrow_mut(|body| work(body.as_mut().expect("a round is under way")))
}

/// Lends a body to the code of one round. It is taken back after a panic too, which a native test may catch.
pub(super) struct Loan<'a>(&'a mut Option<Body>);

impl<'a> Loan<'a> {
    pub fn of(body: &'a mut Option<Body>) -> Self {
        BODY.set(body.take());
        IS_RUNNING.set(true);
        Self(body)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        IS_RUNNING.set(false);
        *self.0 = BODY.take();
    }
}

impl Body {
    pub fn new(workflows: &'static Workflows) -> Self {
        Self {
            workflows,
            component: String::new(),
            id: String::new(),
            is_past_long: false,
            stretch: MAIN,
            is_in_function: false,
            commands: Answer::default(),
            stretches: BTreeMap::new(),
            handlers: BTreeMap::new(),
            cleanups: BTreeMap::new(),
            cleanups_begun: 0,
            new_tasks: Vec::new(),
            listeners: Listeners::default(),
            is_ending: false,
            last_number: 0,
            open: BTreeMap::new(),
            outcomes: BTreeMap::new(),
        }
    }

    fn next_number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }

    pub fn open_step(&mut self, mut command: Command, undo: Option<Handler>, has_deadline: bool) -> u32 {
        let step = self.next_number();
        command.step = Some(step);
        if self.stretch != MAIN {
            command = command.with("stretch", &self.stretch);
        }
        if let Some(undo) = undo {
            let handler = self.next_number();
            self.handlers.insert(handler, undo);
            command = command.with("undo", &handler);
        }
        self.commands.push(command);
        self.open.insert(step, Waiter { waker: Waker::noop().clone(), has_deadline });
        step
    }

    pub fn poll_step(&mut self, step: u32, waker: &Waker) -> Poll<Outcome> {
        if let Some(waiter) = self.open.get_mut(&step) {
            waiter.waker.clone_from(waker);
        }
        self.outcomes.remove(&step).map_or(Poll::Pending, Poll::Ready)
    }

    pub fn wake_step(&self, step: u32) {
        if let Some(waiter) = self.open.get(&step) {
            waiter.waker.wake_by_ref();
        }
    }

    pub fn end_step(&mut self, step: u32, outcome: Outcome) {
        if let Some(waiter) = self.open.remove(&step) {
            self.outcomes.insert(step, outcome);
            waiter.waker.wake();
        } else {
            self.give_back(step, outcome);
        }
    }

    pub fn abandon_step(&mut self, step: u32) {
        if let Some(outcome) = self.outcomes.remove(&step) {
            self.listeners.release(step);
            self.give_back(self.listeners.taker_for(step), outcome);
        } else if self.open.remove(&step).is_some() {
            self.listeners.release(step);
            self.cancel(step);
        }
    }

    fn cancel(&mut self, step: u32) {
        self.commands.push(Command::new("cancel").with("step", &step));
    }

    /// No code will read this outcome. If it is an event, it goes to a listen that waits, or else to a later one.
    #[cold]
    fn give_back(&mut self, step: u32, outcome: Outcome) {
        self.listeners.release(step);
        let Some(unread) = outcome.ok().and_then(|output| self.listeners.event_of(step, output)) else { return };
        let heir = self.listeners.selecting(&unread).find(|step| self.open.contains_key(step));
        if let Some(heir) = heir {
            self.cancel(heir);
            let event = self.listeners.pass_on(unread, heir);
            self.end_step(heir, Ok(event));
        } else {
            self.listeners.keep(unread);
        }
    }

    /// Hands the host the events that no code has read. It comes after all news of the round, which may bring more.
    #[cold]
    pub fn report_unread_events(&mut self) {
        self.is_ending = false;
        if self.stretches.is_empty() {
            self.reclaim_events();
        }
        for event in self.listeners.take_all() {
            self.commands.push(Command::new("unread").with("input", &event));
        }
    }

    /// Takes the events of listens that have outlived all code, because they were leaked or a handler owns them.
    fn reclaim_events(&mut self) {
        for (&step, outcome) in &mut self.outcomes {
            if self.listeners.is_listen(step)
                && let Ok(output) = outcome
                && let Some(unread) = self.listeners.event_of(self.listeners.taker_for(step), output.clone())
            {
                self.listeners.keep(unread);
                *outcome = Err(cancelled());
            }
        }
    }

    /// Whether any step can end by itself. A block waits for its own code while an attempt runs.
    pub fn expects_news(&self) -> bool {
        self.open.iter().any(|(step, waiter)| waiter.has_deadline || !self.stretches.contains_key(step))
    }

    /// Tells the host of the stretches whose code and cleanups are over, the inner ones first.
    pub fn report_ended_stretches(&mut self) {
        let is_over = |number: &u32, stretch: &mut Stretch| {
            let was_dropped = stretch.is_block && !self.open.contains_key(number);
            if was_dropped && stretch.interruption.is_some() {
                stretch.end.get_or_insert(End::Stopped);
            }
            stretch.end.is_some() && !self.cleanups.values().any(|owner| owner == number)
        };
        let ended: Vec<_> = self.stretches.extract_if(.., is_over).collect();
        for (number, stretch) in ended.into_iter().rev() {
            if let Some(command) = stretch.into_command(number) {
                self.commands.push(command);
            }
            self.is_ending |= number == MAIN;
        }
    }
}

/// How a step fails when it is cancelled while code still holds it.
pub(super) fn cancelled() -> Failure {
    Failure::new("the step was cancelled").with_status(499).permanent()
}

/// A workflow's code has no grants. To try one is a bug, which suspends the instance and undoes nothing.
pub(crate) fn refuse(deed: &str) {
    assert!(!is_running(), "a workflow cannot {deed}");
}
