//! SQL and HTTP from C, through the component in `guest-activities/tests/c/probe.c`.

use serde_json::{Value, json};
use windlass_test_support::{Folder, Mock, Postgres, Reply, optional_guest};

use crate::observing::{Observing, assert_mentions};

const STOCK: &str = "CREATE TABLE stock (sku text PRIMARY KEY, units integer)";
const SKUS: &str = "SELECT sku FROM stock ORDER BY sku";

/// A project whose component may use the database `shop` and the mock.
struct Probe {
    folder: Folder,
    mock: Mock,
}

impl Probe {
    fn new() -> Option<Self> {
        Self::on("sqlite:shop.db")
    }

    fn on(database: &str) -> Option<Self> {
        let (component, folder) = (optional_guest("c-probe")?, Folder::new());
        let mock = Mock::start(|request| match request.path.split('?').next().unwrap() {
            "/orders" => Reply::json(201, "\n{\"id\": 7}\n"),
            "/busy" => Reply::text(429, "slow down\n").header("retry-after", "7"),
            "/closed" => Reply::text(503, "").header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
            "/missing" => Reply::text(404, *b"no \xFF here"),
            _ => Reply::text(200, request.body.clone()).header("x-note", request.header("x-note")),
        });
        let settings = format!(
            "[databases]\nshop = '{database}'\nungranted = 'sqlite:ungranted.db'\n\
             [activities.probe]\ncomponent = {component:?}\ndatabases = ['shop']\nallow-http = ['{}']",
            mock.url
        );
        folder.write("windlass.toml", settings);
        let probe = Self { folder, mock };
        probe.query(STOCK).unwrap();
        Some(probe)
    }

    fn call(&self, function: &str, input: Value) -> Result<Value, Value> {
        self.folder.workflow(function, &format!("- it: {{call: probe.{function}}}"));
        let finished = self.folder.run(&["run", &format!("{function}.yaml"), "--input", &input.to_string()]);
        if finished.status == Some(0) { Ok(finished.json(0)) } else { Err(finished.json(1)) }
    }

    fn query(&self, statement: &str) -> Result<Value, Value> {
        self.call("query", json!({"database": "shop", "statement": statement}))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.mock.url)
    }
}

/// Checks the type, status and permanence, and returns the problem.
#[track_caller]
fn assert_fails(outcome: Result<Value, Value>, expected: (&str, u64, bool)) -> Value {
    let problem = outcome.unwrap_err();
    let kind = problem["type"].as_str().unwrap().rsplit('/').next().unwrap();
    assert_eq!((kind, problem["status"].as_u64().unwrap(), problem["permanent"] == true), expected, "{problem}");
    problem
}

#[test]
fn a_component_imports_only_what_it_calls() {
    let (Some(plain), Some(probe)) = (optional_guest("c"), optional_guest("c-probe")) else { return };
    let [plain, probe] = [plain, probe].map(|file| Folder::new().succeed(&["inspect", file.to_str().unwrap()]).stdout);
    assert_mentions(plain, &["none: it cannot reach outside"]);
    assert_mentions(probe, &["allow-http", "databases"]);
}

/// Binds a value of each type, and expects it back but for what the database has no type for.
fn assert_values_return(probe: &Probe, [blob_type, decimal_type]: [&str; 2], [flag, document]: [Value; 2]) {
    let text = "ż'); DROP TABLE kinds; --\"\n";
    let columns = "a text, b boolean, c bigint, d double precision, e text, f text";
    probe.query(&format!("CREATE TABLE kinds ({columns}, g {blob_type}, h {decimal_type}, i jsonb)")).unwrap();
    let row = json!({
        "a": null, "b": flag, "c": i64::MIN, "d": 0.1, "e": text, "f": "",
        "g": {"base64": "AP8="}, "h": "12345678901234567890.5", "i": document,
    });
    assert_eq!(probe.call("bind-each-type", json!({"text": text, "json": {"n": [1]}})), Ok(json!([row])));
}

fn assert_a_savepoint_lets_the_call_go_on(probe: &Probe) {
    assert_eq!(probe.call("add-within-savepoints", json!({})), Ok(Value::Null));
    assert_eq!(probe.query(SKUS), Ok(json!([{"sku": "kept"}, {"sku": "later"}])));
}

#[test]
fn values_and_savepoints_work_on_sqlite() {
    let Some(probe) = Probe::new() else { return };
    assert_values_return(&probe, ["blob", "text"], [json!(1), json!(r#"{"n":[1]}"#)]);
    assert_a_savepoint_lets_the_call_go_on(&probe);
}

#[test]
fn values_and_savepoints_work_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    let Some(probe) = Probe::on(&postgres.url()) else { return };
    assert_values_return(&probe, ["bytea", "numeric"], [json!(true), json!({"n": [1]})]);
    assert_a_savepoint_lets_the_call_go_on(&probe);
}

#[test]
fn writes_are_counted_and_committed() {
    let Some(probe) = Probe::new() else { return };
    assert_eq!(probe.call("restock", json!({})), Ok(json!({"added": 2, "changed": 1, "rope": 7, "sail": 0})));
    let shop = rusqlite::Connection::open(probe.folder.join("shop.db")).unwrap();
    assert_eq!(shop.query_row("SELECT sum(units) FROM stock", [], |row| row.get(0)), Ok(7));
}

#[test]
fn an_sql_error_fails_the_call_by_its_kind() {
    let Some(probe) = Probe::new() else { return };
    assert_mentions(assert_fails(probe.query("SELECT * FROM absent"), ("runtime", 500, true)), &["absent"]);
    assert_mentions(assert_fails(probe.query("SELECT 1 AS n, 2 AS n"), ("runtime", 500, true)), &["named `n`"]);
    let ungranted = probe.call("query", json!({"database": "ungranted", "statement": "SELECT 1"}));
    assert_fails(ungranted, ("authorization", 403, true));
}

#[test]
fn nothing_happens_after_the_first_failure() {
    let Some(probe) = Probe::new() else { return };
    assert_fails(probe.call("add-twice-and-announce", json!({"url": probe.mock.url})), ("runtime", 409, true));
    assert_eq!((probe.query(SKUS), probe.mock.count()), (Ok(json!([])), 0));
}

#[test]
fn json_is_posted_with_a_query_and_the_key() {
    let Some(probe) = Probe::new() else { return };
    let sku = "ż &\"";
    let output = probe.call("order", json!({"url": probe.url("/orders?via=a b#top"), "sku": sku})).unwrap();
    let request = &probe.mock.received()[0];
    assert_eq!(output, json!({"key": request.header("idempotency-key"), "id": 7}));
    assert_eq!((&*request.method, &*request.path), ("POST", "/orders?via=a%20b&sku=%C5%BC%20%26%22"));
    assert_eq!(request.header("content-type"), "application/json");
    assert_eq!(serde_json::from_str::<Value>(&request.body).unwrap(), json!({"sku": sku}));
}

#[test]
fn methods_headers_and_long_bodies_arrive() {
    let Some(probe) = Probe::new() else { return };
    let long = "grüß ".repeat(12_000);
    for (method, body) in [(None, None), (Some("put"), Some(&*long)), (Some("PURGE"), None)] {
        let output = probe.call("fetch", json!({"url": probe.mock.url, "method": method, "body": body, "note": "hi"}));
        assert_eq!(output, Ok(json!({"status": 200, "body": body.unwrap_or_default(), "note": "hi"})));
    }
    let lines: Vec<_> = probe.mock.received().iter().map(|sent| format!("{} {}", sent.method, sent.path)).collect();
    assert_eq!(lines, ["GET /", "PUT /", "PURGE /"]);
}

#[test]
fn a_bad_response_fails_the_call_unless_any_status_will_do() {
    let Some(probe) = Probe::new() else { return };
    let fetch = |path| probe.call("fetch", json!({"url": probe.url(path)}));
    let busy = assert_fails(fetch("/busy?token=hidden"), ("communication", 429, false));
    assert_eq!(busy["detail"], format!("GET {} answered 429 slow down", probe.url("/busy")));
    assert_eq!(busy["retryAfterMs"], 7000);
    let with_password = probe.call("fetch", json!({"url": probe.url("/busy").replace("//", "//me:hidden@")}));
    assert_eq!(with_password.unwrap_err()["detail"], busy["detail"]);
    assert!(assert_fails(fetch("/closed"), ("communication", 503, false))["retryAfterMs"].as_u64() > Some(0));
    assert_mentions(assert_fails(fetch("/missing"), ("communication", 404, true)), &["no \u{FFFD} here"]);

    let tolerated = probe.call("fetch", json!({"url": probe.url("/missing"), "any-status": true})).unwrap();
    assert_eq!((&tolerated["status"], &tolerated["body"]), (&json!(404), &json!("no \u{FFFD} here")));
}

#[test]
fn a_request_that_is_not_allowed_or_malformed_is_not_sent() {
    let (Some(probe), other) = (Probe::new(), Mock::start(|_| Reply::text(200, ""))) else { return };
    let denied = probe.call("fetch", json!({"url": other.url, "body": "x"}));
    assert_mentions(assert_fails(denied, ("authorization", 403, true)), &["`allow-http`"]);
    for (input, detail) in [
        (json!({}), "must start with http://"),
        (json!({"url": probe.mock.url, "method": "G T"}), "the method is malformed"),
        (json!({"url": probe.mock.url, "note": "a\r\nb: c"}), "header `x-note` cannot be sent"),
    ] {
        assert_mentions(assert_fails(probe.call("fetch", input), ("validation", 400, true)), &[detail]);
    }
    assert_eq!((probe.mock.count(), other.count()), (0, 0));
}

#[test]
fn a_server_that_hangs_up_is_a_transient_failure() {
    let Some(probe) = Probe::new() else { return };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let settings = std::fs::read_to_string(probe.folder.join("windlass.toml")).unwrap();
    probe.folder.write("windlass.toml", settings.replace(&probe.mock.url, &url));
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let problem = assert_fails(probe.call("fetch", json!({"url": url})), ("communication", 500, false));
    assert_mentions(problem, &[&format!("GET {url}: ")]);
}

#[test]
fn a_call_can_send_more_requests_than_it_has_handles() {
    let (Some(probe), other) = (Probe::new(), Mock::start(|_| Reply::text(200, ""))) else { return };
    for (url, successes) in [(&*probe.mock.url, 1100), (&other.url, 0), ("no URL", 0)] {
        assert_eq!(probe.call("repeat", json!({"url": url, "body": "x", "times": 1100})), Ok(json!(successes)));
    }
}
