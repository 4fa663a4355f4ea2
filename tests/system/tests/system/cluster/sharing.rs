//! Hosts share the work, and any of them reaches any instance.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;
use windlass_test_support::{Api, Process, Proxy, Server, Signal, Verdict, eventually};

use super::outside::Outside;
use super::{Cluster, add_workflow, drop_notifications, go, launch, mentions, run_quick, start, until_completed};

#[test]
fn hosts_that_start_together_on_an_empty_database_all_come_up() {
    let Some(cluster) = Cluster::new() else { return };
    add_workflow(&cluster.folder, "yearly", "- nothing: {set: {}}\nschedule: {cron: '0 0 1 1 *'}");
    let cluster = &cluster;
    let hosts = std::thread::scope(|scope| {
        let serve = || Server::start(&mut cluster.command(&["serve"]));
        [(); 6].map(|()| scope.spawn(serve)).map(|starting| starting.join().unwrap())
    });
    for host in &hosts {
        assert_eq!(run_quick(&host.api)["status"], "completed");
    }
    // With no id given, each has drawn its own.
    assert_eq!(cluster.operate(&["hosts"]).as_array().unwrap().len(), 6);
}

fn assert_spread(jobs: usize, start_jobs: impl FnOnce(&Api, usize)) {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    // The last to start knows of the others from the first moment.
    let hosts = ["h1", "h2", "h3"].map(|id| cluster.host(id));
    start_jobs(&hosts[2].api, jobs);
    outside.until_held_beyond(jobs - 1);
    let shares =
        "SELECT count(*) FROM windlass.instances WHERE workflow = 'test.job' GROUP BY owner_id ORDER BY owner_id";
    let shares: Vec<usize> = cluster.postgres.sql(shares).lines().map(|share| share.parse().unwrap()).collect();
    println!("figure: {jobs} instances started on the last of three hosts were shared as {shares:?}");
    assert_eq!((shares.len(), shares.iter().sum()), (3, jobs));
    outside.answer_all();
    until_completed(&hosts[0].api, "job", jobs);
    assert_eq!(outside.held(), jobs);
}

#[test]
fn work_started_on_one_host_spreads_over_all() {
    assert_spread(300, |api, jobs| (0..jobs).for_each(|n| start(api, "job", &format!("job-{n}"))));
}

#[test]
fn the_children_of_one_parent_spread_over_all_hosts() {
    // They come all at once. Two hosts could claim a few hundred before the third is given a core.
    assert_spread(900, |api, jobs| launch(api, "job", jobs));
}

fn reach_across_hosts(are_notifications_dropped: bool) {
    let Some(cluster) = Cluster::new() else { return };
    cluster.folder.write("windlass.toml", "unload-after = '1h'");
    let hosts = ["h1", "h2", "h3"].map(|id| cluster.host_behind_proxy(id, "5s"));
    let dropped = are_notifications_dropped.then(|| drop_notifications(&hosts[0].1));
    let [owner, sender, waiter] = hosts.each_ref().map(|(host, _)| &host.api);
    for id in ["addressed", "broadcast", "cancelled"] {
        start(owner, "listener", id);
        assert_eq!(waiter.until_status(id, "waiting")["ownerId"], "h1");
    }
    sender.post("/v1/workflows/listener/instances?id=addressed", "{}").json(200);
    sender.post("/v1/workflows/listener/instances?id=addressed", r#"{"other": "input"}"#).json(409);

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| waiter.get("/v1/instances/addressed?wait=110s").json(200));
        sender.post("/v1/instances/addressed/events", go(json!("you"))).json(202);
        assert_eq!(waiting.join().unwrap()["output"], "you");
    });
    sender.post("/v1/instances/cancelled/cancel", "").json(202);
    waiter.until_status("cancelled", "cancelled");
    assert_eq!(sender.post("/v1/events", go(json!("all"))).json(202)["recipients"], 1);
    assert_eq!(waiter.post("/v1/events", go(json!("all"))).json(202)["duplicate"], true);
    assert_eq!(waiter.until_status("broadcast", "completed")["output"], "all");
    assert_eq!(cluster.operate(&["start", "quick", "--input", r#"{"n": 7}"#, "--wait"])["output"], json!({"n": 7}));
    assert!(dropped.is_none_or(|dropped| dropped.load(SeqCst) > 0));
}

#[test]
fn a_start_an_event_and_a_wait_reach_an_instance_on_another_host() {
    reach_across_hosts(false);
}

#[test]
fn they_reach_it_with_no_notifications_too() {
    reach_across_hosts(true);
}

#[test]
fn with_no_host_a_command_is_carried_out_even_if_the_store_is_slow() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.operate(&["deploy"]);
    cluster.operate(&["start", "listener", "--id", "a"]);
    let proxy = Proxy::to(cluster.postgres.entrance());
    proxy.rule(|_, piece| {
        if mentions(piece, "windlass.claim_instances") {
            std::thread::sleep(Duration::from_millis(300));
        }
        Verdict::Pass
    });
    cluster.folder.run(&["cancel", "a", "--json", "--store", &cluster.postgres.url_by(proxy.port)]).json(0);
    assert_eq!(cluster.operate(&["show", "a"])["status"], "cancelled");
}

#[test]
fn a_deployment_reaches_every_host_and_leaves_running_instances_alone() {
    let Some(cluster) = Cluster::new() else { return };
    let (mut old, new) = (cluster.host("old"), cluster.host("new"));
    start(&old.api, "listener", "before");
    add_workflow(&cluster.folder, "listener", "- changed: {set: {text: new}}");
    add_workflow(&cluster.folder, "added", "- added: {set: {text: added}}");
    cluster.operate(&["deploy"]);
    for host in [&old, &new] {
        eventually("it knows the deployment", || {
            (host.api.post("/v1/workflows/added/instances", "{}").status == 201).then_some(())
        });
        assert_eq!(
            host.api.post("/v1/workflows/listener/instances?wait=110s", "{}").json(201)["output"]["text"],
            "new"
        );
    }
    old.signal(Signal::TERM);
    old.finish();
    new.api.post("/v1/instances/before/events", go(json!("old"))).json(202);
    assert_eq!(new.api.until_status("before", "completed")["output"], "old");
}

#[test]
fn hosts_shows_ids_epochs_leases_and_load() {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let busy = cluster.host("busy");
    (0..3).for_each(|n| start(&busy.api, "job", &format!("job-{n}")));
    outside.until_held_beyond(2);
    cluster.victim("gone").kill();

    let hosts = eventually("the load and the expiry show", || {
        Some(cluster.operate(&["hosts"]))
            .filter(|hosts| hosts[0]["loaded"].as_u64() >= Some(3) && hosts[1]["live"] == false)
    });
    assert_eq!([&hosts[0]["id"], &hosts[1]["id"]], ["busy", "gone"]);
    assert!(hosts[0]["epoch"].as_u64() < hosts[1]["epoch"].as_u64());
    let table = Process::spawn(&mut cluster.command(&["hosts"])).finish().stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["HOST", "EPOCH", "LEASE", "UNTIL", "LOADED", "STARTED"]);
    assert_eq!(rows[1][..3], ["busy", &hosts[0]["epoch"].to_string(), "live"]);
    assert_eq!((rows[2][0], rows[2][2], rows.len()), ("gone", "expired", 3));
}

#[test]
fn the_view_shows_an_owner_only_while_a_live_host_holds_the_instance() {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let mut host = cluster.victim("h1");
    start(&host.api, "listener", "idle");
    start(&host.api, "job", "job");
    outside.until_held_beyond(0);
    // A role that may see nothing else can read it.
    cluster.postgres.sql(
        "CREATE ROLE watcher; GRANT USAGE ON SCHEMA windlass TO watcher; GRANT SELECT ON windlass.instances TO watcher",
    );
    let until_row = |id: &str, row: &str| {
        let select = format!(
            "SET ROLE watcher; SELECT tenant, workflow, version, status, task, owner_id, owned_until > now()
             FROM windlass.instances WHERE id = '{id}'"
        );
        eventually(&format!("the view has {row}"), || (cluster.postgres.sql(&select) == row).then_some(()));
    };
    until_row("job", "default|test.job|1.0.0|running||h1|t");
    until_row("idle", "default|test.listener|1.0.0|waiting|/do/0/hear||");
    let (asked, shown) = (Utc::now(), host.api.get("/v1/instances/job").json(200));
    assert_eq!(shown["ownerId"], "h1");
    assert!(shown["ownedUntil"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap() > asked);
    host.kill();
    until_row("job", "default|test.job|1.0.0|running|||");
}
