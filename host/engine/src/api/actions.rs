//! What an operator can do to one instance.

use windlass_core::instance::{Command, Message, Status};
use windlass_store::{Group, Summary};

use super::InstanceHandle;
use crate::{Error, Result};

/// What an operator can do to instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Stop it, compensate, and end it as `cancelled`.
    Cancel,
    /// End it as `cancelled` at once, without compensating.
    Terminate,
    /// Hold it where it is.
    Suspend,
    /// Let it go on, repeating what failed.
    Resume,
    /// The same, with the components of the newest deployment.
    ResumeLatest,
    /// Delete it and its history. It must have ended.
    Purge,
}

impl Action {
    fn command(self) -> Option<Command> {
        match self {
            Self::Cancel => Some(Command::Cancel),
            Self::Terminate => Some(Command::Terminate),
            Self::Suspend => Some(Command::Suspend),
            Self::Resume => Some(Command::Resume { latest: false }),
            Self::ResumeLatest => Some(Command::Resume { latest: true }),
            Self::Purge => None,
        }
    }

    pub(super) fn resumes(self) -> bool {
        matches!(self, Self::Resume | Self::ResumeLatest)
    }
}

/// Whether an action applies. A reason follows "the instance".
pub(super) enum Verdict {
    Applies { note: Option<&'static str> },
    DoesNot { reason: String },
}

const TEXT_HAS_CHANGED: &str = "the workflow's text has changed too, and only `migrate` applies that";

impl InstanceHandle {
    /// Asks for an action, or with `dry_run` only checks that it applies. The request is durable when this returns,
    /// and the instance's host carries it out.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if the action does not apply to it.
    pub async fn act(&self, action: Action, dry_run: bool) -> Result<()> {
        self.act_with_note(action, dry_run).await.map(drop)
    }

    /// Like [`act`](Self::act), and returns what the operator should know besides.
    ///
    /// # Errors
    /// As there.
    pub async fn act_with_note(&self, action: Action, dry_run: bool) -> Result<Option<&'static str>> {
        match self.act_on(&self.head().await?.summary, action, dry_run).await? {
            Verdict::Applies { note } => Ok(note),
            Verdict::DoesNot { reason } => Err(Error::Conflict(format!("instance `{}` {reason}", self.key.id))),
        }
    }

    pub(super) async fn act_on(&self, summary: &Summary, action: Action, dry_run: bool) -> Result<Verdict> {
        let verdict = self.judge(summary, action).await?;
        if dry_run || matches!(verdict, Verdict::DoesNot { .. }) {
            return Ok(verdict);
        }

        let engine = self.tenant.engine();
        let ends_it = matches!(action, Action::Cancel | Action::Terminate | Action::Purge);
        if ends_it && &*summary.standing.group.workflow == Group::SCHEDULES {
            self.tenant.state()?.stop_schedule(engine, &self.key.id).await?;
        }
        match action.command() {
            Some(command) => drop(self.post(&Message::Command(command)).await?),
            None if engine.store.purge(vec![summary.run()], false).await?.is_empty() => {
                return Ok(has_a_command(summary));
            }
            None => {}
        }
        Ok(verdict)
    }

    async fn judge(&self, summary: &Summary, action: Action) -> Result<Verdict> {
        let status = summary.status();
        let details = &summary.standing.details;
        let does_not = |cause: &str| Verdict::DoesNot { reason: format!("is {status}{cause}") };
        Ok(match action {
            Action::Purge if !status.has_ended() => does_not("; cancel or terminate it first"),
            Action::Purge if summary.has_unseen_mail() => has_a_command(summary),
            Action::Purge => Verdict::Applies { note: None },
            _ if action.resumes() && status == Status::Faulted && !details.is_resumable => does_not(
                ", and cannot be resumed: something was undone, its parent has taken its error, or it was rerun",
            ),
            _ if status.has_ended() && !(action.resumes() && details.is_resumable) => does_not(""),
            Action::Cancel if details.damage.is_some() => {
                Verdict::DoesNot { reason: "is damaged, so it cannot compensate; terminate it".into() }
            }
            Action::ResumeLatest if details.damage.is_none() => Box::pin(self.judge_latest()).await?,
            _ => Verdict::Applies { note: None },
        })
    }

    /// The newest components are no fix if it is the text that was mended.
    async fn judge_latest(&self) -> Result<Verdict> {
        let engine = self.tenant.engine();
        let tenant = self.tenant.state()?;
        let (snapshot, own) = tenant.open(engine, &self.load().await?).await?;
        let view = tenant.refresh(engine).await?;
        let Some(release) = view.catalog.successor(&own.definition.name) else {
            return Ok(Verdict::Applies { note: None });
        };
        let newest = tenant.workflow(engine, &release.deployment, &release.name).await?;
        if newest.text() == own.text() {
            return Ok(Verdict::Applies { note: None });
        }

        let pinned =
            tenant.manifest(engine, snapshot.identity().components.as_ref().unwrap_or(&own.deployment)).await?;
        let has_new_components = pinned
            .components
            .iter()
            .any(|(name, old)| newest.manifest.components.get(name).is_some_and(|new| new != old));
        if has_new_components {
            return Ok(Verdict::Applies { note: Some(TEXT_HAS_CHANGED) });
        }
        let reason = "has the newest components already. Its workflow's text has changed, and `migrate` is what applies that; then resume it";
        Ok(Verdict::DoesNot { reason: reason.into() })
    }

    /// Asks it to stop, compensate and end as `cancelled`, and so its awaited children.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn cancel(&self) -> Result<()> {
        self.act(Action::Cancel, false).await
    }

    /// Asks it to end as `cancelled` at once, without compensating.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn terminate(&self) -> Result<()> {
        self.act(Action::Terminate, false).await
    }

    /// Asks it to hold where it is.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn suspend(&self) -> Result<()> {
        self.act(Action::Suspend, false).await
    }

    /// Asks it to go on, repeating what failed.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn resume(&self) -> Result<()> {
        self.act(Action::Resume, false).await
    }
}

pub(super) fn has_a_command(summary: &Summary) -> Verdict {
    Verdict::DoesNot { reason: format!("is {}, and has a command still to obey", summary.status()) }
}
