//! `wasi:http` for a component, through the host's egress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::future::OptionFuture;
use http::StatusCode;
use http_body_util::{BodyExt, Full, Limited};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};
use windlass_core::problem::short_type;
use windlass_core::{Problem, Value, limits};

use windlass_activity::egress::{Egress, Failure, Reply, Request};
use windlass_activity::origins::AllowList;
use windlass_activity::scrubber::Scrubber;
use windlass_activity::secrets::Secret;
use windlass_activity::{Context, Level};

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
    pub reply_bytes: Arc<AtomicUsize>,
    pub turns: Semaphore,
    /// A request may have arrived somewhere.
    pub has_sent: AtomicBool,
    pub record: Mutex<Record>,
}

/// What the host has seen of a call's requests. A guest's failure cannot say any of it.
#[derive(Default)]
pub(crate) struct Record {
    /// A request that changes something may have been carried out.
    may_have_acted: bool,
    /// The last request was such a one, and was answered with success.
    last_has_acted: bool,
    /// The last reply that was no success, as an error holds it.
    last_refusal: Option<(StatusCode, Value)>,
}

impl Record {
    fn note(&mut self, is_safe: bool, outcome: &Result<Reply, Failure>) {
        let status = match outcome {
            Ok(Reply { status, .. }) | Err(Failure::Unreadable(status, _)) => Some(*status),
            Err(_) => None,
        };
        let was_turned_away = matches!(outcome, Err(Failure::Denied(_) | Failure::Unreachable(_)))
            || status.is_some_and(|status| status.is_client_error());
        self.may_have_acted |= !is_safe && !was_turned_away;
        self.last_has_acted = !is_safe && status.is_some_and(|status| status.is_success());
        if let Some(reply) = outcome.as_ref().ok().filter(|reply| !reply.status.is_success()) {
            self.last_refusal = Some((reply.status, reply.for_error()));
        }
    }

    /// Adds it to the failure that the guest returned.
    pub fn complete(&self, mut problem: Problem) -> Problem {
        let is_unreadable_reply = short_type(problem.type_uri()) == "communication" && problem.status() == 500;
        if self.last_has_acted && is_unreadable_reply {
            problem = problem.permanent(true);
        } else if let Some((_, response)) = self.last_refusal.as_ref().filter(|(status, _)| *status == problem.status())
        {
            problem = problem.with("response", response.clone());
        }
        if self.may_have_acted { problem.with_unknown_outcome() } else { problem }
    }
}

/// A reply's body, which counts against its call until the guest has read or dropped it.
struct Held {
    body: Bytes,
    allowance: Arc<AtomicUsize>,
    charged: usize,
}

impl Held {
    fn charge(body: Bytes, allowance: &Arc<AtomicUsize>) -> Bytes {
        let take = |left: usize| Some(left.saturating_sub(body.len()));
        let (Ok(before) | Err(before)) = allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        Bytes::from_owner(Self { charged: before.min(body.len()), body, allowance: allowance.clone() })
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.allowance.fetch_add(self.charged, Ordering::Relaxed);
    }
}

/// JSON parsers take only UTF-8. With escapes, the text also reads the same in the charset that a guest may expect.
fn recode_json(reply: &mut Reply) {
    if !reply.is_in_another_charset() || !reply.is_json() {
        return;
    }
    let Some(text) = reply.text() else { return };
    let mut ascii = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    reply.set_text(ascii);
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
        let pass = OptionFuture::from(
            self.egress.throttle(&request.url).map(|throttle| self.context.services().pass(throttle)),
        )
        .await;
        let _connection =
            self.egress.reserve(&self.context.party(request.url.origin().ascii_serialization().into())).await;
        self.has_sent.store(true, Ordering::Relaxed);
        let is_safe = request.method.is_safe();
        let reply = self.egress.send(request, &self.context, &self.allowed, &self.scrubber, limit).await;
        self.record.lock().note(is_safe, &reply);
        let is_failing = |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        pass.into_iter().for_each(|pass| pass.finish(reply.as_ref().map_or(true, |reply| is_failing(reply.status))));
        let mut reply = reply.map_err(|failure| self.explain(failure))?;
        recode_json(&mut reply);
        let body = Full::new(Held::charge(reply.body, &self.reply_bytes));
        let mut response = http::Response::new(body.map_err(Error::from).boxed_unsync());
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        Ok(response)
    }

    /// The guest gets only a code, so the cause goes to history.
    fn explain(&self, failure: Failure) -> Error {
        let error = match failure {
            Failure::Denied(_) => Error::HttpRequestDenied,
            Failure::Unreachable(_) => Error::ConnectionRefused,
            Failure::Broken(_) | Failure::Unreadable(..) => Error::ConnectionTerminated,
            Failure::TooLarge(_) => Error::HttpResponseBodySize(None),
        };
        self.context.log(Level::Warn, &self.scrubber.text(Problem::from(failure).detail()));
        error
    }
}

/// What becomes of a sandbox's requests.
#[derive(Default)]
pub(crate) enum Hooks {
    #[default]
    Denied,
    OfBody,
    Granted(Arc<HttpGrant>),
}

impl Hooks {
    pub fn take_grant(&mut self) -> Option<Arc<HttpGrant>> {
        if let Self::Granted(grant) = std::mem::take(self) { Some(grant) } else { None }
    }
}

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
        let grant = match self {
            Self::Denied => Err(Error::HttpRequestDenied),
            Self::OfBody => Err(Error::InternalError(Some(crate::body::NO_GRANTS.into()))),
            Self::Granted(grant) => Ok(grant.clone()),
        };
        Box::new(async move {
            let grant = grant?;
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
