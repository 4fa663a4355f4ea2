//! An axum application whose customers upload plugins. Each customer is a tenant, and its plugin runs in a sandbox.
//!
//! ```sh
//! CUSTOMER_KEYS=acme=key-1,zeta=key-2 cargo run -p windlass-examples --bin plugins
//! curl -X PUT -H 'x-api-key: key-1' --data-binary @guest-activities/dist/rust.wasm localhost:3000/plugin/stamp
//! curl -H 'x-api-key: key-1' -d '{"seen": []}' 'localhost:3000/flows/v1/workflows/process/instances?wait=5s'
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::put;
use axum::{Extension, Router};
use serde_json::Value;
use windlass::service::Access;
use windlass::{
    Bundle, Component, Context, Native, Problem, Retry, Runtime, ServiceHost, SledStore, TenantPolicy, Workflow, call,
};

/// Customers by their API keys.
type Customers = Arc<HashMap<String, String>>;

#[derive(Clone)]
struct Customer(String);

/// The application's own authentication, which also vouches for the request to windlass.
async fn authenticate(
    State(customers): State<Customers>,
    mut request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let key = request.headers().get("x-api-key").and_then(|key| key.to_str().ok());
    let name = key.and_then(|key| customers.get(key)).ok_or(StatusCode::UNAUTHORIZED)?;
    request.extensions_mut().insert(Customer(name.clone()));
    request.extensions_mut().insert(Access::Tenant(name.clone()));
    Ok(next.run(request).await)
}

/// Puts one function of the customer's component into the application's workflow.
async fn upload(
    State(runtime): State<Runtime>,
    Extension(Customer(name)): Extension<Customer>,
    Path(function): Path<String>,
    component: Bytes,
) -> Result<String, (StatusCode, String)> {
    let workflow =
        Workflow::new("process").then(Retry::new(call(format!("plugin.{function}"))).count(3)).then(call("deliver"));
    let bundle = Bundle::new().component("plugin", Component::from_bytes(component)).workflow(workflow);
    let deployed = runtime.tenant(&name).deploy(bundle).await;
    deployed.map(|deployed| deployed.digest).map_err(|refusal| (StatusCode::UNPROCESSABLE_ENTITY, refusal.to_string()))
}

async fn deliver(context: Context, document: Value) -> Result<Value, Problem> {
    eprintln!("delivering for {}", context.tenant());
    Ok(document)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let keys = std::env::var("CUSTOMER_KEYS").map_err(|_| "set CUSTOMER_KEYS to NAME=KEY,NAME=KEY")?;
    let customers =
        keys.split(',').filter_map(|pair| pair.split_once('=')).map(|(name, key)| (key.into(), name.into()));
    let customers = Customers::new(customers.collect());

    let policy = TenantPolicy::new().native(Native::new("deliver", deliver)).live_instances(1000).concurrent_calls(8);
    let builder = Runtime::builder().store(SledStore::open(".windlass")?);
    let runtime =
        customers.values().fold(builder, |builder, name| builder.tenant(name, policy.clone())).start().await?;

    let app = Router::new()
        .route("/plugin/{function}", put(upload).layer(DefaultBodyLimit::max(32 << 20)))
        .with_state(runtime.clone())
        .nest("/flows", ServiceHost::new(runtime.clone()).router())
        .layer(middleware::from_fn_with_state(customers, authenticate));
    let listener = tokio::net::TcpListener::bind(std::env::var("LISTEN").unwrap_or("127.0.0.1:3000".into())).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app).with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) }).await?;
    runtime.shutdown().await;
    Ok(())
}
