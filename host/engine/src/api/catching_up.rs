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
/// So many children in so short a time may multiply faster than they can be chased.
const BURST_CHILDREN: usize = 100;
const BURST_TIME: TimeDelta = TimeDelta::seconds(2);
/// A hold must outlast its way to every host and another pass, which on a swamped host are slow.
const LISTINGS_IN_A_HOLD: i32 = 40;
const SHORTEST_HOLD: TimeDelta = TimeDelta::seconds(5);
const LONGEST_HOLD: TimeDelta = TimeDelta::seconds(120);
/// Each pass ends most of what the one before has missed.
const MOST_PASSES: usize = 100;
/// For owners to take their commands. One that has gone down loses its lease sooner, by default.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

struct Chase<'a> {
    tenant: &'a Tenant,
    unfinished: Selector,
    action: Action,
    /// When the action did.
    began: Time,
    told: HashSet<Arc<str>>,
    affected: Affected,
}

/// What one pass has found.
#[derive(Default)]
struct Found {
    has_strays: bool,
    /// Instances whose owners may not have taken their commands.
    unaware: Vec<Summary>,
}

fn is_a_child(summary: &Summary) -> bool {
    summary.origin.parent.as_ref().is_some_and(|parent| !parent.starts_with(Group::SCHEDULES))
}

impl Chase<'_> {
    /// Whether it is a child that has yet to be told.
    fn is_stray(&self, summary: &Summary) -> bool {
        let may_have_been_told = summary.created_at < self.began && summary.has_unseen_mail();
        let cleans_up = self.action == Action::Cancel && summary.standing.details.is_winding_up;
        is_a_child(summary) && !may_have_been_told && !cleans_up && !self.told.contains(&summary.key.id)
    }

    async fn pass(&mut self) -> Result<Found> {
        let store = &self.tenant.engine().store;
        let mut found = Found::default();
        let mut after = None;
        loop {
            let listed_at = self.tenant.engine().clock.now();
            let page = store.list(self.tenant.name(), &self.unfinished, after, CAUGHT_AT_ONCE).await?;
            let mut strays = Vec::new();
            for Head { summary, owner } in page.heads {
                if self.is_stray(&summary) {
                    strays.push(summary);
                } else if owner.is_some() && summary.has_unseen_mail() {
                    found.unaware.push(summary);
                }
            }
            if !strays.is_empty() {
                found.has_strays = true;
                self.tell(&strays, listed_at).await?;
            }
            after = page.next;
            if after.is_none() {
                return Ok(found);
            }
        }
    }

    async fn tell(&mut self, strays: &[Summary], listed_at: Time) -> Result<()> {
        if !self.told.is_empty() || strays.len() >= BURST_CHILDREN {
            self.tenant.hold_kin_of(strays, listed_at).await?;
        }
        self.told.extend(strays.iter().map(|stray| stray.key.id.clone()));
        self.affected.append(self.tenant.act_on_each(strays, self.action, false).await?);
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
    /// After the last page of a cancel or terminate that `began` then, ends the selected children that it has missed.
    /// If they keep multiplying, new children of their workflows begin 5 s to 2 minutes late. A cancel spares what the
    /// cancelled start in order to clean up. Other actions do nothing.
    ///
    /// # Errors
    /// As for [`act_on_page`](Self::act_on_page).
    pub async fn catch_up(&self, selector: &Selector, action: Action, began: Time) -> Result<Affected> {
        let statuses: Vec<_> = statuses_in(selector).filter(|status| !status.has_ended()).collect();
        if !action.ends() || statuses.is_empty() {
            return Ok(Affected::default());
        }

        let mut chase = Chase {
            tenant: self,
            unfinished: Selector { statuses, ..selector.clone() },
            action,
            began,
            told: HashSet::new(),
            affected: Affected::default(),
        };
        let mut all_are_aware = false;
        for _ in 0..MOST_PASSES {
            let Found { has_strays, unaware } = chase.pass().await?;
            if !has_strays {
                if all_are_aware {
                    return Ok(chase.affected);
                }
                chase.wait_for(&unaware).await?;
            }
            all_are_aware = !has_strays;
        }
        chase.affected.notes.push("children that fit the selection are still being started; end their parents".into());
        Ok(chase.affected)
    }

    /// Before the newest of a selection are ended. Each step of a chase is slower once they have swamped the store.
    pub(super) async fn hold_a_burst(&self, newest: &[Summary], listed_at: Time) -> Result<()> {
        let since = listed_at - BURST_TIME;
        let burst: Vec<_> =
            newest.iter().filter(|summary| is_a_child(summary) && summary.created_at >= since).cloned().collect();
        if burst.len() < BURST_CHILDREN {
            return Ok(());
        }
        self.hold_kin_of(&burst, listed_at).await
    }

    /// `listed_at` is when the store was asked for them.
    async fn hold_kin_of(&self, children: &[Summary], listed_at: Time) -> Result<()> {
        let now = self.engine().clock.now();
        let length = ((now - listed_at) * LISTINGS_IN_A_HOLD).clamp(SHORTEST_HOLD, LONGEST_HOLD);
        let workflows = children.iter().map(|child| child.standing.group.workflow.clone()).collect();
        Ok(self.state()?.hold_children(self.engine(), &workflows, now + length).await?)
    }
}
