//! `wasi:http` for a component, through the host's egress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use futures_util::future::OptionFuture;
use http_body_util::{BodyExt, Full, Limited};
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};
use windlass_core::limits;

use super::egress::{Egress, Failure, Request};
use super::origins::AllowList;
use super::secrets::{Scrubber, Secret};
use crate::activity::{Context, Level};

/// The requests of one call that are under way at once. Others wait.
const CONCURRENT_REQUESTS: usize = 8;

/// What one call may do over HTTP.
pub(crate) struct HttpGrant {
    pub egress: Arc<Egress>,
    pub allowed: AllowList,
    pub secrets: Vec<Secret>,
    pub scrubber: Arc<Scrubber>,
    pub context: Context,
    /// How many more bytes of replies the host will hold for it.
    pub reply_bytes: AtomicUsize,
    pub turns: Semaphore,
    /// A request may have arrived somewhere.
    pub has_sent: AtomicBool,
}

impl HttpGrant {
    pub fn turns() -> Semaphore {
        Semaphore::new(CONCURRENT_REQUESTS)
    }

    async fn send(&self, request: http::Request<WasiBody>) -> Result<http::Response<WasiBody>, Error> {
        let _turn = self.turns.acquire().await;
        let (head, body) = request.into_parts();
        let url = head.uri.to_string().parse().map_err(|_| Error::HttpRequestUriInvalid)?;
        self.allowed.check(&url).map_err(|denied| self.explain(Failure::Denied(denied.detail().into())))?;
        let body =
            Limited::new(body, limits::VALUE_BYTES).collect().await.map_err(|_| Error::HttpRequestBodySize(None))?;
        let mut request = Request { method: head.method, url, headers: head.headers, body: body.to_bytes() };
        self.secrets.iter().for_each(|secret| secret.inject(&mut request));

        let limit = self.reply_bytes.load(Ordering::Relaxed).min(limits::VALUE_BYTES);
        let pass =
            OptionFuture::from(self.egress.throttle(&request.url).map(|throttle| self.context.gates().pass(throttle)))
                .await;
        self.has_sent.store(true, Ordering::Relaxed);
        let reply = self.egress.send(request, &self.allowed, &self.scrubber, limit).await;
        let is_failing =
            |status: http::StatusCode| status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS;
        pass.into_iter().for_each(|pass| pass.finish(reply.as_ref().map_or(true, |reply| is_failing(reply.status))));
        let reply = reply.map_err(|failure| self.explain(failure))?;
        let _ = self
            .reply_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| Some(left.saturating_sub(reply.body.len())));
        let mut response = http::Response::new(Full::new(reply.body).map_err(Error::from).boxed_unsync());
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        Ok(response)
    }

    /// The guest gets only a code, so the cause goes to history.
    fn explain(&self, failure: Failure) -> Error {
        let error = match failure {
            Failure::Denied(_) => Error::HttpRequestDenied,
            Failure::Unreachable(_) => Error::ConnectionRefused,
            Failure::Broken(_) => Error::ConnectionTerminated,
            Failure::TooLarge(_) => Error::HttpResponseBodySize(None),
        };
        self.context.log(Level::Warn, &self.scrubber.text(windlass_core::Problem::from(failure).detail()));
        error
    }
}

/// With no grant, every request is denied.
#[derive(Default)]
pub(crate) struct Hooks(pub Option<Arc<HttpGrant>>);

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        32 << 10
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Io), Error>> + Send> {
        let grant = self.0.clone();
        Box::new(async move {
            let grant = grant.ok_or(Error::HttpRequestDenied)?;
            let response = match options.and_then(|options| options.first_byte_timeout) {
                Some(limit) => {
                    tokio::time::timeout(limit, grant.send(request)).await.map_err(|_| Error::HttpResponseTimeout)?
                }
                None => grant.send(request).await,
            };
            Ok((response?, Box::new(async { Ok(()) }) as Io))
        })
    }
}
