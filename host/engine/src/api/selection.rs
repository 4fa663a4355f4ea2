//! Many instances at once: lists, counts, and an operator's actions.

use futures_util::future::try_join_all;
use windlass_core::instance::{Command, Status};

use super::{Affected, GroupCount, InstancePage, InstanceSummary, Tenant};
use windlass_store::{Cursor, Selector};
use crate::{Error, Result};

const LARGEST_PAGE: usize = 1000;
const ACTED_ON_AT_ONCE: usize = 250;

/// What an operator can do to instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub(super) fn command(self) -> Option<Command> {
        match self {
            Self::Cancel => Some(Command::Cancel),
            Self::Terminate => Some(Command::Terminate),
            Self::Suspend => Some(Command::Suspend),
            Self::Resume | Self::ResumeLatest => Some(Command::Resume { latest: self == Self::ResumeLatest }),
            Self::Purge => None,
        }
    }

    /// Whether a selection takes instances with this status, if it `names` it or names none.
    fn takes(self, status: Status, names: bool) -> bool {
        match self {
            Self::Cancel | Self::Terminate => !status.has_ended(),
            Self::Suspend => !status.is_settled(),
            Self::Resume | Self::ResumeLatest => {
                status == Status::Suspended || names && (status == Status::Faulted || !status.has_ended())
            }
            Self::Purge => status.has_ended(),
        }
    }
}

impl Tenant {
    /// Up to `limit` instances, at most 1,000, newest first. `after` is the `next` of the page before.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn list(&self, selector: &Selector, after: Option<Cursor>, limit: usize) -> Result<InstancePage> {
        let page = self.engine().store.list(&self.state()?.name, selector, after, limit.clamp(1, LARGEST_PAGE)).await?;
        Ok(InstancePage {
            instances: page.heads.into_iter().map(InstanceSummary::from).collect(),
            next: page.next.map(|next| next.to_string()),
        })
    }

    /// How many instances there are of each workflow and status, by the task and error that they stand at.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn counts(&self) -> Result<Vec<GroupCount>> {
        let (mut counts, everything) = (self.engine().store.counts(&self.state()?.name).await?, Selector::default());
        counts.retain(|(group, _)| everything.covers(group));
        counts.sort();
        Ok(counts.into_iter().map(|(group, count)| GroupCount { group, count }).collect())
    }

    /// Acts on one page of the selected instances that the action applies to; with `dry_run`, only names them.
    /// Resuming takes suspended instances, and others only if the selector names their status.
    ///
    /// # Errors
    /// If the store fails. Then some may have been acted on, and it is safe to repeat.
    pub async fn act_on_page(
        &self,
        selector: &Selector,
        action: Action,
        dry_run: bool,
        after: Option<Cursor>,
    ) -> Result<Affected> {
        let names = !selector.statuses.is_empty();
        let statuses: Vec<_> = Status::ALL
            .into_iter()
            .filter(|status| action.takes(*status, names) && (!names || selector.statuses.contains(status)))
            .collect();
        if statuses.is_empty() {
            return Ok(Affected::default());
        }
        let selector = Selector { statuses, ..selector.clone() };
        let page = self.engine().store.list(&self.state()?.name, &selector, after, ACTED_ON_AT_ONCE).await?;
        let (heads, next) = (page.heads.into_iter(), page.next.map(|next| next.to_string()));
        if action == Action::Purge && !dry_run {
            let purged = self.engine().store.purge(heads.map(|head| head.summary.key).collect()).await?;
            return Ok(Affected { ids: purged.into_iter().map(|key| key.id.to_string()).collect(), next });
        }
        let acts = heads.map(|head| async move {
            match self.instance(&head.summary.key.id).act_on(&head.summary, action, dry_run).await {
                Ok(()) => Ok(Some(head.summary.key.id.to_string())),
                // It has moved on since the list was read.
                Err(Error::Conflict(_) | Error::NotFound(_)) => Ok(None),
                Err(error) => Err(error),
            }
        });
        Ok(Affected { ids: try_join_all(acts).await?.into_iter().flatten().collect(), next })
    }

    /// Acts on all the selected instances that the action applies to, and returns how many that was.
    ///
    /// # Errors
    /// As for [`act_on_page`](Self::act_on_page).
    pub async fn act(&self, selector: &Selector, action: Action) -> Result<usize> {
        let (mut count, mut after) = (0, None);
        loop {
            let page = self.act_on_page(selector, action, false, after).await?;
            count += page.ids.len();
            after = page.next.and_then(|next| next.parse().ok());
            if after.is_none() {
                return Ok(count);
            }
        }
    }
}
