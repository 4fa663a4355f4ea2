//! What a deploying client downloads. Gathering is not async, and may be called from a task.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response};
use url::{Host, Url};
use windlass_platform::with_causes;

const MOST_REDIRECTS: usize = 10;
/// For a connection, and for each piece of a reply.
const PATIENCE: Duration = Duration::from_secs(30);

/// Does the work on a thread of its own, and waits for it.
pub(super) fn wait_for<T: Send>(work: impl Future<Output = Result<T, String>> + Send) -> Result<T, String> {
    let run = || {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
        executor.map_err(|error| error.to_string())?.block_on(work)
    };
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A client for `url`. It follows redirects, and takes no `Authorization` along to another host.
pub(super) fn client_for(url: &Url) -> Result<Client, String> {
    let redirects = Policy::custom(|attempt| {
        let was_secure = attempt.previous().iter().any(|earlier| earlier.scheme() == "https");
        if attempt.previous().len() > MOST_REDIRECTS {
            attempt.error(format!("more than {MOST_REDIRECTS} redirects"))
        } else if was_secure && attempt.url().scheme() != "https" {
            attempt.error("a redirect leaves HTTPS")
        } else {
            attempt.follow()
        }
    });
    let builder = crate::http_client().redirect(redirects).connect_timeout(PATIENCE).read_timeout(PATIENCE);
    if is_loopback(url) { builder.no_proxy() } else { builder }.build().map_err(failure)
}

/// A URL may hold a credential.
fn failure(error: reqwest::Error) -> String {
    with_causes(&error.without_url())
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response, String> {
    request.send().await.map_err(failure)
}

pub(super) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        if bytes.len() + chunk.len() > limit {
            return Err(format!("the reply is over {limit} bytes"));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
