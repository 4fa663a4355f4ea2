//! What is acknowledged is on disk, and a kill repeats only what came after the last save.

use std::process::Command;

use serde_json::json;
use windlass_test_support::{Folder, Process, Server, Signal, binary, guest, or_skip, program};

use super::examples::example;
use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing};

const ORDER: [&str; 6] = ["run", "order.yaml", "--id", "o-1", "--input", r#"{"sku": "rope", "quantity": 2}"#];

/// What the terminal shows at each point of the example, in order.
const POINTS: [&str; 8] = [
    "started    reserve",
    "started    pay › charge",
    "attempt 3 in 2s",
    "completed  paid",
    "started    pack",
    "started    dispatch",
    "child      notify",
    "started    tell",
];

fn assert_order_ends_with_each_row_once(folder: &Folder, killed_at: &str) {
    let output = folder.run(&ORDER).json(0);
    assert_eq!(output, json!({"order": "o-1", "cents": 2500, "tracking": "TRK-000001"}), "{killed_at}");
    let shop = rusqlite::Connection::open(folder.join("shop.db")).unwrap();
    let number = |query: &str| shop.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
    let rows = ["reservations", "payments", "shipments", "notifications", "releases"]
        .map(|table| number(&format!("SELECT count(*) FROM {table}")));
    assert_eq!(rows, [1, 1, 1, 1, 0], "{killed_at}");
    assert_eq!(number("SELECT units FROM stock WHERE sku = 'rope'"), 998, "{killed_at}");
}

#[test]
fn the_order_example_writes_each_row_once_wherever_it_is_killed() {
    std::thread::scope(|scope| {
        for point in POINTS {
            scope.spawn(move || {
                let folder = example("order");
                let mut first = folder.spawn(&ORDER);
                first.wait_for(point);
                first.kill();
                assert_order_ends_with_each_row_once(&folder, point);
            });
        }
    });
}

#[test]
fn the_order_example_writes_each_row_once_when_it_is_killed_after_every_few_saves() {
    let folder = example("order");
    let mut kills = 0;
    loop {
        let mut run = folder.spawn(&ORDER);
        let has_saved = windlass_test_support::eventually("it saves twice or ends", || {
            let has_saved = run.stderr().matches(" saved\n").count() >= 2;
            (has_saved || run.has_exited()).then_some(has_saved)
        });
        if !has_saved {
            break;
        }
        kills += 1;
        assert!(kills < 100, "it makes no progress:\n{}", run.stderr());
    }
    assert!(kills >= 2, "it was killed only {kills} times");
    assert_order_ends_with_each_row_once(&folder, "every few saves");
}

/// The numbers that a pure step drew, as a later call saw them before and after a kill.
fn draws_around_a_kill(draw: &str) -> [String; 2] {
    let (folder, mock) = (Folder::new(), Holding::start());
    let tell = format!("  - tell: {{{}, metadata: {{repeatable: true}}}}", mock.call("/held"));
    folder.copy("dice.wasm", guest("rust")).workflow("draw", &format!("{draw}\n{tell}"));
    let run = ["run", "draw.yaml", "--id", "a"];
    let mut first = folder.spawn(&run);
    mock.until_held(1);
    first.kill();
    mock.release();
    folder.succeed(&run);
    mock.received().into_iter().map(|request| request.body).collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn a_pure_step_before_a_persistence_point_does_not_run_again() {
    let [before, after] = draws_around_a_kill("  - draw: {call: dice.random}\n  - save: {call: persistencePoint}");
    assert_eq!(before, after);
}

#[test]
fn a_pure_step_that_persists_on_close_does_not_run_again() {
    let [before, after] = draws_around_a_kill("  - draw: {call: dice.random, metadata: {persistOnClose: true}}");
    assert_eq!(before, after);
}

#[test]
fn a_pure_step_with_no_save_after_it_runs_again() {
    let [before, after] = draws_around_a_kill("  - draw: {call: dice.random}");
    assert_ne!(before, after);
}

/// `windlass` as a direct child, with its writes and syncs going to the file `trace`.
fn traced(folder: &Folder) -> Option<Command> {
    let mut command = folder.program(or_skip(program("strace"), "strace is not installed")?);
    command.args(["-D", "-f", "-y", "-s", "500000", "-o", "trace"]);
    command.args(["-e", "trace=write,writev,pwrite64,sendto,sendmsg,fsync,fdatasync"]).arg(binary());
    Some(command)
}

/// Checks that `marker` was written to the journal, and a sync of it had returned, before it went to `outlet`.
#[track_caller]
fn assert_synced_before_told(folder: &Folder, marker: &str, outlet: &str) {
    let trace = std::fs::read_to_string(folder.join("trace")).unwrap();
    let lines: Vec<_> = trace.lines().collect();
    let find = |what: &str, from: usize, fits: &dyn Fn(&str) -> bool| {
        (from..lines.len()).find(|index| fits(lines[*index])).unwrap_or_else(|| panic!("no {what} for {marker}"))
    };
    let target_is = |line: &str, target: &str| line.split(',').next().unwrap().contains(target);
    let written = find("write", 0, &|line| target_is(line, "/journal/") && line.contains(marker));
    let sync = find("sync", written, &|line| target_is(line, "sync(") && target_is(line, "/journal/"));
    let thread = lines[sync].split(' ').next();
    let synced = find("end of the sync", sync, &|line| line.split(' ').next() == thread && line.ends_with("= 0"));
    let told = find("acknowledgement", 0, &|line| target_is(line, outlet) && line.contains(marker));
    assert!(synced < told, "{marker} was told in line {told} of the trace, and synced in line {synced}");
}

#[test]
fn the_service_syncs_the_journal_before_each_acknowledgement() {
    let folder = Folder::new();
    folder.workflow("shout", &format!("{AWAIT_GO}\n  - shout: {{set: '${{ ascii_upcase }}'}}"));
    let Some(mut command) = traced(&folder) else { return };
    let mut server = Server::start(command.arg("serve"));
    for (id, padding) in [("small", 0), ("large", 200_000)] {
        let input = json!(format!("{}input-of-{id}", "x".repeat(padding)));
        server.api.post(&format!("/v1/workflows/shout/instances?id={id}"), input).json(201);
        let event =
            json!({"id": format!("event-for-{id}"), "source": "/", "type": "go", "data": format!("end-of-{id}")});
        server.api.post(&format!("/v1/instances/{id}/events"), event).json(202);
        server.api.until_status(id, "completed");
    }
    server.signal(Signal::TERM);
    server.finish();
    for marker in
        ["input-of-small", "event-for-small", "END-OF-SMALL", "input-of-large", "event-for-large", "END-OF-LARGE"]
    {
        assert_synced_before_told(&folder, marker, "<socket:");
    }
}

#[test]
fn run_syncs_the_journal_before_it_calls_out_and_before_it_prints_the_result() {
    let (folder, mock) = (Folder::new(), Holding::start());
    let tasks = format!("  - tell: {{{}}}\n  - end: {{set: '${{ \"the-result\" | ascii_upcase }}'}}", mock.call("/"));
    folder.workflow("tell", &tasks).write("input.json", json!("x".repeat(200_000) + "end-of-input").to_string());
    let Some(mut command) = traced(&folder) else { return };
    let output = Process::spawn(command.args(["run", "tell.yaml", "--input", "@input.json"])).finish().json(0);
    assert_eq!(output, "THE-RESULT");
    assert_synced_before_told(&folder, "end-of-input", "<socket:");
    assert_synced_before_told(&folder, "THE-RESULT", "write(1<");
}
