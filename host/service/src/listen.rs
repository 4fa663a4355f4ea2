//! Serving connections: on a TCP port, or on a socket in the store's folder.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::serve::{Listener, ListenerExt};
use futures_util::future::{FutureExt, OptionFuture};
use http::HeaderValue;
use http::header::CONNECTION;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::ServiceHost;
use crate::connections::{Connection, Connections};

/// With the usual 128, the system drops the rest of a crowd, and each of them tries again only after a second or more.
const QUEUED_CLIENTS: i32 = 4096;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// However short connections are, a client gets this long to send a request.
const IDLE_GRACE: Duration = Duration::from_secs(1);
/// Also how long a connection may stay idle.
const HEADER_TIME: Duration = Duration::from_secs(75);
/// How long requests under way get when the runtime shuts down.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

/// The path of the socket on which the process that holds a sled folder answers. It holds while the file stays open.
///
/// # Errors
/// If the folder has none.
pub fn local_socket(store_folder: &Path) -> io::Result<(PathBuf, File)> {
    let folder = store_folder.join("run");
    let opened = File::open(&folder)?;
    // A socket's path must be short, and a store's may not be.
    #[cfg(target_os = "linux")]
    let folder = Some(PathBuf::from(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&opened))))
        .filter(|short| short.exists())
        .unwrap_or(folder);
    Ok((folder.join("api.sock"), opened))
}

fn lengthen_queue(listener: impl std::os::fd::AsFd) {
    if let Err(error) = rustix::net::listen(listener, QUEUED_CLIENTS) {
        tracing::warn!("cannot lengthen the queue of clients: {error}");
    }
}

impl ServiceHost {
    /// Serves until the runtime shuts down; HTTPS, if it has a [certificate](Self::tls).
    pub async fn serve(&self, listener: TcpListener) {
        lengthen_queue(&listener);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        self.accept(listener, self.router(), self.tls.as_ref()).await;
    }

    /// Lets the owner of a sled store's folder reach this process as the operator, until the runtime shuts down. That
    /// is how `windlass list` and the other commands work while the folder is held.
    ///
    /// # Errors
    /// If the socket cannot be made. With another kind of store it does nothing.
    pub fn serve_locally(&self) -> io::Result<impl Future<Output = ()> + Send + use<>> {
        let serving = self.runtime.store().folder().map(|folder| {
            windlass_platform::files::create_private_folder(&folder.join("run"))?;
            let (path, _opened) = local_socket(folder)?;
            self.serve_on_socket(&path)
        });
        Ok(OptionFuture::from(serving.transpose()?).map(drop))
    }

    /// Serves the operator, with no token, on a socket in a folder that is this process's alone.
    #[doc(hidden)]
    pub fn serve_on_socket(&self, path: &Path) -> io::Result<impl Future<Output = ()> + Send + use<>> {
        if let Some(folder) = self.runtime.store().folder() {
            windlass_platform::files::create_private_folder(&folder.join("run"))?;
        }
        // Any socket there is a dead process's.
        drop(std::fs::remove_file(path));
        let listener = tokio::net::UnixListener::bind(path)?;
        lengthen_queue(&listener);
        let host = self.clone();
        Ok(
            async move { host.accept(listener, host.router().layer(axum::Extension(crate::Access::Operator)), None).await },
        )
    }

    async fn accept(&self, mut listener: impl Listener, router: Router, tls: Option<&TlsAcceptor>) {
        // Further clients wait in the listener's queue, so that the store never lacks a descriptor.
        let connections = Connections::new(self.runtime.allowance().connections.min(2 * self.most_requests + 64));
        let open = TaskTracker::new();
        let stopping = CancellationToken::new();
        let accepting = async {
            loop {
                let (stream, _) = listener.accept().await;
                let (connection, place) = connections.admit().await;
                let client = Client { connection, router: router.clone(), stopping: stopping.clone() };
                let tls = tls.cloned();
                open.spawn(async move {
                    match tls {
                        Some(tls) => Box::pin(client.serve_with_tls(stream, &tls)).await,
                        None => client.serve(stream).await,
                    }
                    drop(place);
                });
            }
        };
        tokio::select! {
            () = accepting => {}
            () = self.runtime.done_with_requests() => {}
        }
        drop(listener);
        stopping.cancel();
        open.close();
        let _ = tokio::time::timeout(LAST_REQUESTS, open.wait()).await;
    }
}

/// One connection, as the task that serves it sees it.
struct Client {
    connection: Connection,
    router: Router,
    stopping: CancellationToken,
}

impl Client {
    async fn must_close(&self) {
        tokio::select! {
            () = self.connection.asked_to_close() => {}
            () = self.stopping.cancelled() => {}
        }
    }

    async fn serve_with_tls(&self, stream: impl AsyncRead + AsyncWrite + Unpin, tls: &TlsAcceptor) {
        let offer = self.connection.offer_after(IDLE_GRACE);
        let handshake = tokio::select! {
            handshake = tokio::time::timeout(HANDSHAKE_TIME, tls.accept(stream)) => handshake,
            () = self.must_close() => return,
        };
        drop(offer);
        if let Ok(Ok(stream)) = handshake {
            self.serve(stream).await;
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let router = TowerToHyperService::new(self.router.clone());
        let while_idle = Mutex::new(Some(self.connection.offer_after(IDLE_GRACE)));
        let has_asked = AtomicBool::new(false);
        let answer = service_fn(|mut request: http::Request<Incoming>| {
            has_asked.store(true, Relaxed);
            *while_idle.lock() = None;
            request.extensions_mut().insert(self.connection.clone());
            let response = router.call(request);
            async {
                let mut response = response.await?;
                if self.connection.should_close() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                *while_idle.lock() = Some(self.connection.offer_after(IDLE_GRACE));
                Ok::<_, std::convert::Infallible>(response)
            }
        });

        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
        let mut serving = pin!(http.serve_connection(TokioIo::new(stream), answer));
        tokio::select! {
            biased;
            _ = serving.as_mut() => return,
            () = self.must_close() => {}
        }
        // A graceful end would wait for the rest of a first request's head, however slowly that comes.
        if has_asked.load(Relaxed) {
            serving.as_mut().graceful_shutdown();
            drop(serving.await);
        }
    }
}
