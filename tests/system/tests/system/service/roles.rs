//! Tokens with roles.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Postgres, Proxy, Verdict, eventually};

use super::monitoring::follow;
use super::openapi::operations;
use super::tenants::Tenants;
use super::{bundle, go, problem};
use crate::both_stores::on_both_stores;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column, items, time, tree};

/// Who gets in: `r`ead, `s`tart, start for `n`amed workflows, `o`perate, `d`eploy, the `t`enant's own token, and
/// a `w`orker. The operator always does.
const ROUTES: &str = "
    GET    /v1/workflows                     r..odt
    GET    /v1/workflows/{name}              r..odt
    DELETE /v1/workflows/{name}              ....dt
    POST   /v1/workflows/{name}/instances    .snodt
    POST   /v1/workflows/{name}/events       .snodt
    GET    /v1/components                    r..odt
    GET    /v1/plugins                       r..odt
    PUT    /v1/plugins/{name}                ....dt
    DELETE /v1/plugins/{name}                ....dt
    POST   /v1/inspect                       ....dt
    GET    /v1/usage                         r..odt
    GET    /v1/tenants                       ......
    GET    /v1/tenants/{name}                ......
    POST   /v1/tenants/{name}                ......
    PUT    /v1/tenants/{name}                ......
    DELETE /v1/tenants/{name}                ......
    GET    /v1/tenants/{name}/usage          ......
    GET    /v1/instances/{id}/stream         rsnodt
    GET    /v1/deployments                   r..odt
    POST   /v1/deployments                   ....dt
    POST   /v1/rollback                      ....dt
    GET    /v1/schedules                     r..odt
    GET    /v1/instances                     r..odt
    GET    /v1/instances/{id}                rsnodt
    DELETE /v1/instances/{id}                ...odt
    GET    /v1/instances/{id}/history        r..odt
    GET    /v1/instances/{id}/definition     r..odt
    GET    /v1/instances/{id}/inbox          r..odt
    GET    /v1/instances/{id}/queries/{name} rsnodt
    POST   /v1/instances/{id}/requests       .snodt
    POST   /v1/instances/{id}/rerun          ...odt
    POST   /v1/instances/{id}/events         .snodt
    POST   /v1/instances/{id}/{action}       ...odt
    POST   /v1/actions/{action}              ...odt
    GET    /v1/counts                        r..odt
    POST   /v1/events                        .s.odt
    GET    /v1/lifecycle                     r..odt
    POST   /v1/workers/{id}                  .....tw
    POST   /v1/workers/{id}/reports          .....tw
    GET    /v1/access                        rsnodt
    GET    /v1/tokens                        .....t
    POST   /v1/tokens                        .....t
    DELETE /v1/tokens/{id}                   .....t
    POST   /v1/sign-in-links                 rsnodt
    POST   /v1/sign-out                      rsnodt
    GET    /v1/hosts                         ......
    GET    /v1/load                          ......
    POST   /v1/compact                       ......
    GET    /v1/export                        ......
    GET    /v1/openapi.json                  r..odt
    GET    /metrics                          ......";

#[track_caller]
fn create(admin: &Api, order: Value) -> String {
    admin.post("/v1/tokens", order).json(201)["token"].as_str().unwrap().into()
}

#[track_caller]
fn holder(admin: &Api, order: Value) -> Api {
    Api::new(&admin.url, &create(admin, order))
}

#[track_caller]
fn code_from(api: &Api) -> Api {
    Api::new(&api.url, api.post("/v1/sign-in-links", "").json(201)["code"].as_str().unwrap())
}

#[track_caller]
fn session_from(api: &Api) -> Api {
    Api::new(&api.url, code_from(api).post("/v1/sign-in", "").json(201)["token"].as_str().unwrap())
}

fn until_refused(api: &Api) {
    eventually("the token is refused", || (api.get("/v1/access").status == 401).then_some(()));
}

#[test]
fn every_route_against_every_role() {
    let Tenants { server, acme, folder: _folder, .. } = Tenants::serve("", "");
    let rows: Vec<Vec<_>> = ROUTES.trim().lines().map(|line| line.split_whitespace().collect()).collect();
    let tabled: BTreeSet<_> = rows.iter().map(|row| (row[0].to_owned(), row[1].to_owned())).collect();
    let guarded = operations(&acme).into_iter().filter(|(_, path)| path != "/v1/sign-in");
    assert_eq!(tabled, guarded.filter(|(_, path)| path.starts_with("/v1/") || path == "/metrics").collect());

    acme.post("/v1/deployments", bundle(&[("w", AWAIT_GO)])).json(201);
    acme.post("/v1/workflows/w/instances?id=a", "").json(201);
    let with_role = |role| holder(&acme, json!({"role": role}));
    let callers = [
        ('r', with_role("read")),
        ('s', with_role("start")),
        ('n', holder(&acme, json!({"role": "start", "workflows": ["w"]}))),
        ('o', with_role("operate")),
        ('d', with_role("deploy")),
        ('w', holder(&acme, json!({"role": "worker", "activities": ["a"]}))),
        ('t', acme.clone()),
        ('*', server.api.with("windlass-tenant", "acme")),
    ];
    for row in &rows {
        let [method, path, admitted] = row[..] else { panic!("{row:?}") };
        // The unknown parameter ends the stream, and keeps those who get in from changing what others find.
        let route = path.replace("{name}", "w").replace("{id}", "a").replace("{action}", "terminate") + "?probe=1";
        for (letter, caller) in &callers {
            let status = caller.try_send(method, &route, "").unwrap().status;
            let is_admitted = *letter == '*' || admitted.contains(*letter);
            let expected: &[u16] = if is_admitted { &[200, 400, 404] } else { &[403] };
            assert!(expected.contains(&status), "{method} {path} gives {letter} {status}");
        }
    }
}

#[test]
fn a_token_for_named_workflows_touches_no_other() {
    let folder = Folder::new();
    let server = folder.workflow("mine", AWAIT_GO).workflow("secret", AWAIT_GO).serve(&[]);
    for id in ["live", "ended"] {
        server.api.post(&format!("/v1/workflows/secret/instances?id={id}"), "").json(201);
    }
    server.api.post("/v1/instances/ended/events", go("e", 0)).json(202);
    server.api.until_status("ended", "completed");

    let app = holder(&server.api, json!({"role": "start", "workflows": ["test.mine", "later"]}));
    for (method, route) in [
        ("POST", "/v1/workflows/secret/instances"),
        ("POST", "/v1/workflows/test.secret@1.0.0/instances"),
        ("POST", "/v1/workflows/secrte/instances"),
        ("POST", "/v1/workflows/secret/events?id=new"),
        ("POST", "/v1/workflows/mine/instances?id=live"),
        ("POST", "/v1/workflows/mine/instances?id=ended&reuse=ended"),
        ("POST", "/v1/workflows/mine/events?id=ended"),
        ("POST", "/v1/instances/live/events"),
        ("POST", "/v1/instances/live/requests"),
        ("GET", "/v1/instances/live"),
        ("GET", "/v1/instances/live/queries/state"),
    ] {
        let detail = problem(app.try_send(method, route, go("x", 1).to_string()).unwrap(), 403);
        assert_eq!(detail, "this token is only for `test.mine` and `later`", "{route}");
    }
    assert!(!problem(app.post("/v1/workflows/later/instances", ""), 404).contains("secret"));
    assert_eq!(items(&server.api.get("/v1/instances").json(200)["instances"]).len(), 2);

    app.post("/v1/workflows/mine@1.0.0/instances?id=own", "").json(201);
    app.post("/v1/instances/own/events", go("e", 7)).json(202);
    assert_eq!(app.get("/v1/instances/own?wait=2m").json(200)["output"], 7);
    assert_eq!(app.post("/v1/workflows/mine/events?id=other", go("e", 8)).json(202)["started"], true);
}

#[test]
fn a_token_holds_on_every_host_until_it_is_revoked_and_its_sessions_end_with_it() {
    on_both_stores(|project| {
        let mut server = project.serve(&[]);
        let [token, bystander] = ["ci", "other"].map(|name| create(&server.api, json!({"role": "read", "name": name})));
        server.kill();
        for file in tree(project.path()).into_iter().filter(|path| path.is_file()) {
            assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(&token), "{file:?}");
        }

        let first = project.serve(&[]);
        let second = project.another_host();
        let elsewhere = Api::new(&second.as_ref().unwrap_or(&first).api.url, &token);
        let session = session_from(&elsewhere);
        let unused = code_from(&elsewhere);
        for api in [&elsewhere, &session] {
            let access = api.get("/v1/access").json(200);
            assert_eq!([&access["role"], &access["name"]], ["read", "ci"]);
            assert_eq!(access["operator"], false);
            problem(api.post("/v1/actions/purge?all=true", ""), 403);
        }
        let mut stream = follow(&elsewhere, "");

        assert_eq!(first.api.try_send("DELETE", "/v1/tokens/ci", "").unwrap().json(200)["name"], "ci");
        problem(Api::new(&first.api.url, &token).get("/v1/access"), 401);
        problem(session.get("/v1/access"), 401);
        problem(unused.post("/v1/sign-in", ""), 401);
        until_refused(&elsewhere);
        assert_eq!(stream.next(), None);
        Api::new(&elsewhere.url, &bystander).get("/v1/counts").json(200);
    });
}

#[test]
fn a_token_expires_and_no_session_outlives_it() {
    let folder = Folder::new();
    let server = folder.serve(&[]);
    let made = server.api.post("/v1/tokens", json!({"role": "read", "expires": "1h"})).json(201);
    let code = code_from(&Api::new(&server.api.url, made["token"].as_str().unwrap()));
    assert_eq!(time(&code.post("/v1/sign-in", "").json(201)["expiresAt"]), time(&made["expiresAt"]));

    until_refused(&holder(&server.api, json!({"role": "read", "expires": "200ms"})));
    assert_eq!(column(&server.api.get("/v1/tokens").json(200)["tokens"], "id"), [made["id"].as_str().unwrap()]);
    problem(session_from(&server.api).post("/v1/tokens", json!({"role": "read"})), 403);
}

#[test]
fn tokens_belong_to_a_tenant() {
    let Tenants { server, acme, bolt, folder: _folder } = Tenants::serve("", "");
    let mut made = acme.post("/v1/tokens", json!({"role": "deploy", "name": "ci"})).json(201);
    let token = made.as_object_mut().unwrap().remove("token").unwrap();
    let ci = Api::new(&acme.url, token.as_str().unwrap());
    assert_eq!(server.api.with("windlass-tenant", "acme").get("/v1/tokens").json(200), json!({"tokens": [made]}));
    assert_eq!(ci.get("/v1/access").json(200)["tenants"], json!(["acme"]));
    assert_eq!(acme.get("/v1/access").json(200)["role"], "admin");
    problem(ci.with("windlass-tenant", "bolt").get("/v1/counts"), 403);

    let route = format!("/v1/tokens/{}", made["id"].as_str().unwrap());
    assert_eq!(bolt.get("/v1/tokens").json(200), json!({"tokens": []}));
    problem(bolt.try_send("DELETE", &route, "").unwrap(), 404);
    create(&bolt, json!({"role": "read", "name": "ci"}));
    acme.try_send("DELETE", &route, "").unwrap().json(200);
    problem(ci.get("/v1/access"), 401);
}

#[test]
fn an_order_that_makes_no_sense_is_refused() {
    let folder = Folder::new();
    let server = folder.serve(&[]);
    create(&server.api, json!({"role": "read", "name": "ci"}));
    for (order, status, cause) in [
        (json!({"role": "admin"}), 400, "admin"),
        (json!({"role": "read", "expire": "1h"}), 400, "expire"),
        (json!({"role": "read", "expires": "0s"}), 400, "after now"),
        (json!({"role": "read", "workflows": ["w"]}), 400, "goes with the role `start`"),
        (json!({"role": "start", "workflows": []}), 400, "1 to 100"),
        (json!({"role": "start", "workflows": ["w@1.0.0"]}), 400, "is no workflow"),
        (json!({"role": "read", "name": "a\nb"}), 400, "control"),
        (json!({"role": "read", "name": "ci"}), 409, "exists"),
    ] {
        assert_mentions(problem(server.api.post("/v1/tokens", order), status), &[cause]);
    }
    assert_eq!(column(&server.api.get("/v1/tokens").json(200)["tokens"], "name"), ["ci"]);
}

#[test]
fn history_says_which_token_acted() {
    let folder = Folder::new();
    let server = folder.serve(&[]);
    holder(&server.api, json!({"role": "deploy", "name": "ci"}))
        .post("/v1/deployments", bundle(&[("w", AWAIT_GO)]))
        .json(201);
    let unnamed = server.api.post("/v1/tokens", json!({"role": "start"})).json(201);
    Api::new(&server.api.url, unnamed["token"].as_str().unwrap()).post("/v1/workflows/w/instances?id=a", "").json(201);
    server.api.until_status("a", "waiting");
    let alice = session_from(&holder(&server.api, json!({"role": "operate", "name": "alice"})));
    alice.post("/v1/instances/a/cancel", "").json(202);
    server.api.until_status("a", "cancelled");

    assert_eq!(server.api.get("/v1/deployments").json(200)["deployments"][0]["by"], "ci");
    assert_eq!(folder.entries("a", "started")[0]["by"], unnamed["id"]);
    assert_eq!(folder.entries("a", "cancelRequested")[0]["by"], "alice");
}

#[test]
fn requests_with_a_token_share_their_reads_of_the_store() {
    let Some(postgres) = Postgres::start() else { return };
    let proxy = Proxy::to(postgres.port);
    let folder = Folder::new();
    let server = folder.serve(&["--store", &postgres.url_by(proxy.port)]);
    let reader = holder(&server.api, json!({"role": "read"}));
    let reads = Arc::<AtomicU32>::default();
    let counted = reads.clone();
    proxy.rule(move |is_from_client, piece| {
        let is_read = is_from_client && String::from_utf8_lossy(piece).contains("access/tokens");
        counted.fetch_add(is_read.into(), SeqCst);
        Verdict::Pass
    });

    let began = Instant::now();
    for _ in 0..300 {
        reader.get("/v1/access").json(200);
    }
    // A bound on the rate, which a slow machine only makes easier to keep.
    let reads = reads.load(SeqCst);
    assert!(reads > 0 && Duration::from_millis(500) * (reads - 1) <= began.elapsed(), "{reads} reads");
}
