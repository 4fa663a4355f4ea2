//! Limits that keep many retrying workflows from burying a system that is down.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use windlass_test_support::{Folder, Mock, Reply, Server, eventually, guest, rounds};

use super::outside::Outside;
use super::{Cluster, add_workflow, count, launch, project, run_quick, start, until_completed};
use crate::observing::Observing;

#[derive(Default)]
struct Condition {
    has_recovered: AtomicBool,
    under_way: AtomicUsize,
    most_under_way: AtomicUsize,
    successes: AtomicUsize,
}

/// A system that answers 503 until it has recovered.
struct Ailing {
    mock: Mock,
    condition: Arc<Condition>,
}

#[derive(Clone, Copy)]
enum Limited {
    Origin,
    /// The origin, to which a component sends the requests.
    ComponentsOrigin,
    Activity,
}

impl Ailing {
    /// Adds the workflow `caller`, which calls it under `limits` until that succeeds.
    fn with_caller(folder: &Folder, limited: Limited, limits: &str, answer_time: Duration) -> Self {
        let condition = Arc::<Condition>::default();
        let shared = condition.clone();
        let mock = Mock::start(move |_| {
            shared.most_under_way.fetch_max(shared.under_way.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(answer_time);
            let succeeds = shared.has_recovered.load(SeqCst);
            shared.successes.fetch_add(succeeds.into(), SeqCst);
            shared.under_way.fetch_sub(1, SeqCst);
            Reply::json(if succeeds { 200 } else { 503 }, "{}")
        });
        let url = &mock.url;
        let origin = format!("[http.origins.'{url}']");
        let activity = format!("[activities.api]\ncomponent = {:?}\nallow-http = ['{url}']", guest("http"));
        let by_component = format!("{{call: api.request, with: {{method: post, url: '{url}'}}}}");
        let (table, call) = match limited {
            Limited::Origin => (origin, format!("{{call: http, with: {{method: post, endpoint: '{url}'}}}}")),
            Limited::ComponentsOrigin => (format!("{activity}\n{origin}"), by_component),
            Limited::Activity => (activity, by_component),
        };
        folder.write("windlass.toml", format!("{table}\n{limits}"));
        add_workflow(
            folder,
            "caller",
            &format!("- persist: {{try: [call: {call}], catch: {{retry: {{delay: PT0.1S}}}}}}"),
        );
        Self { mock, condition }
    }

    fn until_calls(&self, calls: usize) {
        eventually(&format!("{calls} calls have come"), || (self.mock.count() >= calls).then_some(()));
    }

    fn arrivals(&self) -> Vec<Instant> {
        let mut arrivals: Vec<_> = self.mock.received().iter().map(|call| call.at).collect();
        arrivals.sort();
        arrivals
    }

    fn most_in_a_second(&self) -> usize {
        let arrivals = self.arrivals();
        let from = |(index, first): (usize, &Instant)| {
            arrivals.partition_point(|at| *at < *first + Duration::from_secs(1)) - index
        };
        arrivals.iter().enumerate().map(from).max().unwrap()
    }
}

fn ride_out_an_outage(folder: &Folder, limited: Limited, start_hosts: impl FnOnce() -> Vec<Server>) {
    let total = rounds("WINDLASS_OUTAGE_WORKFLOWS", 150);
    let rate = (total / 50).max(50);
    let concurrency = rate / 10;
    let limits = format!("concurrency = {concurrency}\nrate = '{rate}/s'");
    // Answers take about as long as makes both limits bind.
    let system = Ailing::with_caller(folder, limited, &limits, Duration::from_millis(80));
    let hosts = start_hosts();
    hosts.iter().enumerate().for_each(|(index, host)| launch(&host.api, "caller", (total + index) / hosts.len()));
    until_completed(&hosts[0].api, "launch", hosts.len());
    system.until_calls(system.mock.count() + rate);

    let timed = |host: &Server| {
        let began = Instant::now();
        assert_eq!(run_quick(&host.api)["status"], "completed");
        began.elapsed()
    };
    let slowest = hosts.iter().cycle().take(15).map(timed).max().unwrap();
    assert_eq!(count(&hosts[0].api, "caller", "completed"), Some(0));
    system.condition.has_recovered.store(true, SeqCst);
    until_completed(&hosts[0].api, "caller", total);

    let (at_once, in_a_second) = (system.condition.most_under_way.load(SeqCst), system.most_in_a_second());
    println!(
        "figure: {total} workflows on {} hosts made {} calls, at most {at_once} at once (limit {concurrency}) and \
         {in_a_second} in a second (limit {rate}); the slowest unrelated workflow took {slowest:?}",
        hosts.len(),
        system.mock.count()
    );
    assert!((2..=concurrency).contains(&at_once));
    // A loaded machine can delay the calls that are on their way into the next second.
    assert!(in_a_second <= rate + concurrency);
    assert_eq!(system.condition.successes.load(SeqCst), total);
}

fn on_three_hosts(limited: Limited) {
    let Some(cluster) = Cluster::new() else { return };
    ride_out_an_outage(&cluster.folder, limited, || ["h1", "h2", "h3"].map(|id| cluster.host(id)).into());
}

fn on_sled(limited: Limited) {
    let folder = project();
    ride_out_an_outage(&folder, limited, || vec![folder.serve(&[])]);
}

#[test]
fn the_limits_of_an_origin_hold_over_three_hosts() {
    on_three_hosts(Limited::Origin);
}

#[test]
fn the_limits_of_an_activity_hold_over_three_hosts() {
    on_three_hosts(Limited::Activity);
}

#[test]
fn the_limits_of_an_origin_hold_on_sled() {
    on_sled(Limited::Origin);
}

#[test]
fn the_limits_of_an_origin_count_the_requests_of_components() {
    on_sled(Limited::ComponentsOrigin);
}

#[test]
fn the_limits_of_an_activity_hold_on_sled() {
    on_sled(Limited::Activity);
}

#[test]
fn a_rate_alone_holds_over_three_hosts_when_answers_are_instant() {
    let Some(cluster) = Cluster::new() else { return };
    let system = Ailing::with_caller(&cluster.folder, Limited::Origin, "rate = '20/s'", Duration::ZERO);
    let hosts = ["h1", "h2", "h3"].map(|id| cluster.host(id));
    let began = Instant::now();
    hosts.iter().for_each(|host| launch(&host.api, "caller", 20));
    system.until_calls(61);
    println!("figure: at most {} calls in a second (limit 20)", system.most_in_a_second());
    assert!(system.arrivals()[60] - began >= Duration::from_secs(3));
}

#[test]
fn the_permit_of_a_killed_host_comes_free_with_its_lease() {
    let Some(cluster) = Cluster::new() else { return };
    let outside = Outside::with_job(&cluster.folder);
    cluster.folder.write(
        "windlass.toml",
        format!("[http]\ntimeout = '10m'\n[http.origins.'{}']\nconcurrency = 1", outside.url()),
    );
    let mut holder = cluster.host("h1");
    start(&holder.api, "job", "first");
    outside.until_held_beyond(0);
    let peer = cluster.host("h2");
    start(&peer.api, "job", "second");
    eventually("its call is queued", || (peer.api.get("/v1/load").json(200)["gates"][0]["queued"] == 1).then_some(()));
    holder.kill();

    eventually("the permit has moved", || (outside.calls_to("/first").len() > 1).then_some(()));
    assert_eq!(cluster.epoch("h1"), None);
    outside.answer_all();
    until_completed(&peer.api, "job", 2);
}

fn the_breaker_lets_one_call_try_after_each_pause(
    folder: &Folder,
    limited: Limited,
    start_host: impl FnOnce() -> Server,
) {
    let limits = "concurrency = 1\nbreaker = {failures = 3, pause = '1s'}";
    let system = Ailing::with_caller(folder, limited, limits, Duration::ZERO);
    let host = start_host();
    let is_open = || host.api.get("/v1/load").json(200)["gates"][0]["breakerOpen"].take();
    launch(&host.api, "caller", 20);
    system.until_calls(5);
    assert_eq!(is_open(), true);
    assert_eq!(run_quick(&host.api)["status"], "completed");
    system.condition.has_recovered.store(true, SeqCst);
    until_completed(&host.api, "caller", 20);

    let (arrivals, failures) = (system.arrivals(), system.mock.count() - 20);
    for pair in arrivals[2..=failures].windows(2) {
        assert!(pair[1] - pair[0] >= Duration::from_secs(1), "a call came {:?} after a failure", pair[1] - pair[0]);
    }
    assert_eq!(is_open(), false);
    // Waiting at the breaker has cost no attempt.
    assert_eq!(host.api.get("/v1/load").json(200)["counters"]["retries"], failures);
}

#[test]
fn the_breaker_of_an_origin_pauses_calls_until_one_succeeds() {
    let Some(cluster) = Cluster::new() else { return };
    the_breaker_lets_one_call_try_after_each_pause(&cluster.folder, Limited::Origin, || cluster.host("h1"));
}

#[test]
fn the_breaker_of_an_activity_does_so_on_sled() {
    let folder = project();
    the_breaker_lets_one_call_try_after_each_pause(&folder, Limited::Activity, || folder.serve(&[]));
}

#[test]
fn a_raised_rate_holds_at_once() {
    let (folder, mock) = (Folder::new(), Mock::start(|_| Reply::json(200, "{}")));
    folder.workflow("w", &format!("  - get: {{call: http, with: {{method: get, endpoint: '{}'}}}}", mock.url));
    for rate in ["1/h", "100/s"] {
        folder.write("windlass.toml", format!("[http.origins.'{}']\nrate = '{rate}'", mock.url));
        folder.succeed(&["run", "w.yaml"]);
    }
    assert_eq!(mock.count(), 2);
}

#[test]
fn a_host_knows_the_children_of_a_workflow_that_another_has_just_deployed() {
    let Some(cluster) = Cluster::new() else { return };
    let host = cluster.host("h1");
    for round in 0..3 {
        let child = format!("{{namespace: test, name: child{round}, version: latest}}");
        add_workflow(&cluster.folder, &format!("child{round}"), "- answer: {set: {n: 1}}");
        add_workflow(&cluster.folder, &format!("parent{round}"), &format!("- ask: {{run: {{workflow: {child}}}}}"));
        cluster.operate(&["deploy"]);
        let id = format!("p{round}");
        cluster.operate(&["start", &format!("parent{round}"), "--id", &id]);
        host.api.until_status(&id, "completed");
    }
}
