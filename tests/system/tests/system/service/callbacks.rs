//! Callback links.

use std::sync::Barrier;

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Mock, Reply, Server, eventually};

use super::problem;
use crate::both_stores::on_both_stores;
use crate::observing::{Observing, assert_mentions};

pub const FORM: &str = "application/x-www-form-urlencoded";

/// Makes a link of its input, mails it, and waits for it.
fn tasks(mail: &Mock) -> String {
    format!(
        "  - link: {{call: callback, with: '${{ . + {{type: \"decided\"}} }}'}}
  - mail: {{call: http, with: {{method: post, endpoint: '{}', body: '${{ . }}'}}}}
  - answer: {{listen: {{to: {{one: {{with: {{type: decided}}}}}}}}, output: {{as: '.[0]'}}}}",
        mail.url
    )
}

pub fn mail_service() -> Mock {
    Mock::start(|_| Reply::json(200, json!({})))
}

/// Starts an instance, and returns the path of the link that it mails.
fn mailed_link(server: &Server, mail: &Mock, id: &str, link: Value) -> String {
    server.api.post(&format!("/v1/workflows/w/instances?id={id}"), link).json(201);
    server.api.until_status(id, "waiting");
    let mailed: Value = serde_json::from_str(&mail.received().pop().unwrap().body).unwrap();
    mailed["url"].as_str().unwrap().strip_prefix(&server.api.url).unwrap().into()
}

#[test]
fn a_get_shows_the_choices_as_text_and_only_the_form_delivers() {
    let mail = mail_service();
    let folder = Folder::new();
    let server = folder.workflow("w", &tasks(&mail)).serve(&[]);
    let link = mailed_link(&server, &mail, "a", json!({"title": "<script>Pay?", "choices": ["yes & \"go\"", "<no>"]}));
    let browser = Api::new(&server.api.url, "");
    let page = browser.get(&format!("{link}?utm_source=mail"));
    assert_eq!(page.status, 200);
    assert_mentions(&page.text, &["&lt;script&gt;Pay?", "value=\"yes &amp; &quot;go&quot;\"", ">&lt;no&gt;</button>"]);
    assert!(!page.text.contains("<script"));
    assert_eq!([&page.headers["referrer-policy"], &page.headers["cache-control"]], ["no-referrer", "no-store"]);
    assert_mentions(page.headers["content-security-policy"].to_str().unwrap(), &["default-src 'none'"]);

    let secret = link.rsplit('/').next().unwrap();
    for route in ["/v1/instances/a", "/v1/instances/a/history?full=true", "/v1/instances/a/inbox"] {
        assert!(!server.api.get(route).text.contains(secret), "{route}");
    }

    let form = browser.with("content-type", FORM);
    assert_eq!(form.post(&link, "choice=maybe").status, 400);
    let thanks = form.post(&link, "choice=yes+%26+%22go%22");
    assert_eq!(thanks.status, 200);
    assert_mentions(thanks.text, &["Thank you"]);
    assert_eq!(server.api.until_status("a", "completed")["output"], json!({"choice": "yes & \"go\""}));
    for gone in [browser.get(&link), form.post(&link, "choice=%3Cno%3E")] {
        assert_eq!(gone.status, 410);
        assert_mentions(gone.text, &["<h1", "no longer works"]);
    }
}

#[test]
fn of_many_posts_to_several_hosts_one_delivers() {
    on_both_stores(|project| {
        let mail = mail_service();
        let mut server = project.workflow("w", &tasks(&mail)).serve(&[]);
        let link = mailed_link(&server, &mail, "a", json!({"data": {"order": 7}}));
        server.kill();

        let first = project.serve(&[]);
        let second = project.another_host();
        let urls = [&first.api.url, &second.as_ref().unwrap_or(&first).api.url];
        let together = Barrier::new(8);
        let race = |racer: usize| {
            // As `curl -d` sends it.
            let machine = Api::new(urls[racer % 2], "").with("content-type", FORM);
            together.wait();
            machine.post(&link, json!({"racer": racer, "order": 8})).status
        };
        let mut statuses: Vec<_> = std::thread::scope(|scope| {
            let racers: Vec<_> = (0..8).map(|racer| scope.spawn(move || race(racer))).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        let winner = statuses.iter().position(|status| *status == 202).unwrap();
        statuses.remove(winner);
        assert_eq!(statuses, [410; 7]);
        assert_eq!(first.api.until_status("a", "completed")["output"], json!({"racer": winner, "order": 7}));
    });
}

#[test]
fn a_link_that_is_wrong_has_expired_or_whose_wait_is_over_delivers_nothing() {
    let mail = mail_service();
    let folder = Folder::new();
    let server = folder.workflow("w", &tasks(&mail)).serve(&[]);
    let stranger = Api::new(&server.api.url, "");
    let brief = mailed_link(&server, &mail, "brief", json!({"expires": {"milliseconds": 200}}));
    eventually("the link expires", || (stranger.get(&brief).status == 410).then_some(()));
    problem(stranger.post(&brief, "{}"), 410);

    let link = mailed_link(&server, &mail, "a", json!({}));
    let (address, secret) = link.rsplit_once('/').unwrap();
    let other_address = brief.rsplit_once('/').unwrap().0;
    for wrong in [format!("{address}/wlcb_{:032}", 0), format!("{other_address}/{secret}"), "/callbacks/a/b".into()] {
        assert_eq!(stranger.get(&wrong).status, 404);
        problem(stranger.post(&wrong, "{}"), 404);
    }
    problem(stranger.post(&link, "{"), 400);

    server.api.post("/v1/instances/a/cancel", "").json(202);
    server.api.until_status("a", "cancelled");
    assert_eq!(stranger.get(&link).status, 410);
    problem(stranger.post(&link, "{}"), 410);
    assert_eq!(server.api.get("/v1/instances/brief").json(200)["status"], "waiting");
}
