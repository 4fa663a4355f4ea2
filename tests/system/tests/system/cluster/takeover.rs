//! No instance stays locked by a host that is not running it, and a former owner commits nothing.

use std::sync::mpsc;
use std::time::Instant;

use windlass_test_support::{Process, Server, Signal, Verdict, eventually};

use super::outside::Outside;
use super::{Cluster, SHORT_LEASE, SHORT_TERM, mentions, start};

/// Makes two tests of each function that takes a [`Cluster`].
macro_rules! direct_and_pooled {
    ($($test:ident),+ $(,)?) => {
        mod direct {
            $(#[test]
            fn $test() {
                let Some(cluster) = super::Cluster::new() else { return };
                super::$test(cluster);
            })+
        }
        mod pooled {
            $(#[test]
            fn $test() {
                let Some(cluster) = super::Cluster::pooled() else { return };
                super::$test(cluster);
            })+
        }
    };
}

direct_and_pooled!(
    a_peer_continues_the_instances_of_a_host_that_stays_down,
    a_host_that_shuts_down_hands_over_without_waiting_for_its_lease,
    a_second_process_with_a_live_id_is_refused_and_gets_in_once_the_first_is_gone,
    a_host_frozen_past_its_lease_commits_nothing_and_rejoins,
    a_host_cut_off_from_the_store_commits_nothing_and_rejoins,
    a_commit_that_arrives_after_the_takeover_is_refused_with_all_its_effects,
    every_host_rejoins_after_postgres_was_down_for_longer_than_a_lease,
    a_host_keeps_its_lease_and_its_calls_over_a_quick_restart_of_postgres,
);

/// Starts the job on the only host, and waits until it is in the middle of its held step.
fn begin_job(cluster: &Cluster, outside: &Outside, host: &Server) {
    start(&host.api, "job", "job");
    outside.until_held_beyond(0);
    assert_ne!(cluster.owner("job"), "");
}

#[test]
fn a_killed_host_takes_its_instances_back_without_waiting_for_its_lease() {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let serve = || Server::start(cluster.serve("h1").args(["--lease", "1h"]));
    let mut first = serve();
    begin_job(&cluster, &outside, &first);
    let epoch = cluster.epoch("h1").unwrap();
    first.kill();

    let started = Instant::now();
    let second = serve();
    outside.until_held_beyond(1);
    println!("figure: the same id resumed {:?} after its start", outside.calls_to("/held")[1].at - started);
    assert!(cluster.epoch("h1").unwrap() > epoch);
    outside.assert_job_ends_without(1, &second.api);
}

/// The term is longer than a host waits for an id whose holder it sees alive.
#[test]
fn through_a_pooler_a_killed_host_gets_its_id_back_after_one_term() {
    let Some(cluster) = Cluster::pooled() else { return };
    let outside = Outside::with_job(&cluster.folder);
    let serve = || Server::start(cluster.serve("h1").args(["--lease", "13s"]));
    let mut first = serve();
    begin_job(&cluster, &outside, &first);
    first.kill();
    outside.assert_job_ends_without(1, &serve().api);
}

fn a_peer_continues_the_instances_of_a_host_that_stays_down(cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let mut owner = cluster.host("h1");
    begin_job(&cluster, &outside, &owner);
    let peer = cluster.host("h2");
    owner.kill();
    let killed = Instant::now();

    outside.until_held_beyond(1);
    println!(
        "figure: with a lease of 5s, a peer continued {:?} after the kill",
        outside.calls_to("/held")[1].at - killed
    );
    assert_eq!((cluster.owner("job"), cluster.epoch("h1")), ("h2".into(), None));
    outside.assert_job_ends_without(1, &peer.api);
}

fn a_host_that_shuts_down_hands_over_without_waiting_for_its_lease(cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    cluster.folder.write("windlass.toml", "shutdown-grace = '100ms'");
    let mut owner = Server::start(cluster.serve("h1").args(["--lease", "1h"]));
    begin_job(&cluster, &outside, &owner);
    let peer = cluster.host("h2");
    owner.signal(Signal::TERM);
    assert_eq!(owner.finish().status, Some(0));
    assert_eq!(cluster.epoch("h1"), None);
    outside.assert_job_ends_without(1, &peer.api);
}

fn a_second_process_with_a_live_id_is_refused_and_gets_in_once_the_first_is_gone(cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let mut first = cluster.host("h1");
    begin_job(&cluster, &outside, &first);
    let epoch = cluster.epoch("h1");

    let twin = Process::spawn(cluster.serve("h1").args(["--listen", "127.0.0.1:0", "--lease", SHORT_LEASE])).finish();
    assert_eq!(twin.status, Some(2), "{}", twin.stderr);
    assert!(twin.stderr.contains("`h1` is held by a running host"), "{}", twin.stderr);
    assert_eq!((cluster.epoch("h1"), outside.held()), (epoch, 1));

    first.kill();
    outside.assert_job_ends_without(1, &cluster.host("h1").api);
}

fn a_host_frozen_past_its_lease_commits_nothing_and_rejoins(cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let mut owner = cluster.host("h1");
    begin_job(&cluster, &outside, &owner);
    let (peer, epoch) = (cluster.host("h2"), cluster.epoch("h1").unwrap());
    owner.signal(Signal::STOP);
    let stale = outside.held();
    outside.answer_up_to(stale);

    outside.until_held_beyond(stale);
    owner.signal(Signal::CONT);
    cluster.assert_rejoins("h1", &owner, epoch);
    assert_eq!(cluster.owner("job"), "h2");
    outside.assert_job_ends_without(stale, &peer.api);
}

fn a_host_cut_off_from_the_store_commits_nothing_and_rejoins(cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let (owner, proxy) = cluster.host_behind_proxy("h1", "5s");
    begin_job(&cluster, &outside, &owner);
    let (peer, epoch) = (cluster.host("h2"), cluster.epoch("h1").unwrap());
    proxy.partition();
    let stale = outside.held();
    outside.answer_up_to(stale);

    outside.until_held_beyond(stale);
    eventually("it reports that it is cut off", || (owner.api.get("/healthz").status == 503).then_some(()));
    proxy.heal();
    let healed = Instant::now();
    cluster.assert_rejoins("h1", &owner, epoch);
    println!("figure: the host was back at work {:?} after the partition healed", healed.elapsed());
    assert_eq!(cluster.owner("job"), "h2");
    outside.assert_job_ends_without(stale, &peer.api);
}

/// The host cannot take this commit back, so only the store can stop it.
fn a_commit_that_arrives_after_the_takeover_is_refused_with_all_its_effects(cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let (owner, proxy) = cluster.host_behind_proxy("h1", "5s");
    begin_job(&cluster, &outside, &owner);
    let (peer, epoch) = (cluster.host("h2"), cluster.epoch("h1").unwrap());
    let (let_through, delay) = mpsc::sync_channel(0);
    proxy.rule(move |_, piece| {
        // While this waits, the proxy passes nothing else either.
        if mentions(piece, "windlass.commit") {
            delay.recv().unwrap_or_default();
        }
        Verdict::Pass
    });
    let stale = outside.held();
    outside.answer_up_to(stale);

    outside.until_held_beyond(stale);
    let_through.try_send(()).expect("a commit is on its way");
    drop(let_through);
    cluster.assert_rejoins("h1", &owner, epoch);
    assert_eq!(cluster.owner("job"), "h2");
    outside.assert_job_ends_without(stale, &peer.api);
}

fn every_host_rejoins_after_postgres_was_down_for_longer_than_a_lease(mut cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let owner = cluster.victim("h1");
    begin_job(&cluster, &outside, &owner);
    let hosts = [("h1", owner), ("h2", cluster.victim("h2")), ("h3", cluster.victim("h3"))];
    let epoch = eventually("h3 has a lease", || cluster.epoch("h3"));
    cluster.postgres.stop();
    let stale = outside.held();
    outside.answer_up_to(stale);
    std::thread::sleep(2 * SHORT_TERM);
    for (_, host) in &hosts {
        eventually("it reports that it is cut off", || (host.api.get("/healthz").status == 503).then_some(()));
    }
    assert_eq!(hosts[0].1.api.post("/v1/workflows/quick/instances", "{}").status, 503);

    cluster.postgres.resume();
    hosts.iter().for_each(|(id, host)| cluster.assert_rejoins(id, host, epoch));
    outside.assert_job_ends_without(stale, &hosts[1].1.api);
}

fn a_host_keeps_its_lease_and_its_calls_over_a_quick_restart_of_postgres(mut cluster: Cluster) {
    let outside = Outside::with_job(&cluster.folder);
    let host = Server::start(cluster.serve("h1").args(["--lease", "1h"]));
    begin_job(&cluster, &outside, &host);
    let epoch = cluster.epoch("h1");
    cluster.postgres.stop();
    cluster.postgres.resume();
    outside.assert_job_ends_without(0, &host.api);
    assert_eq!((cluster.epoch("h1"), outside.held()), (epoch, 1));
}
