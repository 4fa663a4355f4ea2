//! Webhooks, signed by their senders' own packages.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Process, Server, eventually, or_skip, root};

use super::{bundle, problem};
use crate::both_stores::on_both_stores;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column};

pub const SECRET: &str = "whsec_c2VjcmV0LWZvci10aGUtdGVzdHMtb25seQ==";
const OTHER_SECRET: &str = "whsec_YW5vdGhlci1zZWNyZXQtZm9yLXRlc3Rz";
const SECRETS: &str = "[secrets.key]\nfile = 'key'\n";
const STARTING: &str = "secret = 'key'\ninstance = '${ .order }'\nworkflow = 'w'";
const TAKE_TWO: &str = "  - both: {listen: {to: {any: [], until: 'length == 2'}, read: envelope}}";

/// The example in GitHub's guide to validating deliveries.
const GITHUB_SECRET: &str = "It's a Secret to Everybody";
const GITHUB_BODY: &str = "Hello, World!";
const GITHUB_SIGNATURE: &str = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

pub struct Signer {
    python: PathBuf,
    folder: Folder,
}

impl Signer {
    pub fn find() -> Option<Self> {
        let signer = Self { python: root().join("guest-activities/.tools/venv/bin/python"), folder: Folder::new() };
        let probe = signer.folder.program(&signer.python).args(["-c", "import standardwebhooks, stripe"]).output();
        let is_installed = probe.is_ok_and(|probe| probe.status.success());
        or_skip(is_installed.then_some(signer), "`make tools` has not installed stripe and standardwebhooks")
    }

    /// A client with no token, whose headers sign `body` as of `age_seconds` ago.
    pub fn sender(&self, server: &Server, scheme: &str, secret: &str, age_seconds: i64, body: &str) -> Api {
        let id = serde_json::from_str::<Value>(body).unwrap()["id"].as_str().unwrap_or("none").to_owned();
        let mut command = self.folder.program(&self.python);
        command.args(["-c", include_str!("sign.py"), scheme, secret, &id, &age_seconds.to_string(), body]);
        let headers: BTreeMap<String, String> =
            serde_json::from_value(Process::spawn(&mut command).finish().json(0)).unwrap();
        headers.iter().fold(Api::new(&server.api.url, ""), |api, (name, value)| api.with(name, value))
    }
}

/// Its spaces and its escape do not survive being parsed and written again.
fn body(id: &str, order: &str) -> String {
    format!("{{\n  \"id\": \"{id}\",  \"type\": \"go\", \"order\": \"{order}\", \"note\": \"caf\\u00e9 ☕\"\n}}")
}

fn three_schemes() -> String {
    format!(
        "{SECRETS}
        [webhooks.stripe]\nverify = 'stripe'\n{STARTING}
        [webhooks.standard]\nverify = 'standard'\n{STARTING}
        [webhooks.hmac]\nverify = 'hmac'\n{STARTING}
        header = 'X-Signature'\nprefix = 'v0='\nalgorithm = 'sha512'
        timestamp-header = 'X-Sent'\nsigned = 'v0:{{timestamp}}:{{body}}'"
    )
}

#[test]
fn a_signed_delivery_is_durable_and_is_taken_once() {
    let Some(signer) = Signer::find() else { return };
    on_both_stores(|project| {
        project.settings(&three_schemes()).write("key", SECRET).workflow("w", TAKE_TWO);
        for scheme in ["stripe", "standard", "hmac"] {
            let deliver = |server: &Server, id| {
                let body = body(id, scheme);
                signer.sender(server, scheme, SECRET, 0, &body).post(&format!("/hooks/{scheme}"), body).json(202)
            };
            let mut server = project.serve(&[]);
            assert_eq!(deliver(&server, "first")["started"], true);
            server.kill();

            let server = project.serve(&[]);
            assert_eq!(deliver(&server, "first")["duplicate"], true);
            assert_eq!(deliver(&server, "second")["started"], false);
            let events = &server.api.until_status(scheme, "completed")["output"];
            assert_eq!(column(events, "id"), ["first", "second"]);
            assert_eq!(events[0]["source"], format!("/hooks/{scheme}"));
            assert_eq!(events[0]["data"]["note"], "café ☕");
            assert_eq!(project.entries(scheme, "started")[0]["by"], format!("the webhook {scheme}"));
        }
    });
}

#[test]
fn a_changed_byte_an_old_timestamp_or_a_wrong_secret_is_refused_and_stores_nothing() {
    let Some(signer) = Signer::find() else { return };
    let folder = Folder::new();
    let server = folder.write("windlass.toml", three_schemes()).write("key", SECRET).workflow("w", TAKE_TWO).serve(&[]);
    for (taken, scheme) in ["stripe", "standard", "hmac"].into_iter().enumerate() {
        let route = format!("/hooks/{scheme}");
        let body = body("e", scheme);
        let sender = |secret, age_seconds| signer.sender(&server, scheme, secret, age_seconds, &body);
        let genuine = sender(SECRET, 0);
        for (answer, cause) in [
            (genuine.post(&route, body.replace("go", "gp")), "does not match"),
            (genuine.post(&route, format!("{body} ")), "does not match"),
            (sender(OTHER_SECRET, 0).post(&route, &body), "does not match"),
            (sender(SECRET, 600).post(&route, &body), "timestamp"),
            (sender(SECRET, -600).post(&route, &body), "timestamp"),
            (server.api.post(&route, &body), "is missing"),
        ] {
            assert_mentions(problem(answer, 401), &[cause]);
        }
        assert_eq!(server.api.get("/v1/instances?total=true").json(200)["total"], taken);
        assert_eq!(genuine.post(&route, &body).json(202)["duplicate"], false);
    }
}

#[test]
fn no_damaged_header_is_taken_or_harms_the_host() {
    let Some(signer) = Signer::find() else { return };
    let folder = Folder::new();
    let server = folder.write("windlass.toml", three_schemes()).write("key", SECRET).workflow("w", TAKE_TWO).serve(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["", ",", "=", "t=", "v1=", "v1,", "-", "9999999999999999999999", "{timestamp}"];
    for scheme in ["stripe", "standard", "hmac"] {
        let body = body("e", "a");
        let genuine = signer.sender(&server, scheme, SECRET, 0, &body);
        for _ in 0..200 {
            let mut damaged = genuine.clone();
            let (_, value) = random.choice(&mut damaged.headers).unwrap();
            let cut = random.usize(..value.len());
            value.replace_range(cut..=cut, &format!("{}~", random.choice(pieces).unwrap()));
            problem(damaged.post(&format!("/hooks/{scheme}"), &body), 401);
        }
    }
}

#[test]
fn githubs_own_example_is_verified() {
    let folder = Folder::new();
    folder.write("windlass.toml", format!("{SECRETS}[webhooks.hub]\nverify = 'github'\nsecret = 'key'"));
    let server = folder.write("key", GITHUB_SECRET).serve(&[]);
    let sender = Api::new(&server.api.url, "").with("X-Hub-Signature-256", GITHUB_SIGNATURE);
    assert_mentions(problem(sender.post("/hooks/hub", GITHUB_BODY), 400), &["not JSON"]);
    problem(sender.post("/hooks/hub", "Hello, World?"), 401);
}

#[test]
fn a_tenants_webhook_filters_names_and_broadcasts_within_it() {
    let Some(signer) = Signer::find() else { return };
    let folder = Folder::new();
    let settings = "[tenants.acme.webhooks.pay]
        verify = 'standard'\nsecret = 'key'\nif = '.wanted'\ntype = 'go'\nid = '.number'\nbody-size = '1KiB'";
    folder.write("windlass.toml", format!("{SECRETS}{settings}")).write("key", SECRET);
    let server = folder.workflow("w", AWAIT_GO).serve(&[]);
    let acme = server.api.with("windlass-tenant", "acme");
    acme.post("/v1/deployments", bundle(&[("w", AWAIT_GO)])).json(201);
    for api in [&acme, &server.api] {
        api.post("/v1/workflows/w/instances?id=a", "").json(201);
        api.until_status("a", "waiting");
    }

    let deliver =
        |route, body: Value| signer.sender(&server, "standard", SECRET, 0, &body.to_string()).post(route, body);
    let wanted = json!({"wanted": true, "number": 7});
    problem(deliver("/hooks/pay", wanted.clone()), 404);
    problem(deliver("/hooks/acme/pay", json!({"wanted": true, "number": 6, "pad": "x".repeat(1024)})), 413);
    assert_mentions(problem(deliver("/hooks/acme/pay", json!({"wanted": true})), 422), &["`id` gives null"]);
    eventually("the refusal is logged", || server.stderr().find("/hooks/acme/pay has refused"));
    assert_eq!(deliver("/hooks/acme/pay", json!({"wanted": false})).json(200), json!({"ignored": true}));
    let receipt = deliver("/hooks/acme/pay", wanted.clone()).json(202);
    assert_eq!(receipt, json!({"id": "7", "duplicate": false, "recipients": 1}));
    assert_eq!(acme.until_status("a", "completed")["output"], wanted);
    assert_eq!(server.api.get("/v1/instances/a").json(200)["status"], "waiting");
}

#[test]
fn check_places_each_bad_setting_and_serve_needs_the_secret() {
    let folder = Folder::new();
    folder.write("key", "not base64!").workflow("w", AWAIT_GO);
    for (settings, place, cause) in [
        ("verify = 'strip'\nsecret = 'key'", "4:10", "`stripe`"),
        ("verify = 'stripe'\nsecret = 'whsec_pasted'", "5:10", "must name one of `[secrets]`"),
        ("verify = 'standard'\nsecret = 'key'", "4:10", "base64"),
        ("verify = 'stripe'\nsecret = 'key'\nid = '.a |'", "6:6", "`id` is no expression"),
        ("verify = 'stripe'\nsecret = 'key'\nworkflow = 'w'", "6:12", "needs `instance`"),
        ("verify = 'stripe'\nsecret = 'key'\nprefix = 'x'", "4:10", "`prefix` goes with"),
        ("verify = 'hmac'\nsecret = 'key'", "4:10", "needs the `header`"),
        ("verify = 'hmac'\nsecret = 'key'\nheader = 'a'\nsigned = 'x'", "4:10", "must end with `{body}`"),
        (
            "verify = 'hmac'\nsecret = 'key'\nheader = 'a'\ntimestamp-header = 'b'\nsigned = '{body}'",
            "4:10",
            "{timestamp}",
        ),
    ] {
        let checked = folder.write("windlass.toml", format!("{SECRETS}[webhooks.pay]\n{settings}")).run(&["check"]);
        assert_eq!(checked.status, Some(2), "{settings}");
        assert_mentions(&checked.stderr, &[&format!("windlass.toml:{place}"), cause]);
        assert!(!checked.stderr.contains("whsec_pasted"));
    }

    folder
        .write("windlass.toml", "[secrets.key]\nenv = 'UNSET_KEY'\n[webhooks.pay]\nverify = 'stripe'\nsecret = 'key'");
    folder.succeed(&["check"]);
    let served = folder.run(&["serve", "--listen", "0"]);
    assert_eq!(served.status, Some(2));
    assert_mentions(served.stderr, &["`UNSET_KEY` is not set"]);
    assert!(!folder.join(".windlass").exists());
}
