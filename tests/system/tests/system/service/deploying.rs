//! Deploying while instances run.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Server, eventually, guest, optional_guest};

use super::{bundle, go};
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column, tree};

fn edition(number: u32) -> String {
    format!("  - say: {{set: {{edition: {number}}}}}")
}

fn output_of(api: &Api, workflow: &str) -> Option<Value> {
    let answer = api.post(&format!("/v1/workflows/{workflow}/instances?wait=2m"), "");
    (answer.status != 404).then(|| answer.json(201)["output"].clone())
}

#[test]
fn running_instances_keep_their_deployment_and_new_ones_get_the_new() {
    let folder = Folder::new();
    let tasks = |number| format!("{AWAIT_GO}\n{}", edition(number));
    let server = folder.workflow("w", &tasks(1)).serve(&[]);
    let start = |id: &str| server.api.post(&format!("/v1/workflows/w/instances?id={id}"), "").json(201);
    start("1");
    let deployed = server.api.post("/v1/deployments", bundle(&[("w", &tasks(2))])).json(201);
    assert_eq!(start("2")["deployment"], deployed["digest"]);
    folder.workflow("w", &tasks(3)).succeed(&["deploy"]);
    start("3");
    for number in 1..=3 {
        server.api.post(&format!("/v1/instances/{number}/events"), go("e", 0)).json(202);
        assert_eq!(server.api.until_status(&number.to_string(), "completed")["output"]["edition"], number);
        let definition = server.api.get(&format!("/v1/instances/{number}/definition")).json(200);
        assert_eq!(definition["do"][1]["say"]["set"]["edition"], number);
    }
}

#[test]
fn a_refused_deployment_and_a_dry_run_change_nothing() {
    let folder = Folder::new();
    let server = folder.workflow("w", &edition(1)).serve(&[]);
    let half_good = bundle(&[("w", &edition(2)), ("other", "  - pay: {call: shop.charge}")]);
    let refused = server.api.post("/v1/deployments", half_good).json(422);
    let diagnostic = &refused["diagnostics"][0];
    assert_eq!(
        (&diagnostic["file"], &diagnostic["position"]),
        (&json!("other.yaml"), &json!({"line": 3, "column": 17}))
    );
    server.api.post("/v1/deployments?dryRun=true", bundle(&[("w", &edition(2))])).json(200);

    folder.workflow("other", "  - pay: {call: shop.charge}");
    let (deployed, checked) = (folder.run(&["deploy"]), folder.run(&["check"]));
    assert_eq!((deployed.status, deployed.stderr), (Some(2), checked.stderr));
    assert_eq!(column(&server.api.get("/v1/workflows").json(200)["workflows"], "name"), ["w"]);
    assert_eq!(output_of(&server.api, "w"), Some(json!({"edition": 1})));
}

#[test]
fn a_component_deployed_from_elsewhere_outlives_a_kill() {
    let (host, laptop) = (Folder::new(), Folder::new());
    let mut server = host.serve(&[]);
    laptop.copy("probe.wasm", guest("probe")).workflow("w", "  - count: {call: probe.counter}");
    let deployed = laptop.ask(&["deploy", "--server", &server.api.url, "--token", Server::TOKEN]);
    assert_eq!((&deployed["workflows"], &deployed["components"]), (&json!(["test.w@1.0.0"]), &json!(["probe"])));
    assert!(!laptop.join(".windlass").exists());
    server.kill();
    assert_eq!(output_of(&host.serve(&[]).api, "w"), Some(json!(1)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_deployment_whose_uploader_leaves_stops_compiling() {
    let Some(slow_to_compile) = optional_guest("python") else { return };
    let host = Folder::new();
    let server = Server::start(host.command(&["serve"]).env("WINDLASS_CACHE", host.join("cache")));
    let laptop = Folder::new();
    laptop.copy("slow.wasm", slow_to_compile).write("windlass.toml", "activities.slow.component = 'slow.wasm'");
    laptop.workflow("w", &edition(1));

    let mut upload = laptop.spawn(&["deploy", "--server", &server.api.url, "--token", Server::TOKEN]);
    let compiler = eventually("the host compiles", || child_of(server.id()));
    upload.kill();
    eventually("the compiler is gone", || (!Path::new(&format!("/proc/{compiler}/exe")).exists()).then_some(()));
    let compiled = tree(&host.join("cache"));
    assert!(!compiled.iter().any(|file| file.extension().is_some_and(|ending| ending == "cwasm")), "{compiled:?}");
    assert_eq!(server.api.get("/v1/workflows").json(200)["workflows"], json!([]));
}

#[cfg(target_os = "linux")]
fn child_of(parent: u32) -> Option<String> {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    let is_child = |status: String| status.contains(&format!("\nPPid:\t{parent}\n"));
    let child = processes.find(|process| fs::read_to_string(process.path().join("status")).is_ok_and(is_child))?;
    child.file_name().into_string().ok()
}

#[test]
fn watch_deploys_changed_and_new_files_and_outlasts_a_broken_one() {
    let folder = Folder::new();
    let mut server = folder.workflow("w", &edition(1)).serve(&["--watch"]);
    let api = server.api.clone();
    let until_edition = |name: &str, number: u32| {
        eventually("the change is deployed", || output_of(&api, name).filter(|output| output["edition"] == number));
    };
    folder.workflow("w", &edition(2));
    until_edition("w", 2);

    folder.workflow("w", "  - say: {sett: {}}");
    server.wait_for("the last deployment stays in place");
    assert_mentions(server.stderr(), &["`sett`", "--> w.yaml:3:"]);
    assert_eq!(output_of(&api, "w"), Some(json!({"edition": 2})));

    folder.workflow("w", &edition(3)).workflow("added", &edition(4));
    until_edition("w", 3);
    until_edition("added", 4);
}
