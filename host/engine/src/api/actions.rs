//! What an operator can do to one instance.

use std::collections::HashSet;

use windlass_core::instance::{Command, Message, Status};
use windlass_store::{Commit, Delivery, Group, Summary};

use super::{InstanceHandle, Tenant};
use crate::saving::letter;
use crate::tenants::Effect;
use crate::unread::keeps_events;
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
    /// Delete it and its history. It must have ended, and keep no events for when it is resumed.
    Purge,
    /// The same, even if unread events are lost with it.
    ForcePurge,
}

impl Action {
    fn command(self) -> Option<Command> {
        match self {
            Self::Cancel => Some(Command::Cancel),
            Self::Terminate => Some(Command::Terminate),
            Self::Suspend => Some(Command::Suspend),
            Self::Resume => Some(Command::Resume { latest: false }),
            Self::ResumeLatest => Some(Command::Resume { latest: true }),
            Self::Purge | Self::ForcePurge => None,
        }
    }

    pub(super) fn ends(self) -> bool {
        matches!(self, Self::Cancel | Self::Terminate)
    }

    /// Whether it deletes, and so is done at once rather than by a host.
    pub fn purges(self) -> bool {
        matches!(self, Self::Purge | Self::ForcePurge)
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
        if action.resumes() && self.key.id.starts_with(Group::SCHEDULES) {
            let tenant = self.tenant.state()?;
            if Box::pin(tenant.restart_schedule(self.tenant.engine(), self.id(), Effect::unless(dry_run))).await? {
                return Ok(None);
            }
        }
        let summary = self.head().await?.summary;
        match self.tenant.carry_out(&[summary], action, dry_run).await?.remove(0) {
            Verdict::Applies { note } => Ok(note),
            Verdict::DoesNot { reason } => Err(Error::Conflict(format!("instance `{}` {reason}", self.key.id))),
        }
    }

    async fn judge(&self, summary: &Summary, action: Action) -> Result<Verdict> {
        let status = summary.status();
        let details = &summary.standing.details;
        let does_not = |cause: &str| Verdict::DoesNot { reason: format!("is {status}{cause}") };
        Ok(match action {
            _ if action.purges() && !status.has_ended() => does_not("; cancel or terminate it first"),
            Action::Purge if keeps_events(&*self.tenant.engine().store, summary).await? => {
                does_not(", and has unread events; resume or rerun it, or purge with `force` to drop them")
            }
            _ if action.purges() && summary.has_unseen_mail() => has_a_command(summary),
            Action::Purge | Action::ForcePurge => Verdict::Applies { note: None },
            Action::Cancel | Action::Terminate if details.is_resumable => {
                does_not(", so nothing is left to stop; resume or rerun it, or purge it to be rid of it")
            }
            Action::Cancel | Action::Terminate if status == Status::Faulted => {
                does_not(", so nothing is left to stop; rerun it, or purge it to be rid of it")
            }
            _ if action.resumes() && status == Status::Faulted && !details.is_resumable => does_not(
                ", and cannot be resumed: something was undone, its code went on after the step that failed, its \
                 parent has taken its error, or it was rerun. `rerun` can begin it again from a step",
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
        if newest.has_the_text_of(&own) {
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

fn has_a_command(summary: &Summary) -> Verdict {
    Verdict::DoesNot { reason: format!("is {}, and has a command still to obey", summary.status()) }
}

fn has_moved_on() -> Verdict {
    Verdict::DoesNot { reason: "has ended meanwhile".into() }
}

impl Tenant {
    /// Acts, in one commit, on those of the instances that the action applies to. Returns a verdict for each.
    pub(super) async fn carry_out(&self, summaries: &[Summary], action: Action, dry_run: bool) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(summaries.len());
        for summary in summaries {
            verdicts.push(match self.instance(&summary.key.id).judge(summary, action).await {
                Err(Error::NotFound(_)) => has_moved_on(),
                verdict => verdict?,
            });
        }
        let applies = |(_, verdict): &(&Summary, &mut Verdict)| matches!(verdict, Verdict::Applies { .. });
        let chosen: Vec<_> = summaries.iter().zip(&mut verdicts).filter(applies).collect();
        if dry_run || chosen.is_empty() {
            return Ok(verdicts);
        }

        if action.purges() || action.ends() {
            for (keeper, _) in
                chosen.iter().filter(|(summary, _)| &*summary.standing.group.workflow == Group::SCHEDULES)
            {
                self.state()?.stop_schedule(self.engine(), &keeper.key.id).await?;
            }
        }
        match action.command() {
            Some(command) => self.command_all(chosen, command).await?,
            None => self.purge_all(chosen).await?,
        }
        Ok(verdicts)
    }

    async fn command_all(&self, chosen: Vec<(&Summary, &mut Verdict)>, command: Command) -> Result<()> {
        let message = Message::Command(command);
        let posts =
            chosen.iter().map(|(summary, _)| letter(summary.key.clone(), &message, self.by.as_deref())).collect();
        let committed = self.engine().store.commit(None, Commit { posts, ..Commit::default() }.into()).await?;
        for ((_, verdict), delivery) in chosen.into_iter().zip(committed.deliveries) {
            if delivery != Delivery::Stored {
                *verdict = has_moved_on();
            }
        }
        Ok(())
    }

    async fn purge_all(&self, chosen: Vec<(&Summary, &mut Verdict)>) -> Result<()> {
        let purged =
            self.engine().store.purge(chosen.iter().map(|(summary, _)| summary.run()).collect(), false).await?;
        let purged: HashSet<_> = purged.into_iter().map(|run| run.key).collect();
        for (_, verdict) in chosen.into_iter().filter(|(summary, _)| !purged.contains(&summary.key)) {
            *verdict = Verdict::DoesNot { reason: "has changed meanwhile".into() };
        }
        Ok(())
    }
}
