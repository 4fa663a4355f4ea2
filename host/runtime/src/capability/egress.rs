//! The one way out to HTTP: every request is checked here, and every reply is bounded and scrubbed.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use ipnet::IpNet;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;
use windlass_core::{ErrorKind, Problem};

use super::origins::{AllowList, may_resolve_to};
use super::secrets::Scrubber;
use crate::activity::Throttle;
use crate::error::with_causes;

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Why a request got no reply.
pub(crate) enum Failure {
    Denied(String),
    /// Nothing was sent.
    Unreachable(String),
    /// The request may have arrived.
    Broken(String),
    TooLarge(usize),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Denied(detail) => Self::new(ErrorKind::Authorization, detail),
            Failure::Unreachable(detail) => Self::new(ErrorKind::Communication, detail),
            Failure::Broken(detail) => Self::new(ErrorKind::Communication, detail).with_unknown_outcome(),
            Failure::TooLarge(limit) => {
                Self::new(ErrorKind::Limit, format!("the reply is over the limit of {limit} bytes"))
                    .with_unknown_outcome()
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` resolves to the private address {1}; to allow that, add its network to the allow-list, such as `{1}/{2}`"
)]
struct PrivateAddress(String, std::net::IpAddr, u8);

/// Checks the very addresses that are connected to, so a name cannot change its answer after the check.
struct Resolver(Arc<[IpNet]>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let granted = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (allowed, refused): (Vec<_>, Vec<_>) =
                found.partition(|address| may_resolve_to(address.ip(), &granted));
            match refused.first().filter(|_| allowed.is_empty()).map(|address| address.ip()) {
                Some(address) => {
                    Err(PrivateAddress(name.as_str().into(), address, IpNet::from(address).prefix_len()).into())
                }
                None => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}

/// Pools of connections, one for each set of granted networks.
#[derive(Default)]
pub(crate) struct Egress {
    clients: Mutex<HashMap<Vec<IpNet>, reqwest::Client>>,
    throttles: Vec<(String, AllowList, Throttle)>,
}

impl Egress {
    pub fn new(throttles: &[(String, Throttle)]) -> Self {
        if !throttles.is_empty() {
            // Left to the first request, reading them would delay it into the turns of those behind it.
            crate::tls::system_authorities();
        }
        let throttles = throttles.iter().map(|(origin, throttle)| (origin.clone(), AllowList::of([origin]), *throttle));
        Self { clients: Mutex::default(), throttles: throttles.collect() }
    }

    /// The throttle of a URL's origin.
    pub fn throttle(&self, url: &Url) -> Option<(String, Throttle)> {
        let (origin, _, throttle) = self.throttles.iter().find(|(_, origin, _)| origin.allows(url))?;
        throttle.named(|| format!("origin {origin}"))
    }

    async fn client(&self, networks: Vec<IpNet>) -> Result<reqwest::Client, Failure> {
        if let Some(client) = self.clients.lock().get(&networks) {
            return Ok(client.clone());
        }
        // The first one reads the system's certificates.
        let resolver = Resolver(networks.as_slice().into());
        let built = tokio::task::spawn_blocking(|| crate::tls::http_client().dns_resolver(resolver).build()).await;
        let unusable = |error: &(dyn Error + 'static)| Failure::Unreachable(with_causes(error));
        let client = built.map_err(|error| unusable(&error))?.map_err(|error| unusable(&error))?;
        Ok(self.clients.lock().entry(networks).or_insert(client).clone())
    }

    /// Sends one request. It follows no redirect, so that each passes here again.
    pub async fn send(
        &self,
        request: Request,
        allowed: &AllowList,
        scrubber: &Scrubber,
        limit: usize,
    ) -> Result<Reply, Failure> {
        let Request { method, url, mut headers, body } = request;
        allowed.check(&url).map_err(|denied| Failure::Denied(denied.detail().into()))?;
        if !scrubber.is_empty() {
            // A secret in a compressed reply would get past the scrubber.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let (client, origin) = (self.client(allowed.networks_for(&url)).await?, url.origin().ascii_serialization());
        let failure = |error: reqwest::Error| {
            let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
            if let Some(private) = causes.find_map(|cause| cause.downcast_ref::<PrivateAddress>()) {
                return Failure::Denied(private.to_string());
            }
            let kind = if error.is_connect() || error.is_builder() { Failure::Unreachable } else { Failure::Broken };
            kind(format!("no reply from {origin}: {}", with_causes(&error.without_url())))
        };
        let is_head = method == Method::HEAD;
        let mut response = client.request(method, url).headers(headers).body(body).send().await.map_err(failure)?;
        let mut body = BytesMut::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            if body.len() + chunk.len() > limit {
                return Err(Failure::TooLarge(limit));
            }
            body.extend_from_slice(&chunk);
        }
        let mut reply =
            Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body: body.freeze() };
        if !scrubber.is_empty() {
            if reply.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
                return Err(Failure::Broken(format!(
                    "{origin} compressed its reply, so it cannot be cleared of secrets"
                )));
            }
            scrubber.reply(&mut reply);
            if !is_head && reply.headers.contains_key(CONTENT_LENGTH) {
                reply.headers.insert(CONTENT_LENGTH, reply.body.len().into());
            }
        }
        Ok(reply)
    }
}
