//! `wasi:http` for a component, through the host's egress.

mod mocking;
mod streaming;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use futures_util::future::OptionFuture;
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};
use windlass_core::problem::short_type;
use windlass_core::{Problem, Value, limits};

use windlass_activity::egress::{Egress, Failure, Reply, Request, Rest};
use windlass_activity::origins::AllowList;
use windlass_activity::scrubber::Scrubber;
use windlass_activity::secrets::Secret;
use windlass_activity::{Context, Level, Native};

use self::streaming::{Held, begin_request, read_ahead};

/// The requests of one call that are under way at once. Others wait.
const CONCURRENT_REQUESTS: usize = 8;

/// What one call may do over HTTP.
pub(crate) struct HttpGrant {
    pub egress: Arc<Egress>,
    pub mock: Option<Native>,
    pub allowed: AllowList,
    pub secrets: Vec<Secret>,
    pub scrubber: Arc<Scrubber>,
    pub context: Context,
    /// How many more bytes of replies the host will hold for it.
    pub reply_bytes: Arc<AtomicUsize>,
    pub turns: Arc<Semaphore>,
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
    fn note(&mut self, is_safe: bool, outcome: Result<&Reply, &Failure>) {
        let status = match outcome {
            Ok(Reply { status, .. }) | Err(Failure::Unreadable(status, _)) => Some(*status),
            Err(_) => None,
        };
        let was_turned_away = matches!(outcome, Err(Failure::Denied(_) | Failure::Unreachable(_)))
            || status.is_some_and(|status| status.is_client_error());
        self.may_have_acted |= !is_safe && !was_turned_away;
        self.last_has_acted = !is_safe && status.is_some_and(|status| status.is_success());
        if let Some(reply) = outcome.ok().filter(|reply| !reply.status.is_success()) {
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

/// Tells a throttle whether a request has failed, once its reply has ended.
struct Verdict(Option<Box<dyn windlass_activity::Passage>>, bool);

impl Drop for Verdict {
    fn drop(&mut self) {
        if let Some(pass) = self.0.take() {
            pass.finish(self.1);
        }
    }
}

impl HttpGrant {
    pub fn turns() -> Arc<Semaphore> {
        Semaphore::new(CONCURRENT_REQUESTS).into()
    }

    async fn send(self: Arc<Self>, request: http::Request<WasiBody>) -> Result<http::Response<WasiBody>, Error> {
        let turn = self.turns.clone().acquire_owned().await;
        let (head, body) = request.into_parts();
        let url = head.uri.to_string().parse().map_err(|_| Error::HttpRequestUriInvalid)?;
        self.allowed.check(&url).map_err(|denied| self.explain(Failure::Denied(denied.detail().into())))?;
        let (body, rest) = begin_request(&head.headers, body).await?;
        let mut request = Request { method: head.method, url, headers: head.headers, body };
        self.secrets.iter().for_each(|secret| secret.inject(&mut request));

        let throttle = self.egress.throttle(&request.url);
        let pass = OptionFuture::from(throttle.map(|throttle| self.context.services().pass(throttle))).await;
        let party = self.context.party(request.url.origin().ascii_serialization().into());
        let connection = self.egress.reserve(&party).await;
        self.has_sent.store(true, Ordering::Relaxed);
        let is_safe = request.method.is_safe();
        let outcome = self.exchange(request, rest).await;
        self.record.lock().note(is_safe, outcome.as_ref().map(|(reply, _)| reply));
        let is_failing = |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        let verdict = Verdict(pass, outcome.as_ref().map_or(true, |(reply, _)| is_failing(reply.status)));

        let (mut reply, rest) = outcome.map_err(|failure| self.explain(failure))?;
        recode_json(&mut reply);
        let allowance = self.reply_bytes.clone();
        let mut response = http::Response::new(match rest {
            Some(rest) => {
                let chunks = rest.map_err(move |failure| self.explain(failure)).boxed();
                read_ahead(chunks, allowance, (turn, verdict, connection))
            }
            None => Full::new(Held::charge(reply.body, &allowance, None)).map_err(Error::from).boxed_unsync(),
        });
        *response.status_mut() = reply.status;
        *response.headers_mut() = reply.headers;
        Ok(response)
    }

    async fn exchange(&self, request: Request, rest: Option<Rest>) -> Result<(Reply, Option<Rest<Failure>>), Failure> {
        if let Some(mock) = &self.mock {
            return Ok((mocking::answer(mock, &self.context, request, rest).await?, None));
        }
        let opened = self.egress.open(request, rest, &self.context, &self.allowed, &self.scrubber).await?;
        let limit = self.reply_bytes.load(Ordering::Relaxed).min(limits::VALUE_BYTES);
        self.egress.stream(opened, &self.context, limit).await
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
