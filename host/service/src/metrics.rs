//! Prometheus metrics, read from the runtime at each scrape.

use std::sync::atomic::AtomicU64;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use windlass_engine::TroubleKind;

use crate::State;
use crate::access::Caller;
use crate::problem::{ApiError, ApiResult};

type Labelled = Family<Vec<(&'static str, String)>, Gauge<u64, AtomicU64>>;

pub(crate) async fn scrape(service: State, _: Caller) -> ApiResult {
    let (runtime, mut registry) = (&service.runtime, Registry::with_prefix("windlass"));
    let load = runtime.load();
    let counters = &load.counters;
    for (name, help, count) in [
        ("instances_started", "Instances that this host started", counters.instances_started),
        ("instances_completed", "Instances that completed on this host", counters.instances_completed),
        ("instances_faulted", "Instances that faulted on this host", counters.instances_faulted),
        ("instances_cancelled", "Instances that were cancelled on this host", counters.instances_cancelled),
        ("instances_suspended", "Suspensions on this host", counters.instances_suspended),
        ("instances_set_aside", "Instances that this host could not run at all", counters.instances_set_aside),
        ("takeovers", "Instances taken on from a host that had gone down", counters.takeovers),
        ("retries", "Retries that this host scheduled", counters.retries),
        ("saves", "Durable saves", counters.saves),
        ("failed_saves", "Loads and saves that the store refused or did not answer", counters.failed_saves),
        ("saved_bytes", "Bytes of state and history in saves", counters.saved_bytes),
        ("calls", "Calls of activities", counters.calls),
        ("failed_calls", "Calls that failed", counters.failed_calls),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    registry.register(
        "call_seconds",
        "The time that calls took",
        ConstCounter::new(counters.call_microseconds as f64 / 1e6),
    );
    for (name, help, level) in [
        ("has_lease", "Whether this host can own instances", load.has_lease.into()),
        ("loaded_instances", "Instances in this host's memory", load.loaded),
        ("running_instances", "Loaded instances that are at work", load.running),
        ("instance_bytes", "About how much memory the loaded instances take", load.instance_bytes),
        ("memory_budget_bytes", "This host's budget of memory", load.memory_budget),
        ("free_sandbox_slots", "Calls that could enter a sandbox now", load.free_sandbox_slots),
    ] {
        registry.register(name, help, ConstGauge::new(level as i64));
    }

    let [instances, queued, open, troubles] = [(); 4].map(|()| Labelled::default());
    for kind in TroubleKind::ALL {
        let has_it = load.troubles.iter().any(|trouble| trouble.kind == kind);
        troubles.get_or_create(&vec![("kind", kind.as_str().into())]).set(has_it.into());
    }
    for tenant in runtime.tenants().await? {
        for counted in runtime.tenant(&tenant).counts().await? {
            let labels = vec![
                ("tenant", tenant.clone()),
                ("workflow", counted.group.workflow.to_string()),
                ("status", counted.group.status.to_string()),
            ];
            instances.get_or_create(&labels).inc_by(counted.count);
        }
    }
    for gate in &load.gates {
        let labels = vec![("throttle", gate.name.replace(['"', '\\', '\n'], "_"))];
        queued.get_or_create(&labels).set(gate.queued as u64);
        open.get_or_create(&labels).set(gate.breaker_open.into());
    }
    registry.register("trouble", "Whether this host fails at something now", troubles);
    registry.register("instances", "Instances in the store", instances);
    registry.register("queued_calls", "This host's calls that wait at a throttle", queued);
    registry.register("breaker_open", "Whether a breaker holds this host's calls back", open);

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(|error| ApiError::new(500, error.to_string()))?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}
