//! Real hosts under random kills, judged by an outside ledger. `WINDLASS_KILLS` sets the kills for each store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Mock, Postgres, Received, Reply, Server, eventually, rounds, workflow};

const CUSTOMERS: usize = 12;

const ORDER: &str = r#"
  - reserve:
      call: record
      input: {from: {effect: reserve}}
      metadata: {compensate: [release: {call: record, input: {from: {effect: release}}}]}
  - pay:
      try:
        - charge:
            call: record
            input: {from: {effect: charge}}
            metadata: {compensate: [refund: {call: record, input: {from: {effect: refund}}}]}
      catch: {retry: {delay: {milliseconds: 10}}}
  - pause: {wait: {milliseconds: 20}}
  - parts:
      for: {in: '${ [range(3)] }'}
      metadata: {concurrency: 3}
      do:
        - part:
            run:
              workflow:
                {namespace: test, name: errand, version: latest, input: '${ $workflow.input + {effect: "part\($item)"} }'}
  - notify:
      run:
        await: false
        workflow: {namespace: test, name: errand, version: latest, input: '${ $workflow.input + {effect: "notify"} }'}
  - notified:
      listen:
        to: {one: {with: {type: notify}, correlate: {order: {from: .subject, expect: '${ $workflow.id }'}}}}
  - approval: {listen: {to: {one: {with: {type: approved}}}}}
  - approve: {call: record, input: {from: '.[0]'}}
  - noMore:
      try:
        - again:
            listen:
              to:
                any:
                  - with: {type: approved}
                  - {with: {type: notify}, correlate: {order: {from: .subject, expect: '${ $workflow.id }'}}}
            timeout: {after: {milliseconds: 10}}
        - doubled: {call: record, input: {from: {effect: doubled}}}
      catch: {errors: {with: {status: 408}}}
  - refuse: {if: $workflow.input.fails, raise: {error: {type: 'https://shop.example/refused', status: 409}}}
  - ship: {call: record, input: {from: {effect: ship}}}"#;

const ERRAND: &str = r#"
  - run: {call: record}
  - announce:
      emit: {event: {with: {source: /errand, type: '${ $workflow.input.effect }', subject: '${ $workflow.input.order }'}}}"#;

/// A workflow in which `call: record` posts to the ledger, at `/ORDER/EFFECT`.
fn recording(name: &str, tasks: &str, ledger: &Mock) -> String {
    let endpoint = format!(r#"${{ "{}/\($workflow.input.order)/\(.effect)" }}"#, ledger.url);
    let record = json!({"call": "http", "with": {"method": "post", "endpoint": endpoint}});
    workflow(name, &format!("{tasks}\nuse: {{functions: {{record: {record}}}}}"))
}

/// It takes a moment, so that kills find calls under way, and turns each charge down twice.
fn ledger() -> Mock {
    let arrivals = Mutex::new(BTreeMap::<String, u32>::new());
    Mock::start(move |request| {
        let arrival =
            *arrivals.lock().unwrap().entry(request.path.clone()).and_modify(|count| *count += 1).or_insert(1);
        std::thread::sleep(Duration::from_millis(fastrand::u64(..10)));
        Reply::json(if request.path.ends_with("/charge") && arrival <= 2 { 503 } else { 200 }, "{}")
    })
}

fn fails(order: usize) -> bool {
    order.is_multiple_of(3)
}

/// Checks that just the effects that are due happened, in order and each under a key of its own. Returns their number.
fn judge(requests: &[Received], orders: usize) -> usize {
    let (mut effects, mut keys) = (BTreeMap::new(), BTreeSet::new());
    for (place, request) in requests.iter().enumerate() {
        let key = request.header("idempotency-key");
        let (_, first_key) = effects.entry(&*request.path).or_insert_with(|| {
            assert!(keys.insert(key), "{} has the key of another effect", request.path);
            (place, key)
        });
        assert_eq!(key, *first_key, "{} happened under two keys", request.path);
    }
    for order in 0..orders {
        let ending: &[&[&str]] = if fails(order) { &[&["refund"], &["release"]] } else { &[&["ship"]] };
        let stages: &[&[&str]] = &[&["reserve"], &["charge"], &["part0", "part1", "part2"], &["notify"], &["approve"]];
        let places = stages.iter().chain(ending).map(|stage| {
            let paths = stage.iter().map(|effect| format!("/o{order}/{effect}"));
            let places = paths.map(|path| effects.remove(&*path).unwrap_or_else(|| panic!("{path} is lost")).0);
            places.collect::<BTreeSet<_>>()
        });
        let places: Vec<_> = places.flatten().collect();
        assert!(places.is_sorted(), "the effects of order {order} are out of order");
    }
    assert!(effects.is_empty(), "these were not due: {effects:?}");
    keys.len()
}

/// The hosts that are up, by their place.
#[derive(Default)]
struct Balancer(Mutex<BTreeMap<usize, Api>>);

impl Balancer {
    /// Repeats a request until some host answers it.
    fn send(&self, method: &str, route: &str, body: &Value) -> Value {
        let answer = eventually(&format!("a host answers {route}"), || {
            let api = fastrand::choice(self.0.lock().unwrap().values()).cloned()?;
            api.try_send(method, route, body.to_string()).ok().filter(|answer| answer.status < 500)
        });
        assert!(answer.status < 300, "{route}: {}", answer.text);
        answer.json(answer.status)
    }

    fn place_order(&self, order: usize) {
        let id = format!("o{order}");
        self.send(
            "POST",
            &format!("/v1/workflows/order/instances?id={id}"),
            &json!({"order": id, "fails": fails(order)}),
        );
        let event =
            json!({"specversion": "1.0", "id": id, "source": "/t", "type": "approved", "data": {"effect": "approve"}});
        self.send("POST", &format!("/v1/instances/{id}/events"), &event);
        assert_eq!(self.send("POST", &format!("/v1/instances/{id}/events"), &event)["duplicate"], true);
        let ended = self.send("GET", &format!("/v1/instances/{id}?wait=100s"), &Value::Null);
        assert_eq!(ended["status"], if fails(order) { "faulted" } else { "completed" }, "{ended}");
    }
}

/// Clears its flag when it is dropped, also by a failure.
struct Opening<'a>(&'a AtomicBool);

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        self.0.store(false, SeqCst);
    }
}

fn survive_kills(kind: &str, store: &str, host_count: usize) {
    let (project, ledger, kills) = (Folder::new(), ledger(), rounds("WINDLASS_KILLS", 8));
    project.write("order.yaml", recording("order", ORDER, &ledger));
    project.write("errand.yaml", recording("errand", ERRAND, &ledger));
    let (balancer, orders, is_open) = (Balancer::default(), AtomicUsize::new(0), AtomicBool::new(true));
    let start_host = |place: usize| {
        // One host in four is a stranger, so that what the last one owned must wait for its lease to end.
        let name = format!("host-{place}-{}", fastrand::u8(..4) / 3);
        let server = project.serve(&["--store", store, "--lease", "1s", "--host-id", &name]);
        balancer.0.lock().unwrap().insert(place, server.api.clone());
        server
    };
    let mut hosts: Vec<Server> = (0..host_count).map(start_host).collect();

    std::thread::scope(|scope| {
        let _opening = Opening(&is_open);
        for _ in 0..CUSTOMERS {
            scope.spawn(|| {
                while is_open.load(SeqCst) {
                    balancer.place_order(orders.fetch_add(1, SeqCst));
                }
            });
        }
        for _ in 0..kills {
            let (goal, place) = (ledger.count() + fastrand::usize(1..60), fastrand::usize(..host_count));
            eventually("the hosts get on", || (ledger.count() >= goal).then_some(()));
            balancer.0.lock().unwrap().remove(&place);
            assert!(!hosts[place].has_exited(), "a host ended by itself: {}", hosts[place].stderr());
            hosts[place].kill();
            hosts[place] = start_host(place);
        }
    });

    let (orders, api) = (orders.into_inner(), &hosts[0].api);
    let faulted = (0..orders).filter(|order| fails(*order)).count();
    eventually("every instance ends", || {
        let live = api.get("/v1/instances?status=pending,running,waiting,suspended").json(200);
        (live["instances"] == json!([])).then_some(())
    });
    // Each order has four children.
    assert_eq!([api.count("completed"), api.count("faulted")], [5 * orders - faulted, faulted].map(|n| Some(n as u64)));
    let effects = judge(&ledger.received(), orders);
    let repeats = ledger.count() - effects - 2 * orders;
    println!(
        "figure: {kills} kills on {kind}: {orders} orders, {faulted} compensated, {effects} effects, {repeats} repeated under their key"
    );
}

#[test]
fn kills_lose_and_double_nothing_on_sled() {
    survive_kills("sled", "store", 1);
}

#[test]
fn kills_lose_and_double_nothing_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    survive_kills("PostgreSQL", &postgres.url(), 3);
}

fn suspend_the_culprit(store: &str) {
    let ((crash, crashes), is_deadly) = (mpsc::channel(), Arc::new(AtomicBool::new(true)));
    let ledger = Mock::start({
        let is_deadly = is_deadly.clone();
        move |request| {
            if request.path == "/culprit/step" && is_deadly.load(SeqCst) {
                // No answer leaves before the host is dead.
                let (dead, until_dead) = mpsc::channel::<()>();
                crash.send(dead).unwrap();
                let _ = until_dead.recv();
            }
            std::thread::sleep(Duration::from_millis(20));
            Reply::json(200, "{}")
        }
    });
    let project = Folder::new();
    let tasks = "  - steps: {for: {in: '${ [range(20)] }'}, do: [step: {call: record, input: {from: {effect: step}}}]}";
    project.write("steps.yaml", recording("steps", tasks, &ledger));
    let serve = || project.serve(&["--store", store, "--host-id", "only"]);
    let (mut server, mut deaths) = (serve(), 0);
    for id in ["a", "b", "c", "d"] {
        server.api.post(&format!("/v1/workflows/steps/instances?id={id}"), json!({"order": id})).json(201);
    }
    server.api.post("/v1/workflows/steps/instances?id=culprit", json!({"order": "culprit"})).json(201);
    let culprit = eventually("the culprit is suspended", || {
        if let Ok(_dead) = crashes.try_recv() {
            server.kill();
            deaths += 1;
            assert!(deaths < 20, "the culprit is never stopped");
            server = serve();
        }
        Some(server.api.get("/v1/instances/culprit").json(200)).filter(|shown| shown["status"] == "suspended")
    });
    assert!(culprit["error"]["detail"].as_str().unwrap().contains("went down again and again"), "{culprit}");
    println!("figure: an instance was suspended after taking its host down {deaths} times");
    for id in ["a", "b", "c", "d"] {
        assert_eq!(server.api.get(&format!("/v1/instances/{id}?wait=100s")).json(200)["status"], "completed");
    }
    is_deadly.store(false, SeqCst);
    server.api.post("/v1/instances/culprit/resume", "").json(202);
    server.api.until_status("culprit", "completed");
}

#[test]
fn an_instance_that_keeps_taking_its_host_down_is_suspended_on_sled() {
    suspend_the_culprit("store");
}

#[test]
fn an_instance_that_keeps_taking_its_host_down_is_suspended_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    suspend_the_culprit(&postgres.url());
}
