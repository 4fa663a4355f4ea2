//! Many instances at once: lists, counts, and an operator's actions.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use windlass_core::Time;
use windlass_core::instance::Status;
use windlass_store::{Cursor, Selector, Summary};

use super::actions::Verdict;
use super::{Action, GroupCount, InstancePage, InstanceSummary, Tenant};
use crate::{Error, Result};

const LARGEST_PAGE: usize = 1000;
const ACTED_ON_AT_ONCE: usize = 250;

/// One run of an id, and no later one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunId {
    /// The instance's id.
    pub id: String,
    /// When it started.
    pub created_at: Time,
}

/// Instances that were left as they are for the same reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// What follows "it", such as `is waiting`.
    pub reason: String,
    /// How many.
    pub count: u64,
}

/// The instances of one page that an action applied to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Affected {
    /// Their ids.
    pub ids: Vec<String>,
    /// The same instances, for an action that is to touch no others.
    pub runs: Vec<RunId>,
    /// Those that were selected, and that it does not apply to.
    pub skipped: Vec<Skipped>,
    /// What the operator should know besides.
    pub notes: Vec<String>,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
}

impl Affected {
    /// Adds what an action did on a later page.
    pub fn append(&mut self, later: Self) {
        self.ids.extend(later.ids);
        self.runs.extend(later.runs);
        later.skipped.into_iter().for_each(|skipped| self.skip(skipped.reason, skipped.count));
        later.notes.iter().for_each(|note| self.note(note));
        self.next = later.next;
    }

    fn skip(&mut self, reason: String, count: u64) {
        match self.skipped.iter_mut().find(|skipped| skipped.reason == reason) {
            Some(skipped) => skipped.count += count,
            None if count > 0 => self.skipped.push(Skipped { reason, count }),
            None => {}
        }
    }

    fn note(&mut self, note: &str) {
        if !self.notes.iter().any(|known| known == note) {
            self.notes.push(note.into());
        }
    }

    fn add(&mut self, summary: &Summary, verdict: Verdict) {
        match verdict {
            Verdict::DoesNot { reason } => self.skip(reason, 1),
            Verdict::Applies { note } => {
                self.ids.push(summary.key.id.to_string());
                self.runs.push(RunId { id: summary.key.id.to_string(), created_at: summary.created_at });
                if let Some(note) = note {
                    self.note(note);
                }
            }
        }
    }
}

impl Action {
    /// Whether a selection takes instances with this status.
    fn takes(self, status: Status, selector: &Selector) -> bool {
        match self {
            Self::Cancel | Self::Terminate => !status.has_ended(),
            Self::Suspend => !status.is_settled(),
            Self::Resume | Self::ResumeLatest => {
                let is_named = selector.statuses.contains(&status);
                status == Status::Suspended || is_named && (status == Status::Faulted || !status.has_ended())
            }
            Self::Purge | Self::ForcePurge => status.has_ended(),
        }
    }
}

pub(super) fn statuses_in(selector: &Selector) -> impl Iterator<Item = Status> {
    Status::ALL.into_iter().filter(|status| selector.statuses.is_empty() || selector.statuses.contains(status))
}

impl Tenant {
    /// Up to `limit` instances, at most 1,000, newest first. `after` is the `next` of the page before.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn list(&self, selector: &Selector, after: Option<Cursor>, limit: usize) -> Result<InstancePage> {
        let page = self.engine().store.list(&self.state()?.name, selector, after, limit.clamp(1, LARGEST_PAGE)).await?;
        Ok(InstancePage { instances: page.heads.into_iter().map(InstanceSummary::from).collect(), next: page.next })
    }

    /// How many instances a selector chooses.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn count(&self, selector: &Selector) -> Result<u64> {
        Ok(self.engine().store.count(&self.state()?.name, selector).await?)
    }

    /// How many instances there are of each workflow and status, by the task and error that they stand at.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn counts(&self) -> Result<Vec<GroupCount>> {
        let mut counts = self.engine().store.counts(&self.state()?.name).await?;
        counts.retain(|(group, _)| Selector::default().covers(group));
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
        let (taken, passed_over): (Vec<_>, Vec<_>) =
            statuses_in(selector).partition(|status| action.takes(*status, selector));
        let mut affected = Affected::default();
        for status in passed_over.into_iter().filter(|_| after.is_none()) {
            let hint = if action.resumes() && status == Status::Faulted {
                ", and the selection does not name that status"
            } else {
                ""
            };
            let count = self.count(&Selector { statuses: vec![status], ..selector.clone() }).await?;
            affected.skip(format!("is {status}{hint}"), count);
        }
        if taken.is_empty() {
            return Ok(affected);
        }

        let selector = Selector { statuses: taken, ..selector.clone() };
        let listed_at = self.engine().clock.now();
        let page = self.engine().store.list(&self.state()?.name, &selector, after, ACTED_ON_AT_ONCE).await?;
        let summaries: Vec<_> = page.heads.into_iter().map(|head| head.summary).collect();
        if action.ends() && !dry_run && after.is_none() {
            self.hold_a_burst(&summaries, listed_at).await?;
        }
        affected.append(self.act_on_each(&summaries, action, dry_run).await?);
        Ok(Affected { next: page.next, ..affected })
    }

    /// Acts on these very runs, at most 1,000, and on no others. A dry run gives them.
    ///
    /// # Errors
    /// As for [`act_on_page`](Self::act_on_page).
    pub async fn act_on_runs(&self, runs: &[RunId], action: Action, dry_run: bool) -> Result<Affected> {
        let found = self.find_runs(runs).await?;
        let mut affected = self.act_on_each(&found, action, dry_run).await?;
        affected.skip("is no longer there".into(), (runs.len() - found.len()) as u64);
        Ok(affected)
    }

    pub(super) async fn find_runs(&self, runs: &[RunId]) -> Result<Vec<Summary>> {
        if runs.len() > LARGEST_PAGE {
            return Err(Error::Invalid(format!("an action can name up to {LARGEST_PAGE} instances at once")));
        }
        let find = async |run: &RunId| match self.instance(&run.id).head().await {
            Ok(head) => Ok(Some(head.summary).filter(|summary| summary.created_at == run.created_at)),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        };
        let lookups: Vec<_> = runs.iter().map(find).collect();
        Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
    }

    pub(super) async fn act_on_each(&self, summaries: &[Summary], action: Action, dry_run: bool) -> Result<Affected> {
        let verdicts = self.carry_out(summaries, action, dry_run).await?;
        let mut affected = Affected::default();
        summaries.iter().zip(verdicts).for_each(|(summary, verdict)| affected.add(summary, verdict));
        Ok(affected)
    }

    /// Acts on all the selected instances that the action applies to, and returns how many that was. Cancelling and
    /// terminating also [catch up](Self::catch_up) with what they start meanwhile.
    ///
    /// # Errors
    /// As for [`act_on_page`](Self::act_on_page).
    pub async fn act(&self, selector: &Selector, action: Action) -> Result<usize> {
        let began = self.engine().clock.now();
        let mut ids = HashSet::new();
        let mut after = None;
        loop {
            let page = self.act_on_page(selector, action, false, after).await?;
            ids.extend(page.ids);
            after = page.next;
            if after.is_none() {
                ids.extend(self.catch_up(selector, action, began).await?.ids);
                return Ok(ids.len());
            }
        }
    }
}
