//! Stores of format version 1, with instances stopped in every kind of wait, still open and finish.
//!
//! To make the fixtures again: `WINDLASS_MAKE_FIXTURES=1 cargo test -p windlass-system-tests formats`. Once a format is
//! released, its fixtures must stay as they are.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Mock, PATIENCE, Postgres, Process, Reply, Server, Signal};
use windlass_test_support::{eventually, root, workflow};

use super::disk::{Disk, is_still};
use super::syncs::{ANY_FILE, Syncs};
use super::usage::MIB;

/// How far ahead the timers are. They must not fire while a fixture is made, and soon after that they must be due.
const TIMER_SECONDS: u64 = 10;

/// Each instance's id, which is also its workflow's name, and its tasks.
const WAITS: [(&str, &str); 12] = [
    ("ended", "[post: {call: post}]"),
    ("listen", "[hear: {listen: {to: {one: {with: {type: go}}}}, output: {as: '.[0]'}}]"),
    (
        "inbox",
        "[first: {listen: {to: {one: {with: {type: go}}}}}, then: {listen: {to: {one: {with: {type: early}}}}, output: {as: '.[0]'}}]",
    ),
    (
        "broadcast",
        "[hear: {listen: {to: {one: {with: {type: news}, correlate: {about: {from: .subject, expect: it}}}}}, output: {as: '.[0]'}}]",
    ),
    ("parent", "[child: {run: {workflow: {namespace: test, name: listen, version: latest}}}]"),
    ("suspended", "[pause: {call: suspend}, say: {set: {state: resumed}}]"),
    (
        "faulted",
        "[early: {
           if: 'now < $workflow.startedAt.epoch.seconds + TIMER',
           raise: {error: {type: 'https://a.example/early', status: 409}}},
         say: {set: {state: mended}}]",
    ),
    ("call", "[post: {call: post, input: {from: {path: held/call}}}]"),
    (
        "compensating",
        "[book: {
           try: [
             one: {set: {path: undo}, metadata: {compensate: [undo: {call: post}]}},
             two: {set: {path: held/undo}, metadata: {compensate: [undo: {call: post}]}},
             fail: {raise: {error: {type: 'https://a.example/no', status: 409}}}],
           catch: {do: [say: {set: {state: undone}}]}}]",
    ),
    (
        "parallel",
        r#"[
           each: {
             for: {in: '${ [range(40) | {n: ., text: (tostring * ([2100][. % 8] // 1))}] }'},
             metadata: {concurrency: 4},
             do: [
               post: {if: $item.n >= 36, call: post, input: {from: {path: '${ "held/pass\($item.n)" }'}}},
               give: {set: '${ $item }'}]},
           compare: {set: '${ . == [range(40) | {n: ., text: (tostring * ([2100][. % 8] // 1))}] }'}]"#,
    ),
    ("timer", "[sleep: {wait: {seconds: TIMER}}, say: {set: {state: woken}}]"),
    (
        "backoff",
        "[insist: {
           try: [
             fail: {if: $task.attempt < 2, raise: {error: {type: 'https://a.example/busy', status: 503}}},
             say: {set: {attempt: '${ $task.attempt }'}}],
           catch: {retry: {delay: {seconds: TIMER}}}}]",
    ),
];

/// The server that a fixture was calling is gone, and its origin no longer allowed. So a call is retried, which keeps
/// its key, until an event has named the new origin.
const POST: &str = r#"
use:
  functions:
    post:
      try:
        - send: {call: http, with: {method: post, endpoint: '${ ($context.origin // $workflow.input.origin) + "/" + .path }'}}
      catch: {when: 'true', retry: {delay: {milliseconds: 50}}}"#;

fn definition(name: &str, tasks: &str) -> String {
    let tasks = tasks.replace("TIMER", &TIMER_SECONDS.to_string()).replace('\n', "\n   ");
    let moves = "[hear: {listen: {to: {one: {with: {type: moved}}}}, export: {as: '.[0]'}}]";
    let both = format!("[work: {{do: {tasks}}}, moves: {{metadata: {{background: true}}, do: {moves}}}]");
    workflow(name, &format!("  - both: {{fork: {{compete: true, branches: {both}}}}}{POST}"))
}

fn fixture(name: &str) -> PathBuf {
    root().join("tests/system/fixtures/format-1").join(name)
}

fn is_making() -> bool {
    std::env::var_os("WINDLASS_MAKE_FIXTURES").is_some()
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let ran = Process::spawn(command).finish();
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    ran.stdout
}

fn serve(project: &Folder, store: &str, mock: &Mock) -> Server {
    project.write("windlass.toml", format!("unload-after = '10ms'\n[http]\nallow = ['{}']", mock.url));
    project.serve(&["--store", store, "--host-id", "fixture"])
}

fn event(kind: &str, data: Value) -> Value {
    json!({"specversion": "1.0", "id": kind, "source": "/test", "type": kind, "subject": "it", "data": data})
}

fn send(api: &Api, id: &str, kind: &str, data: Value) -> Value {
    api.post(&format!("/v1/instances/{id}/events"), event(kind, data)).json(202)
}

/// The key of each call that is held, by its path.
fn held_keys(mock: &Mock) -> BTreeMap<String, String> {
    let held = mock.received().into_iter().filter(|request| request.path.starts_with("/held/"));
    held.map(|request| (request.path.clone(), request.header("idempotency-key").into())).collect()
}

/// Leaves `store` as a kill does, and notes the keys of the calls under way.
fn make(project: &Folder, store: &str, keys_file: &str) {
    let mock = Mock::start(|request| {
        if request.path.starts_with("/held/") {
            std::thread::sleep(PATIENCE);
        }
        Reply::json(200, r#""posted""#)
    });
    let deploy = |api: &Api, texts: Vec<String>| {
        let files: Vec<_> = texts.iter().map(|text| json!({"file": "fixture.yaml", "text": text})).collect();
        api.post("/v1/deployments", json!({"workflows": files})).json(201);
    };
    let start = |api: &Api, waits: &[(&str, &str)]| {
        for (id, _) in waits {
            let input = json!({"origin": mock.url, "path": "plain"});
            api.post(&format!("/v1/workflows/{id}/instances?id={id}"), input).json(201);
        }
    };
    // After a clean close these are in sled's pages, and the rest only in its journal.
    let mut server = serve(project, store, &mock);
    deploy(&server.api, WAITS.map(|(name, tasks)| definition(name, tasks)).into());
    start(&server.api, &WAITS[..7]);
    for (id, status) in [("ended", "completed"), ("suspended", "suspended"), ("faulted", "faulted")] {
        server.api.until_status(id, status);
    }
    server.signal(Signal::TERM);
    server.finish();

    let (mut server, began) = (serve(project, store, &mock), Instant::now());
    send(&server.api, "inbox", "early", "sent early".into());
    start(&server.api, &WAITS[7..]);
    let every = format!("  - say: {{set: {{state: ticked}}}}\nschedule: {{every: {{seconds: {TIMER_SECONDS}}}}}");
    deploy(&server.api, vec![workflow("tick", &every)]);
    for id in ["listen", "inbox", "broadcast", "parent", "timer", "backoff"] {
        server.api.until_status(id, "waiting");
    }
    let keys = eventually("six calls are under way", || Some(held_keys(&mock)).filter(|keys| keys.len() == 6));
    assert_eq!(server.api.count("completed"), Some(1));
    server.kill();
    assert!(began.elapsed() < Duration::from_secs(TIMER_SECONDS), "too slow: timers have fired");
    fs::create_dir_all(fixture("")).unwrap();
    fs::write(fixture(keys_file), format!("{:#}\n", json!(keys))).unwrap();
}

fn finish(project: &Folder, store: &str, keys_file: &str) {
    let mock = Mock::start(|_| Reply::json(200, r#""posted again""#));
    let server = serve(project, store, &mock);
    let (api, moved) = (&server.api, json!({"origin": mock.url}));
    let show = |route: &str| api.get(&format!("/v1/instances{route}")).json(200);

    assert_eq!(send(api, "inbox", "early", "sent twice".into())["duplicate"], true);
    let listeners = show("?workflow=listen");
    let child = listeners["instances"].as_array().unwrap().iter().find(|listener| listener["parent"] == "parent");
    for id in ["listen", "inbox", child.unwrap()["id"].as_str().unwrap()] {
        send(api, &id.replace('/', "%2F"), "go", "heard".into());
    }
    assert_eq!(api.post("/v1/events", event("news", "read".into())).json(202)["recipients"], 1);
    for id in ["call", "compensating", "parallel"] {
        send(api, id, "moved", moved.clone());
    }
    assert_eq!([&show("/suspended")["status"], &show("/faulted")["status"]], ["suspended", "faulted"]);
    // By then the cause of the fault is gone.
    api.until_status("timer", "completed");
    for id in ["suspended", "faulted"] {
        api.post(&format!("/v1/instances/{id}/resume"), "").json(202);
    }

    let outputs = json!({
        "ended": "posted", "listen": "heard", "inbox": "sent early", "broadcast": "read", "parent": "heard",
        "suspended": {"state": "resumed"}, "faulted": {"state": "mended"}, "call": "posted again", "compensating": {"state": "undone"},
        "parallel": true, "timer": {"state": "woken"}, "backoff": {"attempt": 2},
    });
    for (id, _) in WAITS {
        assert_eq!(api.until_status(id, "completed")["output"], outputs[id], "{id}");
        assert_eq!(show(&format!("/{id}/history"))["entries"][0]["event"], "started", "{id}");
    }
    let keys: BTreeMap<String, String> = serde_json::from_slice(&fs::read(fixture(keys_file)).unwrap()).unwrap();
    assert_eq!(held_keys(&mock), keys);
    assert!(mock.received().iter().any(|request| request.path == "/undo"), "the armed handler did not run");
    eventually("the schedule starts a run", || show("?workflow=tick&status=completed")["instances"].get(0).cloned());
}

fn unpack_sled(project: &Folder) {
    output_of(project.program("tar").args(["--no-same-owner", "-xzf"]).arg(fixture("sled.tar.gz")));
}

#[test]
fn a_sled_store_of_format_1_opens_and_finishes() {
    if is_making() {
        let project = Folder::new();
        make(&project, "store", "sled-keys.json");
        output_of(project.program("tar").args(["--numeric-owner", "-czf"]).arg(fixture("sled.tar.gz")).arg("store"));
    }
    let project = Folder::new();
    unpack_sled(&project);
    finish(&project, "store", "sled-keys.json");
}

#[test]
fn the_upgrade_of_a_sled_store_survives_a_power_cut_at_each_sync() {
    let Some((disk, syncs)) = Disk::new(256 * MIB).zip(Syncs::new()) else { return };
    let project = Folder::new();
    let store = disk.store();
    let list = ["list", "--json", "--store", store.to_str().unwrap()];
    for sync in 1.. {
        output_of(project.program("rm").arg("-rf").arg(&store));
        output_of(
            project
                .program("tar")
                .args(["--no-same-owner", "-xzf"])
                .arg(fixture("sled.tar.gz"))
                .arg("-C")
                .arg(store.parent().unwrap()),
        );
        output_of(project.program("sync").arg("-f").arg(&store));
        syncs.stop_at(ANY_FILE, sync);
        let mut upgrade = Process::spawn(syncs.govern(&mut project.command(&list)));
        eventually("it stops or ends", || is_still(&upgrade).then_some(()));
        let has_finished = upgrade.has_exited();
        if !has_finished {
            disk.cut_power(&mut upgrade);
        }

        let listed = project.run(&list).json(0).to_string();
        assert!(WAITS.iter().all(|(id, _)| listed.contains(&format!(r#""id":"{id}""#))), "after sync {sync}: {listed}");
        if has_finished {
            assert!(sync > 5, "it made only {sync} syncs");
            println!("figure: {sync} power cuts");
            break;
        }
    }
    finish(&project, store.to_str().unwrap(), "sled-keys.json");
}

#[test]
fn a_postgres_store_of_format_1_opens_and_finishes() {
    let Some(postgres) = Postgres::start() else { return };
    if is_making() {
        make(&Folder::new(), &postgres.url(), "postgres-keys.json");
        let dump = output_of(postgres.tool("pg_dump").args(["--no-owner", "--schema=windlass", &postgres.url()]));
        // Older versions of PostgreSQL do not know these.
        let is_new = |line: &&str| {
            ["\\restrict", "\\unrestrict", "SET transaction_timeout"].iter().any(|new| line.starts_with(new))
        };
        let lines: Vec<_> = dump.lines().filter(|line| !is_new(line)).collect();
        fs::write(fixture("postgres.sql"), lines.join("\n")).unwrap();
        postgres.sql("DROP SCHEMA windlass CASCADE");
    }
    output_of(postgres.psql().stdin(File::open(fixture("postgres.sql")).unwrap()));
    finish(&Folder::new(), &postgres.url(), "postgres-keys.json");
}

#[track_caller]
fn assert_refused_as_newer(project: &Folder, store: &str) {
    for command in [&["list"][..], &["serve", "--listen", "127.0.0.1:0"]] {
        let ran = project.run(&[command, &["--store", store]].concat());
        assert!(ran.stderr.contains("version 99") && ran.stderr.contains("use a newer windlass"), "{ran:?}");
        assert_eq!(ran.status, Some(2), "{ran:?}");
    }
}

#[test]
fn a_newer_sled_store_is_refused_and_left_alone() {
    let project = Folder::new();
    project.write("a.yaml", workflow("a", "  - say: {set: {state: done}}"));
    project.run(&["run", "a.yaml", "--store", "store"]).json(0);
    let marker = fs::read(project.join("store/windlass-store")).unwrap();
    // A record's checksum begins from its version.
    let body = &marker[1..marker.len() - 4];
    let mut checksum = crc32fast::Hasher::new_with_initial(99);
    checksum.update(body);
    project.write("store/windlass-store", [&[99], body, &checksum.finalize().to_le_bytes()].concat());
    let pages = fs::read(project.join("store/sled/db")).unwrap();
    assert_refused_as_newer(&project, "store");
    assert!(fs::read(project.join("store/sled/db")).unwrap() == pages);
}

#[test]
fn a_newer_postgres_store_is_refused() {
    let Some(postgres) = Postgres::start() else { return };
    let project = Folder::new();
    project.write("a.yaml", workflow("a", "  - say: {set: {state: done}}"));
    project.run(&["run", "a.yaml", "--store", &postgres.url()]).json(0);
    postgres.sql("UPDATE windlass.format SET version = 99");
    assert_refused_as_newer(&project, &postgres.url());
}
