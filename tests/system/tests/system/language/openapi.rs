//! `call: openapi`, from the document to the request.

use serde_json::json;
use windlass_test_support::{Folder, Mock, Reply, workflow};

use crate::observing::{Observing, assert_mentions};

fn document(server: &str) -> String {
    format!(
        "
openapi: 3.0.3
servers: [{{url: '{server}'}}]
paths:
  /pets/{{id}}:
    put:
      operationId: putPet
      parameters: [{{name: tags, in: query, explode: false}}, {{name: X-Trace, in: header}}]
      requestBody: {{content: {{application/json: {{schema: {{properties: {{name: {{}}}}}}}}}}}}
  /old: {{get: {{operationId: moved}}}}"
    )
}

fn call(rest: &str) -> String {
    format!("  - a: {{call: openapi, with: {{document: {{endpoint: api.yaml}}, {rest}}}}}")
}

fn pets() -> Mock {
    Mock::start(|request| match request.path.as_str() {
        "/old" => Reply::text(302, "").header("location", "/new"),
        path => Reply::json(200, json!(path)),
    })
}

fn project(mock: &Mock) -> Folder {
    let folder = Folder::new();
    let settings = format!("http.allow = ['{0}']\nsecrets.key = {{file = 'key', origins = ['{0}']}}", mock.url);
    folder.write("api.yaml", document(&mock.url)).write("windlass.toml", settings).write("key", "sesame-1");
    folder
}

#[test]
fn an_operation_is_sent_like_any_request() {
    let mock = pets();
    let folder = project(&mock);
    let put = "operationId: putPet, parameters: '${ . }', authentication: {bearer: {use: key}}, output: response";
    folder.workflow("w", &format!("{}\nuse: {{secrets: [key]}}", call(put)));
    let input = json!({"id": "a/b", "tags": ["x", "y z"], "X-Trace": 7, "name": "Rex"});
    let output = folder.run(&["run", "w.yaml", "--id", "a", "--input", &input.to_string()]).json(0);
    assert_eq!((&output["statusCode"], &output["content"]), (&json!(200), &json!("/pets/a%2Fb?tags=x,y%20z")));
    let sent = &mock.received()[0];
    assert_eq!((&*sent.method, &*sent.body), ("PUT", r#"{"name":"Rex"}"#));
    assert_eq!((sent.header("x-trace"), sent.header("authorization")), ("7", "Bearer sesame-1"));
    assert!(!folder.ask(&["history", "a"]).to_string().contains("sesame"));

    assert_eq!(folder.run(&["run", "w.yaml"]).json(1)["detail"], "`putPet` needs `id`");
    assert_eq!(folder.workflow("w", &call("operationId: moved")).run(&["run", "w.yaml"]).json(1)["status"], 302);
    assert_eq!(
        folder.workflow("w", &call("operationId: moved, redirect: true")).run(&["run", "w.yaml"]).json(0),
        "/new"
    );
}

#[test]
fn check_finds_what_does_not_fit() {
    let mock = pets();
    let folder = project(&mock);
    let assert_refused = |tasks: &str, parts: &[&str]| {
        let refused = folder.workflow("w", tasks).run(&["check"]);
        assert_eq!((refused.status, refused.stderr.matches("error:").count()), (Some(2), 1), "{}", refused.stderr);
        assert_mentions(refused.stderr, parts);
    };
    let moved = call("operationId: moved");
    assert_refused(&call("operationId: putPets"), &["no operation `putPets`", "w.yaml:3:76", "mean `putPet`?"]);
    assert_refused(&call("operationId: putPet"), &["`putPet` needs `id`"]);
    assert_refused(&call("operationId: putPet, parameters: {id: 1, tag: a}"), &["no parameter `tag`", "mean `tags`?"]);
    assert_refused(&call("operationId: '${ .id }'"), &["`operationId` must be written out"]);
    assert_refused(&moved.replace("api.yaml", "absent.yaml"), &["cannot get the document", "absent.yaml", "w.yaml:3"]);
    assert_refused(&moved.replace("api.yaml", "key"), &["neither OpenAPI 3 nor Swagger 2"]);
    folder.write("windlass.toml", "");
    assert_refused(&moved, &[&format!("HTTP to {}", mock.url), "`[http] allow`"]);
    assert_eq!(mock.count(), 0);
    assert_mentions(folder.succeed(&["graph", "w.yaml"]).stdout, &["a: openapi moved"]);

    let case = "{name: t, mocks: {http: [{output: 1}]}, expect: {output: 1}}";
    folder.write("w.test.yaml", format!("{{workflow: w.yaml, tests: [{case}]}}")).succeed(&["test"]);
}

#[test]
fn an_instance_keeps_the_operation_that_it_was_deployed_with() {
    let mock = pets();
    let folder = project(&mock);
    let tasks = format!("  - hold: {{call: suspend}}\n{}", call("operationId: moved"));
    let deploy = |path: &str| {
        folder.write("api.yaml", document(&mock.url).replace("/old", path));
        folder.workflow("w", &tasks).ask(&["deploy"])
    };
    let first = deploy("/first");
    for id in ["stays", "moves"] {
        folder.run(&["start", "w", "--id", id, "--wait"]);
    }
    assert_eq!(deploy("/unused: {}\n  /first")["digest"], first["digest"]);
    assert_mentions(&deploy("/second")["changes"], &["test.w"]);
    std::fs::remove_file(folder.join("api.yaml")).unwrap();

    folder.succeed(&["migrate", "moves"]);
    for (id, path) in [("stays", "/first"), ("moves", "/second")] {
        folder.succeed(&["resume", id]);
        assert_eq!(folder.ask(&["show", id])["output"], path);
    }
}

#[test]
fn a_deployment_with_no_operation_keeps_its_digest() {
    let deployed = Folder::new().workflow("w", "  - a: {set: {}}").ask(&["deploy", "--dry-run"]);
    assert_eq!(deployed["digest"], "23058b8dc482827796e5ed4c2e22ab72");
}

#[test]
fn a_path_is_relative_to_its_workflow() {
    let mock = pets();
    let folder = project(&mock);
    for name in ["a", "b"] {
        folder.write(&format!("{name}/w.yaml"), workflow(name, &call("operationId: moved")));
        folder.write(&format!("{name}/api.yaml"), document(&format!("{}/{name}", mock.url)));
    }
    folder.succeed(&["deploy", "a/w.yaml", "b/w.yaml"]);
    for name in ["a", "b"] {
        assert_eq!(folder.run(&["start", name, "--wait"]).json(0), format!("/{name}/old"));
    }
}

#[test]
fn a_host_fetches_no_document() {
    let mock = pets();
    let folder = project(&mock);
    let server = folder.workflow("other", "  - a: {set: {}}").serve(&[]);
    let url = format!("{}/api.yaml", mock.url);
    for endpoint in [&url, "api.yaml"] {
        let text = workflow("w", &call("operationId: moved").replace("api.yaml", &format!("'{endpoint}'")));
        let mut bundle = json!({"workflows": [{"file": "w.yaml", "text": text}]});
        assert_mentions(server.api.post("/v1/deployments", &bundle).text, &["does not bring the document"]);
        bundle["documents"] = json!({endpoint: document(&mock.url)});
        assert_mentions(server.api.post("/v1/deployments", &bundle).json(201), &["test.w@1.0.0"]);
    }
    assert_eq!(mock.count(), 0);
}
