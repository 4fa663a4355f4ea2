//! The future of a step, and the options that steps share.

use std::borrow::Cow;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Retry;
use super::body::{self, Handler};
use super::command::{Command, Json, to_json};
use super::filter::Filter;
use super::kind::{self, Kind, Undoable};
use crate::Failure;
use crate::function::from_json;

/// A durable step that yields `Result<T, Failure>`. `K` is its [`kind`], which decides what options it has.
///
/// It begins when it is first polled, and is cancelled if it is dropped before it ends. Setting an option after it
/// has begun panics.
#[must_use = "a step does nothing until it is awaited, so `let _ =` without `.await` skips it"]
pub struct Step<T, K = kind::Plain> {
    kind: K,
    state: State,
    /// Names it in messages.
    name: Cow<'static, str>,
    read: Reader<T>,
}

/// Takes the step's name and its output.
type Reader<T> = fn(&str, &str) -> Result<T, Failure>;

enum State {
    Unsent(Unsent),
    /// It was given something that JSON cannot hold.
    Refused(Failure),
    Open(Open),
    Ended,
}

struct Unsent {
    command: Command,
    undo: Option<Handler>,
    has_deadline: bool,
}

struct Open(u32);

impl Drop for Open {
    fn drop(&mut self) {
        if body::is_running() {
            body::with(|body| body.abandon_step(self.0));
        }
    }
}

fn read_output<T: DeserializeOwned>(name: &str, output: &str) -> Result<T, Failure> {
    from_json("output", output).map_err(|misfit| Failure::validation(format!("`{name}`: {misfit}")))
}

impl<T: DeserializeOwned, K> Step<T, K> {
    #[track_caller]
    pub(super) fn new(action: &'static str, kind: K) -> Self {
        // An activity that makes a step could never await it, so it is told at once.
        body::with(|_| ());
        let unsent = Unsent { command: Command::new(action), undo: None, has_deadline: false };
        Self { kind, state: State::Unsent(unsent), name: action.into(), read: read_output }
    }
}

impl Step<()> {
    #[track_caller]
    pub(super) fn without_output(action: &'static str) -> Self {
        Self { read: |_, _| Ok(()), ..Self::new(action, kind::Plain) }
    }
}

impl<T, K> Step<T, K> {
    /// Repeats the step when it fails, unless the failure is permanent.
    pub fn retry(mut self, policy: Retry) -> Self {
        if let Some(unsent) = self.unsent() {
            unsent.has_deadline |= policy.has_deadline();
        }
        self.set(&["retry"], &policy)
    }

    /// Fails an attempt that takes longer, with a failure that [`is_timeout`](Failure::is_timeout).
    pub fn timeout(mut self, limit: Duration) -> Self {
        if let Some(unsent) = self.unsent() {
            unsent.has_deadline = true;
        }
        self.set(&["timeout"], &limit.as_secs_f64())
    }

    pub(super) fn named(mut self, name: String) -> Self {
        if let Some(unsent) = self.unsent() {
            unsent.command.name = Some(name.clone());
        }
        Self { name: name.into(), ..self }
    }

    pub(super) fn set(mut self, path: &[&str], value: &impl Serialize) -> Self {
        let Some(unsent) = self.unsent() else { return self };
        match to_json(path.last().unwrap_or(&"value"), value) {
            Ok(value) => unsent.command.members.set(path, value),
            Err(failure) => {
                self.state = State::Refused(Failure { detail: format!("`{}`: {failure}", self.name), ..failure });
            }
        }
        self
    }

    pub(super) fn with_handler<Input: DeserializeOwned, Ignored>(
        mut self,
        handler: impl AsyncFn(Input) -> Result<Ignored, Failure> + 'static,
    ) -> Self {
        let handler = Rc::new(handler);
        if let Some(unsent) = self.unsent() {
            unsent.undo = Some(Rc::new(move |input: Json| {
                let handler = handler.clone();
                Box::pin(async move {
                    handler(from_json("the handler's input", input.get())?).await?;
                    Ok(RawValue::NULL.to_owned())
                })
            }));
        }
        self
    }

    fn unsent(&mut self) -> Option<&mut Unsent> {
        match &mut self.state {
            State::Unsent(unsent) => Some(unsent),
            State::Refused(_) => None,
            State::Open(_) | State::Ended => panic!("the step `{}` has begun, so its options are fixed", self.name),
        }
    }
}

impl<T, K: Undoable> Step<T, K> {
    /// Reads the output as this type. Output that does not fit is a permanent validation failure.
    pub fn output<U: DeserializeOwned>(self) -> Step<U, K> {
        Step { kind: self.kind, state: self.state, name: self.name, read: read_output }
    }

    /// Arms a compensation handler when the step completes. It gets the step's output.
    pub fn undo<Ignored>(self, handler: impl AsyncFn(T) -> Result<Ignored, Failure> + 'static) -> Self
    where
        T: DeserializeOwned,
    {
        self.with_handler(handler)
    }

    /// Like [`undo`](Self::undo), but the handler also runs if the outcome is unknown, and then gets the step's input.
    pub fn undo_if_attempted<Ignored>(
        self,
        handler: impl AsyncFn(serde_json::Value) -> Result<Ignored, Failure> + 'static,
    ) -> Self {
        self.with_handler(handler).set(&["undoIfAttempted"], &true)
    }

    /// Says that repeating the step is harmless, so that no save guards it.
    pub fn repeatable(self) -> Self {
        self.set(&["repeatable"], &true)
    }
}

impl State {
    /// Apart from `Step`, so that it is compiled once for all types of output.
    fn poll(&mut self, kind: &mut dyn Kind, context: &mut Context<'_>) -> Poll<Result<Json, Failure>> {
        let open = match std::mem::replace(self, Self::Ended) {
            Self::Unsent(unsent) => {
                Open(body::with(|body| body.open_step(unsent.command, unsent.undo, unsent.has_deadline)))
            }
            Self::Refused(failure) => return Poll::Ready(Err(failure)),
            Self::Open(open) => open,
            Self::Ended => panic!("a step was polled after it had ended; in `select!`, call `fuse` on it"),
        };
        let outcome = body::with(|body| body.poll_step(open.0, context.waker()));
        if outcome.is_pending() {
            kind.drive(open.0, context);
            *self = Self::Open(open);
        }
        outcome
    }

    /// An event that another listen has left unread is older than any in the inbox, so it needs no step.
    fn poll_listen(&mut self, context: &mut Context<'_>) -> Poll<Result<Json, Failure>> {
        let unsent = match self {
            Self::Unsent(unsent) => unsent,
            &mut Self::Open(Open(step)) => {
                let outcome = ready!(self.poll(&mut kind::Listen, context));
                body::with(|body| body.listeners.release(step));
                return Poll::Ready(outcome);
            }
            Self::Refused(_) | Self::Ended => return self.poll(&mut kind::Listen, context),
        };
        let filter = Filter::of(&unsent.command);
        if let Some(event) = body::with(|body| body.listeners.take(&filter)) {
            *self = Self::Ended;
            return Poll::Ready(Ok(event));
        }
        let outcome = self.poll(&mut kind::Listen, context);
        if let Self::Open(open) = self {
            body::with(|body| body.listeners.add(open.0, filter));
        }
        outcome
    }
}

impl<T, K: Kind + Unpin> Future for Step<T, K> {
    type Output = Result<T, Failure>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let step = self.get_mut();
        let outcome = if step.kind.listens() {
            step.state.poll_listen(context)
        } else {
            step.state.poll(&mut step.kind, context)
        };
        let output = ready!(outcome)?;
        Poll::Ready((step.read)(&step.name, output.get()))
    }
}
