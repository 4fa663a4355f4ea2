//! Stretches: the pieces of code that the host runs and cancels as a whole.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use super::body::{self, Outcome};
use super::command::{Command, Json};
use crate::Failure;

/// The workflow's function.
pub(super) const MAIN: u32 = 0;

#[derive(Default)]
pub(super) struct Stretch {
    /// It is polled by the step that it belongs to, and dropped with that.
    pub is_block: bool,
    /// Its code is to be dropped, and it then ends this way.
    pub interruption: Option<End>,
    /// How its code has ended. The host is told when its cleanups have too.
    pub end: Option<End>,
    /// The first failure of a cleanup that nothing awaits.
    pub failed_cleanup: Option<Failure>,
}

pub(super) enum End {
    Finished(Outcome),
    Stopped,
    Restarted(Json),
}

impl Stretch {
    pub fn into_command(self, number: u32) -> Option<Command> {
        let command = match (self.end?, self.failed_cleanup) {
            (End::Stopped, _) => Command::new("stopped"),
            (End::Finished(Err(failure)), _) | (_, Some(failure)) => {
                Command::new("raise").with("error", &failure.to_problem())
            }
            (End::Finished(Ok(output)), None) => Command::new("return").with("output", &output),
            (End::Restarted(input), None) => Command::new("restart").with("input", &input),
        };
        Some(command.with("stretch", &number))
    }
}

/// Polls code so that the steps which it opens belong to the stretch.
pub(super) fn poll_within<T>(
    number: u32,
    code: Pin<&mut (impl Future<Output = T> + ?Sized)>,
    context: &mut Context<'_>,
) -> Poll<T> {
    let outer = body::with(|body| std::mem::replace(&mut body.stretch, number));
    let poll = code.poll(context);
    body::with(|body| body.stretch = outer);
    poll
}

/// Runs the code of a stretch until it ends, or else drops it when the stretch is interrupted.
pub(super) async fn run(number: u32, code: impl Future<Output = Outcome>) {
    let end = {
        let mut code = pin!(code);
        let interruption = || body::with(|body| body.stretches.get_mut(&number)?.interruption.take());
        let poll = |context: &mut Context<'_>| match interruption() {
            Some(end) => Poll::Ready(end),
            None => poll_within(number, code.as_mut(), context).map(End::Finished),
        };
        poll_fn(poll).await
    };
    body::with(|body| {
        if let Some(stretch) = body.stretches.get_mut(&number) {
            stretch.end = Some(end);
        }
    });
}
