//! How the service starts and stops.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use windlass_test_support::{Api, Folder, Signal};

use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, assert_mentions};

#[test]
fn the_token_is_generated_once_and_only_its_owner_can_read_it() {
    let folder = Folder::new();
    folder.workflow("w", AWAIT_GO);
    let tokens = [(); 2].map(|()| {
        let mut server = folder.spawn(&["serve", "--listen", "0"]);
        let url = server.wait_for("listening on ");
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        assert_eq!(server.wait_for("token    "), "in .windlass/token");
        let token = fs::read_to_string(folder.join(".windlass/token")).unwrap().trim().to_owned();
        assert_eq!([&*token, ""].map(|token| Api::new(&url, token).get("/v1/workflows").status), [200, 401]);
        server.wait_for("console  ");
        assert!(token.len() >= 32 && !server.stderr().contains(&token));
        token
    });
    assert_eq!(tokens[0], tokens[1]);
    let mode = |path: &str| folder.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".windlass/token", ".windlass/run"].map(mode), [0o600, 0o700]);
}

#[test]
fn a_port_in_use_is_refused_before_a_store_is_made() {
    let (folder, taken) = (Folder::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let refused = folder.workflow("w", AWAIT_GO).run(&["serve", "--listen", &address]);
    assert_eq!((refused.status, folder.join(".windlass").exists()), (Some(2), false));
    assert_mentions(refused.stderr, &[&format!("cannot listen on {address}"), "--listen"]);
}

#[test]
fn sigterm_answers_those_who_wait_and_keeps_the_result_of_the_call_under_way() {
    let (folder, mock) = (Folder::new(), Holding::start());
    folder
        .workflow("w", &format!("  - slow: {{{}}}", mock.call("/held")))
        .write("windlass.toml", "shutdown-grace = '2m'");
    let mut server = folder.serve(&[]);
    let api = server.api.clone();
    let waiter = std::thread::spawn(move || api.post("/v1/workflows/w/instances?id=a&wait=5m", "").json(201));
    mock.until_held(1);
    server.signal(Signal::TERM);
    assert_eq!(waiter.join().unwrap()["status"], "running");
    assert!(!server.has_exited());
    mock.release();
    assert_eq!(server.finish().status, Some(0));

    assert!(folder.ask(&["show", "a"])["ownerId"].is_null());
    folder.succeed(&["run", "w.yaml", "--id", "a"]);
    assert_eq!(mock.count(), 1);
}

#[test]
fn a_second_signal_ends_it_at_once() {
    let (folder, mock) = (Folder::new(), Holding::start());
    folder.workflow("w", &format!("  - slow: {{{}}}", mock.call("/held")));
    let mut server = folder.write("windlass.toml", "shutdown-grace = '1h'\nhttp.timeout = '1h'").serve(&[]);
    folder.succeed(&["start", "w"]);
    mock.until_held(1);
    server.signal(Signal::TERM);
    server.wait_for("shutting down");
    server.signal(Signal::INT);
    assert_eq!(server.finish().status, Some(130));
}
