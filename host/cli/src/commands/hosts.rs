//! `hosts` and `compact`, which concern the whole store.

use serde::{Deserialize, Serialize};
use windlass::{HostView, WorkerStatus};

use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::render::{patiently, safe, say, say_json, table_under, time};

pub async fn hosts(client: &Client, as_json: bool) -> Outcome<()> {
    #[derive(Deserialize)]
    struct Hosts {
        hosts: Vec<HostView>,
    }
    let Hosts { hosts } = client.get(Route::new(&["hosts"])).await?;
    Ok(if as_json { say_json(&hosts) } else { say(describe(&hosts)) }?)
}

fn describe(hosts: &[HostView]) -> String {
    let row = |host: &HostView| {
        [
            host.id.clone(),
            host.epoch.to_string(),
            if host.live { "live" } else { "expired" }.into(),
            time(host.lease_until),
            host.loaded.to_string(),
            time(host.started_at),
        ]
    };
    let mut text = table_under(["HOST", "EPOCH", "LEASE", "UNTIL", "LOADED", "STARTED"], hosts.iter().map(row));
    let workers =
        hosts.iter().flat_map(|host| host.load.iter().flat_map(|load| &load.workers).zip(std::iter::repeat(host)));
    let row = |(worker, host): (&WorkerStatus, &HostView)| {
        let calls = format!("{} of {}", worker.calls, worker.capacity);
        [
            worker.name.clone(),
            host.id.clone(),
            worker.tenant.clone(),
            calls,
            time(worker.since),
            worker.activities.join(", "),
        ]
    };
    if workers.clone().next().is_some() {
        text += "\n\n";
        text += &table_under(["WORKER", "HOST", "TENANT", "CALLS", "SINCE", "ACTIVITIES"], workers.map(row));
    }
    for host in hosts {
        for trouble in host.load.iter().flat_map(|load| &load.troubles) {
            let state = if trouble.stops_work { "has made no progress" } else { "has had trouble" };
            text += "\n";
            text += &safe(&format!("{} {state} since {}: {}", host.id, time(trouble.since), trouble.message));
        }
    }
    text
}

pub async fn compact(client: &Client, as_json: bool) -> Outcome<()> {
    /// Only a store in a folder has a size.
    #[derive(Deserialize, Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Compacted {
        bytes_before: Option<u64>,
        bytes_after: Option<u64>,
    }
    let compacted: Compacted = patiently("compacting", client.post(Route::new(&["compact"]), String::new())).await?;
    if as_json {
        return Ok(say_json(&compacted)?);
    }
    let megabytes = |bytes: u64| format!("{:.1} MB", bytes as f64 / 1e6);
    match compacted.bytes_before.zip(compacted.bytes_after) {
        Some((before, after)) => Ok(say(format!("compacted from {} to {}", megabytes(before), megabytes(after)))?),
        None => Ok(say("compacted")?),
    }
}
