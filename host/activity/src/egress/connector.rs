//! Opens connections, directly or through a proxy, to addresses that have been checked.

use std::error::Error;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use tokio::net::TcpStream;
use tower_service::Service;

use crate::origins::may_resolve_to;
use windlass_platform::with_causes;

type BoxError = Box<dyn Error + Send + Sync>;
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` resolves to the private address {1}; to allow that, add its network to the allow-list, such as `{1}/{2}`"
)]
pub(super) struct PrivateAddress(String, IpAddr, u8);

/// The proxies that the environment names.
pub(super) struct Proxies {
    matcher: Matcher,
    /// The operator lets a proxy look names up, so their addresses go unchecked.
    resolve_names: bool,
}

impl Proxies {
    pub fn from_env(resolve_names: bool) -> Self {
        Self { matcher: Matcher::from_env(), resolve_names }
    }

    /// Whether a proxy may be told the host of `target` as it is written.
    fn may_name(&self, target: &Uri) -> bool {
        let is_address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        self.resolve_names || target.host().is_some_and(is_address)
    }

    /// The proxy that is handed requests for `target` whole, rather than asked for a tunnel.
    pub fn forwarder(&self, target: &Uri) -> Option<Intercept> {
        self.matcher.intercept(target).filter(|_| target.scheme() == Some(&Scheme::HTTP) && self.may_name(target))
    }
}

/// Checks the very addresses that are connected to, so a name cannot change its answer after the check.
#[derive(Clone)]
struct Resolver(Arc<[IpNet]>);

impl Resolver {
    async fn addresses(self, name: &str, port: u16) -> Result<Vec<SocketAddr>, BoxError> {
        let found = tokio::net::lookup_host((name, port)).await?;
        let (allowed, refused): (Vec<_>, Vec<_>) = found.partition(|address| may_resolve_to(address.ip(), &self.0));
        match refused.first().map(SocketAddr::ip) {
            Some(address) if allowed.is_empty() => {
                Err(PrivateAddress(name.into(), address, IpNet::from(address).prefix_len()).into())
            }
            _ => Ok(allowed),
        }
    }
}

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let resolver = self.clone();
        Box::pin(async move { Ok(resolver.addresses(name.as_str(), 0).await?.into_iter()) })
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    resolver: Resolver,
    proxies: Arc<Proxies>,
    direct: HttpConnector<Resolver>,
    /// The operator chose the proxy, so its own address is not checked.
    to_proxy: HttpsConnector<HttpConnector>,
}

fn tuned<R>(mut connector: HttpConnector<R>) -> HttpConnector<R> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(std::time::Duration::from_secs(15)));
    connector
}

impl Connector {
    /// Names may resolve into these private `networks`.
    pub fn with_tls(networks: &[IpNet], proxies: Arc<Proxies>) -> HttpsConnector<Self> {
        let tls = Arc::new(windlass_platform::tls::client_config(windlass_platform::tls::system_authorities()));
        let resolver = Resolver(networks.into());
        let direct = tuned(HttpConnector::new_with_resolver(resolver.clone()));
        let to_proxy = (tuned(HttpConnector::new()), tls.clone()).into();
        (Self { resolver, proxies, direct, to_proxy }, tls).into()
    }

    async fn connect(mut self, target: Uri) -> Result<Link, BoxError> {
        let Some(proxy) = self.proxies.matcher.intercept(&target) else {
            return Ok(Link { stream: self.direct.call(target).await?.into(), is_forwarded: false });
        };
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return Err(format!("the proxy {} is neither `http://` nor `https://`", proxy.uri()).into());
        }
        let is_forwarded = self.proxies.forwarder(&target).is_some();
        let connected = if is_forwarded {
            self.to_proxy.call(proxy.uri().clone()).await
        } else {
            self.tunnel(&proxy, &target).await
        };
        match connected {
            Ok(stream) => Ok(Link { stream, is_forwarded }),
            Err(error) if error.is::<PrivateAddress>() => Err(error),
            Err(error) => {
                let remedy = "; if only the proxy can look names up, or it wants names, the host needs the setting `proxy-resolves-names`";
                let remedy = if self.proxies.may_name(&target) { "" } else { remedy };
                Err(format!("through the proxy {}: {}{remedy}", proxy.uri(), with_causes(&*error)).into())
            }
        }
    }

    async fn tunnel(&self, proxy: &Intercept, target: &Uri) -> Result<Stream, BoxError> {
        let host = target.host().unwrap_or_default();
        let port = target.port_u16().unwrap_or(if target.scheme() == Some(&Scheme::HTTP) { 80 } else { 443 });
        let ends = if self.proxies.may_name(target) {
            vec![format!("{host}:{port}")]
        } else {
            self.resolver.clone().addresses(host, port).await?.iter().map(ToString::to_string).collect()
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.to_proxy.clone());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let mut failure = BoxError::from("the name has no address");
        for end in ends {
            let end = format!("https://{end}").parse()?;
            match tunnel.call(end).await {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = error.into(),
            }
        }
        Err(failure)
    }
}

impl Service<Uri> for Connector {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().connect(target))
    }
}

/// A connection that tells the client whether its requests must name their whole URL.
pub(super) struct Link {
    stream: Stream,
    is_forwarded: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
    }
}

impl Read for Link {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(task, buffer)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_with_a_private_address_is_refused_before_the_proxy_hears_of_it() {
        let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        proxy.set_nonblocking(true).unwrap();
        let matcher = Matcher::builder().all(format!("http://{}", proxy.local_addr().unwrap())).build_strict().unwrap();
        let mut connector = Connector::with_tls(&[], Arc::new(Proxies { matcher, resolve_names: false }));
        for target in ["http://localhost:1", "https://localhost:1"] {
            assert!(connector.call(target.parse().unwrap()).await.err().unwrap().is::<PrivateAddress>());
        }
        assert!(proxy.accept().is_err());
    }
}
