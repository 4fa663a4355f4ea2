//! The service host as a library.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use serde_json::json;
use tokio::net::TcpListener;
use windlass::service::Access;
use windlass::store::InstanceKey;
use windlass::{Hosting, MemoryStore, ServiceHost, Status};
use windlass_test_support::{Answer, Api, Folder};

use crate::setup::*;

async fn serve(router: axum::Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn post(api: &Api, route: &'static str) -> tokio::task::JoinHandle<Answer> {
    let api = api.clone();
    tokio::task::spawn_blocking(move || api.post(route, "{}"))
}

#[tokio::test]
async fn the_host_id_and_the_store_are_reached_through_the_service_host() {
    let folder = Folder::new();
    let host = ServiceHost::new(
        on_sled(&folder).host_id("web-1").bundle(flows(&[("a", "  - it: {set: {n: 1}}")])).start().await.unwrap(),
    );
    let api = Api::new(&serve(host.router()).await, host.token());
    assert_eq!(
        post(&api, "/v1/workflows/a/instances?id=x&wait=30s").await.unwrap().json(201)["output"],
        json!({"n": 1})
    );

    assert_eq!(host.runtime().host_id(), "web-1");
    let stored =
        host.runtime().store().head(&InstanceKey { tenant: "default".into(), id: "x".into() }).await.unwrap().unwrap();
    assert_eq!(stored.summary.status(), Status::Completed);
    assert_eq!(&*host.runtime().store().hosts().await.unwrap().1[0].id, "web-1");
}

#[tokio::test]
async fn the_router_mounts_behind_an_applications_own_authentication() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    runtime.tenant("acme").deploy(flows(&[("a", "  - it: {set: {n: 1}}")])).await.unwrap();
    let sign_in = from_fn(async |mut request: Request, next: Next| {
        let Some(customer) = request.headers().get("x-customer") else {
            return StatusCode::IM_A_TEAPOT.into_response();
        };
        let access = Access::Tenant(customer.to_str().unwrap().into());
        request.extensions_mut().insert(access);
        next.run(request).await
    });
    let router = ServiceHost::new(runtime).router();
    let url = serve(axum::Router::new().nest("/flows", router.clone().layer(sign_in)).nest("/unguarded", router)).await;
    let (anybody, start) = (Api::new(&url, ""), "/flows/v1/workflows/a/instances");
    assert_eq!(post(&anybody.with("x-customer", "acme"), start).await.unwrap().status, 201);
    assert_eq!(post(&anybody.with("x-customer", "zeta"), start).await.unwrap().status, 404);
    assert_eq!(
        post(&anybody.with("x-customer", "zeta").with("windlass-tenant", "acme"), start).await.unwrap().status,
        403
    );
    assert_eq!(post(&anybody, start).await.unwrap().status, 418);
    assert_eq!(post(&anybody, "/unguarded/v1/workflows/a/instances").await.unwrap().status, 401);
}

#[tokio::test]
async fn overload_is_refused_with_retry_after() {
    let (folder, step) = (Folder::new(), Turnstile::closed());
    let runtime =
        on_sled(&folder).native(step.native()).bundle(flows(&[("a", "  - it: {call: step}")])).start().await.unwrap();
    let api = Api::new(&serve(ServiceHost::with_token(runtime, "t").max_requests(1).router()).await, "t");
    let waiting = post(&api, "/v1/workflows/a/instances?wait=2m");
    step.until_calls(1).await;
    let refused = post(&api, "/v1/workflows/a/instances").await.unwrap();
    assert_eq!((refused.status, refused.headers["retry-after"].to_str().unwrap()), (503, "1"));
    step.let_through(1);
    assert_eq!(waiting.await.unwrap().json(201)["status"], "completed");
}

#[tokio::test]
async fn starts_are_refused_while_too_many_wait_for_a_host() {
    let runtime = builder()
        .store(MemoryStore::new())
        .hosting(Hosting::Nothing)
        .bundle(flows(&[("a", "  - it: {wait: PT1S}")]))
        .start()
        .await
        .unwrap();
    runtime.start_with_id("a", "x", &json!({})).await.unwrap();
    let api = Api::new(&serve(ServiceHost::with_token(runtime, "t").max_pending(1).router()).await, "t");
    assert_eq!(post(&api, "/v1/workflows/a/instances").await.unwrap().status, 503);
    assert_eq!(post(&api, "/v1/workflows/a/instances?id=x").await.unwrap().status, 200);
}

#[test]
fn by_default_the_library_compiles_no_command_line_server_or_postgres() {
    let tree = |features: &str| {
        let arguments = [
            "tree",
            "--locked",
            "-p",
            "windlass",
            "-e",
            "normal",
            "--prefix",
            "none",
            "--format",
            "{p} {f}",
            "--features",
            features,
        ];
        String::from_utf8(std::process::Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout).unwrap()
    };
    let is_optional = |line: &&str| {
        ["clap", "axum", "postgres", "opentelemetry"].iter().any(|name| line.split(' ').next().unwrap().contains(name))
    };
    let default = tree("");
    assert!(default.contains("wasmtime") && tree("service").lines().any(|line| is_optional(&line)));
    assert_eq!(default.lines().filter(is_optional).collect::<Vec<_>>(), [""; 0]);
}
