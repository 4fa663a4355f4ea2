//! A disk that is full or fails stops the host with a clear error, and loses nothing acknowledged.

use std::collections::HashMap;

use serde_json::json;
use windlass_test_support::{Finished, Process, Server, Signal, or_skip, program};

use super::acknowledged::{self, Clients, Step, noise};
use super::disk::{Disk, FILE_SYSTEM, POOL};
use super::syncs::{JOURNAL, PAGES, Syncs};
use super::usage::MIB;

#[track_caller]
fn assert_stopped_by(cause: &str, host: &Finished) {
    let last_words = host.stderr.rsplit("\nerror:").next().unwrap();
    assert!(matches!(host.status, Some(1 | 2)) && last_words.contains(cause), "{host:?}");
    // sled itself panics, on the store's own thread, if a sync fails while it closes.
    let mut panics = host.stderr.lines().filter(|line| line.contains("panicked"));
    assert!(panics.all(|line| line.contains("pagecache/logger.rs")), "{}", host.stderr);
}

/// Loads a host until it gives up because of what `fault` does.
fn load_until_it_stops(clients: &Clients, server: Server, fault: impl FnOnce()) -> Finished {
    let (Server { process: host, api }, mut finished) = (server, None);
    clients.load_while(&api, MIB, || {
        let mut host = host;
        clients.await_more(20);
        fault();
        finished = Some(host.finish());
    });
    finished.unwrap()
}

fn assert_work_goes_on(clients: &Clients, server: &Server) {
    clients.deploy(&server.api, 100).unwrap();
    assert_eq!(clients.check_and_finish(&server.api), Ok(()));
}

fn fill_the_disk_but(room: u64) {
    let Some(disk) = Disk::new(512 * MIB) else { return };
    let (project, clients, store) = (acknowledged::project(), Clients::default(), disk.store());
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--token", Server::TOKEN, "--store", store.to_str().unwrap()];
    let server = Server::start(&mut project.command(&arguments));
    server.api.post("/v1/workflows/relay/instances?id=spare", "{}").json(201);
    server.api.post("/v1/instances/spare/terminate", "").json(202);
    server.api.until_status("spare", "cancelled");
    disk.fill_but(room, FILE_SYSTEM);
    assert_stopped_by("No space left on device", &load_until_it_stops(&clients, server, || {}));

    // A supervisor starts it again. It takes no work, so that what is left of the disk stays for purging.
    let restarted = Server::start(&mut project.command(&arguments));
    assert!(
        restarted.api.post("/v1/workflows/relay/instances", "{}").json(503)["detail"]
            .as_str()
            .unwrap()
            .contains("its disk is full")
    );
    windlass_test_support::eventually("it says so", || (restarted.api.get("/healthz").status == 503).then_some(()));
    drop(restarted);

    // Before anyone has made room, the operator can copy the store to another disk, and purge.
    let operate = |arguments: &[&str]| {
        project.run(&[arguments, &["--json", "--store", store.to_str().unwrap()]].concat()).json(0)
    };
    let instances = operate(&["export", "copy"])["instances"].as_u64().unwrap();
    operate(&["purge", "spare"]);
    assert_eq!(operate(&["export", "copy"])["instances"], instances - 1);
    disk.make_room();
    assert_work_goes_on(&clients, &Server::start(&mut project.command(&arguments)));
}

#[test]
fn a_disk_that_fills_in_a_commit_loses_nothing() {
    fill_the_disk_but(16 * MIB);
}

#[test]
fn a_disk_that_fills_in_a_checkpoint_loses_nothing() {
    fill_the_disk_but(32 * MIB);
}

/// After a write that really failed, Linux's cache still holds the bytes, and no later sync writes them.
#[test]
fn a_host_does_not_build_on_writes_that_never_reached_the_device() {
    let Some(disk) = Disk::thin(256 * MIB) else { return };
    let (project, clients, store) = (acknowledged::project(), Clients::default(), disk.store());
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--token", Server::TOKEN, "--store", store.to_str().unwrap()];
    let serve = || Server::start(&mut project.command(&arguments));
    let server = serve();
    (0..12).for_each(|_| clients.add(&server.api, 300_000, Step::Start).unwrap());
    drop(server);
    // That host was killed, so the next one begins with a checkpoint.
    disk.fill_but(3_000_000, POOL);
    let stopped = project.run(&arguments);
    disk.make_room();
    assert_stopped_by("has stopped", &stopped);
    // Some kernels fail each read of what they could not write, until the file system is mounted again.
    let listed = project.run(&["list", "--store", store.to_str().unwrap()]);
    if listed.status != Some(0) {
        assert_stopped_by("Nothing was changed", &listed);
        disk.mount_again();
    }

    let mut server = serve();
    clients.deploy(&server.api, 100).unwrap();
    server.signal(Signal::TERM);
    assert_eq!(server.finish().status, Some(0));
    let pages = || std::fs::read(store.join("sled/db")).unwrap();
    let relied_on = pages();
    disk.cut_power(&mut server);
    assert!(pages() == relied_on, "the host relied on bytes that were only in the cache");
    assert_work_goes_on(&clients, &serve());
}

fn fail_the_syncs_of(files: &str) {
    let Some(syncs) = Syncs::new() else { return };
    let (project, clients) = (acknowledged::project(), Clients::default());
    let server = Server::start(syncs.govern(&mut project.command(&["serve"])));
    assert_stopped_by("Input/output error", &load_until_it_stops(&clients, server, || syncs.fail(files)));
    assert_work_goes_on(&clients, &project.serve(&[]));
}

#[test]
fn a_failed_sync_in_a_commit_loses_nothing() {
    fail_the_syncs_of(JOURNAL);
}

#[test]
fn a_failed_sync_in_a_checkpoint_loses_nothing() {
    fail_the_syncs_of(PAGES);
}

#[test]
fn a_start_whose_sync_fails_is_not_acknowledged() {
    let Some(syncs) = Syncs::new() else { return };
    let project = acknowledged::project();
    // With so long a lease, no renewal meets the fault first.
    let server = Server::start(syncs.govern(&mut project.command(&["serve", "--lease", "10m"])));
    syncs.fail(JOURNAL);
    let problem = server.api.post("/v1/workflows/relay/instances", "").json(503);
    assert!(problem["detail"].as_str().unwrap().contains("Input/output error"), "{problem}");
    syncs.work();
    // Nobody knows what the disk holds now, so a sync that works again is no reason to go on.
    assert_eq!(server.api.post("/v1/workflows/relay/instances", "").status, 503);
}

/// The header of each of sled's segments says how much of the log before it is whole, and recovery trusts that.
#[test]
fn sled_builds_only_on_what_has_been_synced() {
    let Some(strace) = or_skip(program("strace"), "strace is not installed") else { return };
    let project = acknowledged::project();
    let mut server = project.serve(&[]);
    // Inputs of this size are kept within the state, and not as parts beside it.
    for id in 0..1500 {
        server.api.post(&format!("/v1/workflows/relay/instances?id={id}"), json!(noise(id, 1900))).json(201);
    }
    server.signal(Signal::TERM);
    server.finish();
    // Small changes all over the store make sled rewrite whole pages.
    let mut server = project.serve(&[]);
    (0..1500).step_by(2).for_each(|id| drop(server.api.post(&format!("/v1/instances/{id}/terminate"), "").json(202)));
    let options = "-f -z -xx -s 20 -P .windlass/sled/db -e trace=pwrite64,fdatasync -o trace -p".split(' ');
    let mut tracer = Process::spawn(project.program(strace).args(options).arg(server.id().to_string()));
    tracer.wait_for("attached");
    server.signal(Signal::TERM);
    server.finish();
    tracer.finish();

    const SEGMENT: u64 = 512 << 10;
    let (mut places, mut written, mut synced, mut checked) = (HashMap::new(), 0, None, 0);
    for line in std::fs::read_to_string(project.join("trace")).unwrap().lines() {
        let [_, start, numbers] = line.split('"').collect::<Vec<_>>()[..] else {
            synced = if line.contains("fdatasync") && written > 0 { Some(written) } else { synced };
            continue;
        };
        let numbers: Vec<u64> = numbers.split([' ', ',', ')']).filter_map(|number| number.parse().ok()).collect();
        let bytes: Vec<u8> = start.split("\\x").filter_map(|byte| u8::from_str_radix(byte, 16).ok()).collect();
        let field = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) ^ (u64::MAX >> 1);
        let (length, offset) = (numbers[0], numbers[1]);
        if offset % SEGMENT == 0 && field(4) % SEGMENT == 0 {
            places.insert(offset / SEGMENT, field(4));
            assert!(synced.is_none_or(|synced| field(12) <= synced), "it relies on {} of {synced:?}", field(12));
            checked += usize::from(synced.is_some());
        }
        written = written.max(places.get(&(offset / SEGMENT)).map_or(0, |place| place + offset % SEGMENT + length));
    }
    assert!(checked >= 5, "only {checked} segments were begun after a sync");
}

#[test]
fn a_trace_shows_a_sync_between_a_write_and_its_acknowledgement() {
    let Some(strace) = or_skip(program("strace"), "strace is not installed") else { return };
    let project = acknowledged::project();
    let server = project.serve(&[]);
    // Each call is printed when it returns, with the path of its file.
    let options = "-f -z -y -s 2000000 -e trace=write,writev,sendto,fdatasync -o trace -p".split(' ');
    let mut tracer = Process::spawn(project.program(strace).args(options).arg(server.id().to_string()));
    tracer.wait_for("attached");
    let sizes = [100, 5000, 200_000, 1_000_000];
    for size in sizes {
        let input = format!(r#""{}end-of-{size}""#, "x".repeat(size));
        server.api.post("/v1/workflows/relay/instances", input).json(201);
    }
    drop(server);
    tracer.finish();

    let trace = std::fs::read_to_string(project.join("trace")).unwrap();
    let mut before_each_reply = trace.split("HTTP/1.1 201");
    for size in sizes {
        let mut on_journal = before_each_reply.next().unwrap().lines().filter(|call| call.contains(JOURNAL));
        assert!(on_journal.any(|call| call.contains(&format!("end-of-{size}"))), "{size} bytes were not written");
        assert!(on_journal.any(|call| call.contains("fdatasync(")), "{size} bytes were not synced");
    }
}
