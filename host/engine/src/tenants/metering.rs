//! A tenant's usage, as tallies that its instances' saves add to.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_activity::Context;
use windlass_deploy::Usage;
use windlass_store::StoreResult;

use super::TenantState;
use crate::engine::Engine;

const PREFIX: &str = "usage/";

/// What an instance has used since its last save.
#[derive(Default)]
pub(crate) struct Meter {
    calls: i64,
    /// The calls and microseconds of each component.
    plugins: BTreeMap<String, [i64; 2]>,
}

impl Meter {
    /// Only a component has processor time.
    pub fn count_call(&mut self, context: &Context) {
        self.calls += 1;
        let component = context.call().activity.split('.').next().unwrap_or_default();
        self.count(component, 1, context);
    }

    pub fn count(&mut self, component: &str, calls: i64, context: &Context) {
        let time = context.take_processor_time();
        if !time.is_zero() {
            let [its_calls, micros] = self.plugins.entry(component.into()).or_default();
            *its_calls += calls;
            *micros += time.as_nanos().div_ceil(1000) as i64;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.calls == 0 && self.plugins.is_empty()
    }

    /// What a save adds to the tallies.
    pub fn take(&mut self, tenant: &Arc<str>) -> impl Iterator<Item = windlass_store::Usage> {
        let Self { calls, plugins } = std::mem::take(self);
        let of_plugins = plugins.into_iter().flat_map(|(name, [calls, micros])| {
            [("calls", calls), ("cpu", micros), ("saves", 1)].map(|(what, amount)| (format!("{what}/{name}"), amount))
        });
        let all = [("calls".to_owned(), calls), ("saves".to_owned(), 1)].into_iter().chain(of_plugins);
        all.filter(|(_, amount)| *amount != 0).map(|(name, amount)| windlass_store::Usage {
            tenant: tenant.clone(),
            name: format!("{PREFIX}{name}").into(),
            amount,
        })
    }
}

impl TenantState {
    /// What it has stored now, with no counts.
    pub(super) async fn stored_usage(&self, engine: &Engine) -> StoreResult<Usage> {
        let view = self.refresh(engine).await?;
        let mut usage = Usage::default();
        self.measure_files().await;
        usage.stored_bytes = self.count_stored_bytes(engine).await?;
        for ((_, name), pinned) in view.catalog.own_components() {
            let size = view.catalog.component_sizes.get(&pinned.digest);
            usage.plugins.entry(name.into()).or_default().stored_bytes += size.unwrap_or(&0);
        }
        Ok(usage)
    }

    pub(super) async fn add_counts(&self, engine: &Engine, mut usage: Usage) -> StoreResult<Usage> {
        for (name, sum) in engine.store.tallies(&self.name, PREFIX).await? {
            let sum = sum.max(0).unsigned_abs();
            let name = &name[PREFIX.len()..];
            let Some((what, plugin)) = name.split_once('/') else {
                *(if name == "calls" { &mut usage.calls } else { &mut usage.saves }) += sum;
                continue;
            };
            let plugin = usage.plugins.entry(plugin.into()).or_default();
            match what {
                "calls" => plugin.calls = sum,
                "saves" => plugin.saves = sum,
                _ => {
                    plugin.cpu_microseconds = sum;
                    usage.cpu_microseconds += sum;
                }
            }
        }
        Ok(usage)
    }

    pub async fn usage(&self, engine: &Engine) -> StoreResult<Usage> {
        self.add_counts(engine, self.stored_usage(engine).await?).await
    }
}
