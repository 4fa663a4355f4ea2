//! How `windlass run` ends, and what it leaves.

use serde_json::json;
use windlass_test_support::{Folder, Process, Signal, guest};

use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column};

#[test]
fn a_completed_run_exits_0_with_only_its_output_on_standard_output() {
    let folder = Folder::new();
    folder.workflow("double", "  - double: {set: {n: '${ .n * 2 }'}}").write("input.json", r#"{"n": 4}"#);
    let shown = folder.succeed(&["run", "double.yaml", "--input", r#"{"n": 2}"#]);
    assert_eq!(shown.stdout, "{\"n\":4}\n");
    assert_mentions(shown.stderr, &["completed  double"]);

    let mut piped = folder.command(&["run", "double.yaml", "--quiet", "--input", "-"]);
    let quiet = Process::spawn(piped.stdin(std::fs::File::open(folder.join("input.json")).unwrap())).finish();
    assert_eq!((quiet.json(0), &*quiet.stderr), (json!({"n": 8}), ""));
}

#[test]
fn a_fault_exits_1_with_the_problem_and_the_same_id_gives_it_again() {
    let folder = Folder::new();
    folder.workflow("refuse", "  - no: {raise: {error: {type: 'https://shop.example/sold-out', status: 409}}}");
    for _ in 0..2 {
        let problem = folder.run(&["run", "refuse.yaml", "--id", "a"]).json(1);
        assert_eq!(problem, json!({"type": "https://shop.example/sold-out", "status": 409, "instance": "/do/0/no"}));
    }
}

#[test]
fn a_suspension_exits_3_and_resume_lets_it_end() {
    let folder = Folder::new();
    folder.workflow("pause", "  - pause: {call: suspend}\n  - end: {set: {resumed: true}}");
    let suspended = folder.run(&["run", "pause.yaml", "--id", "a"]);
    assert_eq!(suspended.status, Some(3));
    assert_mentions(suspended.stderr, &["instance a is suspended", "`windlass resume`"]);
    folder.succeed(&["resume", "a"]);
    assert_eq!(folder.run(&["run", "pause.yaml", "--id", "a"]).json(0), json!({"resumed": true}));
}

#[test]
fn a_parent_whose_child_has_trapped_exits_3_and_names_the_child() {
    let folder = Folder::new();
    folder.copy("probe.wasm", guest("probe")).workflow("child", "  - break: {call: probe.trap}");
    folder.workflow("parent", "  - ask: {run: {workflow: {namespace: test, name: child, version: latest}}}");
    let stuck = folder.run(&["run", "parent.yaml", "--id", "a"]);
    assert_eq!(stuck.json(3)["kind"], "defect");
    let child = folder.ask(&["list", "--status", "suspended"]);
    assert_mentions(stuck.stderr, &[&format!("instance {} is suspended", column(&child, "id")[0])]);
    assert_eq!(folder.ask(&["show", "a"])["status"], "waiting");
}

#[test]
fn a_trap_an_endless_loop_and_a_memory_hog_fail_only_their_call() {
    let folder = Folder::new();
    folder.copy("probe.wasm", guest("probe"));
    let settings = "
[activities]
probe = {component = 'probe.wasm', memory = '16MiB'}
hasty = {component = 'probe.wasm', timeout = '200ms'}";
    folder.write("windlass.toml", settings);
    let attempts = ["probe.trap", "hasty.spin", "probe.hoardMemory"].map(|activity| {
        let catch = "{when: 'true', do: [note: {set: '${ . + [$error.title] }'}]}";
        format!("  - {activity}: {{try: [call: {{call: {activity}, with: {{mib: 64}}}}], catch: {catch}}}\n")
    });
    folder.workflow("survive", &(attempts.concat() + "  - after: {call: probe.echo}"));
    let titles = folder.run(&["run", "survive.yaml", "--input", "[]"]).json(0);
    assert_eq!(titles, json!(["Defect in an activity", "Timeout", "Limit exceeded"]));
}

#[test]
fn a_child_that_still_waits_is_named_and_left_for_a_later_host() {
    let folder = Folder::new();
    folder.workflow("child", AWAIT_GO);
    let tasks = "
  - start:
      run: {await: false, workflow: {namespace: test, name: child, version: latest}}
      output: {as: $task.child}";
    folder.workflow("parent", tasks);
    let finished = folder.run(&["run", "parent.yaml"]);
    let child = finished.json(0).as_str().unwrap().to_owned();
    let note =
        format!("left in the store, for `windlass serve` or a later run: 1 instance\n  {child} (child, waiting)\n");
    assert!(finished.stderr.contains(&note), "{}", finished.stderr);

    let server = folder.serve(&[]);
    folder.succeed(&["send", &child, "--type", "go", "--data", "7"]);
    assert_eq!(server.api.until_status(&child, "completed")["output"], 7);
}

#[test]
fn sigterm_lets_the_call_under_way_finish_and_says_how_to_go_on() {
    let (folder, mock) = (Folder::new(), Holding::start());
    folder.workflow("slow", &format!("  - slow: {{{}}}\n{AWAIT_GO}", mock.call("/held")));
    let mut run = folder.spawn(&["run", "slow.yaml", "--id", "a"]);
    mock.until_held(1);
    run.signal(Signal::TERM);
    assert_eq!(run.wait_for("stopping; "), "to go on, run it again with --id a");
    mock.release();
    let stopped = run.finish();
    assert_eq!((stopped.status, &*stopped.stdout), (Some(130), ""));

    folder.succeed(&["send", "a", "--type", "go", "--data", "7"]);
    assert_eq!(folder.run(&["run", "slow.yaml", "--id", "a"]).json(0), 7);
    assert_eq!(mock.count(), 1);
}
