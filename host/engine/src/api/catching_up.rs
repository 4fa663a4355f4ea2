//! Cancels or terminates the children that start while their selection is being ended.
//!
//! An owner can commit a child until it has taken its own command, and that child is listed only from then on. So the
//! chase ends with a pass that finds nothing, after one that has left no owner unaware.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::time::{Instant, sleep};
use windlass_core::Time;
use windlass_store::{Group, Head, Selector, Summary};

use super::selection::statuses_in;
use super::{Action, Affected, Tenant};
use crate::{Error, Result};

const CAUGHT_AT_ONCE: usize = 2000;
/// Finding more than this at first shows that they multiply.
const FEW_STRAYS: usize = 250;
/// Long enough for every host to hear of it, and for another pass.
const SHORTEST_HOLD: TimeDelta = TimeDelta::seconds(5);
/// Each pass ends most of what the one before has missed.
const MOST_PASSES: usize = 100;
/// For owners to take their commands. One that has gone down loses its lease sooner, by default.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

struct Chase<'a> {
    tenant: &'a Tenant,
    unfinished: Selector,
    action: Action,
    began: Time,
    told: HashSet<Arc<str>>,
}

/// What one pass has found.
#[derive(Default)]
struct Found {
    /// Children that have yet to be told.
    strays: Vec<Summary>,
    /// Instances whose owners may not have taken their commands.
    unaware: Vec<Summary>,
}

impl Chase<'_> {
    fn is_stray(&self, summary: &Summary) -> bool {
        let is_a_child = summary.origin.parent.as_ref().is_some_and(|parent| !parent.starts_with(Group::SCHEDULES));
        let may_have_been_told = summary.created_at < self.began && summary.has_unseen_mail();
        let cleans_up = self.action == Action::Cancel && summary.standing.details.is_winding_up;
        is_a_child && !may_have_been_told && !cleans_up && !self.told.contains(&summary.key.id)
    }

    async fn look(&self) -> Result<Found> {
        let store = &self.tenant.engine().store;
        let mut found = Found::default();
        let mut after = None;
        loop {
            let page = store.list(self.tenant.name(), &self.unfinished, after, CAUGHT_AT_ONCE).await?;
            for Head { summary, owner } in page.heads {
                if self.is_stray(&summary) {
                    found.strays.push(summary);
                } else if owner.is_some() && summary.has_unseen_mail() {
                    found.unaware.push(summary);
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok(found);
            }
        }
    }

    async fn tell(&mut self, strays: &[Summary], affected: &mut Affected) -> Result<()> {
        self.told.extend(strays.iter().map(|stray| stray.key.id.clone()));
        for page in strays.chunks(CAUGHT_AT_ONCE) {
            affected.append(self.tenant.act_on_each(page, self.action, false).await?);
        }
        Ok(())
    }

    /// Whoever claims an instance reads its letters before it goes on.
    async fn is_still_unaware(&self, listed: &Summary) -> Result<bool> {
        match self.tenant.instance(&listed.key.id).head().await {
            Ok(Head { summary, owner }) => Ok(owner.is_some() && summary.standing.seen < listed.posted),
            Err(Error::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn wait_for(&self, unaware: &[Summary]) -> Result<()> {
        let deadline = Instant::now() + LONGEST_WAIT;
        for listed in unaware {
            while Instant::now() < deadline && self.is_still_unaware(listed).await? {
                sleep(POLL).await;
            }
        }
        Ok(())
    }
}

impl Tenant {
    /// Cancels or terminates the selected instances that others have started while the action was being taken, since
    /// `began`. If they keep multiplying, new children of their workflows begin a few seconds late. A cancel spares
    /// what the cancelled start in order to clean up. Other actions do nothing.
    ///
    /// # Errors
    /// As for [`act_on_page`](Self::act_on_page).
    pub async fn catch_up(&self, selector: &Selector, action: Action, began: Time) -> Result<Affected> {
        let mut affected = Affected::default();
        let statuses: Vec<_> = statuses_in(selector).filter(|status| !status.has_ended()).collect();
        if !matches!(action, Action::Cancel | Action::Terminate) || statuses.is_empty() {
            return Ok(affected);
        }

        let unfinished = Selector { statuses, ..selector.clone() };
        let mut chase = Chase { tenant: self, unfinished, action, began, told: HashSet::new() };
        let chased_since = self.engine().clock.now();
        let mut all_are_aware = false;
        for _ in 0..MOST_PASSES {
            let Found { strays, unaware } = chase.look().await?;
            if strays.is_empty() {
                if all_are_aware {
                    return Ok(affected);
                }
                chase.wait_for(&unaware).await?;
            } else if !chase.told.is_empty() || strays.len() > FEW_STRAYS {
                self.hold_kin_of(&strays, chased_since).await?;
            }
            chase.tell(&strays, &mut affected).await?;
            all_are_aware = strays.is_empty();
        }
        affected
            .notes
            .push("instances that fit the selection are still being started; end those that start them".into());
        Ok(affected)
    }

    /// They multiply faster than they can be chased. The longer the chase has taken, the longer it may yet take.
    async fn hold_kin_of(&self, strays: &[Summary], chased_since: Time) -> Result<()> {
        let workflows = strays.iter().map(|stray| stray.standing.group.workflow.clone()).collect();
        let now = self.engine().clock.now();
        let until = now + SHORTEST_HOLD.max((now - chased_since) * 2);
        Ok(self.state()?.hold_children(self.engine(), &workflows, until).await?)
    }
}
