//! A product whose customers upload plugins. Each customer is a tenant, and its plugin runs in a sandbox.
//! `../../README.md` goes through it. With `DATABASE_URL`, any number of these can run side by side.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use windlass::service::{Permit, Role};
use windlass::store::Store;
use windlass::{
    Bundle, Component, Error, HostCall, HostFunction, PostgresStore, Problem, Retry, Runtime, ServiceHost, SledStore,
    Tenant, TenantSettings, Usage, Want, WantKind, Workflow, call,
};

struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::Refused(_) | Error::Invalid(_) | Error::Quota(_) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        };
        (status, self.0.to_string()).into_response()
    }
}

type Answer<T> = Result<Json<T>, Refusal>;

#[derive(Deserialize)]
struct Wanted {
    name: String,
}

/// The host says whose plugin asks, so no customer can look into another's contacts.
async fn get_contact(caller: HostCall, wanted: Wanted) -> Result<Value, Problem> {
    Ok(json!({"email": format!("{}@{}.example", wanted.name.to_lowercase(), caller.tenant())}))
}

/// Stands for the product's own sign-in: a proxy in front has checked who it is, and sets this header.
async fn authenticate(
    State(runtime): State<Runtime>,
    mut request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let name = request.headers().get("x-customer").and_then(|name| name.to_str().ok());
    let tenant = runtime.tenant(name.ok_or(StatusCode::UNAUTHORIZED)?);
    // The default tenant has no stored settings, so nobody can be that.
    tenant.describe().await.ok().and_then(|tenant| tenant.settings).ok_or(StatusCode::UNAUTHORIZED)?;
    request.extensions_mut().insert(windlass::service::Access::from(Permit::new(tenant.name(), Role::Operate)));
    request.extensions_mut().insert(tenant);
    Ok(next.run(request).await)
}

async fn sign_up(State(runtime): State<Runtime>, Path(name): Path<String>) -> Result<StatusCode, Refusal> {
    let settings =
        TenantSettings::new().allow_http(["https://*"]).host_functions(["contacts.get"]).live_instances(1000);
    runtime.tenant(&name).create(settings).await?;
    Ok(StatusCode::CREATED)
}

/// What a consent screen shows.
async fn consent(Extension(tenant): Extension<Tenant>, file: Bytes) -> Answer<Vec<Want>> {
    Ok(Json(tenant.inspect(&Component::from_bytes(file)).await?.wants))
}

/// Installs or upgrades the plugin. Each want that the customer has agreed to is in the query, a setting with its value.
async fn install(
    Extension(tenant): Extension<Tenant>,
    Query(agreed): Query<BTreeMap<String, String>>,
    file: Bytes,
) -> Answer<Vec<String>> {
    let mut plugin = Component::from_bytes(file);
    for want in tenant.inspect(&plugin).await?.wants {
        plugin = match agreed.get(&want.name) {
            Some(value) if want.kind == WantKind::Setting => plugin.config(&want.name, value),
            Some(_) => plugin.granting([&want]),
            None => plugin,
        };
    }
    let installed = tenant.install_plugin("plugin", plugin).await?;
    let welcome = Workflow::new("welcome").then(Retry::new(call("plugin.greet")).count(3));
    tenant.deploy(Bundle::new().named("product").workflow(welcome)).await?;
    Ok(Json(installed.changes.iter().map(ToString::to_string).collect()))
}

async fn usage(Extension(tenant): Extension<Tenant>) -> Answer<Usage> {
    Ok(Json(tenant.usage().await?))
}

/// Answers with what the last bill is made from.
async fn leave(Extension(tenant): Extension<Tenant>) -> Answer<Usage> {
    Ok(Json(tenant.delete().await?))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    windlass::compile_in_child_processes();
    let store: Arc<dyn Store> = match std::env::var("DATABASE_URL") {
        Ok(url) => Arc::new(PostgresStore::connect(&url).await?),
        Err(_) => Arc::new(SledStore::open(".windlass")?),
    };
    let contacts = HostFunction::new("contacts.get", get_contact).pure();
    let runtime = Runtime::builder().shared_store(store).host_function(contacts).start().await?;

    let app = Router::new()
        .route("/consent", post(consent))
        .route("/plugin", put(install))
        .route("/usage", get(usage))
        .route("/account", delete(leave))
        .nest_service("/flows", ServiceHost::new(runtime.clone()).router())
        .layer(DefaultBodyLimit::max(64 << 20))
        .layer(middleware::from_fn_with_state(runtime.clone(), authenticate))
        .route("/customers/{name}", post(sign_up))
        .with_state(runtime.clone());
    let listener = tokio::net::TcpListener::bind(std::env::var("LISTEN").unwrap_or("127.0.0.1:3000".into())).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app).with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) }).await?;
    runtime.shutdown().await;
    Ok(())
}
