//! What a sled store does on opening, when its files are not as it left them.

use std::fs;

use windlass_test_support::{Folder, Process, Signal};

use super::acknowledged::{self, Clients, Step};
use super::syncs::{JOURNAL, PAGES, Syncs};

/// Runs a host that acknowledges some starts, and ends it with `signal`.
fn add_some(project: &Folder, clients: &Clients, signal: Signal) {
    let mut server = project.serve(&[]);
    (0..5).for_each(|_| clients.add(&server.api, 20_000, Step::Start).unwrap());
    server.signal(signal);
    server.finish();
}

#[test]
fn a_read_that_fails_in_opening_loses_nothing() {
    let Some(syncs) = Syncs::new() else { return };
    let (project, clients) = (acknowledged::project(), Clients::default());
    for (files, signal) in [(PAGES, Signal::TERM), (JOURNAL, Signal::KILL)] {
        add_some(&project, &clients, signal);
        syncs.fail_reads(files);
        let refused = Process::spawn(syncs.govern(&mut project.command(&["list"]))).finish();
        assert_eq!(clients.check(&project.serve(&[]).api), Ok(()));
        let cause = format!("cannot read its file `{}", &files[1..]);
        assert!(refused.stderr.contains(&cause) && refused.stderr.contains("Input/output error"), "{refused:?}");
    }
}

#[test]
fn a_snapshot_that_a_crash_cut_short_is_ignored() {
    let (project, clients) = (acknowledged::project(), Clients::default());
    add_some(&project, &clients, Signal::TERM);
    project.write(".windlass/sled/snap.0000000000FFFFFF.generating", "");
    assert_eq!(clients.check_and_finish(&project.serve(&[]).api), Ok(()));
}

#[test]
fn pages_that_have_gone_back_in_time_are_refused() {
    let (project, clients) = (acknowledged::project(), Clients::default());
    let (pages, earlier) = (project.join(".windlass/sled"), project.join("earlier"));
    add_some(&project, &clients, Signal::TERM);
    assert!(project.program("cp").arg("-r").args([&pages, &earlier]).status().unwrap().success());
    add_some(&project, &clients, Signal::TERM);
    fs::remove_dir_all(&pages).unwrap();
    fs::rename(earlier, pages).unwrap();
    let refused = project.run(&["list"]);
    assert!(refused.status == Some(2) && refused.stderr.contains("it is damaged"), "{refused:?}");
}
