//! What becomes of an instance that could not be loaded or saved. Nothing is lost, and nothing is silent.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use windlass_core::instance::{Command, Message, Status};
use windlass_core::saved::FormatError;
use windlass_core::{ErrorKind, Problem};
use windlass_store::{
    Blocked, Change, Commit, Edits, Expect, InstanceKey, Letters, QueueEdit, StoreError, StoreResult, StoredInstance,
    Tray,
};

use super::resuming::command_in;
use crate::Error;
use crate::engine::Engine;
use crate::saving::letter;
use crate::session::Seat;
use crate::troubles::TroubleKind;

const AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// A newer host may be able to run it.
const AFTER_UNREADABLE: Duration = Duration::from_secs(60);

pub(super) enum Failure {
    Error(Error),
    Panic,
}

impl Failure {
    pub async fn handle(self, engine: &Engine, seat: &mut Seat, key: &InstanceKey) {
        let mut failed = Failed { engine, seat, key };
        let outcome = match self {
            Self::Panic => failed.set_aside("windlass panicked while running it", false).await,
            Self::Error(Error::Store(error)) => match error {
                StoreError::Format(cause) => {
                    failed.set_aside(&cause.to_string(), matches!(cause, FormatError::Damaged(_))).await
                }
                StoreError::LeaseLost => return failed.seat.session.stop.cancel(),
                // The next load sees what has changed.
                StoreError::Fenced | StoreError::TooLate => return,
                StoreError::Unavailable(_) | StoreError::Stopped(_) => Err(error),
                _ => failed.put_off(&error).await,
            },
            Self::Error(error) => failed.put_off(&error).await,
        };
        if let Err(error) = outcome {
            failed.report(&error);
        }
    }
}

struct Failed<'a> {
    engine: &'a Engine,
    seat: &'a mut Seat,
    key: &'a InstanceKey,
}

impl Failed<'_> {
    fn report(&self, error: &dyn std::fmt::Display) {
        self.engine.tracking.counters.failed_saves.fetch_add(1, Relaxed);
        self.engine.troubles.raise(TroubleKind::Saves, format_args!("{error} (instance {})", self.key));
    }

    async fn put_off(&mut self, error: &(dyn std::fmt::Display + Sync)) -> StoreResult<()> {
        self.report(error);
        self.release(format!("it cannot be saved: {error}"), AFTER_REFUSAL).await
    }

    async fn release(&mut self, reason: String, pause: Duration) -> StoreResult<()> {
        let blocked = Blocked { reason, retry_at: Some(self.engine.clock.now() + pause) };
        self.engine.store.release(&self.seat.session.owner, self.key, Some(blocked)).await?;
        self.seat.is_released = true;
        Ok(())
    }

    /// Gives up an instance that cannot be run at all. An operator can still end it.
    async fn set_aside(&mut self, cause: &str, is_damaged: bool) -> StoreResult<()> {
        tracing::error!(instance = %self.key, cause, "the instance cannot be run, and is set aside");
        self.engine.tracking.counters.instances_set_aside.fetch_add(1, Relaxed);

        let stored = self.engine.store.load(self.key).await?.ok_or(StoreError::Fenced)?;
        let commands = self.commands().await?;
        // A cancel would have to compensate, and for that the state must be readable.
        let is_terminated = commands.iter().any(|(_, command)| *command == Command::Terminate);
        if !is_damaged && !is_terminated {
            return self.release(format!("it cannot be run: {cause}"), AFTER_UNREADABLE).await;
        }

        let StoredInstance { head, state, .. } = stored;
        let summary = head.summary;
        let mut change = Change {
            key: self.key.clone(),
            expect: Expect::Revision(summary.revision),
            standing: summary.standing,
            state,
            history: Vec::new(),
            history_count: 0,
            edits: Edits { discarded: commands.into_iter().map(|(number, _)| number).collect(), ..Edits::default() },
            release: true,
        };
        change.standing.seen = summary.posted;
        change.standing.set_aside(cause);

        let mut commit = Commit::default();
        if is_terminated && !change.standing.group.status.has_ended() {
            change.standing.group.status = Status::Cancelled;
            change.standing.tags.truncate(1);
            change.edits.queue = Some(QueueEdit::Leave);
            commit.posts.extend(summary.origin.parent.map(|parent| self.news_for(parent, cause)));
        }
        commit.changes.push(change);
        self.engine.store.commit(Some(&self.seat.session.owner), commit.into()).await?;
        self.seat.is_released = true;
        self.engine.waiters.ends.tell(self.key, || None);
        Ok(())
    }

    async fn commands(&self) -> StoreResult<Vec<(u64, Command)>> {
        let mut commands = Vec::new();
        let mut after = 0;
        loop {
            let page = self.engine.store.letters(self.key, Tray::Inbox, after, Letters::PAGE).await?;
            commands.extend(page.letters.iter().filter_map(|letter| Some((letter.number, command_in(letter)?))));
            match page.letters.last().filter(|_| page.has_more) {
                Some(last) => after = last.number,
                None => return Ok(commands),
            }
        }
    }

    fn news_for(&self, parent: std::sync::Arc<str>, cause: &str) -> windlass_store::Post {
        let detail = format!("child `{}` was terminated, and could not be read: {cause}", self.key.id);
        let message =
            Message::ChildLost { child: self.key.id.clone(), problem: Problem::new(ErrorKind::Cancelled, detail) };
        letter(InstanceKey { tenant: self.key.tenant.clone(), id: parent }, &message, None)
    }
}
