//! Two tenants use the same names and ids, and cannot see, signal, start or starve each other.

use serde_json::json;
use windlass_test_support::{Api, Folder, Mock, Reply, Server, guest};

use super::monitoring::follow;
use super::{bundle, go, problem};
use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column};

pub struct Tenants {
    pub server: Server,
    pub acme: Api,
    pub bolt: Api,
    pub folder: Folder,
}

impl Tenants {
    /// `settings` go first in windlass.toml, and `for_acme` into that tenant's table.
    pub fn serve(settings: &str, for_acme: &str) -> Self {
        let folder = Folder::new();
        let tenants =
            format!("[tenants.bolt]\ntoken.file = 'bolt.token'\n[tenants.acme]\ntoken = 'token-of-acme'\n{for_acme}");
        folder.write("bolt.token", "token-of-bolt\n").write("windlass.toml", format!("{settings}\n{tenants}"));
        let server = folder.serve(&[]);
        let [acme, bolt] = ["token-of-acme", "token-of-bolt"].map(|token| Api::new(&server.api.url, token));
        Self { server, acme, bolt, folder }
    }
}

fn deploy(api: &Api, workflows: &[(&str, &str)]) {
    api.post("/v1/deployments", bundle(workflows)).json(201);
}

#[test]
fn neither_sees_or_signals_the_other() {
    let Tenants { server, acme, bolt, folder } = Tenants::serve("", "");
    let mut seen_by_bolt = follow(&bolt, "");
    for (api, name) in [(&acme, "acme"), (&bolt, "bolt")] {
        deploy(
            api,
            &[("order", &format!("{AWAIT_GO}\n  - sign: {{set: '${{ [\"{name}\", .] }}'}}")), (name, AWAIT_GO)],
        );
        api.post("/v1/workflows/order/instances?id=same", json!(name)).json(201);
        api.post(&format!("/v1/workflows/order/instances?id=of-{name}"), "").json(201);
        api.until_status("same", "waiting");
        api.until_status(&format!("of-{name}"), "waiting");
    }
    assert_eq!(seen_by_bolt.next().unwrap()["data"]["input"], "bolt");
    assert_eq!(column(&bolt.get("/v1/instances").json(200)["instances"], "id"), ["of-bolt", "same"]);
    for route in ["/v1/workflows", "/v1/counts", "/v1/access", "/v1/openapi.json"] {
        assert!(!bolt.get(route).json(200).to_string().contains("acme"), "{route}");
    }
    for route in ["", "/history", "/definition"] {
        problem(bolt.get(&format!("/v1/instances/of-acme{route}")), 404);
    }
    for route in ["events", "cancel", "terminate", "suspend", "resume", "purge"] {
        problem(bolt.post(&format!("/v1/instances/of-acme/{route}"), go("e", 0)), 404);
    }
    assert_eq!(server.api.get("/v1/instances").json(200)["instances"], json!([]));

    assert_eq!(bolt.post("/v1/events", go("e", 1)).json(202)["recipients"], 2);
    assert_eq!(bolt.until_status("same", "completed")["output"], json!(["bolt", 1]));
    bolt.post("/v1/actions/terminate?all=true", "").json(200);
    assert_mentions(problem(bolt.post("/v1/actions/purge?all=true&limit=1", ""), 400), &["`limit`"]);
    bolt.post("/v1/actions/purge?all=true", "").json(200);
    assert_eq!(column(&folder.ask(&["list", "--tenant", "acme"]), "status"), ["waiting"; 2]);
    assert_eq!(
        acme.post("/v1/events", go("e", 2)).json(202)["recipients"],
        2,
        "the same event id is no duplicate here"
    );
    assert_eq!(acme.until_status("same", "completed")["output"], json!(["acme", 2]));
}

#[test]
fn neither_starts_the_others_workflows() {
    let Tenants { server: _server, acme, bolt, folder: _folder } = Tenants::serve("", "");
    deploy(&acme, &[("private", &format!("{AWAIT_GO}\nschedule: {{on: {{one: {{with: {{type: go}}}}}}}}"))]);
    problem(bolt.post("/v1/workflows/private/instances", ""), 404);
    let child =
        |name: &str| format!("  - child: {{run: {{workflow: {{namespace: test, name: '{name}', version: latest}}}}}}");
    problem(bolt.post("/v1/deployments", bundle(&[("parent", &child("private"))])), 422);

    let emit = "  - tell: {emit: {event: {with: {type: go, source: 'https://bolt.example'}}}}";
    deploy(&bolt, &[("parent", &format!("{emit}\n{}", child("${ $workflow.input }")))]);
    let parent = bolt.post("/v1/workflows/parent/instances?wait=2m", json!("private")).json(201);
    assert_eq!((&parent["status"], &parent["errorType"]), (&json!("faulted"), &json!("configuration")));
    assert_eq!(bolt.post("/v1/events", go("e", 0)).json(202)["recipients"], 0);
    assert_eq!(acme.get("/v1/instances").json(200)["instances"], json!([]));
}

#[test]
fn a_tenant_can_use_only_what_it_was_given() {
    let mock = Holding::start();
    let settings = "databases.shop = 'sqlite:shop.db'\nsecrets.key.file = 'bolt.token'";
    let given = format!("allow-http = ['{}']\nsecrets = ['key']\ndatabases = ['shop']", mock.url);
    let Tenants { server, acme, bolt, folder: _folder } = Tenants::serve(settings, &given);
    let (call, secret) = (format!("  - tell: {{{}}}", mock.call("/")), format!("{AWAIT_GO}\nuse: {{secrets: [key]}}"));
    for (tasks, named) in [(&call, &*mock.url), (&secret, "`key`")] {
        deploy(&acme, &[("w", tasks)]);
        assert_mentions(problem(bolt.post("/v1/deployments", bundle(&[("w", tasks)])), 422), &[named]);
    }

    let laptop = Folder::new();
    laptop.copy("sql.wasm", guest("sql")).workflow("w", "  - ask: {call: sql.query}");
    let deploy_as = |token: &str, grant: &str| {
        laptop.write("windlass.toml", format!("[activities.sql]\ncomponent = 'sql.wasm'\n{grant}"));
        laptop.run(&["deploy", "--server", &server.api.url, "--token", token]).status
    };
    assert_eq!(deploy_as("token-of-acme", "databases = ['shop']"), Some(0));
    for grant in ["databases = ['shop']", "secrets = ['key']", "dirs = ['.']", "memory = '1GiB'"] {
        assert_eq!(deploy_as("token-of-bolt", grant), Some(2), "{grant}");
    }
}

/// Has acme use up its quotas with instances of `busy`, and checks that bolt is served all the same.
fn assert_no_starving(busy: &str, origin: &str) {
    let quotas = format!("live-instances = 20\nconcurrent-calls = 2\nallow-http = ['{origin}']");
    let tenants = Tenants::serve("max-running = 8\nsandbox.slots = 3", &quotas);
    for (token, tasks) in [("token-of-acme", busy), ("token-of-bolt", "  - work: {call: probe.counter}")] {
        let laptop = Folder::new();
        laptop.write("windlass.toml", "activities.probe = {component = 'probe.wasm', timeout = '5m'}");
        laptop.copy("probe.wasm", guest("probe")).workflow("w", tasks);
        laptop.succeed(&["deploy", "--server", &tenants.server.api.url, "--token", token]);
    }
    let start = |api: &Api, query: &str| api.post(&format!("/v1/workflows/w/instances?{query}"), "");
    (0..20).for_each(|number| drop(start(&tenants.acme, &format!("id={number}")).json(201)));
    let over = start(&tenants.acme, "id=20");
    assert!(over.headers.contains_key("retry-after"));
    assert_mentions(problem(over, 429), &["20"]);
    start(&tenants.acme, "id=0").json(200);

    for number in 0..21 {
        assert_eq!(start(&tenants.bolt, &format!("id={number}&wait=100s")).json(201)["output"], 1);
    }
    tenants.acme.post("/v1/instances/19/terminate", "").json(202);
    tenants.acme.until_status("19", "cancelled");
    start(&tenants.acme, "id=20").json(201);
}

#[test]
fn one_whose_plugins_spin_does_not_starve_the_other() {
    assert_no_starving("  - work: {call: probe.spin}", &Holding::start().url);
}

#[test]
fn one_whose_calls_hang_does_not_starve_the_other() {
    let mock = Holding::start();
    assert_no_starving(&format!("  - work: {{{}}}", mock.call("/held")), &mock.url);
    mock.until_held(2);
}

#[test]
fn settings_that_would_mix_tenants_up_are_refused_by_check_and_serve() {
    for (settings, causes) in [
        ("tenants.acme.token = 'pasted'\ntenants.bolt.token = 'pasted'", ["`acme`", "`bolt`", "token"]),
        ("tenants.acme.secrets = ['nope']", ["`acme`", "`nope`", "--> windlass.toml:"]),
    ] {
        let folder = Folder::new();
        folder.write("windlass.toml", settings).workflow("w", AWAIT_GO);
        for command in [&["check"][..], &["serve", "--listen", "0"]] {
            let refused = folder.run(command);
            assert_eq!(refused.status, Some(2), "{settings}");
            assert!(!refused.stderr.contains("pasted"));
            assert_mentions(refused.stderr, &causes);
        }
    }
}

#[test]
fn a_command_that_runs_a_tenant_s_instance_gives_it_the_tenant_s_grants() {
    let mock = Mock::start(|_| Reply::json(200, 7));
    let Tenants { server, acme, folder, .. } = Tenants::serve("", &format!("allow-http = ['{}']", mock.url));
    deploy(&acme, &[("get", &format!("  - get: {{call: http, with: {{method: get, endpoint: '{}'}}}}", mock.url))]);
    drop(server);
    std::fs::remove_file(folder.path().join("bolt.token")).unwrap();
    folder.succeed(&["start", "--tenant", "acme", "get", "--id", "g"]);
    folder.workflow("idle", "  - rest: {wait: PT2S}").succeed(&["run", "idle.yaml"]);
    assert_eq!(mock.count(), 1);
}

#[test]
fn a_folder_that_holds_the_settings_or_a_token_cannot_be_granted() {
    for granted in [".", "tokens"] {
        let folder = Folder::new();
        let settings = format!(
            "store = '/nowhere'\nactivities.probe = {{component = 'probe.wasm', dirs = ['{granted}']}}\n\
             tenants.acme.token.file = 'tokens/acme'"
        );
        folder.write("windlass.toml", settings).write("tokens/acme", "token-of-acme");
        folder.copy("probe.wasm", guest("probe")).workflow("w", "  - work: {call: probe.counter}");
        assert_eq!(folder.run(&["check"]).status, Some(2), "{granted}");
    }
}
