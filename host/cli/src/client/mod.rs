//! One way to operate a store, a folder that another process holds, and a server: the HTTP API.

mod exchange;

use std::path::Path;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use windlass::project::StoreLocation;
use windlass::store::{Store, StoreError};
use windlass::{Hosting, MemoryStore, Runtime, ServiceHost, SledStore};

pub use self::exchange::Answer;
use crate::failure::{Failure, Outcome};
use crate::place::Place;

/// How long to wait for a process that holds a folder and has no socket.
const HOLDER_WAIT: Duration = Duration::from_secs(5);

/// What is encoded in a path. The router matches a route's fixed words as they are sent, and some have hyphens.
const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

pub struct Client {
    transport: Transport,
    tenant: Option<String>,
}

enum Transport {
    /// This process has opened the store.
    Own(Runtime, axum::Router),
    Remote {
        http: reqwest::Client,
        base: String,
        token: Option<String>,
        _socket_folder: Option<std::fs::File>,
    },
}

/// A route with its query, where every piece of a user's text is encoded.
#[derive(Clone)]
pub struct Route(String);

impl Route {
    pub fn new(segments: &[&str]) -> Self {
        let encoded = segments.iter().map(|segment| utf8_percent_encode(segment, IN_SEGMENT));
        Self(format!("/v1/{}", itertools::join(encoded, "/")))
    }

    pub fn with(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            let separator = if self.0.contains('?') { '&' } else { '?' };
            self.0 += &format!("{separator}{name}={}", utf8_percent_encode(&value.to_string(), NON_ALPHANUMERIC));
        }
        self
    }

    pub fn with_each(self, name: &str, values: &[String]) -> Self {
        values.iter().fold(self, |route, value| route.with(name, Some(value)))
    }

    pub fn flag(self, name: &str, is_set: bool) -> Self {
        self.with(name, is_set.then_some(true))
    }
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    itertools::join(std::iter::successors(Some(error), |error| error.source()), ": ")
}

/// The address of a service. It gets printed, so one with room for a password or token is refused, and not quoted.
pub fn service_url(option: &str, text: &str) -> Outcome<url::Url> {
    let is_plain = |url: &url::Url| {
        let has_user = !url.username().is_empty() || url.password().is_some();
        ["http", "https"].contains(&url.scheme()) && !has_user && url.query().is_none() && url.fragment().is_none()
    };
    let help = "write it like http://127.0.0.1:7878, with no user, query or fragment; a token goes in WINDLASS_TOKEN";
    url::Url::parse(text)
        .ok()
        .filter(is_plain)
        .ok_or_else(|| Failure::refused(format!("{option} is no HTTP URL"), help))
}

impl Client {
    /// Unless the command `creates` it, a sled folder must hold a store already.
    pub async fn open(place: &Place, creates: bool) -> Outcome<Self> {
        let transport = match &place.global.server {
            Some(server) => Transport::server(place, server)?,
            None => match place.store()? {
                StoreLocation::Sled(folder) if !creates && !SledStore::exists(&folder) => {
                    return Err(Failure::refused(
                        format!("there is no store in `{}`", folder.display()),
                        "name one with --store, --config or --server",
                    ));
                }
                StoreLocation::Sled(folder) => Transport::folder(place, &folder).await?,
                location => Transport::own(place, location.open().await?).await?,
            },
        };
        Ok(Self { transport, tenant: place.global.tenant.clone() })
    }

    /// An empty store that leaves nothing behind.
    pub async fn in_memory(place: &Place) -> Outcome<Self> {
        let transport = Transport::own(place, std::sync::Arc::new(MemoryStore::new())).await?;
        Ok(Self { transport, tenant: place.global.tenant.clone() })
    }

    /// The runtime of this process, if it has opened the store itself.
    pub fn own_runtime(&self) -> Option<&Runtime> {
        if let Transport::Own(runtime, _) = &self.transport { Some(runtime) } else { None }
    }

    pub async fn close(self) {
        if let Some(runtime) = self.own_runtime() {
            runtime.shutdown().await;
        }
    }
}

impl Transport {
    async fn own(place: &Place, store: std::sync::Arc<dyn Store>) -> Outcome<Self> {
        let builder = place.project.add_tenants_without_tokens(place.builder());
        let runtime = builder.shared_store(store).hosting(Hosting::Nothing).start().await?;
        Ok(Self::Own(runtime.clone(), ServiceHost::with_token(runtime, "").max_pending(u64::MAX).router()))
    }

    fn server(place: &Place, server: &str) -> Outcome<Self> {
        let url = service_url("--server", server)?;
        // The project's own token goes only to this machine.
        let is_local = url.host_str().is_some_and(|host| ["localhost", "127.0.0.1", "[::1]"].contains(&host));
        let kept = || std::fs::read_to_string(place.token_file().ok().filter(|_| is_local)?).ok();
        let token = place.global.token.clone().or_else(kept).map(|token| token.trim().into());
        let builder = match url.scheme() {
            "http" if is_local => windlass::plain_http_client(),
            _ if is_local => windlass::http_client().no_proxy(),
            _ => windlass::http_client(),
        };
        let http = builder
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| Failure::failed(causes(&error)))?;
        Ok(Self::Remote { http, base: url.as_str().trim_end_matches('/').into(), token, _socket_folder: None })
    }

    async fn folder(place: &Place, folder: &Path) -> Outcome<Self> {
        let give_up = Instant::now() + HOLDER_WAIT;
        loop {
            match SledStore::open_with(folder, Duration::ZERO, &windlass::store::logged_progress()) {
                Ok(store) => return Self::own(place, std::sync::Arc::new(store)).await,
                Err(StoreError::InUse(_)) if Instant::now() < give_up => {}
                Err(error @ StoreError::InUse(_)) => {
                    return Err(Failure::refused(
                        error.to_string(),
                        "an application that embeds windlass is reached with --server, or if it calls `serve_locally`",
                    ));
                }
                Err(error) => return Err(error.into()),
            }
            if let Some(holder) = Self::holder(folder) {
                return Ok(holder);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn holder(folder: &Path) -> Option<Self> {
        let (socket, opened) = windlass::service::local_socket(folder).ok()?;
        std::os::unix::net::UnixStream::connect(&socket).ok()?;
        let http = windlass::plain_http_client().unix_socket(socket).build().ok()?;
        Some(Self::Remote {
            http,
            base: "http://the-process-that-holds-the-store".into(),
            token: None,
            _socket_folder: Some(opened),
        })
    }
}
