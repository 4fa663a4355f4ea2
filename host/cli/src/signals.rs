//! Ctrl-C and SIGTERM.

use std::io;

/// Resolves at the first request to stop. A second one ends the process at once, which loses nothing either.
pub fn stop_request() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut next = {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        async move || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    #[cfg(not(unix))]
    let next = async || drop(tokio::signal::ctrl_c().await);
    let (first, requested) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        next().await;
        if first.send(()).is_ok() {
            next().await;
        }
        std::process::exit(130);
    });
    Ok(async { drop(requested.await) })
}
