//! Links to the console, and the sessions that they begin.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windlass_test_support::{
    Answer, Api, Folder, Postgres, Process, Proxy, Server, Signal, Verdict, binary, or_skip, program,
};

use super::monitoring::follow;
use super::problem;
use super::tenants::Tenants;
use crate::both_stores::on_both_stores;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, time, tree};

/// The server's address and the code.
#[track_caller]
fn parts(link: &str) -> (String, String) {
    let (url, code) = link.trim().split_once("/console/#code=").unwrap_or_else(|| panic!("{link:?} is no link"));
    (url.into(), code.into())
}

#[track_caller]
fn link(folder: &Folder, options: &[&str]) -> (String, String) {
    parts(&folder.succeed(&[&["console"], options].concat()).stdout)
}

fn redeem(url: &str, code: &str) -> Answer {
    Api::new(url, code).post("/v1/sign-in", "")
}

#[track_caller]
fn session(url: &str, code: &str) -> String {
    redeem(url, code).json(201)["token"].as_str().unwrap().into()
}

fn access(url: &str, token: &str) -> Answer {
    Api::new(url, token).get("/v1/access")
}

#[test]
fn serve_prints_no_link_into_a_log() {
    let folder = Folder::new();
    let mut server = folder.serve(&[]);
    let line = server.wait_for("console  ");
    assert_eq!(line, format!("{}/console/ (`windlass console` prints a link that signs in)", server.api.url));
    server.signal(Signal::TERM);
    let printed = server.finish();
    assert!(printed.stdout.is_empty() && !printed.stderr.contains('#'), "{printed:?}");
}

#[test]
fn serve_prints_a_link_to_a_terminal() {
    let Some(script) = or_skip(program("script"), "`script` is not installed") else { return };
    let folder = Folder::new();
    let mut command = folder.program("sh");
    command.args(["-c", r#"exec "$SCRIPT" -qec 'exec "$BINARY" serve --listen 0' /dev/null >&2"#]);
    let mut terminal = Process::spawn(command.env("SCRIPT", script).env("BINARY", binary()).env("SHELL", "/bin/sh"));
    let (url, code) = parts(&terminal.wait_for("console  "));
    assert_eq!(access(&url, &session(&url, &code)).json(200)["operator"], true);
    terminal.signal(Signal::TERM);
    terminal.finish();
}

#[test]
fn a_link_signs_in_once_over_all_hosts() {
    on_both_stores(|project| {
        let first = project.serve(&[]);
        let second = project.another_host();
        let urls = [&first.api.url, &second.as_ref().unwrap_or(&first).api.url];
        let (url, code) = link(project, &[]);
        assert!(urls.contains(&&url), "{url}");
        problem(access(&url, &code), 401);

        let together = Barrier::new(12);
        let race = |url: &str| {
            together.wait();
            redeem(url, &code)
        };
        let mut answers: Vec<_> = std::thread::scope(|scope| {
            let racers: Vec<_> = urls.iter().cycle().take(12).map(|url| scope.spawn(|| race(url))).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        answers.sort_by_key(|answer| answer.status);
        let won = answers.remove(0);
        assert_eq!(won.headers["cache-control"], "no-store");
        let token = won.json(201)["token"].as_str().unwrap().to_owned();
        for lost in answers {
            assert_mentions(problem(lost, 401), &["has been used", "windlass console"]);
        }
        for url in urls {
            assert_eq!(access(url, &token).json(200)["operator"], true);
            problem(redeem(url, &token), 401);
        }
    });
}

#[test]
fn a_session_outlasts_a_restart_and_ends_everywhere_at_sign_out() {
    on_both_stores(|project| {
        let mut server = project.serve(&[]);
        let [token, bystander] = [(); 2].map(|()| session(&server.api.url, &link(project, &[]).1));
        let (_, unused) = link(project, &[]);
        server.kill();

        let first = project.serve(&[]);
        let second = project.another_host();
        let other = &second.as_ref().unwrap_or(&first).api.url;
        session(other, &unused);
        access(other, &token).json(200);
        let mut stream = follow(&Api::new(other, &token), "");
        assert_eq!(Api::new(&first.api.url, &token).post("/v1/sign-out", "").json(200), json!({"ended": true}));
        for url in [other, &first.api.url] {
            problem(access(url, &token), 401);
            access(url, &bystander).json(200);
        }
        assert_eq!(stream.next(), None);

        assert_eq!(first.api.post("/v1/sign-out", "").json(200), json!({"ended": false}));
        first.api.get("/v1/access").json(200);
    });
}

#[test]
fn a_link_can_be_made_before_any_host_runs() {
    on_both_stores(|project| {
        project.workflow("w", AWAIT_GO).succeed(&["deploy"]);
        let printed = project.succeed(&["console"]);
        assert_mentions(printed.stderr, &["no `windlass serve` is running", "--url"]);
        let (url, code) = parts(&printed.stdout);
        assert_eq!(url, "http://127.0.0.1:7878");

        let made = project.ask(&["console", "--url", "https://flows.example/admin/"]);
        let (url, other_code) = parts(made["link"].as_str().unwrap());
        assert_eq!((&*url, &made["tenant"]), ("https://flows.example/admin", &Value::Null));
        assert!(time(&made["expiresAt"]) <= chrono::Utc::now() + chrono::TimeDelta::minutes(15));

        let server = project.serve(&[]);
        session(&server.api.url, &code);
        session(&server.api.url, &other_code);
    });
}

#[test]
fn a_tenants_link_opens_only_that_tenant() {
    let Tenants { server, acme, folder, .. } = Tenants::serve("", "");
    let url = &server.api.url;
    let own = link(&folder, &["--server", url, "--token", "token-of-acme"]);
    let given = link(&folder, &["--tenant", "acme"]);
    for (address, code) in [own, given] {
        let signed_in = Api::new(&address, &session(url, &code));
        let opened = signed_in.get("/v1/access").json(200);
        assert_eq!((&opened["operator"], &opened["tenants"]), (&json!(false), &json!(["acme"])));
        problem(signed_in.get("/v1/export"), 403);
        problem(signed_in.with("windlass-tenant", "bolt").get("/v1/instances"), 403);
    }
    assert_eq!(acme.post("/v1/sign-in-links", "").json(201)["url"], Value::Null);
    let refused = folder.run(&["console", "--server", url, "--token", "token-of-acme", "--tenant", "bolt"]);
    assert_eq!((refused.status, &*refused.stdout), (Some(2), ""));
    problem(server.api.with("windlass-tenant", "no such name").post("/v1/sign-in-links", ""), 400);
}

#[test]
fn a_session_cannot_prolong_itself() {
    let folder = Folder::new();
    let server = folder.serve(&[]);
    let (url, code) = link(&folder, &["--server", &server.api.url, "--token", Server::TOKEN]);
    problem(Api::new(&url, &session(&url, &code)).post("/v1/sign-in-links", ""), 403);
}

#[test]
fn guesses_share_their_reads_of_the_store() {
    let Some(postgres) = Postgres::start() else { return };
    let proxy = Proxy::to(postgres.port);
    let folder = Folder::new();
    let server = folder.serve(&["--store", &postgres.url_by(proxy.port)]);
    let url = &server.api.url;
    let reads = Arc::<AtomicU32>::default();
    let counted = reads.clone();
    proxy.rule(move |is_from_client, piece| {
        let is_read = is_from_client && String::from_utf8_lossy(piece).contains("access/tokens");
        counted.fetch_add(is_read.into(), SeqCst);
        Verdict::Pass
    });
    problem(access(url, "not-of-the-stored-sort"), 401);
    assert_eq!(reads.load(SeqCst), 0);

    let guess = || {
        for number in 0..10 {
            problem(access(url, &format!("wl_{number:064}")), 401);
            problem(redeem(url, &format!("wl_{number:064}")), 401);
        }
    };
    let began = Instant::now();
    std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(guess))));
    // A bound on the rate, which a slow machine only makes easier to keep.
    let reads = reads.load(SeqCst);
    assert!(reads > 0 && Duration::from_millis(50) * (reads - 1) <= began.elapsed(), "{reads} reads");
}

#[test]
fn no_file_holds_a_code_or_token_and_an_export_carries_none() {
    on_both_stores(|project| {
        let server = project.workflow("w", AWAIT_GO).serve(&[]);
        let token = session(&server.api.url, &link(project, &[]).1);
        let (_, code) = link(project, &[]);
        project.succeed(&["export", "backup"]);
        for file in tree(project.path()).into_iter().filter(|path| path.is_file()) {
            let content = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            assert!(!content.contains(&token) && !content.contains(&code), "{file:?}");
        }

        project.succeed(&["import", "backup", "--store", "copy"]);
        let copy = project.serve(&["--store", "copy"]);
        problem(access(&copy.api.url, &token), 401);
        problem(redeem(&copy.api.url, &code), 401);
    });
}
