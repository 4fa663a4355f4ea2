//! Cancel, terminate, suspend and resume, with kills in between.

use serde_json::json;
use windlass_test_support::{Folder, Server, eventually};

use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, column};

/// A task that calls `/do/NAME`, and is undone by calling `undo`.
fn undoable(mock: &Holding, name: &str, undo: &str) -> String {
    let (call, undo) = (mock.call(&format!("/do/{name}")), mock.call(undo));
    format!("  - {name}: {{{call}, metadata: {{compensate: [undo: {{{undo}}}]}}}}\n")
}

fn start_and_wait(folder: &Folder) -> Server {
    let server = folder.serve(&[]);
    folder.succeed(&["start", "w", "--id", "a"]);
    server.api.until_status("a", "waiting");
    server
}

#[test]
fn cancel_undoes_latest_first_and_goes_on_after_a_kill() {
    let (folder, mock) = (Folder::new(), Holding::start());
    let steps = [("flight", "/undo/flight"), ("hotel", "/held/hotel"), ("car", "/undo/car")];
    folder.workflow("w", &(steps.map(|(name, undo)| undoable(&mock, name, undo)).concat() + AWAIT_GO));
    let mut server = start_and_wait(&folder);
    folder.succeed(&["cancel", "a"]);
    mock.until_held(1);
    server.kill();
    mock.release();
    assert_eq!(folder.run(&["run", "w.yaml", "--id", "a"]).status, Some(1));
    assert_eq!(folder.ask(&["show", "a"])["status"], "cancelled");
    assert_eq!(mock.paths()[3..], ["/undo/car", "/held/hotel", "/held/hotel", "/undo/flight"]);
}

#[test]
fn terminate_undoes_nothing_and_needs_no_host() {
    let (folder, mock) = (Folder::new(), Holding::start());
    start_and_wait(folder.workflow("w", &(undoable(&mock, "flight", "/undo") + AWAIT_GO))).kill();
    folder.succeed(&["terminate", "a"]);
    assert_eq!(folder.ask(&["show", "a"])["status"], "cancelled");
    assert_eq!(mock.paths(), ["/do/flight"]);
}

#[test]
fn cancelling_a_chain_ends_every_awaited_child_across_a_kill_and_spares_a_detached_one() {
    let (folder, mock) = (Folder::new(), Holding::start());
    let child = |name: &str, awaited: bool| {
        format!(
            "  - {name}: {{run: {{await: {awaited}, workflow: {{namespace: test, name: {name}, version: latest}}}}}}\n"
        )
    };
    folder.workflow("w", &(undoable(&mock, "root", "/undo/root") + &child("second", true)));
    folder.workflow("second", &(child("detached", false) + &child("third", true)));
    folder.workflow("third", &(undoable(&mock, "third", "/held/third") + &child("fourth", true)));
    let mut server = start_and_wait(folder.workflow("fourth", AWAIT_GO).workflow("detached", AWAIT_GO));
    eventually("all five wait", || (server.api.count("waiting") == Some(5)).then_some(()));
    folder.succeed(&["cancel", "a"]);
    mock.until_held(1);
    server.kill();
    mock.release();

    let server = folder.serve(&[]);
    server.api.until_status("a", "cancelled");
    assert_eq!(column(&folder.ask(&["list", "--status", "cancelled"]), "workflow"), ["fourth", "third", "second", "w"]);
    assert_eq!(mock.paths().last().unwrap(), "/undo/root");
    folder.succeed(&["send", "--type", "go"]);
    server.api.until_status(column(&folder.ask(&["list", "--workflow", "detached"]), "id")[0], "completed");
}

#[test]
fn a_suspended_instance_keeps_its_events_until_it_is_resumed() {
    let folder = Folder::new();
    let mut server = start_and_wait(folder.workflow("w", AWAIT_GO));
    folder.succeed(&["suspend", "a"]);
    server.kill();

    let mut server = folder.serve(&[]);
    server.api.until_status("a", "suspended");
    folder.succeed(&["send", "a", "--type", "go", "--data", "7"]);
    assert_eq!(server.api.get("/v1/instances/a?wait=2m").json(200)["status"], "suspended");
    folder.succeed(&["resume", "a"]);
    server.kill();
    assert_eq!(folder.run(&["run", "w.yaml", "--id", "a"]).json(0), 7);
}

#[test]
fn resuming_a_fault_repeats_only_the_task_that_failed() {
    let (folder, mock) = (Folder::new(), Holding::start());
    let slow = format!("  - slow: {{{}}}", mock.call("/held"));
    folder.workflow("w", &format!("  - first: {{{}}}\n{slow}", mock.call("/first")));
    folder.write("windlass.toml", "http.timeout = '2s'");
    assert_eq!(folder.run(&["run", "w.yaml", "--id", "a"]).json(1)["instance"], "/do/1/slow");
    mock.release();
    folder.succeed(&["resume", "a"]);
    assert_eq!(folder.ask(&["show", "a"])["output"], json!({"path": "/held"}));
    assert_eq!(mock.paths(), ["/first", "/held", "/held"]);
}
