//! A component reaches what it was granted, and nothing else.

use serde_json::{Value, json};
use windlass::{Bundle, Component, Runtime, RuntimeBuilder, Secret};
use windlass_test_support::{Folder, Mock, Reply};

use crate::setup::*;

async fn hosting(builder: RuntimeBuilder, probe: Component) -> Runtime {
    let functions = ["readFile", "writeFile", "env", "connect", "http", "config", "secret", "sql", "log"];
    builder.bundle(callable(probe, &functions)).start().await.unwrap()
}

#[tokio::test]
async fn with_no_grant_it_reaches_nothing() {
    let (folder, mock) = (Folder::new(), Mock::start(|_| Reply::text(200, "")));
    folder.write("private.txt", "private");
    let host = on_sled(&folder)
        .secret("key", Secret::new("made-up").reveal())
        .database("db", windlass::Database::sqlite(folder.join("x.db")));
    let runtime = hosting(host, component("probe")).await;
    for (function, input) in [
        ("readFile", json!({"path": folder.join("private.txt")})),
        ("writeFile", json!({"path": folder.join("new.txt"), "text": ""})),
        ("connect", json!({"address": mock.url.trim_start_matches("http://")})),
        ("secret", json!({"name": "key"})),
    ] {
        attempt(&runtime, function, input).await.unwrap_err();
    }
    for (function, input) in
        [("http", json!({"url": mock.url})), ("sql", json!({"steps": [{"op": "query", "statement": "SELECT 1"}]}))]
    {
        let error = attempt(&runtime, function, input).await.unwrap_err();
        assert_eq!((&error["status"], &error["permanent"]), (&json!(403), &json!(true)), "{error}");
    }
    assert_eq!(attempt(&runtime, "env", json!(null)).await, Ok(json!({"variables": {}, "arguments": []})));
    assert!(mock.count() == 0 && !folder.join("new.txt").exists() && !folder.join("x.db").exists());
}

#[tokio::test]
async fn http_goes_to_the_listed_origins_and_follows_no_redirect_by_itself() {
    let (folder, other) = (Folder::new(), Mock::start(|_| Reply::text(200, "")));
    let elsewhere = other.url.clone();
    let mock = Mock::start(move |request| {
        Reply::text(if request.path == "/moved" { 302 } else { 200 }, request.body.clone())
            .header("location", &elsewhere)
    });
    let runtime = hosting(on_sled(&folder), component("probe").allow_http([&mock.url])).await;
    let body = "grüß ".repeat(50_000);
    let echoed =
        attempt(&runtime, "http", json!({"method": "POST", "url": format!("{}/a?b=c", mock.url), "body": body}))
            .await
            .unwrap();
    assert!(echoed["body"] == body);
    assert_eq!(
        (mock.received()[0].path.as_str(), mock.received()[0].header("host")),
        ("/a?b=c", mock.url.trim_start_matches("http://"))
    );
    assert_eq!(attempt(&runtime, "http", json!({"url": format!("{}/moved", mock.url)})).await.unwrap()["status"], 302);
    for url in [other.url.clone(), mock.url.replace("127.0.0.1", "localhost")] {
        assert_eq!(attempt(&runtime, "http", json!({"url": url})).await.unwrap_err()["status"], 403);
    }
    assert_eq!((mock.count(), other.count()), (2, 0));
}

#[tokio::test]
async fn a_secret_is_added_by_the_host_and_is_stored_nowhere() {
    const SECRET: &str = "made-up-5f1d/9c";
    let echoing = || {
        Mock::start(|request| {
            Reply::text(401, format!("no: {}", request.header("authorization")))
                .header("x-seen", request.header("authorization"))
        })
    };
    let (folder, provider, bystander) = (Folder::new(), echoing(), echoing());
    let host =
        on_sled(&folder).secret("key", Secret::new(SECRET).origins([&provider.url]).header("Authorization: Bearer {}"));
    let runtime = hosting(host, component("probe").allow_http([&provider.url, &bystander.url]).secrets(["key"])).await;
    let reply = attempt(&runtime, "http", json!({"url": provider.url})).await.unwrap();
    assert_eq!(
        (&reply["body"], &reply["headers"]["x-seen"]),
        (&json!("no: Bearer [secret]"), &json!("Bearer [secret]"))
    );
    attempt(&runtime, "http", json!({"url": bystander.url})).await.unwrap();
    assert_eq!(
        (provider.received()[0].header("authorization"), bystander.received()[0].header("authorization")),
        (&*format!("Bearer {SECRET}"), "")
    );
    let withheld = attempt(&runtime, "secret", json!({"name": "key"})).await.unwrap_err();
    assert!(withheld["detail"].as_str().unwrap().contains("not marked `reveal`"), "{withheld}");

    let holds = |text: &str| {
        std::process::Command::new("grep").args(["-rqaF", text]).arg(folder.path()).status().unwrap().success()
    };
    assert!(holds("Bearer [secret]") && !holds(SECRET));
}

#[tokio::test]
async fn revealed_secrets_and_settings_can_be_read() {
    let folder = Folder::new();
    let probe = component("probe").secrets(["key"]).config("region", "eu");
    let runtime = hosting(on_sled(&folder).secret("key", Secret::new("made-up").reveal()), probe).await;
    assert_eq!(attempt(&runtime, "secret", json!({"name": "key"})).await, Ok(json!("made-up")));
    assert_eq!(attempt(&runtime, "config", json!({"key": "region"})).await, Ok(json!("eu")));
    assert_eq!(attempt(&runtime, "config", json!({"key": "other"})).await, Ok(Value::Null));
}

#[tokio::test]
async fn a_folder_is_read_only_unless_stated_and_leads_nowhere_else() {
    let folder = Folder::new();
    folder.write("in/a.txt", "a").write("out/.keep", "").write("private.txt", "private");
    std::os::unix::fs::symlink(folder.join("private.txt"), folder.join("in/link")).unwrap();
    let runtime = hosting(
        on_sled(&folder),
        component("probe").dir(folder.join("in"), "/in").writable_dir(folder.join("out"), "/out"),
    )
    .await;
    assert_eq!(attempt(&runtime, "readFile", json!({"path": "/in/a.txt"})).await, Ok(json!("a")));
    attempt(&runtime, "writeFile", json!({"path": "/out/b.txt", "text": "b"})).await.unwrap();
    assert_eq!(std::fs::read_to_string(folder.join("out/b.txt")).unwrap(), "b");
    attempt(&runtime, "writeFile", json!({"path": "/in/a.txt", "text": "changed"})).await.unwrap_err();
    for path in ["/in/../private.txt", "/in/link"] {
        attempt(&runtime, "readFile", json!({"path": path})).await.unwrap_err();
    }
}

#[tokio::test]
async fn a_folder_that_overlaps_the_store_is_refused() {
    let folder = Folder::new();
    let refused = refusal(
        on_sled(&folder)
            .bundle(Bundle::new().component("probe", component("probe").dir(folder.path(), "/all")))
            .start()
            .await,
    );
    assert!(refused.contains("which overlaps"), "{refused}");
}

#[tokio::test]
async fn the_ready_http_activity_calls_an_api_with_its_key() {
    let (folder, mock) = (Folder::new(), Mock::start(|request| Reply::json(200, json!({"got": request.body}))));
    let api = component("http").allow_http([&mock.url]).config("base-url", &mock.url);
    let runtime = on_sled(&folder).bundle(callable(api, &["request"])).start().await.unwrap();
    let reply = attempt(
        &runtime,
        "request",
        json!({"method": "POST", "url": "/pets", "query": {"q": "a&b"}, "body": {"n": 1}}),
    )
    .await
    .unwrap();
    let request = &mock.received()[0];
    assert_eq!(
        (&reply["body"], request.path.as_str(), request.header("idempotency-key").len()),
        (&json!({"got": "{\"n\":1}"}), "/pets?q=a%26b", 36)
    );
}
