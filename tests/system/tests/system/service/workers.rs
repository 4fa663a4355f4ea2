//! The workers' protocol, spoken by hand.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Server, Signal, eventually};

use super::problem;
use crate::both_stores::on_both_stores;
use crate::observing::{Observing, assert_mentions, items};

const SETTINGS: &str = "[workers]\nscore = {}\nother = {}";
const SCORE: &str = "  - score: {call: score}";

struct Worker {
    api: Api,
    route: String,
    /// Dropping it breaks the connection.
    lines: Box<dyn Iterator<Item = String>>,
    calls: VecDeque<Value>,
    cancelled: Vec<Value>,
}

impl Worker {
    fn connect(api: &Api, capacity: u32) -> Self {
        Self::with(api, json!({"capacity": capacity, "silence": "10m"}))
    }

    fn with(api: &Api, offer: Value) -> Self {
        static WORKERS: AtomicU32 = AtomicU32::new(0);
        Self::under(api, format!("/v1/workers/worker-{}", WORKERS.fetch_add(1, SeqCst)), offer)
    }

    fn under(api: &Api, route: String, mut offer: Value) -> Self {
        offer["activities"] = json!(["score"]);
        offer["name"] = json!("scorer");
        let lines = Box::new(api.lines(&route, offer));
        Self { api: api.clone(), route, lines, calls: VecDeque::new(), cancelled: Vec::new() }
    }

    fn read_until(&mut self, is_enough: impl Fn(&Self) -> bool) {
        // A line comes each second.
        for _ in 0..120 {
            if is_enough(self) {
                return;
            }
            let line: Value = serde_json::from_str(&self.lines.next().expect("the stream has ended")).unwrap();
            self.calls.extend(line["calls"].as_array().into_iter().flatten().cloned());
            self.cancelled.extend(line["cancel"].as_array().into_iter().flatten().cloned());
        }
        panic!("the worker waited in vain");
    }

    fn next_call(&mut self) -> Value {
        self.read_until(|worker| !worker.calls.is_empty());
        self.calls.pop_front().unwrap()
    }

    fn until_cancelled(&mut self, call: &Value) {
        self.read_until(|worker| worker.cancelled.contains(&call["call"]));
    }

    /// Returns whether the report was taken.
    fn report(&self, call: &Value, mut report: Value) -> bool {
        report["call"] = call["call"].clone();
        let answer = self.api.post(&format!("{}/reports", self.route), json!({"calls": [report]}));
        answer.json(200)["refused"] == json!([])
    }

    fn complete(&self, call: &Value) {
        assert!(self.report(call, json!({"output": call["input"]})));
    }
}

fn serve(tasks: &str) -> (Folder, Server) {
    let folder = Folder::new();
    let server = folder.write("windlass.toml", SETTINGS).workflow("w", tasks).serve(&[]);
    (folder, server)
}

fn start(api: &Api, id: &str) {
    api.post(&format!("/v1/workflows/w/instances?id={id}"), json!(id)).json(201);
}

fn events(api: &Api, id: &str, event: &str) -> Vec<Value> {
    let history = api.get(&format!("/v1/instances/{id}/history")).json(200);
    items(&history["entries"]).iter().filter(|entry| entry["event"] == event).cloned().collect()
}

#[test]
fn with_no_worker_an_instance_waits_in_the_store_until_any_host_has_one() {
    on_both_stores(|project| {
        let server = project.settings(SETTINGS).workflow("w", SCORE).serve(&[]);
        let other = project.another_host();
        for id in ["a", "b", "c"] {
            start(&server.api, id);
        }
        let view = eventually("it says why", || {
            Some(server.api.get("/v1/instances/a").json(200))
                .filter(|view| view["ownerId"].is_null() && view["blocked"].is_string())
        });
        assert_eq!(view["blocked"], "it waits for a worker that offers `score` and has room");
        eventually("none is loaded", || (server.api.get("/v1/load").json(200)["loaded"] == 0).then_some(()));

        let mut worker = Worker::connect(&other.as_ref().unwrap_or(&server).api, 1);
        for _ in 0..3 {
            let call = worker.next_call();
            assert_eq!(
                [&call["input"], &call["task"], &call["attempt"]],
                [&call["instance"], &json!("/do/0/score"), &json!(1)]
            );
            assert!(worker.calls.is_empty(), "it has room for one");
            worker.complete(&call);
            assert_eq!(
                server.api.until_status(call["instance"].as_str().unwrap(), "completed")["output"],
                call["input"]
            );
        }
        eventually("it is listed", || project.succeed(&["hosts"]).stdout.contains("scorer").then_some(()));
    });
}

#[test]
fn a_silent_worker_loses_its_call_which_goes_on_from_its_progress() {
    let (_folder, server) = serve(SCORE);
    let mut frozen = Worker::with(&server.api, json!({"capacity": 1, "silence": "3s"}));
    start(&server.api, "a");
    let first = frozen.next_call();
    assert!(frozen.report(&first, json!({"progress": {"row": 7}, "log": [{"level": "info", "message": "half way"}]})));
    eventually("its log is saved while it runs", || events(&server.api, "a", "logged").pop());

    let mut other = Worker::connect(&server.api, 1);
    let repeat = other.next_call();
    assert_eq!(
        [&repeat["key"], &repeat["attempt"], &repeat["progress"]],
        [&first["key"], &json!(1), &json!({"row": 7})]
    );
    problem(frozen.api.post(&format!("{}/reports", frozen.route), json!({"calls": []})), 421);
    let mut thawed =
        Worker::under(&server.api, frozen.route.clone(), json!({"capacity": 1, "holding": [first["call"]]}));
    thawed.until_cancelled(&first);
    assert!(!thawed.report(&first, json!({"output": "late"})));
    assert!(!thawed.report(&repeat, json!({"output": "not its own"})));
    other.complete(&repeat);
    assert_eq!(server.api.until_status("a", "completed")["output"], "a");
}

#[test]
fn a_worker_that_connects_again_keeps_what_it_holds() {
    let (_folder, server) = serve(SCORE);
    let mut worker = Worker::connect(&server.api, 2);
    start(&server.api, "held");
    let held = worker.next_call();
    start(&server.api, "missed");
    let missed = worker.next_call();

    let mut again = Worker::under(&server.api, worker.route.clone(), json!({"capacity": 2, "holding": [held["call"]]}));
    let repeat = again.next_call();
    assert_eq!(repeat["key"], missed["key"]);
    again.complete(&held);
    again.complete(&repeat);
    server.api.until_status("missed", "completed");
    assert!(events(&server.api, "held", "repeated").is_empty());
}

#[test]
fn a_call_that_keeps_killing_workers_suspends_only_its_own_instance() {
    let (_folder, server) = serve(SCORE);
    start(&server.api, "poison");
    start(&server.api, "innocent");
    let mut deaths = 0;
    while deaths < 5 {
        let mut worker = Worker::connect(&server.api, 9);
        let mut call = worker.next_call();
        if deaths < 3 {
            worker.next_call();
        } else if call["input"] == "innocent" {
            // Suspects run one at a time, so it gets to its end.
            worker.complete(&call);
            call = worker.next_call();
            assert_eq!(call["input"], "poison");
        }
        deaths += 1;
    }
    let suspended = server.api.until_status("poison", "suspended");
    assert_mentions(&suspended["error"]["detail"], &["5 workers went down"]);

    let mut worker = Worker::connect(&server.api, 9);
    server.api.post("/v1/instances/poison/resume", "").json(202);
    while server.api.count("completed") != Some(2) {
        let call = worker.next_call();
        worker.complete(&call);
        server.api.until_status(call["instance"].as_str().unwrap(), "completed");
    }
}

#[test]
fn errors_timeouts_and_cancelling_are_as_for_any_call() {
    let retried =
        "  - t: {try: [score: {call: score, timeout: {after: PT2S}}], catch: {retry: {delay: {milliseconds: 1}}}}";
    let (_folder, server) = serve(retried);
    let mut worker = Worker::connect(&server.api, 9);
    start(&server.api, "a");
    let first = worker.next_call();
    worker.report(&first, json!({"progress": 40, "error": {"detail": "not now", "traceback": "line 1"}}));
    let second = worker.next_call();
    worker.until_cancelled(&second);
    assert!(!worker.report(&second, json!({"output": "after its timeout"})));
    let third = worker.next_call();
    assert_eq!([&third["attempt"], &third["key"]], [&json!(3), &first["key"]]);

    assert_eq!([&second["progress"], &third["progress"]], [40, 40]);

    server.api.post("/v1/instances/a/cancel", "").json(202);
    worker.until_cancelled(&third);
    worker.report(&third, json!({"error": {"detail": "stopped", "outcome": "unknown"}}));
    server.api.until_status("a", "cancelled");
    assert_eq!(events(&server.api, "a", "faulted")[0]["data"]["detail"], "not now");
}

#[test]
fn an_output_that_cannot_be_read_fails_only_its_own_call() {
    let (_folder, server) = serve(SCORE);
    let mut worker = Worker::connect(&server.api, 9);
    let [deep, fine] = ["deep", "fine"].map(|id| {
        start(&server.api, id);
        worker.next_call()["call"].clone()
    });
    let nested = "[".repeat(5000) + &"]".repeat(5000);
    let report =
        format!(r#"{{"calls": [{{"call": {deep}, "output": {nested}}}, {{"call": {fine}, "output": null}}]}}"#);
    let route = format!("{}/reports", worker.route);
    let mut noise = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut damaged = br#"{"leaving": false, "calls": [{"call": 1, "error": {"status": 70000}, "progress": [], "log": [{"level": "info", "message": ""}]}]}"#.to_vec();
        let place = noise.usize(..damaged.len());
        damaged[place] = noise.u8(..);
        assert!([200, 400].contains(&server.api.try_send("POST", &route, damaged).unwrap().status));
    }
    server.api.post(&route, report).json(200);
    server.api.until_status("fine", "completed");
    assert_mentions(&server.api.until_status("deep", "suspended")["error"]["detail"], &["the output cannot be read"]);
}

#[test]
fn a_host_that_shuts_down_hears_the_calls_under_way() {
    let (folder, mut server) = serve(SCORE);
    let mut worker = Worker::connect(&server.api, 1);
    start(&server.api, "a");
    let call = worker.next_call();
    server.signal(Signal::TERM);
    eventually("it shuts down", || (server.api.get("/healthz").status == 503).then_some(()));
    worker.complete(&call);
    assert_eq!(server.finish().status, Some(0));
    assert_eq!(folder.run(&["run", "w.yaml", "--id", "a"]).json(0), "a");
}

#[test]
fn a_token_holds_for_one_tenant_and_its_activities() {
    let (_folder, server) = serve(SCORE);
    let token_of = |admin: &Api, activity: &str| {
        let created = admin.post("/v1/tokens", json!({"role": "worker", "activities": [activity]})).json(201);
        (Api::new(&admin.url, created["token"].as_str().unwrap()), created["id"].as_str().unwrap().to_owned())
    };
    problem(server.api.post("/v1/tokens", json!({"role": "worker"})), 400);
    let (for_other, _) = token_of(&server.api, "other");
    let offer = json!({"activities": ["other", "score"], "capacity": 1});
    assert_mentions(problem(for_other.post("/v1/workers/some-worker", offer), 403), &["`score`", "only for `other`"]);

    let _stranger = Worker::connect(&token_of(&server.api.with("windlass-tenant", "acme"), "score").0, 9);
    start(&server.api, "a");
    let (own, id) = token_of(&server.api, "score");
    let mut worker = Worker::connect(&own, 1);
    let call = worker.next_call();
    problem(
        for_other.post(&format!("{}/reports", worker.route), json!({"calls": [{"call": call["call"], "output": 0}]})),
        421,
    );
    worker.complete(&call);

    server.api.try_send("DELETE", &format!("/v1/tokens/{id}"), "").unwrap().json(200);
    assert!(worker.lines.take(100).count() < 100, "its stream ends with the token");
}

#[test]
fn check_finds_a_misspelt_call_and_a_name_that_is_taken() {
    let folder = Folder::new();
    folder.write("windlass.toml", format!("{SETTINGS}\nhttp = {{}}")).workflow("w", "  - it: {call: scroe}");
    let refused = folder.run(&["check"]);
    assert_mentions(refused.stderr, &["no activity `scroe`", "did you mean `score`?", "workers cannot supply `http`"]);
}

#[test]
fn a_ready_activity_needs_no_file() {
    let folder = Folder::new();
    let settings =
        "databases.main = 'sqlite:main.db'\nactivities.db = {component = 'windlass:sql', databases = ['main']}";
    folder.write("windlass.toml", settings);
    folder.workflow("w", "  - it: {call: db.query, with: {database: main, statement: 'SELECT 7 AS n'}}");
    assert_mentions(folder.run(&["run", "w.yaml"]).json(0), &[r#""n":7"#]);
}
