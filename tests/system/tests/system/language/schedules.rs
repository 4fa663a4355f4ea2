//! Schedules, through a host that goes down.

use std::time::Duration;

use chrono::{DateTime, Utc};
use windlass_test_support::{Api, Folder, Postgres, eventually};

use crate::observing::{Observing, column, time};

const TICK: &str = "  - note: {set: '${ . }'}";

/// The slots that have started, oldest first, once one of them is after `moment`.
fn slots_beyond(api: &Api, moment: DateTime<Utc>) -> Vec<DateTime<Utc>> {
    eventually("a later slot has started", || {
        let page = api.get("/v1/instances?workflow=tick&limit=1000").json(200);
        let slot = |id: &&str| time(&api.get(&format!("/v1/instances/{id}")).json(200)["input"]["scheduledAt"]);
        let slots: Vec<_> = column(&page["instances"], "id").iter().rev().map(slot).collect();
        (*slots.last()? > moment).then_some(slots)
    })
}

fn miss_five_slots(hosts: usize, arguments: &[&str]) {
    let (folder, period) = (Folder::new(), Duration::from_secs(1));
    folder.workflow("tick", &format!("{TICK}\nschedule: {{cron: '* * * * * *'}}"));
    let start_hosts = || {
        std::thread::scope(|scope| {
            let starting: Vec<_> = (0..hosts).map(|_| scope.spawn(|| folder.serve(arguments))).collect();
            starting.into_iter().map(|server| server.join().unwrap()).collect::<Vec<_>>()
        })
    };
    let mut servers = start_hosts();
    slots_beyond(&servers[0].api, Utc::now());
    servers.iter_mut().for_each(|server| server.kill());
    let killed = Utc::now();
    eventually("five slots have passed", || (Utc::now() > killed + 5 * period).then_some(()));

    let restarted = Utc::now();
    let servers = start_hosts();
    let slots = slots_beyond(&servers[0].api, Utc::now());
    assert!(slots.is_sorted_by(|earlier, later| earlier < later), "a slot started twice: {slots:?}");
    assert!(slots.iter().all(|slot| slot.timestamp_subsec_nanos() == 0), "{slots:?}");
    let first = slots.iter().find(|slot| **slot > killed).unwrap();
    assert!(*first > restarted - period, "{slots:?}, with a restart at {restarted}");
}

#[test]
fn after_downtime_only_the_latest_missed_slot_runs() {
    miss_five_slots(1, &[]);
}

#[test]
fn two_hosts_that_come_back_together_run_that_slot_once() {
    let Some(postgres) = Postgres::start() else { return };
    miss_five_slots(2, &["--store", &postgres.url()]);
}

#[test]
fn a_schedule_ends_with_its_file_and_run_starts_none() {
    let folder = Folder::new();
    folder.workflow("tick", &format!("{TICK}\nschedule: {{every: {{milliseconds: 100}}}}"));
    folder.workflow("rest", "  - rest: {wait: {milliseconds: 500}}");
    let ticks = || column(&folder.ask(&["list", "--workflow", "tick"]), "id").len();
    let mut server = folder.serve(&[]);
    slots_beyond(&server.api, Utc::now());
    server.kill();

    let before = ticks();
    folder.succeed(&["run", "rest.yaml"]);
    assert_eq!(ticks(), before);

    std::fs::remove_file(folder.join("tick.yaml")).unwrap();
    let _server = folder.serve(&[]);
    folder.succeed(&["start", "rest", "--wait"]);
    assert_eq!(ticks(), before);
}
