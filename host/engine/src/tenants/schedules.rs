//! Keeps one instance for each schedule in a tenant's catalog.

use std::sync::Arc;

use windlass_core::Value;
use windlass_core::instance::Message;
use windlass_deploy::catalog::{Catalog, Scheduled};
use windlass_store::{Group, Selector, StoreError, Summary, Tag};

use super::{Effect, TenantState};
use crate::driver::Opening;
use crate::engine::Engine;
use crate::saving::letter;
use crate::{Error, Result};

/// More than a tenant can deploy in practice.
const MOST_KEEPERS: usize = 100_000;

/// The id of the instance that keeps the schedule of `NAMESPACE.NAME`.
pub(crate) fn keeper_id(label: &str) -> Arc<str> {
    format!("{}.{label}", Group::SCHEDULES).into()
}

fn is_up_to_date(keeper: &Summary, scheduled: &Scheduled) -> bool {
    !scheduled.is_stopped && keeper.standing.tags.contains(&Tag::text_of(&scheduled.release.deployment))
}

impl TenantState {
    /// Safe to repeat, and to run on several hosts at once.
    pub async fn reconcile_schedules(self: &Arc<Self>, engine: &Arc<Engine>) -> Result<()> {
        let view = self.refresh(engine).await?;
        let mut unkept: std::collections::BTreeMap<_, _> =
            view.catalog.schedules.iter().map(|(label, scheduled)| (keeper_id(label), scheduled)).collect();

        let selector = Selector { workflow: Some(Group::SCHEDULES.into()), ..Selector::default() };
        for head in engine.store.list(&self.name, &selector, None, MOST_KEEPERS).await?.heads {
            let keeper = head.summary;
            let scheduled = unkept.get(&keeper.key.id).copied();
            if keeper.status().has_ended() {
                if scheduled.is_none_or(|scheduled| !scheduled.is_stopped) {
                    engine.store.purge(vec![keeper.run()], false).await?;
                }
                continue;
            }
            unkept.remove(&keeper.key.id);
            if !scheduled.is_some_and(|scheduled| is_up_to_date(&keeper, scheduled)) {
                // It looks up for itself what has become of its schedule.
                engine.store.post(letter(keeper.key, &Message::Redeployed, None)).await?;
            }
        }

        for (id, scheduled) in unkept.into_iter().filter(|(_, scheduled)| !scheduled.is_stopped) {
            let keeper = self.keeper(engine, &scheduled.release.deployment, &scheduled.release.name).await?;
            match Opening::new(self.clone(), id, keeper, Value::Null).start(engine).await {
                Ok(()) | Err(Error::Store(StoreError::Exists)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// An operator ends the keeper with this id. Its schedule stays stopped until it is restarted or changed.
    pub async fn stop_schedule(&self, engine: &Engine, keeper: &str) -> Result<()> {
        loop {
            let mut edition = self.begin_edition(engine).await?;
            for (_, scheduled) in edition.new.schedules.iter_mut().filter(|(label, _)| *keeper_id(label) == *keeper) {
                scheduled.is_stopped = true;
            }
            if self.publish(engine, &edition).await? {
                return Ok(());
            }
        }
    }

    /// Returns false if the keeper with this id is not that of a stopped schedule.
    pub async fn restart_schedule(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        keeper: &str,
        effect: Effect,
    ) -> Result<bool> {
        let restart = |catalog: &mut Catalog| {
            let found = catalog.schedules.iter_mut().find(|(label, _)| *keeper_id(label) == *keeper);
            Ok(found.is_some_and(|(_, scheduled)| std::mem::take(&mut scheduled.is_stopped)))
        };
        let (was_stopped, _) = self.amend(engine, effect, restart).await?;
        Ok(was_stopped)
    }
}
