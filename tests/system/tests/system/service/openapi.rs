//! The OpenAPI document is true, and every route in it is guarded.

use serde_json::json;
use windlass_test_support::{Api, Folder, Server, guest, or_skip, program, root, rounds};

use super::problem;
use super::tenants::Tenants;
use crate::observing::{AWAIT_GO, Observing};

const WITH_SCHEMA: &str = "
  - echo: {call: probe.echo}
input:
  schema:
    document:
      type: object
      required: [item]
      properties: {item: {$ref: '#/$defs/item'}}
      $defs: {item: {enum: [anchor, rope]}}";

/// 504 is how a request learns that nothing took it.
const SCHEMATHESIS_SETTINGS: &str = "
[[operations]]
include-operation-id = 'ask'
checks.not_a_server_error.expected-statuses = ['2xx', '4xx', 504]";

/// The method and path of each operation in the document.
pub fn operations(api: &Api) -> Vec<(String, String)> {
    let document = api.get("/v1/openapi.json").json(200);
    let paths = document["paths"].as_object().unwrap().iter();
    paths
        .flat_map(|(path, item)| item.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone())))
        .collect()
}

#[test]
fn it_has_every_route_of_the_router() {
    let folder = Folder::new();
    let mut documented: Vec<_> = operations(&folder.serve(&[]).api).into_iter().map(|(_, path)| path).collect();
    let router = std::fs::read_to_string(root().join("host/service/src/routes.rs")).unwrap();
    let mut routed: Vec<_> = router.split(".route(\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    routed.sort();
    routed.dedup();
    documented.sort();
    documented.dedup();
    assert_eq!(documented, routed);
}

#[test]
fn it_gives_each_workflow_a_route_with_its_input_schema() {
    let folder = Folder::new();
    let server = folder.copy("probe.wasm", guest("probe")).workflow("order", WITH_SCHEMA).serve(&[]);
    let document = server.api.get("/v1/openapi.json").json(200);
    let referred = |reference: &serde_json::Value| document.pointer(&reference["$ref"].as_str().unwrap()[1..]).unwrap();
    let start = &document["paths"]["/v1/workflows/order/instances"]["post"];
    let schema = referred(&start["requestBody"]["content"]["application/json"]["schema"]);
    assert_eq!(referred(&schema["properties"]["item"]), &json!({"enum": ["anchor", "rope"]}));
}

#[test]
fn every_route_that_needs_a_token_refuses_a_missing_wrong_or_other_tenants_token() {
    let Tenants { server, acme, bolt, folder: _folder } = Tenants::serve("", "");
    acme.post("/v1/deployments", super::bundle(&[("w", AWAIT_GO)])).json(201);
    acme.post("/v1/workflows/w/instances?id=a", "").json(201);
    let before = acme.until_status("a", "waiting")["historyLength"].clone();
    let with = |token: &str| Api::new(&server.api.url, token);
    let callers = [(with(""), 401), (with("wrong"), 401), (with("token-of-acm"), 401), (bolt.clone(), 403)];

    let operations = operations(&acme);
    assert!(operations.len() > 20, "{operations:?}");
    let is_open = |path: &str| ["/healthz", "/hooks/", "/callbacks/"].iter().any(|open| path.starts_with(open));
    for (method, path) in operations.iter().filter(|(_, path)| !is_open(path)) {
        let route = path.replace("{name}", "w").replace("{id}", "a").replace("{action}", "terminate");
        for (caller, status) in &callers {
            // It takes only a link's code, so no token gets as far as the question of its tenant.
            let status = if path == "/v1/sign-in" { &401 } else { status };
            let answer = caller.with("windlass-tenant", "acme").try_send(method, &route, "").unwrap();
            assert_eq!(answer.status, *status, "{method} {route}");
            assert_eq!(answer.headers.contains_key("www-authenticate"), *status == 401);
            problem(answer, *status);
        }
    }
    for route in ["/v1/hosts", "/v1/load", "/v1/export", "/metrics"] {
        problem(bolt.get(route), 403);
    }
    assert_eq!(with("").get("/healthz").json(200), json!({"status": "ok"}));
    assert_eq!(acme.get("/v1/instances/a").json(200)["historyLength"], before);
}

#[test]
fn schemathesis_finds_no_server_error_and_no_answer_that_the_document_lacks() {
    let Some(schemathesis) = or_skip(program("schemathesis"), "schemathesis is not installed") else { return };
    let folder = Folder::new();
    folder.copy("probe.wasm", guest("probe")).workflow("order", WITH_SCHEMA);
    folder
        .workflow("fail", "  - divide: {set: '${ 1 / 0 }'}")
        .workflow("await", &format!("{AWAIT_GO}\ntimeout: {{after: PT1S}}"));
    let mut server = folder.serve(&[]);
    server.api.post("/v1/workflows/fail/instances?id=0&wait=2m", "").json(201);

    let mut command = folder.write("schemathesis.toml", SCHEMATHESIS_SETTINGS).program(schemathesis);
    command.args(["run", &format!("{}/v1/openapi.json", server.api.url), "--no-color", "--seed", "1", "--no-shrink"]);
    command.args(["--header", &format!("Authorization: Bearer {}", Server::TOKEN)]);
    command.args([
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]);
    command.args([
        "--phases",
        "examples,coverage,fuzzing",
        "--max-time",
        &rounds("WINDLASS_API_SECONDS", 30).to_string(),
    ]);
    // A request to an instance that takes none waits for 30 s.
    command.args(["--request-timeout", "60"]);
    // Those streams have no end.
    command.args([
        "--exclude-path",
        "/v1/workers/{id}",
        "--exclude-path",
        "/v1/lifecycle",
        "--exclude-path",
        "/v1/instances/{id}/stream",
        "--suppress-health-check",
        "all",
    ]);
    let finished = command.output().unwrap();
    println!("{}", String::from_utf8_lossy(&finished.stdout));
    assert!(finished.status.success(), "{}", String::from_utf8_lossy(&finished.stderr));
    assert!(!server.has_exited() && !server.stderr().contains("panicked"), "{}", server.stderr());
}
