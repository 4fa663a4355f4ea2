//! The primary dies under load, and its synchronous standby is promoted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use serde_json::json;
use windlass_test_support::{Api, Mock, PATIENCE, Reply, Server, eventually, guest};

use super::{Cluster, SHORT_LEASE, add_workflow, go, until_completed};

const CLIENTS: usize = 8;
const ORDERS_ON_EACH_SERVER: usize = 60;

const ORDER: &str = r"
- hear: {listen: {to: {one: {with: {type: go}}}}, output: {as: '{n: .[0]}'}}
- book:
    try:
      - insert:
          call: probe.sql
          with: {steps: [{op: execute, statement: 'INSERT INTO booked VALUES ($1)', parameters: ['${ .n }']}]}
    catch: {retry: {delay: PT0.1S}}
- tell: {call: http, with: {method: post, endpoint: 'URL', body: '${ $workflow.input.n }'}}
- child: {run: {workflow: {namespace: test, name: quick, version: latest}}}
";

/// Repeats a request that the host could not answer, and never one that it has acknowledged.
fn insist(api: &Api, route: &str, body: &str) {
    let answer = eventually("the host answers", || Some(api.post(route, body)).filter(|answer| answer.status != 503));
    assert!((200..300).contains(&answer.status), "{route}: {}", answer.json(answer.status));
}

#[test]
fn hosts_carry_on_after_a_failover_and_nothing_acknowledged_is_lost_or_doubled() {
    let Some(mut cluster) = Cluster::new() else { return };
    cluster.postgres.sql("CREATE TABLE booked (n integer)");
    let standby = cluster.postgres.synchronous_standby();
    let url = format!("postgres://windlass@127.0.0.1:{},127.0.0.1:{}/postgres", cluster.postgres.port, standby.port);
    let probe = format!("[activities.probe]\ncomponent = {:?}\ndatabases = ['db']", guest("probe"));
    cluster.folder.write("windlass.toml", format!("[databases]\ndb = '{url}'\n{probe}"));
    let outside = Mock::start(|_| Reply::json(200, "{}"));
    add_workflow(&cluster.folder, "order", &ORDER.replace("URL", &outside.url));
    // One loses its lease in the outage, and one keeps it.
    let hosts = [("h1", SHORT_LEASE), ("h2", "1m")]
        .map(|(id, lease)| Server::start(cluster.serve(id).args(["--lease", lease, "--store", &url])));

    let orders = AtomicUsize::new(0);
    let is_over = AtomicBool::new(false);
    let began = Instant::now();
    let order_on = |api: &Api| {
        while !is_over.load(SeqCst) && began.elapsed() < PATIENCE {
            let n = orders.fetch_add(1, SeqCst);
            insist(api, &format!("/v1/workflows/order/instances?id=o{n}"), &json!({"n": n}).to_string());
            insist(api, &format!("/v1/instances/o{n}/events"), &go(json!(n)).to_string());
        }
    };
    let until_more_are_ordered = || {
        let enough = orders.load(SeqCst) + ORDERS_ON_EACH_SERVER;
        eventually("orders are taken", || (orders.load(SeqCst) > enough && outside.count() > 0).then_some(()));
    };
    std::thread::scope(|scope| {
        for host in hosts.iter().cycle().take(CLIENTS) {
            scope.spawn(|| order_on(&host.api));
        }
        until_more_are_ordered();
        cluster.postgres.stop();
        eventually("a lease is lost", || hosts[0].stderr().contains("has no lease").then_some(()));
        assert_eq!(hosts[1].api.get("/v1/instances/o0").status, 503, "a standby may be behind, so it is not read");
        standby.sql("SELECT pg_promote()");
        let promoted = Instant::now();
        for host in &hosts {
            eventually("it is healthy", || (host.api.get("/healthz").status == 200).then_some(()));
        }
        println!("figure: both hosts were healthy {:?} after the promotion", promoted.elapsed());
        until_more_are_ordered();
        is_over.store(true, SeqCst);
    });

    let total = orders.into_inner();
    until_completed(&hosts[0].api, "order", total);
    assert_eq!(standby.sql("SELECT count(*), count(DISTINCT n) FROM booked"), format!("{total}|{total}"));
    assert_eq!(standby.sql("SELECT count(*) FROM windlass.instances WHERE parent IS NOT NULL"), total.to_string());
    let mut keys = BTreeMap::<String, BTreeSet<String>>::new();
    for call in outside.received() {
        keys.entry(call.body.clone()).or_default().insert(call.header("idempotency-key").into());
    }
    assert_eq!(keys.len(), total);
    assert!(keys.values().all(|keys| keys.len() == 1), "{keys:?}");
}

#[test]
fn a_missing_standby_is_named_and_attempts_to_rejoin_leave_no_sessions_behind() {
    let Some(cluster) = Cluster::new() else { return };
    let host = cluster.victim("h1");
    let await_standbys = |names: &str| {
        cluster.postgres.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{names}'"));
        cluster.postgres.sql("SELECT pg_reload_conf()");
    };
    await_standbys("*");
    let names_the_cause = || host.api.get("/v1/load").json(200)["troubles"].to_string().contains("synchronous standby");
    eventually("the cause is named", || names_the_cause().then_some(()));

    let joining = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%join_store%'";
    let mut attempts = BTreeSet::new();
    eventually("it tries again and again", || {
        let waiting = cluster.postgres.sql(joining);
        assert!(waiting.lines().count() <= 2, "{waiting}");
        attempts.extend(waiting.lines().map(String::from));
        (attempts.len() > 3).then_some(())
    });

    await_standbys("");
    eventually("it is healthy", || (host.api.get("/healthz").status == 200).then_some(()));
    eventually("the log says so", || host.stderr().contains("the trouble is over").then_some(()));
}
