//! Serving connections: on a TCP port, or on a socket in the store's folder.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::{Listener, ListenerExt};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::ServiceHost;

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

impl ServiceHost {
    /// Serves until the runtime shuts down.
    pub async fn serve(&self, listener: TcpListener) {
        self.accept(listener.tap_io(|stream| drop(stream.set_nodelay(true))), self.router()).await;
    }

    /// Lets the owner of a sled store's folder reach this process as the operator, until the runtime shuts down. That
    /// is how `windlass list` and the other commands work while the folder is held.
    ///
    /// # Errors
    /// If the socket cannot be made. With another kind of store it does nothing.
    pub fn serve_locally(&self) -> io::Result<impl Future<Output = ()> + Send + use<>> {
        let listener = self.runtime.store().folder().map(|folder| {
            windlass_platform::files::create_private_folder(&folder.join("run"))?;
            let (path, _opened) = local_socket(folder)?;
            // This process holds the folder, so any socket there is a dead one's.
            drop(std::fs::remove_file(&path));
            tokio::net::UnixListener::bind(path)
        });
        let (host, listener) = (self.clone(), listener.transpose()?);
        Ok(async move {
            if let Some(listener) = listener {
                host.accept(listener, host.router().layer(axum::Extension(crate::Access::Operator))).await;
            }
        })
    }

    async fn accept(&self, mut listener: impl Listener, router: Router) {
        let open = GracefulShutdown::new();
        // Further clients wait in the listener's queue, so that the store never lacks a descriptor.
        let places = Arc::new(Semaphore::new(self.runtime.allowance().connections.min(2 * self.most_requests + 64)));
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
        let accepting = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let (stream, _) = listener.accept().await;
                let connection =
                    open.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone())));
                tokio::spawn(async move { drop((connection.await, place)) });
            }
        };
        tokio::select! {
            () = accepting => {}
            () = self.runtime.shutting_down() => {}
        }
        drop(listener);
        let _ = tokio::time::timeout(LAST_REQUESTS, open.shutdown()).await;
    }
}
