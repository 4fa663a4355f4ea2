//! Keeps one instance for each schedule in a tenant's catalog.

use std::sync::Arc;

use windlass_core::Value;
use windlass_core::instance::Message;

use super::{Engine, Opening, TenantState, post};
use windlass_store::{Group, InstanceKey, Selector, StoreError};
use crate::{Error, Result};

/// The id of the instance that keeps the schedule of `NAMESPACE.NAME`.
pub(super) fn keeper_id(label: &str) -> Arc<str> {
    format!("{}.{label}", Group::SCHEDULES).into()
}

impl TenantState {
    /// Safe to repeat, and to run on several hosts at once.
    pub async fn reconcile_schedules(self: &Arc<Self>, engine: &Arc<Engine>) -> Result<()> {
        let view = self.refresh(engine).await?;
        let selector = Selector { workflow: Some(Group::SCHEDULES.into()), ..Selector::default() };
        let mut kept = Vec::new();
        for head in engine.store.list(&self.name, &selector, None, 100_000).await?.heads {
            let key = head.summary.key.clone();
            if head.summary.status().has_ended() {
                engine.store.purge(vec![key]).await?;
            } else {
                // It looks up for itself what has become of its schedule.
                kept.push(key.id.clone());
                engine.store.post(post(key, &Message::Redeployed)).await?;
            }
        }
        for (label, scheduled) in view.catalog.schedules.iter().filter(|(label, _)| !kept.contains(&keeper_id(label))) {
            let workflow = self.workflow(engine, &scheduled.release.deployment, &scheduled.release.name, true).await?;
            let key = InstanceKey { tenant: self.name.clone(), id: keeper_id(label) };
            match (Opening { tenant: self.clone(), key, workflow, input: Value::Null, parent: None })
                .start(engine)
                .await
            {
                Ok(()) | Err(Error::Store(StoreError::Exists)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
