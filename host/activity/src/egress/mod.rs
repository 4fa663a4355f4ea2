//! The one way out to HTTP: every request is checked here, and every reply is decoded, bounded and scrubbed.

mod connector;
mod reply;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_rustls::HttpsConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use ipnet::IpNet;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::{Position, Url};
use windlass_core::{ErrorKind, Problem};

use self::connector::{Connector, PrivateAddress, Proxies};
pub use self::reply::{Reply, charset, headers_as_value, media_type};
use super::origins::AllowList;
use super::scrubber::{Flow, Scrubber};
use crate::pool::{Party, Pool, Share};
use crate::{Context, NamedThrottle, Throttle};
use windlass_platform::with_causes;

type Outgoing = Either<Full<Bytes>, UnsyncBoxBody<Bytes, std::io::Error>>;
type Client = hyper_util::client::legacy::Client<HttpsConnector<Connector>, Outgoing>;

/// What is yet to come of a body.
pub type Rest<E = std::io::Error> = BoxStream<'static, Result<Bytes, E>>;

const STILL_CODED: &str = "in a `Content-Encoding` that cannot be cleared of secrets";

/// A reply whose body has not been read.
pub struct Opened<'a> {
    response: http::Response<Incoming>,
    origin: Arc<str>,
    scrubber: Cow<'a, Scrubber>,
}

fn unreadable(origin: &str, status: StatusCode, cause: &str) -> Failure {
    Failure::Unreadable(status, format!("{origin} answered {status}, but {cause}"))
}

fn cut_short(origin: &str, status: StatusCode, error: &std::io::Error) -> Failure {
    unreadable(origin, status, &format!("its body cannot be read: {}", with_causes(error)))
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Why a request got no reply that can be used.
pub enum Failure {
    Denied(String),
    /// Nothing was sent.
    Unreachable(String),
    /// The request may have arrived.
    Broken(String),
    /// It was answered with this status, but the body cannot be read.
    Unreadable(StatusCode, String),
    TooLarge(usize),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Denied(detail) => Self::new(ErrorKind::Authorization, detail),
            Failure::Unreachable(detail) => Self::new(ErrorKind::Communication, detail),
            Failure::Broken(detail) | Failure::Unreadable(_, detail) => {
                Self::new(ErrorKind::Communication, detail).with_unknown_outcome()
            }
            Failure::TooLarge(limit) => {
                Self::new(ErrorKind::Limit, format!("the reply is over the limit of {limit} bytes"))
                    .with_unknown_outcome()
            }
        }
    }
}

/// How much of the host its requests may take.
#[derive(Clone, Copy, Debug)]
pub struct EgressLimits {
    /// Requests under way.
    pub requests: usize,
    /// Connections that wait for their next request.
    pub idle_connections: usize,
    /// For large replies.
    pub memory_bytes: usize,
}

/// Pools of connections, one for each set of granted networks.
pub struct Egress {
    clients: Mutex<HashMap<Vec<IpNet>, Client>>,
    /// Those that the clients may have idle connections to.
    origins: Mutex<HashSet<Arc<str>>>,
    limits: EgressLimits,
    requests: Arc<Pool>,
    memory: Arc<Pool>,
    proxies: Arc<Proxies>,
    throttles: Vec<(String, AllowList, Throttle)>,
}

impl Egress {
    pub fn new(throttles: &[(String, Throttle)], proxy_resolves_names: bool, limits: EgressLimits) -> Self {
        if !throttles.is_empty() {
            // Left to the first request, reading them would delay it into the turns of those behind it.
            windlass_platform::tls::system_authorities();
        }
        let throttles = throttles.iter().map(|(origin, throttle)| (origin.clone(), AllowList::of([origin]), *throttle));
        let proxies = Arc::new(Proxies::from_env(proxy_resolves_names));
        Self {
            clients: Mutex::default(),
            origins: Mutex::default(),
            limits,
            requests: Pool::new(limits.requests),
            memory: Pool::new(limits.memory_bytes),
            proxies,
            throttles: throttles.collect(),
        }
    }

    /// Waits until the host has a connection to spare. The party is named after an origin.
    pub async fn reserve(&self, party: &Party) -> Share {
        self.requests.take(party, 1).await
    }

    fn idle_per_origin(&self) -> usize {
        (self.limits.idle_connections / 8).clamp(1, 512)
    }

    /// A client bounds its idle connections only for each origin, so it is replaced once it has seen too many.
    fn note_origin(&self, origin: &Arc<str>) {
        let mut origins = self.origins.lock();
        if origins.insert(origin.clone()) && origins.len() * self.idle_per_origin() > self.limits.idle_connections {
            origins.clear();
            self.clients.lock().clear();
        }
    }

    pub fn has_throttles(&self) -> bool {
        !self.throttles.is_empty()
    }

    /// The throttle of a URL's origin.
    pub fn throttle(&self, url: &Url) -> Option<NamedThrottle> {
        let (origin, _, throttle) = self.throttles.iter().find(|(_, origin, _)| origin.allows(url))?;
        throttle.named(|| format!("origin {origin}"))
    }

    async fn client(&self, networks: Vec<IpNet>) -> Result<Client, Failure> {
        if let Some(client) = self.clients.lock().get(&networks) {
            return Ok(client.clone());
        }
        let certificates = tokio::task::spawn_blocking(windlass_platform::tls::system_authorities);
        certificates.await.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let connector = Connector::with_tls(&networks, self.proxies.clone());
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(self.idle_per_origin())
            .pool_timer(TokioTimer::new())
            .build(connector);
        Ok(self.clients.lock().entry(networks).or_insert(client).clone())
    }

    /// Sends one request, and reads its reply.
    pub async fn send(
        &self,
        request: Request,
        context: &Context,
        allowed: &AllowList,
        scrubber: &Scrubber,
        limit: usize,
    ) -> Result<Reply, Failure> {
        self.read(self.open(request, None, context, allowed, scrubber).await?, context, limit).await
    }

    /// Sends one request, whose body goes on with `rest`. It follows no redirect, so that each passes here again.
    pub async fn open<'a>(
        &self,
        mut request: Request,
        rest: Option<Rest>,
        context: &Context,
        allowed: &AllowList,
        scrubber: &'a Scrubber,
    ) -> Result<Opened<'a>, Failure> {
        allowed.check(&request.url).map_err(|denied| Failure::Denied(denied.detail().into()))?;
        let origin: Arc<str> = request.url.origin().ascii_serialization().into();
        self.note_origin(&origin);
        if let Some(trace) = context.traceparent().and_then(|trace| trace.try_into().ok()) {
            request.headers.entry("traceparent").or_insert(trace);
        }
        let client = self.client(allowed.networks_for(&request.url)).await?;
        let scrubber = scrubber.knowing_what_was_sent(&request.headers);

        let response = client.request(self.on_the_wire(request, rest)?).await.map_err(|error| {
            let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
            if let Some(private) = causes.find_map(|cause| cause.downcast_ref::<PrivateAddress>()) {
                return Failure::Denied(private.to_string());
            }
            let kind = if error.is_connect() { Failure::Unreachable } else { Failure::Broken };
            kind(format!("no reply from {origin}: {}", with_causes(error.source().unwrap_or(&error))))
        })?;
        Ok(Opened { response, origin, scrubber })
    }

    async fn read(&self, opened: Opened<'_>, context: &Context, limit: usize) -> Result<Reply, Failure> {
        let Opened { response, origin, scrubber } = opened;
        let status = response.status();
        let reply = Reply::read(response, limit, &self.memory, &context.party(origin.clone())).await;
        let mut reply = reply.map_err(|error| cut_short(&origin, status, &error))?.ok_or(Failure::TooLarge(limit))?;
        if !reply.body.is_empty() && reply.is_still_coded() && !scrubber.is_empty() {
            return Err(unreadable(&origin, status, STILL_CODED));
        }
        scrubber.reply(&mut reply);
        Ok(reply)
    }

    /// A small reply whole, or else its head and its body as that arrives.
    pub async fn stream(
        &self,
        opened: Opened<'_>,
        context: &Context,
        limit: usize,
    ) -> Result<(Reply, Option<Rest<Failure>>), Failure> {
        if !Reply::is_to_flow(&opened.response) {
            return Ok((self.read(opened, context, limit).await?, None));
        }
        let Opened { response, origin, scrubber } = opened;
        let (mut reply, chunks) = Reply::flow(response);
        let status = reply.status;
        if !scrubber.is_empty() {
            if reply.is_still_coded() {
                return Err(unreadable(&origin, status, STILL_CODED));
            }
            reply.headers.remove(CONTENT_LENGTH);
            scrubber.reply(&mut reply);
        }
        let mut flow = Flow::new(scrubber.into_owned());
        let scrubbed = chunks.map(Some).chain(stream::iter([None])).map(move |chunk| match chunk {
            Some(Ok(chunk)) => Ok(flow.push(chunk)),
            Some(Err(error)) => Err(cut_short(&origin, status, &error)),
            None => Ok(flow.finish()),
        });
        Ok((reply, Some(scrubbed.try_filter(|chunk| std::future::ready(!chunk.is_empty())).boxed())))
    }

    fn on_the_wire(&self, request: Request, rest: Option<Rest>) -> Result<http::Request<Outgoing>, Failure> {
        let Request { method, url, mut headers, body } = request;
        let target = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        let target =
            Uri::try_from(target).map_err(|error| Failure::Unreachable(format!("the URL cannot be sent: {error}")))?;
        if let Some(credentials) = credentials_in(&url) {
            headers.entry(AUTHORIZATION).or_insert(credentials);
        }
        if let Some(credentials) = self.proxies.forwarder(&target).as_ref().and_then(|proxy| proxy.basic_auth()) {
            headers.insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(windlass_platform::tls::USER_AGENT));
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let body = match rest {
            Some(rest) => {
                let chunks = stream::iter([Ok(body)]).chain(rest).map_ok(Frame::data);
                Either::Right(UnsyncBoxBody::new(StreamBody::new(chunks)))
            }
            None => {
                headers.remove(CONTENT_LENGTH);
                if [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
                    headers.insert(CONTENT_LENGTH, body.len().into());
                }
                Either::Left(Full::new(body))
            }
        };
        let mut request = http::Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = target;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

/// The header for `USER:PASSWORD@` in a URL.
fn credentials_in(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)))).try_into().ok()
}
