//! `call: http`: credentials go where they are meant to, and nowhere else.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use windlass_test_support::{Folder, Mock, Process, Reply};

use super::http_calls::{agreeable, run};
use crate::observing::{Observing, assert_mentions, tree};

const SECRET: &str = "made-up-7f3a9c";

fn folder_with_secret(value: &str, more_settings: &str) -> Folder {
    let folder = Folder::new();
    folder.write("key.txt", format!("{value}\r\n"));
    folder.write("windlass.toml", format!("[secrets.key]\nfile = 'key.txt'\n{more_settings}"));
    folder
}

fn call(name: &str, authentication: &str) -> String {
    let endpoint = format!("{{uri: 'MOCK/', authentication: {authentication}}}");
    format!("  - {name}: {{call: http, with: {{method: get, endpoint: {endpoint}}}}}\n")
}

const USES_KEY: &str = "use: {secrets: [key]}";

#[test]
fn basic_and_bearer_take_written_values_or_a_secret() {
    for (secret, authentication, header) in [
        (SECRET, "{basic: {username: zoë, password: 'a:b'}}", "Basic em/DqzphOmI="),
        (r#"{"username": "zoë", "password": "a:b"}"#, "{basic: {use: key}}", "Basic em/DqzphOmI="),
        (SECRET, "{bearer: {use: key}}", "Bearer made-up-7f3a9c"),
        (SECRET, "{bearer: {token: '${ $secrets.key }'}}", "Bearer made-up-7f3a9c"),
    ] {
        let mock = agreeable();
        run(&folder_with_secret(secret, ""), &mock, &(call("get", authentication) + USES_KEY), json!({})).json(0);
        assert_eq!(mock.received()[0].header("authorization"), header, "{authentication}");
    }
}

const OAUTH2: &str = "{oauth2: {authority: 'MOCK', grant: client_credentials, scopes: [read, write], \
                      client: {id: shop, secret: '${ $secrets.key }'}}}";

/// Issues `token-1`, `token-2` and so on, and refuses the token `revoked` after its first use.
fn authority(revoked: &'static str) -> Mock {
    let issued = AtomicUsize::new(1);
    let was_used = AtomicBool::new(false);
    Mock::start(move |request| match request.path.as_str() {
        "/oauth2/token" => Reply::json(
            200,
            json!({"access_token": format!("token-{}", issued.fetch_add(1, SeqCst)), "expires_in": 3600}),
        ),
        _ if request.header("authorization") == format!("Bearer {revoked}") && was_used.swap(true, SeqCst) => {
            Reply::text(401, "")
        }
        _ => Reply::json(200, json!({"seen": request.header("authorization")})),
    })
}

#[test]
fn oauth2_fetches_one_token_for_several_calls_and_keeps_it_out_of_the_output() {
    let mock = authority("");
    let tasks = call("first", OAUTH2) + &call("second", OAUTH2) + USES_KEY;
    let output = run(&folder_with_secret(SECRET, ""), &mock, &tasks, json!({})).json(0);
    let [token, first, second] = mock.received().try_into().unwrap();
    assert_eq!(
        token.body,
        format!("grant_type=client_credentials&scope=read+write&client_id=shop&client_secret={SECRET}")
    );
    assert_eq!([first.header("authorization"), second.header("authorization")], ["Bearer token-1"; 2]);
    assert_eq!(output, json!({"seen": "Bearer [secret]"}));
}

#[test]
fn a_retry_after_a_revoked_token_fetches_a_new_one() {
    let mock = authority("token-1");
    let retry = "{retry: {delay: {milliseconds: 1}, limit: {attempt: {count: 1}}}}";
    let again = format!("  - patiently:\n      try:\n      {}      catch: {retry}\n", call("get", OAUTH2));
    let tasks = call("first", OAUTH2) + &again + USES_KEY;
    run(&folder_with_secret(SECRET, ""), &mock, &tasks, json!({})).json(0);
    let sent = Vec::from_iter(mock.received().iter().map(|request| request.header("authorization").to_owned()));
    assert_eq!(sent, ["", "Bearer token-1", "Bearer token-1", "", "Bearer token-2"]);
}

#[test]
fn an_authority_that_refuses_the_client_is_an_authentication_error() {
    let mock = Mock::start(|request| Reply::text(400, format!("invalid_client: {}", request.body)));
    let problem = run(&folder_with_secret(SECRET, ""), &mock, &(call("get", OAUTH2) + USES_KEY), json!({})).json(1);
    assert_mentions(problem, &["/errors/authentication", "invalid_client", "client_secret=[secret]"]);
    assert_eq!(mock.count(), 1);
}

#[test]
fn a_secret_goes_only_to_its_origins() {
    let (meant, other) = (agreeable(), agreeable());
    let folder = folder_with_secret(SECRET, &format!("origins = ['{}']", meant.url));
    let denied = run(&folder, &other, &(call("get", "{bearer: {use: key}}") + USES_KEY), json!({}));
    assert_eq!((&denied.json(1)["status"], other.count()), (&json!(403), 0));
}

#[test]
fn a_secret_that_is_not_set_or_is_used_as_data_is_refused_before_the_start() {
    let (folder, mock) = (Folder::new(), agreeable());
    folder.write("windlass.toml", "[secrets.key]\nenv = 'WINDLASS_NOT_SET'");
    let unset = run(&folder, &mock, &(call("get", "{bearer: {use: key}}") + USES_KEY), json!({}));
    let as_data = format!("  - copy: {{set: {{key: '${{ $secrets.key }}'}}}}\n{USES_KEY}");
    let as_data = run(&folder_with_secret(SECRET, ""), &mock, &as_data, json!({}));
    assert_eq!((unset.status, as_data.status), (Some(2), Some(2)));
    assert_mentions(unset.stderr, &["`WINDLASS_NOT_SET` is not set", "--> windlass.toml:"]);
    assert_mentions(as_data.stderr, &["$secrets", "--> w.yaml:3:"]);
}

#[test]
fn a_secret_that_the_server_echoes_is_in_no_output_log_history_or_file() {
    let mock = Mock::start(|request| {
        let (key, status) = (request.header("x-key"), request.path[1..].parse().unwrap());
        Reply::json(status, json!({"echoed": key})).header("x-echoed", key)
    });
    let tasks = "
  - accepted:
      call: http
      with: {method: get, endpoint: 'MOCK/200', headers: {x-key: '${ $secrets.key }'}, output: response}
  - refused: {call: http, with: {method: get, endpoint: 'MOCK/401', headers: {x-key: '${ $secrets.key }'}}}
use: {secrets: [key]}";
    let folder = Folder::new();
    folder.workflow("w", &tasks.replace("MOCK", &mock.url)).write("windlass.toml", "secrets.key.env = 'SHOP_KEY'");
    let mut command = folder.command(&["run", "w.yaml", "--id", "a"]);
    let finished = Process::spawn(command.env("SHOP_KEY", SECRET).env("WINDLASS_LOG", "trace")).finish();
    assert_mentions(&finished.json(1)["detail"], &["401", "[secret]"]);
    assert!(mock.count() == 2 && mock.received().iter().all(|request| request.header("x-key") == SECRET));

    folder.succeed(&["export", "backup"]);
    let printed = [
        finished.stdout,
        finished.stderr,
        folder.ask(&["history", "a"]).to_string(),
        folder.ask(&["show", "a"]).to_string(),
    ];
    printed.iter().for_each(|text| assert!(!text.contains(SECRET), "{text}"));
    let holds = |text: &str| {
        let has_it = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
        tree(&folder.join(".windlass"))
            .iter()
            .chain([&folder.join("backup")])
            .any(|file| std::fs::read(file).is_ok_and(has_it))
    };
    assert!(holds("[secret]"), "the store's files show their text");
    assert!(!holds(SECRET));
}

#[test]
fn a_secret_used_as_a_header_s_name_is_not_in_the_output() {
    let tasks = "
  - get:
      call: http
      with: {method: get, endpoint: 'MOCK/', headers: '${ {($secrets.key): \"x\"} }', output: response}
";
    let mock = agreeable();
    let output = run(&folder_with_secret(SECRET, ""), &mock, &(tasks.to_owned() + USES_KEY), json!({})).json(0);
    assert_eq!(mock.received()[0].header(SECRET), "x");
    assert_eq!(output["request"]["headers"], json!({}));
}
