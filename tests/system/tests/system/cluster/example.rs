//! `examples/cluster` does what it says.

use std::os::unix::fs::PermissionsExt;

use windlass_test_support::{Folder, Postgres, Process, binary, root};

#[test]
fn the_example_shows_a_takeover_and_cleans_up() {
    let Some(postgres) = Postgres::start() else { return };
    let initdb = std::path::PathBuf::from(postgres.tool("initdb").get_program());
    drop(postgres);
    let scratch = Folder::new();
    // As root, the script runs PostgreSQL as another user.
    std::fs::set_permissions(scratch.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let mut script = scratch.program(root().join("examples/cluster/run.sh"));
    script.env("WINDLASS", binary()).env("POSTGRES_BIN", initdb.parent().unwrap()).env("TMPDIR", scratch.path());
    let ran = Process::spawn(&mut script).finish();
    assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);

    let (before, after) = ran.stdout.split_once("kill -9").unwrap();
    let owned_by =
        |text: &str, host: &str| text.lines().filter(|line| line.contains("meter-") && line.contains(host)).count();
    assert_eq!(
        [owned_by(before, "host-1"), owned_by(after, "host-1"), owned_by(after, "host-")],
        [2, 0, 6],
        "{}",
        ran.stdout
    );
    assert!(after.contains("All 6 instances have completed"), "{after}");
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}
