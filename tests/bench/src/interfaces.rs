//! The same operations over HTTP and from the command line.

use serde_json::json;
use windlass_test_support::{Folder, guest, workflow};

use crate::measure::*;

pub async fn all() {
    let folder = Folder::new();
    folder
        .copy("bench.wasm", guest("bench"))
        .write("windlass.toml", "[activities.bench]\ncomponent = 'bench.wasm'\nmemory = '1GiB'");
    folder
        .write("echo.yaml", workflow("echo", "  - it: {call: bench.echo}"))
        .write("ear.yaml", workflow("ear", "  - it: {listen: {to: {one: {with: {type: go}}}}}"));
    let command =
        |arguments: &[&str]| assert!(folder.command(arguments).output().unwrap().status.success(), "{arguments:?}");
    let sizes = [(100, 21), (1_000_000, 5), (16_000_000, 3)]
        .map(|(bytes, runs)| (bytes, runs, json!("x".repeat(bytes)).to_string()));
    median("CLI check", 11, async |_| command(&["check"])).await;
    for (bytes, runs, input) in &sizes {
        folder.write("input.json", input);
        median(&format!("CLI run, {bytes} bytes"), *runs, async |run| {
            command(&["run", "echo.yaml", "-q", "-i", "@input.json", "--store", &format!("s{bytes}-{run}")])
        })
        .await;
    }

    let server = folder.serve(&[]);
    let api = &server.api;
    for (bytes, runs, input) in &sizes {
        median(&format!("HTTP start and wait, {bytes} bytes"), *runs, async |_| {
            assert_eq!(api.post("/v1/workflows/echo/instances?wait=1m", input).status, 201)
        })
        .await;
    }
    (0..10_000).for_each(|number| {
        assert_eq!(api.post(&format!("/v1/workflows/ear/instances?id=e{number}"), "{}").status, 201)
    });
    let event = json!({"id": "1", "source": "/", "type": "go"});
    median("HTTP event to an instance", 101, async |run| {
        assert_eq!(api.post(&format!("/v1/instances/e{run}/events"), &event).status, 202)
    })
    .await;
    median("HTTP list of 1,000", 11, async |_| assert_eq!(api.get("/v1/instances?limit=1000").status, 200)).await;
    median("CLI send, through the running host", 11, async |run| {
        command(&["send", &format!("e{}", 200 + run), "--type", "go"])
    })
    .await;
    median("CLI show", 11, async |_| command(&["show", "e5"])).await;
    median("CLI list --json of 10,000", 3, async |_| command(&["list", "--json"])).await;
    once("CLI export", async { command(&["export", "backup"]) }).await;
    once("CLI terminate of 10,000", async { command(&["terminate", "--all"]) }).await;
    windlass_test_support::eventually("all have ended", || (api.count("waiting") == Some(0)).then_some(()));
    once("CLI purge of 10,000", async { command(&["purge", "--all"]) }).await;
}
