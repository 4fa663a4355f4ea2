//! Requests, events that start, queues and migration, while hosts are killed. `WINDLASS_KILLS` sets how often.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use windlass_test_support::{Answer, Api, Mock, Reply, Server, eventually, rounds};

use crate::both_stores::{Project, on_both_stores};

const SLEEPERS: u64 = 200;

fn document(name: &str, metadata: &str, tasks: &str) -> String {
    format!(
        "document: {{dsl: '1.0.3', namespace: test, name: {name}, version: '1.0.0', metadata: {{{metadata}}}}}\ndo:\n{tasks}"
    )
}

fn event(number: u64) -> Value {
    json!({"id": number.to_string(), "source": "/test", "type": "note", "data": number})
}

/// Hosts that are killed in turn: three on PostgreSQL, and one on sled.
struct Hosts<'a> {
    project: &'a Project,
    servers: Vec<Mutex<Server>>,
    is_calm: AtomicBool,
}

impl<'a> Hosts<'a> {
    fn start(project: &'a Project, count: usize) -> Self {
        let servers = (0..count).map(|index| Mutex::new(Self::serve(project, index))).collect();
        Self { project, servers, is_calm: AtomicBool::new(false) }
    }

    fn serve(project: &Project, index: usize) -> Server {
        project.serve(&["--host-id", &format!("h{index}")])
    }

    fn any(&self) -> Api {
        let server = self.servers[fastrand::usize(..self.servers.len())].lock().unwrap();
        Api::new(&server.api.url, Server::TOKEN)
    }

    /// Nothing if the host died first, or had no store.
    fn try_post(&self, route: &str, body: &Value) -> Option<Answer> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.any().try_send("POST", route, body).ok().filter(|answer| answer.status != 503)
    }

    fn insist(&self, route: &str, body: &Value) -> Answer {
        eventually("a host answers", || self.try_post(route, body))
    }

    /// Runs each of `clients` again and again, on a thread of its own, during the kills.
    fn kill_during(&self, clients: &[&(dyn Fn() + Sync)]) {
        std::thread::scope(|scope| {
            for client in clients {
                scope.spawn(move || {
                    while !self.is_calm.load(SeqCst) {
                        client();
                    }
                });
            }
            for index in (0..self.servers.len()).cycle().take(rounds("WINDLASS_KILLS", 6)) {
                std::thread::sleep(Duration::from_millis(fastrand::u64(100..500)));
                let mut server = self.servers[index].lock().unwrap();
                server.kill();
                *server = Self::serve(self.project, index);
            }
            self.is_calm.store(true, SeqCst);
        });
    }
}

fn host_count(project: &Project) -> usize {
    if project.is_on_postgres() { 3 } else { 1 }
}

#[test]
fn under_kills_a_request_applies_once_or_never_and_no_starting_event_is_lost() {
    let tasks = "
- take: {listen: {to: {one: {with: {type: note}}}}, export: {as: '{noted: ($context.noted + .)}'}}
- answer: {call: reply, with: {}}
- rest: {wait: {milliseconds: 10}, then: take}";
    on_both_stores(|project| {
        project.write("ledger.yaml", document("ledger", "queries: {noted: '${ $context.noted }'}", tasks));
        let hosts = Hosts::start(project, host_count(project));
        let numbers = AtomicU64::new(0);
        let (applied, withdrawn) = (Mutex::new(BTreeSet::new()), Mutex::new(BTreeSet::new()));
        let send = || {
            let number = numbers.fetch_add(1, SeqCst);
            hosts.insist("/v1/workflows/ledger/events?id=l", &event(number)).json(202);
            applied.lock().unwrap().insert(number);
            std::thread::sleep(Duration::from_millis(60));
        };
        let ask = || {
            let number = numbers.fetch_add(1, SeqCst);
            let route = format!("/v1/instances/l/requests?wait={}ms", fastrand::u64(1..100));
            match hosts.try_post(&route, &event(number)).map(|answer| answer.status) {
                Some(200 | 202) => applied.lock().unwrap().insert(number),
                Some(504 | 404) => withdrawn.lock().unwrap().insert(number),
                None => false,
                Some(other) => panic!("a request got {other}"),
            };
        };
        hosts.kill_during(&[&send, &send, &ask, &ask, &ask]);

        hosts.insist("/v1/instances/l/requests?wait=100s", &event(u64::MAX)).json(200);
        let noted: Vec<u64> =
            serde_json::from_value(hosts.any().get("/v1/instances/l/queries/noted").json(200)).unwrap();
        let once: BTreeSet<_> = noted.iter().copied().collect();
        let (applied, withdrawn) = (applied.lock().unwrap(), withdrawn.lock().unwrap());
        println!("figure: {} applied, {} withdrawn", applied.len(), withdrawn.len());
        assert_eq!(once.len(), noted.len(), "one was applied twice");
        assert!(applied.is_subset(&once) && withdrawn.is_disjoint(&once), "{applied:?} {withdrawn:?} {noted:?}");
        assert_eq!(hosts.any().get("/v1/instances?total=true").json(200)["total"], 1);
    });
}

#[test]
fn under_kills_a_key_keeps_its_order_and_its_limit() {
    on_both_stores(|project| {
        let mock = Mock::start(|_| Reply::json(200, "{}"));
        let call =
            format!("{{call: http, with: {{method: post, endpoint: '{}', body: '${{ $workflow.input }}'}}}}", mock.url);
        let tasks = format!("- begin: {call}\n- work: {{wait: {{milliseconds: 20}}}}\n- finish: {call}");
        project.write("job.yaml", document("job", "queue: {key: one, concurrency: 1}", &tasks));
        let hosts = Hosts::start(project, host_count(project));
        let started = AtomicU64::new(0);
        hosts.kill_during(&[&|| {
            let number = started.fetch_add(1, SeqCst);
            assert!(hosts.insist(&format!("/v1/workflows/job/instances?id={number}"), &json!(number)).status < 300);
            std::thread::sleep(Duration::from_millis(50));
        }]);

        let count = started.load(SeqCst);
        eventually("all have ended", || (hosts.any().count("completed") == Some(count)).then_some(()));
        let mut seen: Vec<u64> = mock.received().iter().map(|request| request.body.parse().unwrap()).collect();
        seen.dedup();
        assert_eq!(seen, (0..count).collect::<Vec<_>>());
    });
}

#[test]
fn under_kills_each_instance_migrates_whole_or_not_at_all() {
    let sleeper = |edition: u64| {
        let added: String = (0..edition % 3).map(|index| format!("- added{index}: {{set: {{}}}}\n")).collect();
        document(
            "sleeper",
            "",
            &format!(
                "{added}- hear: {{listen: {{to: {{one: {{with: {{type: note}}}}}}}}}}\n- say: {{set: {{edition: {edition}}}}}"
            ),
        )
    };
    on_both_stores(|project| {
        project.write("sleeper.yaml", sleeper(0));
        let hosts = Hosts::start(project, host_count(project));
        for id in 0..SLEEPERS {
            hosts.insist(&format!("/v1/workflows/sleeper/instances?id={id}"), &json!({})).json(201);
        }
        let editions = AtomicU64::new(0);
        let migrate = || hosts.insist("/v1/actions/migrate?all=true", &Value::Null);
        hosts.kill_during(&[&|| {
            let text = sleeper(editions.fetch_add(1, SeqCst) + 1);
            hosts.insist("/v1/deployments", &json!({"workflows": [{"file": "sleeper.yaml", "text": text}]})).json(201);
            assert_eq!(migrate().json(200)["refused"], json!([]));
        }]);

        eventually("all are current", || (migrate().json(200)["current"] == SLEEPERS).then_some(()));
        assert_eq!(hosts.insist("/v1/events", &event(0)).json(202)["recipients"], SLEEPERS);
        let api = hosts.any();
        for id in (0..SLEEPERS).map(|id| id.to_string()) {
            assert_eq!(api.until_status(&id, "completed")["output"], json!({"edition": editions.load(SeqCst)}));
        }
        println!("figure: {} migrations of {SLEEPERS} instances", editions.load(SeqCst));
    });
}
