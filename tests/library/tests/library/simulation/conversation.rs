//! Requests, events that start, queues and migration, under the same faults.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{sleep, timeout};
use windlass::{Asked, Bundle, Hosting, MigrationOptions, Runtime, Selector, Status, Throttle};
use windlass_test_support::rounds;

use super::world::World;
use super::{CALM, Hosts, STORM, Sabotage, insist, supervise};
use crate::stores::{event, flow_with};

const REQUESTS: u64 = 6;
const EVENTS: u64 = 8;
const JOBS: u64 = 4;

/// A ledger notes each event's data. The edit adds a task before the one that it waits in.
fn bundle(is_edited: bool) -> Bundle {
    let added = if is_edited { "- added: {set: {}}\n" } else { "" };
    let ledger = format!(
        "{added}- take: {{listen: {{to: {{one: {{with: {{type: note}}}}}}}}, export: {{as: '{{noted: ($context.noted + .)}}'}}}}
- work: {{call: effect, with: {{label: '${{ \"note \\(.[0])\" }}', failures: 0}}}}
- answer: {{call: reply, with: {{edited: {is_edited}}}, then: take}}"
    );
    let job = "- work: {call: effect, with: {label: '${ \"job \\(.)\" }', failures: 0}}";
    flow_with("ledger", "queries: {noted: '${ $context.noted }'}", &ledger).merge(flow_with(
        "job",
        "queue: {key: one, concurrency: 1}",
        job,
    ))
}

/// Sends a request once, and returns what its sender was told, if its host lived to say.
async fn ask(world: &World, hosts: &Hosts, number: u64) -> Option<Asked> {
    sleep(Duration::from_millis(world.draw(STORM.as_millis() as u64))).await;
    let host = hosts.lock().get(&(world.draw(3) as usize)).cloned()?;
    let wait = Duration::from_millis(1 + world.draw(600));
    timeout(wait * 2, host.instance("l").ask(&event("note", number, json!(number)), wait)).await.ok()?.ok()
}

async fn converse(seed: u64) -> (Vec<String>, Vec<Option<Asked>>) {
    let world = Arc::new(World::new(seed, Sabotage::None));
    let hosts = Hosts::default();
    let observer = Runtime::builder().store(world.store.clone()).compile_cache(None).hosting(Hosting::Nothing);
    let observer = observer.native(world.effect()).bundle(bundle(false)).start().await.unwrap();
    for number in 0..3 {
        tokio::spawn(supervise(world.clone(), hosts.clone(), number, Throttle::new()));
    }
    *world.fault_rate.lock() = [20, 80, 200][world.draw(3) as usize];

    let events = join_all((REQUESTS..REQUESTS + EVENTS).map(async |number| {
        sleep(Duration::from_millis(world.draw(50))).await;
        insist(&world, &hosts, async |host| {
            host.send_or_start("ledger", "l", &event("note", number, json!(number))).await.map(drop)
        })
        .await;
    }));
    let jobs = async {
        for number in 0..JOBS {
            insist(&world, &hosts, async |host| {
                host.start_with_id("job", &format!("j{number}"), &number).await.map(drop)
            })
            .await;
        }
    };
    let storm = async {
        sleep(Duration::from_millis(world.draw(3000))).await;
        observer.deploy(bundle(true)).await.unwrap();
        insist(&world, &hosts, async |host| {
            host.migrate(&Selector::default(), &MigrationOptions::new()).await.map(drop)
        })
        .await;
    };
    let calm = async {
        sleep(STORM).await;
        *world.fault_rate.lock() = 0;
    };
    let told = Mutex::new(Vec::new());
    let requests = async { *told.lock() = join_all((0..REQUESTS).map(|number| ask(&world, &hosts, number))).await };
    timeout(STORM + CALM, async { tokio::join!(events, jobs, storm, calm, requests) })
        .await
        .expect("a client never got through");

    let told = told.into_inner();
    let mut faults = judge(&observer, &told).await;
    let mut seen = world.seen.lock();
    faults.append(&mut seen.violations);
    faults.extend(
        seen.ledger.iter().filter(|(_, keys)| keys.len() > 1).map(|(label, _)| format!("{label} had several keys")),
    );
    (faults, told)
}

async fn judge(observer: &Runtime, told: &[Option<Asked>]) -> Vec<String> {
    let mut faults = Vec::new();
    let ledger = observer.instance("l");
    let last = ledger.ask(&event("note", "last", json!(99)), CALM).await.unwrap();
    if last != Asked::Reply(windlass::Value::object([("edited", true.into())])) {
        faults.push(format!("after the migration it answers {last:?}"));
    }

    let noted: Vec<u64> = ledger.query("noted").await.unwrap().to_serde().unwrap();
    if noted.iter().collect::<BTreeSet<_>>().len() != noted.len()
        || !(REQUESTS..REQUESTS + EVENTS).all(|number| noted.contains(&number))
    {
        faults.push(format!("events were lost or doubled: {noted:?}"));
    }
    for (number, told) in (0..).zip(told) {
        if told.as_ref().is_some_and(|told| (*told == Asked::NotTaken) == noted.contains(&number)) {
            faults.push(format!("request {number} was {told:?}, and the ledger has {noted:?}"));
        }
    }

    let mut free_since = windlass::Time::default();
    for job in (0..JOBS).map(|number| observer.instance(&format!("j{number}"))) {
        let status = timeout(CALM, job.wait()).await.map(|view| view.unwrap().status);
        let history = job.history(0, 1000).await.unwrap().entries;
        let mut at_work = history.iter().filter(|entry| entry.task.is_some()).map(|entry| entry.at);
        if status != Ok(Status::Completed) || at_work.next().is_some_and(|began| began < free_since) {
            faults.push(format!("{} is {status:?}, or began out of turn", job.id()));
        }
        free_since = at_work.next_back().unwrap_or(free_since);
    }
    if observer.count(&Selector::default()).await.unwrap() != 1 + JOBS {
        faults.push("racing events made several instances".into());
    }
    faults
}

#[test]
fn no_fault_doubles_a_request_loses_an_event_or_breaks_a_queue_or_a_migration() {
    let first = rounds("WINDLASS_SEED", 0) as u64;
    let runs = rounds("WINDLASS_SIMULATIONS", 200) as u64;
    let mut all_told = Vec::new();
    for seed in first..first + runs {
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (faults, told) = executor.block_on(converse(seed));
        assert!(faults.is_empty(), "replay with WINDLASS_SEED={seed} WINDLASS_SIMULATIONS=1: {faults:#?}");
        all_told.extend(told.into_iter().flatten());
    }
    let withdrawn = all_told.iter().filter(|told| **told == Asked::NotTaken).count();
    println!("figure: {runs} runs, {} requests applied, {withdrawn} withdrawn", all_told.len() - withdrawn);
    assert!(runs < 100 || (1..all_told.len()).contains(&withdrawn));
}
