//! Workflows as HTTP services: a thin layer over the public [`Runtime`].

mod access;
mod actions;
mod addresses;
mod admission;
mod callbacks;
mod catalog;
mod connections;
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
mod roles;
mod routes;
mod sign_in;
mod streams;
mod tenants;
mod times;
mod tls;
mod tokens;
mod webhooks;
mod workers;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use tokio_rustls::TlsAcceptor;
use windlass_activity::secrets::Secret;
use windlass_engine::Runtime;

pub use self::access::TENANT_HEADER;
use self::admission::Admission;
pub use self::listen::local_socket;
pub use self::roles::{Access, Permit, Role};
pub use self::sign_in::link_to_console;
pub use self::tls::check_tls;
use self::tokens::Tokens;
pub use self::tokens::{NewToken, TokenView};
use self::webhooks::Webhooks;
pub use self::webhooks::{Algorithm, Encoding, Hmac, Verify, Webhook};

/// The name of the token's file in a sled folder.
pub const TOKEN_FILE: &str = "token";

/// The HTTP API and console of a runtime.
///
/// Every request to the API needs a token, unless the application has vouched for it with an [`Access`].
#[derive(Clone)]
pub struct ServiceHost {
    runtime: Runtime,
    token: Arc<str>,
    tokens: Arc<Tokens>,
    webhooks: Webhooks,
    tls: Option<TlsAcceptor>,
    most_requests: usize,
    most_pending: u64,
}

/// What the handlers share.
struct Service {
    runtime: Runtime,
    token: Secret,
    tokens: Arc<Tokens>,
    webhooks: Webhooks,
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
        let tokens = Arc::new(Tokens::new(runtime.clone()));
        Self {
            runtime,
            token,
            tokens,
            webhooks: Webhooks::new(),
            tls: None,
            most_requests: 4096,
            most_pending: 100_000,
        }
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
        routes::all(Arc::new(Service {
            runtime: self.runtime.clone(),
            token: Secret::new(&self.token),
            tokens: self.tokens.clone(),
            webhooks: self.webhooks.clone(),
            admission: Admission::new(self.most_requests, self.most_pending, self.runtime.allowance()),
        }))
    }
}

impl std::fmt::Debug for ServiceHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ServiceHost").field(&self.runtime).finish()
    }
}
