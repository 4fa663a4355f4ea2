//! SQLite files that are only to be read.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

use serde_json::json;
use windlass_test_support::{Server, binary, guest};

use super::{Database, Host, assert_says, insert, project, query};

const NOBODY: u32 = 65534;

fn database_with_one_item(journal_mode: &str) -> (Database, std::path::PathBuf) {
    let database = Database::sqlite();
    database.sql(&format!("PRAGMA journal_mode = {journal_mode}"));
    database.sql("CREATE TABLE items AS SELECT 1 AS n");
    let file = database.url()["sqlite:".len()..].into();
    (database, file)
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

#[track_caller]
fn assert_only_reads(host: &Host) {
    assert_eq!(host.results(&[query("SELECT n FROM items")]), json!([[{"n": 1}]]));
    let problem = host.problem(&[insert(2)]);
    assert_says(&problem["detail"], "readonly");
    assert_eq!(problem["permanent"], true);
}

/// Root may write to any file, so a test that root runs gives the host to another user.
fn unprivileged_host(url: &str) -> Host {
    let folder = project(url, "");
    if folder.path().metadata().unwrap().uid() != 0 {
        return Host::start(folder);
    }
    let settings = fs::read_to_string(folder.join("windlass.toml")).unwrap();
    folder.write("windlass.toml", settings.replace(guest("probe").to_str().unwrap(), "probe.wasm"));
    folder.copy("probe.wasm", guest("probe")).install("windlass", binary());
    set_mode(folder.path(), 0o777);
    let mut serve = folder.program(folder.join("windlass"));
    serve.arg("serve").uid(NOBODY).gid(NOBODY).env("WINDLASS_CACHE", folder.join("cache"));
    Host { server: Server::start(&mut serve), folder }
}

#[test]
fn a_file_without_the_right_to_write_can_be_read() {
    for (journal_mode, file_mode) in [("DELETE", 0o444), ("WAL", 0o444), ("DELETE", 0o666)] {
        let (database, file) = database_with_one_item(journal_mode);
        set_mode(&file, file_mode);
        set_mode(file.parent().unwrap(), 0o555);
        assert_only_reads(&unprivileged_host(&database.url()));
        set_mode(file.parent().unwrap(), 0o755);
    }
}

#[test]
fn the_options_of_a_url_are_no_part_of_the_files_name() {
    let (database, file) = database_with_one_item("DELETE");
    let before = fs::read(&file).unwrap();
    for options in ["mode=ro", "immutable=1", "mode=ro&mode=rwc"] {
        assert_only_reads(&Host::start(project(&format!("{}?{options}", database.url()), "")));
    }
    assert_eq!(fs::read(&file).unwrap(), before);
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);

    Host::start(project(&format!("{}?mode=rwc", database.url()), "")).results(&[insert(2)]);
    assert_eq!(database.items(), "1 2");
    let host = Host::start(project("sqlite:missing.db?mode=rw", ""));
    assert_says(&host.problem(&[query("SELECT 1")])["detail"], "cannot open");
    assert!(!host.folder.join("missing.db").exists());
}

#[test]
fn an_option_that_is_not_supported_is_named() {
    for (url, cause) in [("sqlite:a.db?nolock=1", "`nolock`"), ("sqlite://:memory:", "needs a file")] {
        let folder = project(url, "");
        let checked = folder.run(&["check"]);
        assert!(checked.status == Some(2) && checked.stderr.contains(cause), "{checked:?}");
    }
}
