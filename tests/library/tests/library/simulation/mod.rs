//! The real runtime on several hosts, with generated workflows, under faults and a virtual clock.
//!
//! `WINDLASS_SIMULATIONS` sets the number of runs, and `WINDLASS_SEED` the first seed.

mod conversation;
mod network;
mod plan;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{sleep, timeout};
use windlass::store::Store;
use windlass::{Bundle, CloudEvent, Error, Hosting, Runtime, Status, Throttle};
use windlass_test_support::rounds;

use self::network::Link;
use self::plan::{Expected, Task};
use self::world::{Seen, World};
use crate::setup::{compile_cache, component};

const LEASE: Duration = Duration::from_secs(1);
const STORM: Duration = Duration::from_secs(6);
/// After the storm, every instance must end within this time.
const CALM: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    None,
    /// A commit is acknowledged before it is stored.
    AcknowledgeEarly,
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Yaml,
    Code,
}

type Hosts = Arc<Mutex<BTreeMap<usize, Runtime>>>;

/// Starts a host again whenever it has crashed or shut down, under the same id or a new one.
async fn supervise(world: Arc<World>, hosts: Hosts, number: usize, throttle: Throttle) {
    for life in 0.. {
        let link = Link { world: world.clone(), crash: Arc::default(), hears_notices: world.draw(4) > 0 };
        let id = format!("h{number}-{}", if world.draw(2) == 0 { life } else { 0 });
        let builder = Runtime::builder()
            .store(link.clone())
            .compile_cache(Some(compile_cache()))
            .host_id(id)
            .lease(LEASE)
            .native(world.effect().throttle(throttle));
        let builder =
            builder.unload_after(Duration::from_millis(world.draw(3) * 400)).max_running(1 + world.draw(6) as usize);
        if let Ok(runtime) = builder.shutdown_grace(Duration::from_millis(world.draw(300))).start().await {
            hosts.lock().insert(number, runtime.clone());
            link.crash.notified().await;
            hosts.lock().remove(&number);
            if world.draw(4) == 0 {
                runtime.shutdown().await;
            }
        }
        sleep(Duration::from_millis(world.draw(1500))).await;
    }
}

/// Asks one host after another, until one acknowledges.
async fn insist(world: &World, hosts: &Hosts, request: impl AsyncFn(Runtime) -> windlass::Result<()>) {
    loop {
        let host = hosts.lock().get(&(world.draw(3) as usize)).cloned();
        // The handle keeps a crashed host alive, so it is not held for long.
        match futures_util::future::OptionFuture::from(
            host.map(|host| timeout(Duration::from_millis(50), request(host))),
        )
        .await
        {
            Some(Ok(Ok(()) | Err(Error::Conflict(_)))) => return,
            Some(Ok(Err(error @ (Error::NotFound(_) | Error::Invalid(_))))) => {
                return world.seen.lock().violations.push(error.to_string());
            }
            _ => sleep(Duration::from_millis(20)).await,
        }
    }
}

async fn client(
    world: &World,
    hosts: &Hosts,
    id: &str,
    start: (&str, serde_json::Value),
    expected: &Expected,
    cancels: bool,
) {
    sleep(Duration::from_millis(world.draw(1000))).await;
    insist(world, hosts, async |host| host.start_with_id(start.0, id, &start.1).await.map(drop)).await;
    let cancel = async {
        if cancels {
            sleep(Duration::from_millis(world.draw(2000))).await;
            insist(world, hosts, async |host| host.instance(id).cancel().await).await;
        }
    };
    let events = async {
        // A child hears only of events from after its start, so the same ones are announced again with new ids.
        for round in 0.. {
            for label in &expected.events {
                sleep(Duration::from_millis(world.draw(500))).await;
                let event = CloudEvent::new("sim", "/sim", 1.into())
                    .unwrap()
                    .with("id", format!("{label} {round}"))
                    .unwrap()
                    .with("subject", &**label)
                    .unwrap();
                for _ in 0..1 + world.draw(2) {
                    insist(world, hosts, async |host| host.broadcast(&event).await.map(drop)).await;
                }
            }
            if has_come_to_rest(world).await {
                return;
            }
            sleep(Duration::from_millis(700)).await;
        }
    };
    tokio::join!(cancel, events);
}

async fn has_come_to_rest(world: &World) -> bool {
    world.store.counts("default").await.unwrap().iter().all(|(group, _)| group.status.has_ended())
}

async fn simulate(seed: u64, sabotage: Sabotage, notation: Notation) -> Seen {
    let (world, hosts) = (Arc::new(World::new(seed, sabotage)), Hosts::default());
    let task = Task::generate(&mut fastrand::Rng::with_seed(seed), 3, &mut (0..));
    let observer = Runtime::builder()
        .store(world.store.clone())
        .compile_cache(Some(compile_cache()))
        .hosting(Hosting::Nothing)
        .native(world.effect());
    let bundle = match notation {
        Notation::Yaml => task.bundle(),
        Notation::Code => Bundle::new().component("probe", component("rust-probe")),
    };
    let start = |id: &str| match notation {
        Notation::Yaml => ("main", json!({"at": id})),
        Notation::Code => ("probe.script", json!({"ops": [task.as_code(id)]})),
    };
    let observer = observer.bundle(bundle).start().await.unwrap();
    let throttle = if world.draw(8) == 0 { Throttle::new().concurrency(2) } else { Throttle::new() };
    (0..1 + world.draw(3) as usize)
        .for_each(|number| drop(tokio::spawn(supervise(world.clone(), hosts.clone(), number, throttle))));
    *world.fault_rate.lock() = [20, 80, 200][world.draw(3) as usize];

    let roots = ["a", "b"].map(|id| {
        let mut expected = Expected::default();
        task.expect(id, true, &mut expected);
        (id, expected, world.draw(5) == 0)
    });
    let storm = async {
        sleep(STORM).await;
        *world.fault_rate.lock() = 0;
    };
    let clients = futures_util::future::join_all(
        roots.iter().map(|(id, expected, cancels)| client(&world, &hosts, id, start(id), expected, *cancels)),
    );
    let finished = tokio::select! {
        biased;
        finished = timeout(STORM + CALM, clients) => finished,
        () = async { storm.await; std::future::pending().await } => unreachable!(),
    };
    let mut seen = std::mem::take(&mut *world.seen.lock());
    if finished.is_err() {
        seen.violations.push(format!("not every instance ended: {:?}", world.store.counts("default").await));
    }
    judge(&observer, &roots, &mut seen).await;
    seen
}

async fn judge(observer: &Runtime, roots: &[(&str, Expected, bool)], seen: &mut Seen) {
    let (mut faults, mut all_completed) = (Vec::new(), true);
    for (id, expected, cancels) in roots {
        let status = observer.instance(id).summary().await.map(|summary| summary.status).ok();
        let called: BTreeMap<_, _> = seen
            .ledger
            .iter()
            .filter(|(label, _)| label.starts_with(id))
            .map(|(label, keys)| (label.clone(), keys.len()))
            .collect();
        if status == Some(Status::Cancelled) && *cancels {
            all_completed = false;
            let left = expected
                .undoable
                .iter()
                .filter(|label| called.contains_key(*label) && !called.contains_key(&format!("{label} undone")));
            faults.extend(left.map(|label| format!("{label} was not undone")));
            let doubled =
                called.iter().filter(|(label, keys)| **keys > expected.effects.get(*label).copied().unwrap_or(1));
            faults.extend(doubled.map(|(label, keys)| format!("{label} had {keys} keys")));
        } else if status != Some(Status::Completed) || called != expected.effects {
            faults.push(format!("{id} is {status:?} with {called:?}, not {:?}", expected.effects));
        }
    }
    let keys = seen.ledger.values().flatten();
    if keys.clone().count() != keys.collect::<std::collections::BTreeSet<_>>().len() {
        faults.push("two effects had one key".into());
    }
    let total = |of: fn(&Expected) -> usize| roots.iter().map(|(_, expected, _)| of(expected)).sum::<usize>();
    let instances = observer.counts().await.unwrap().iter().map(|counted| counted.count as usize).sum::<usize>();
    for (what, found, wanted) in [
        ("instances", instances, total(|expected| 1 + expected.children)),
        ("timers", seen.timers_fired, total(|expected| expected.timers)),
        ("events", seen.events_consumed, total(|expected| expected.consumed)),
    ] {
        faults.extend(
            (found > wanted || all_completed && found < wanted).then(|| format!("{found} {what}, not {wanted}")),
        );
    }
    seen.violations.append(&mut faults);
}

fn run(seed: u64, sabotage: Sabotage, notation: Notation) -> Seen {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(simulate(seed, sabotage, notation))
}

fn assert_promises(notation: Notation, quick_runs: usize) {
    let (first, runs) = (rounds("WINDLASS_SEED", 0) as u64, rounds("WINDLASS_SIMULATIONS", quick_runs) as u64);
    let (mut commits, mut takeovers) = (0, 0);
    for seed in first..first + runs {
        let seen = run(seed, Sabotage::None, notation);
        assert!(
            seen.violations.is_empty(),
            "replay with WINDLASS_SEED={seed} WINDLASS_SIMULATIONS=1: {:#?}",
            seen.violations
        );
        (commits, takeovers) = (commits + seen.trace.len(), takeovers + seen.takeovers);
    }
    println!("figure: {runs} runs, {commits} commits, {takeovers} takeovers");
    assert!(runs < 100 || takeovers > 0);
}

#[test]
fn no_fault_breaks_a_promise() {
    assert_promises(Notation::Yaml, 1000);
}

#[test]
fn nor_one_to_a_workflow_in_code() {
    assert_promises(Notation::Code, 100);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..30 {
        let trace = || run(seed, Sabotage::None, Notation::Yaml).trace;
        assert_eq!(trace(), trace(), "seed {seed}");
    }
}

#[test]
fn the_judge_notices_a_store_that_acknowledges_too_early() {
    let violations = (0..30).flat_map(|seed| run(seed, Sabotage::AcknowledgeEarly, Notation::Yaml).violations);
    assert!(violations.into_iter().any(|violation| violation.ends_with("was called before it was saved")));
}
