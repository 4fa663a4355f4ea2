//! Nothing secret is printed, and nothing is written where it was not asked for.

use std::os::unix::fs::PermissionsExt;

use windlass_test_support::{Api, Folder, Mock, Process, Reply, Server, Signal, guest};

use crate::both_stores::on_both_stores;
use crate::observing::{Observing, tree};

#[test]
fn the_most_detailed_log_has_no_token_or_secret() {
    on_both_stores(|project| {
        let mock = Mock::start(|request| Reply::text(403, request.header("authorization")));
        let secret = format!("env = 'KEY'\norigins = ['{}']\nheader = 'Authorization: Bearer {{}}'", mock.url);
        project.settings(&format!("[tenants.acme]\ntoken = 'hush-tenant'\n[secrets.key]\n{secret}"));
        let call = format!("call: http, with: {{method: get, endpoint: '{}'}}", mock.url);
        project.workflow("w", &format!("  - it: {{{call}}}\nuse: {{secrets: [key]}}"));
        let logging = |arguments: &[&str]| {
            let mut command = project.command(arguments);
            command.env("WINDLASS_LOG", "trace").env("KEY", "hush-secret").env("PGPASSWORD", "hush-password");
            command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &mock.url).env("OTEL_EXPORTER_OTLP_HEADERS", "key=hush-otlp");
            command
        };
        let mut server = Server::start(&mut logging(&["serve"]));
        let url = server.api.url.clone();
        server.api.post("/v1/workflows/w/instances?wait=2m", "").json(201);
        assert_eq!(mock.received()[0].header("authorization"), "Bearer hush-secret");
        assert_eq!(Api::new(&url, "hush-wrong").get("/v1/access").status, 401);
        let client =
            Process::spawn(logging(&["console", "--server", &url]).env("WINDLASS_TOKEN", "hush-tenant")).finish();
        let (_, code) = client.stdout.trim().split_once("#code=").unwrap();
        let session = Api::new(&url, code).post("/v1/sign-in", "").json(201);
        let token = session["token"].as_str().unwrap();
        Api::new(&url, token).post("/v1/sign-out", "").json(200);
        server.signal(Signal::TERM);

        let served = server.finish();
        let printed = [served.stdout, served.stderr, client.stderr].concat();
        for secret in ["hush-", Server::TOKEN, code, token] {
            assert!(!printed.contains(secret), "{secret} is in:\n{printed}");
        }
    });
}

#[test]
fn a_token_in_a_servers_address_is_refused_and_not_repeated() {
    let folder = Folder::new();
    let mock = Mock::start(|_| Reply::text(404, ""));
    let address = mock.url.trim_start_matches("http://");
    for url in [format!("hush@{address}"), format!("{address}/?token=hush"), format!("{address}/console/#code=hush")] {
        let refused = folder.run(&["list", "--server", &format!("http://{url}")]);
        assert!(refused.status == Some(2) && !refused.stderr.contains("hush"), "{refused:?}");
    }
    assert_eq!(mock.count(), 0);
}

#[test]
fn a_secret_in_the_wrong_place_in_the_settings_is_not_repeated() {
    for settings in ["secrets.key = 'hush'", "tenants.acme = 'hush'", "databases = 'postgres://app:hush@db/app'"] {
        let refused = Folder::new().write("windlass.toml", settings).run(&["check"]);
        assert!(refused.stderr.contains("windlass.toml:1:") && !refused.stderr.contains("hush"), "{refused:?}");
    }
}

#[test]
fn a_store_in_a_folder_that_all_can_read_keeps_its_data_private() {
    let folder = Folder::new();
    std::fs::create_dir(folder.join("data")).unwrap();
    folder.workflow("w", "  - it: {set: {}}").succeed(&["run", "w.yaml", "--store", "data"]);
    let mode = |path: &str| folder.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["data/sled", "data/journal"].map(mode), [0o700; 2]);
}

/// Runs a command in a project that names its compile cache, and asserts that the default one stays unused.
fn assert_uses_the_projects_cache(arguments: &[&str]) {
    let folder = Folder::new();
    folder.copy("typed.wasm", guest("typed")).workflow("w", "  - it: {call: typed.answer}");
    folder.write("w.test.yaml", "workflow: w.yaml\ntests: [{name: it, expect: {output: 42}}]");
    folder.write("windlass.toml", "sandbox.cache = 'chosen'");
    let finished = Process::spawn(folder.command(arguments).env("WINDLASS_CACHE", "default")).finish();
    assert_eq!(finished.status, Some(0), "{finished:?}");
    assert_eq!(["chosen", "default"].map(|cache| tree(&folder.join(cache)).len()), [1, 0], "{arguments:?}");
}

#[test]
fn compiled_code_goes_only_where_the_project_says() {
    let commands = [&["check"][..], &["inspect", "typed.wasm"], &["test"], &["deploy"], &["run", "w.yaml"]];
    commands.into_iter().for_each(assert_uses_the_projects_cache);
}
