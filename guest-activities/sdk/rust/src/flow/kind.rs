//! The kinds of [`Step`](super::Step), which decide what options each has.

use std::task::Context;

use super::body::Boxed;
use super::stretch;

/// Any kind of step.
pub trait Kind {
    /// Polls the code that the step holds.
    #[doc(hidden)]
    fn drive(&mut self, _step: u32, _context: &mut Context<'_>) {}

    /// Whether the step takes an event.
    #[doc(hidden)]
    fn listens(&self) -> bool {
        false
    }
}

/// The kinds that do work, which a handler can undo.
pub trait Undoable: Kind {}

/// A step with no options of its own.
pub struct Plain;
/// From [`call`](super::call).
pub struct Call;
/// From [`http`](super::http()).
pub struct Http;
/// From [`child`](super::child).
pub struct Child;
/// From [`spawn`](super::spawn).
pub struct Spawn;
/// From [`listen`](super::listen).
pub struct Listen;
/// From [`emit`](super::emit).
pub struct Emit;
/// From [`callback`](super::callback).
pub struct Callback;
/// From [`retry`](super::retry()). It holds the block, which may borrow.
pub struct Block<'a>(pub(super) Boxed<'a, ()>);

impl Kind for Plain {}
impl Kind for Call {}
impl Kind for Http {}
impl Kind for Child {}
impl Kind for Spawn {}
impl Kind for Emit {}
impl Kind for Callback {}

impl Kind for Listen {
    fn listens(&self) -> bool {
        true
    }
}

impl Kind for Block<'_> {
    fn drive(&mut self, step: u32, context: &mut Context<'_>) {
        // It never ends: after one attempt it waits for the next.
        let _ = stretch::poll_within(step, self.0.as_mut(), context);
    }
}

impl Undoable for Call {}
impl Undoable for Http {}
impl Undoable for Child {}
impl Undoable for Block<'_> {}
