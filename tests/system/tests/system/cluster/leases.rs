//! Leases under pressure: restarts during a takeover, held locks, busy hosts and wrong clocks.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::Value;
use windlass_test_support::{Mock, PATIENCE, Process, Reply, Server, Verdict, eventually, guest, or_skip, program};

use super::outside::Outside;
use super::{Cluster, SHORT_TERM, add_workflow, count, drop_notifications, launch, mentions, start, until_completed};

fn take_over_across_a_restart(are_notifications_dropped: bool) {
    const JOBS: usize = 200;
    let Some(mut cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let mut owner = cluster.host("h1");
    launch(&owner.api, "job", JOBS);
    outside.until_held_beyond(JOBS - 1);
    let (peer, proxy) = cluster.host_behind_proxy("h2", "5s");
    let dropped = are_notifications_dropped.then(|| drop_notifications(&proxy));
    let owned = "SELECT count(*) FROM windlass.instances WHERE workflow = 'test.job' AND owner_id = 'h1'";
    assert_eq!(cluster.postgres.sql(owned), JOBS.to_string());
    owner.kill();

    outside.until_held_beyond(JOBS);
    cluster.postgres.stop();
    outside.answer_all();
    cluster.postgres.resume();
    for workflow in ["job", "child", "audit"] {
        until_completed(&peer.api, workflow, JOBS);
    }
    assert_eq!(outside.calls_to("/first").len(), JOBS);
    // The restart is over, so this start is announced to a listener that is connected.
    if let Some(dropped) = dropped {
        eventually("a notification is dropped", || {
            cluster.operate(&["start", "quick"]);
            (dropped.load(SeqCst) > 0).then_some(())
        });
    }
}

#[test]
fn a_takeover_goes_on_after_postgres_restarts_in_the_middle_of_it() {
    take_over_across_a_restart(false);
}

#[test]
fn such_a_takeover_needs_no_notifications() {
    take_over_across_a_restart(true);
}

#[test]
fn a_claim_that_arrives_after_the_owner_has_finished_changes_nothing() {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let mut first = cluster.victim("h1");
    start(&first.api, "job", "job");
    outside.until_held_beyond(0);
    let (_taker, proxy) = cluster.host_behind_proxy("h2", "1h");
    let ((claimed, claims), (let_through, delay)) = (mpsc::channel(), mpsc::channel::<()>());
    proxy.rule(move |_, piece| {
        if mentions(piece, "windlass.claim") {
            claimed.send(()).unwrap_or_default();
            delay.recv().unwrap_or_default();
        }
        Verdict::Pass
    });
    claims.recv_timeout(PATIENCE).unwrap();
    // For a while, the job is there for the taking.
    first.kill();
    eventually("its lease has expired", || cluster.owner("job").is_empty().then_some(()));
    let owner = cluster.host("h1");
    outside.assert_job_ends_without(1, &owner.api);
    let (before, calls) = (owner.api.get("/v1/instances/job").json(200), outside.held());

    drop(let_through);
    claims.recv_timeout(PATIENCE).expect("the taker claims again, so the delayed claim is over");
    assert_eq!((owner.api.get("/v1/instances/job").json(200), outside.held()), (before, calls));
}

#[test]
fn a_lease_granted_after_a_long_wait_for_a_lock_has_its_whole_term() {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let host = cluster.victim("h1");
    start(&host.api, "job", "job");
    outside.until_held_beyond(0);
    let (epoch, stale, term) = (cluster.epoch("h1").unwrap(), outside.held(), SHORT_TERM.as_secs());
    cluster.postgres.sql(&format!(
        "DO $$ BEGIN
             PERFORM FROM windlass.hosts FOR UPDATE; PERFORM FROM windlass.instance_rows FOR UPDATE;
             PERFORM pg_sleep(2 * {term});
             CREATE TABLE released AS SELECT clock_timestamp() AS at;
         END $$"
    ));
    let granted = format!(
        "SELECT started_at >= at AND lease_until >= at + interval '{term} s' FROM windlass.hosts, released
         WHERE epoch > {epoch}"
    );
    assert_eq!(
        eventually("it has a new lease", || Some(cluster.postgres.sql(&granted)).filter(|row| !row.is_empty())),
        "t"
    );
    outside.assert_job_ends_without(stale, &host.api);
}

#[test]
fn a_host_keeps_its_lease_with_every_slot_spinning_and_every_connection_stuck() {
    let Some(cluster) = Cluster::new() else { return };
    let config = format!("[sandbox]\nslots = 4\n[activities.probe]\ncomponent = {:?}\ntimeout = '10m'", guest("probe"));
    add_workflow(cluster.folder.write("windlass.toml", config), "spin", "- spin: {call: probe.spin}");
    let busy = Server::start(cluster.serve("busy").args(["--lease", "3s"]));
    (0..6).for_each(|n| start(&busy.api, "spin", &format!("spin-{n}")));
    eventually("no slot is free", || (busy.api.get("/v1/load").json(200)["freeSandboxSlots"] == 0).then_some(()));
    let (peer, epoch) = (cluster.host("peer"), cluster.epoch("busy"));

    let blocker = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    let mut lock =
        Process::spawn(cluster.postgres.psql().args(["-c", "BEGIN; LOCK windlass.history; SELECT pg_sleep(600)"]));
    let blocker =
        eventually("the history is locked", || Some(cluster.postgres.sql(blocker)).filter(|pid| !pid.is_empty()));
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| busy.api.get("/v1/instances/spin-0/history"));
        }
        let stuck = "SELECT count(*) >= 6 FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        eventually("its pool is used up", || (cluster.postgres.sql(stuck) == "t").then_some(()));
        std::thread::sleep(3 * Duration::from_secs(3));
        cluster.postgres.sql(&format!("SELECT pg_cancel_backend({blocker})"));
    });
    lock.finish();
    assert_eq!(cluster.epoch("busy"), epoch);
    assert_eq!(cluster.postgres.sql("SELECT count(*) FROM windlass.instances WHERE owner_id = 'busy'"), "6");
    assert_eq!(peer.api.get("/v1/load").json(200)["counters"]["takeovers"], 0);
}

/// A host whose wall clock is off by `minutes`.
fn skewed_host(cluster: &Cluster, library: &str, id: &str, minutes: i64) -> Server {
    let skew = format!("{minutes:+}m");
    let settings = [("LD_PRELOAD", library), ("FAKETIME", &skew), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")];
    let host = Server::start(cluster.serve(id).envs(settings));
    let its_time = DateTime::parse_from_rfc2822(host.api.get("/healthz").headers["date"].to_str().unwrap()).unwrap();
    assert!(((its_time.to_utc() - Utc::now()).num_minutes() - minutes).abs() <= 2, "its clock shows {its_time}");
    host
}

#[test]
fn clocks_ten_minutes_fast_and_slow_take_no_lease_and_move_no_timer_or_slot() {
    let Some(faketime) = or_skip(program("faketime"), "faketime is not installed") else { return };
    let Some(cluster) = Cluster::new() else { return };
    // The program itself would stand between the test and the host's process, so only its library is used.
    let library = Process::spawn(cluster.folder.program(faketime).args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]))
        .finish()
        .stdout;
    let outside = Outside::with_job(&cluster.folder);
    let slots = Mock::start(|request| {
        let slot: DateTime<Utc> =
            serde_json::from_str::<Value>(&request.body).unwrap()["scheduledAt"].as_str().unwrap().parse().unwrap();
        let is_on_time = (slot..slot + PATIENCE).contains(&Utc::now());
        Reply::json(if is_on_time { 200 } else { 400 }, "{}")
    });
    let tick =
        "- tick: {call: http, with: {method: post, endpoint: 'URL', body: '${ . }'}}\nschedule: {cron: '* * * * * *'}";
    add_workflow(&cluster.folder, "tick", &tick.replace("URL", &slots.url));
    add_workflow(&cluster.folder, "long", "- sleep: {wait: PT5M}");
    add_workflow(&cluster.folder, "short", "- sleep: {wait: PT2S}");

    let slow = skewed_host(&cluster, library.trim(), "slow", -10);
    start(&slow.api, "job", "job");
    outside.until_held_beyond(0);
    let fast = skewed_host(&cluster, library.trim(), "fast", 10);
    let epochs = ["slow", "fast"].map(|id| cluster.epoch(id).unwrap());
    for (id, host) in [("slow", &slow), ("fast", &fast)] {
        start(&host.api, "long", &format!("long-{id}"));
        start(&host.api, "short", &format!("short-{id}"));
    }
    until_completed(&fast.api, "short", 2);
    eventually("more slots than a lease term has have passed", || (slots.count() > 7).then_some(()));

    assert_eq!((["slow", "fast"].map(|id| cluster.epoch(id).unwrap()), outside.held()), (epochs, 1));
    assert_eq!(cluster.owner("job"), "slow");
    assert_eq!(count(&fast.api, "long", "waiting"), Some(2));
    assert_eq!(count(&fast.api, "tick", "faulted"), Some(0), "a slot came at the wrong time");
    let started = slots.received();
    assert_eq!(started.iter().map(|call| &call.body).collect::<BTreeSet<_>>().len(), started.len());
}
