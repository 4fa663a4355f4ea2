//! Workflows as HTTP services: a thin layer over the public [`Runtime`].

mod access;
mod actions;
mod addresses;
mod admission;
mod catalog;
mod console;
mod events;
mod extract;
mod instances;
mod listen;
mod metrics;
mod openapi;
mod operations;
mod paced;
mod problem;
mod requests;
mod sign_in;
mod times;
mod tokens;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

pub use access::{Access, TENANT_HEADER};
use axum::routing::{get, post};
use axum::{Router, middleware};
pub use listen::local_socket;
pub use sign_in::link_to_console;
use windlass_activity::secrets::Secret;
use windlass_engine::Runtime;

use self::admission::Admission;
use self::problem::ApiError;
use self::tokens::Tokens;

/// The name of the token's file in a sled folder.
pub const TOKEN_FILE: &str = "token";

/// The HTTP API and console of a runtime.
///
/// Every request to the API needs a token, unless the application has vouched for it with an [`Access`].
#[derive(Clone)]
pub struct ServiceHost {
    runtime: Runtime,
    token: Arc<str>,
    most_requests: usize,
    most_pending: u64,
}

/// What the handlers share.
struct Service {
    runtime: Runtime,
    token: Secret,
    tokens: Tokens,
    admission: Admission,
}

type State = axum::extract::State<Arc<Service>>;

fn fresh_token() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

/// The token in a file that only its owner can read. It is generated if there is no such file.
///
/// # Errors
/// If the file can be neither read nor written.
pub fn token_in_file(file: &Path) -> io::Result<String> {
    if !file.exists() {
        let folder = file.parent().unwrap_or(Path::new("."));
        windlass_platform::files::create_private_folder(folder)?;
        let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(fresh, "{}", fresh_token())?;
        fresh.as_file().sync_all()?;
        // If another host came first, its token stands.
        drop(fresh.persist_noclobber(file));
    }
    let token = std::fs::read_to_string(file)?.trim().to_owned();
    if token.is_empty() { Err(io::Error::other("the token is empty")) } else { Ok(token) }
}

impl ServiceHost {
    /// A service whose token is `WINDLASS_TOKEN`. Without that, one is generated: for a sled store once, into the file
    /// `token` in its folder, and otherwise for this process.
    pub fn new(runtime: Runtime) -> Self {
        let given =
            std::env::var("WINDLASS_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let kept = || token_in_file(&runtime.store().folder()?.join(TOKEN_FILE)).ok();
        let token = given.or_else(kept).unwrap_or_else(fresh_token);
        Self::with_token(runtime, &token)
    }

    /// A service with this token for the operator. If it is empty, no token is the operator's.
    pub fn with_token(runtime: Runtime, token: &str) -> Self {
        let token = if token.is_empty() { fresh_token().into() } else { token.into() };
        Self { runtime, token, most_requests: 4096, most_pending: 100_000 }
    }

    /// How many requests it serves at once, waiting ones included; 4,096 by default, and an eighth of that for each
    /// tenant but the default one. More get 503, or a tenant 429.
    #[must_use]
    pub fn max_requests(self, requests: usize) -> Self {
        Self { most_requests: requests.clamp(1, 1 << 24), ..self }
    }

    /// How many of a tenant's instances may wait for a host to begin them; 100,000 by default. More starts get 503.
    #[must_use]
    pub fn max_pending(self, instances: u64) -> Self {
        Self { most_pending: instances, ..self }
    }

    /// The runtime, with nothing wrapped or hidden.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The operator's token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The API and the console, to serve or to nest in another axum app.
    pub fn router(&self) -> Router {
        let admission = Admission::new(self.most_requests, self.most_pending, self.runtime.allowance().body_bytes);
        let service = Arc::new(Service {
            runtime: self.runtime.clone(),
            token: Secret::new(&self.token),
            tokens: Tokens::new(self.runtime.clone()),
            admission,
        });
        let wrong_method = || async { ApiError::new(405, "this route does not take that method") };
        Router::new()
            .route("/v1/workflows", get(catalog::workflows))
            .route("/v1/workflows/{name}", get(catalog::workflow).delete(catalog::undeploy))
            .route("/v1/workflows/{name}/instances", post(instances::start))
            .route("/v1/workflows/{name}/events", post(events::send_or_start))
            .route("/v1/components", get(catalog::components))
            .route("/v1/deployments", get(catalog::deployments).post(catalog::deploy))
            .route("/v1/rollback", post(catalog::roll_back))
            .route("/v1/schedules", get(catalog::schedules))
            .route("/v1/instances", get(actions::list))
            .route("/v1/instances/{id}", get(instances::show).delete(actions::purge))
            .route("/v1/instances/{id}/history", get(instances::history))
            .route("/v1/instances/{id}/definition", get(instances::definition))
            .route("/v1/instances/{id}/inbox", get(instances::inbox))
            .route("/v1/instances/{id}/queries/{name}", get(instances::query))
            .route("/v1/instances/{id}/requests", post(requests::ask))
            .route("/v1/instances/{id}/rerun", post(instances::rerun))
            .route("/v1/instances/{id}/events", post(events::send))
            .route("/v1/instances/{id}/{action}", post(actions::act))
            .route("/v1/actions/{action}", post(actions::act_on_selection))
            .route("/v1/counts", get(instances::counts))
            .route("/v1/events", post(events::broadcast))
            .route("/v1/lifecycle", get(events::lifecycle))
            .route("/v1/access", get(operations::access))
            .route("/v1/sign-in-links", post(sign_in::create_link))
            .route("/v1/sign-out", post(sign_in::sign_out))
            .route("/v1/hosts", get(operations::hosts))
            .route("/v1/load", get(operations::load))
            .route("/v1/compact", post(operations::compact))
            .route("/v1/export", get(operations::export))
            .route("/v1/openapi.json", get(openapi::document))
            .route("/metrics", get(metrics::scrape))
            .method_not_allowed_fallback(wrong_method)
            .fallback(|| async { ApiError::new(404, "there is no such route; /v1/openapi.json lists them") })
            .layer(middleware::from_fn_with_state(service.clone(), access::guard))
            .route("/v1/sign-in", post(sign_in::sign_in).fallback(wrong_method))
            .route("/healthz", get(operations::health))
            .merge(console::routes())
            .with_state(service)
    }
}

impl std::fmt::Debug for ServiceHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ServiceHost").field(&self.runtime).finish()
    }
}
