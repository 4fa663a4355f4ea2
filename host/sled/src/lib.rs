//! The default store: sled, behind a journal that makes each group of commits durable with one sync.

#![warn(missing_docs)]

mod blocks;
mod files;
mod folder;
mod gaps;
mod gathering;
mod journal;
mod rebuild;
mod reserve;
mod snapshot;
mod tree;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::oneshot;
use windlass_store::local::{Executor, InFolder, Job, LocalStore, Tables};
use windlass_store::{Progress, StoreError, StoreResult};

use self::folder::Folder;
pub use self::tree::allocate_statistics;
use self::writer::{Request, Writer};

/// A store in a folder. One process holds it; clones of the handle share it, and it closes with the last.
pub type SledStore = LocalStore<OnDisk>;

/// Hands operations to the writer thread.
pub struct OnDisk {
    folder: PathBuf,
    requests: Option<mpsc::Sender<Request>>,
    writer: Option<JoinHandle<()>>,
}

fn stopped(error: impl std::fmt::Display) -> StoreError {
    StoreError::Stopped(error.to_string())
}

fn retry<T, E>(wait: Duration, attempt: impl Fn() -> Result<T, E>, may_pass: impl Fn(&E) -> bool) -> Result<T, E> {
    let deadline = Instant::now() + wait;
    loop {
        match attempt() {
            Err(error) if may_pass(&error) && Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
            result => return result,
        }
    }
}

impl OnDisk {
    fn start(named: &Path, wait: Duration, progress: Progress<'_>) -> StoreResult<SledStore> {
        let writer = Writer::open(Folder::hold(named, wait)?, progress)?;
        let shared = writer.shared.clone();
        let (requests, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("windlass-store".into());
        let writer = thread.spawn(move || writer.run(&queue)).map_err(stopped)?;
        Ok(SledStore::over(Self { folder: named.into(), requests: Some(requests), writer: Some(writer) }, shared))
    }

    /// A request that cannot be sent is dropped, which its caller sees.
    fn send(&self, request: Request) {
        let _ = self.requests.as_ref().map(|requests| requests.send(request));
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<StoreResult<T>>) -> Request) -> StoreResult<T> {
        let (reply, answer) = oneshot::channel();
        self.send(request(reply));
        answer.await.unwrap_or_else(|_| Err(stopped("its writer has gone")))
    }
}

impl InFolder for OnDisk {
    fn open(folder: &Path, wait: Duration, progress: Progress<'_>) -> StoreResult<SledStore> {
        Self::start(folder, wait, progress).map_err(|error| match error {
            StoreError::InUse(_) => error,
            StoreError::Stopped(cause) => StoreError::CannotOpen(format!("`{}`: {cause}", folder.display())),
            StoreError::Format(cause) => StoreError::CannotOpen(format!("`{}`: {cause}", folder.display())),
            other => StoreError::CannotOpen(format!("`{}`: {other}", folder.display())),
        })
    }

    fn exists(folder: &Path) -> bool {
        Folder::holds_a_store(folder)
    }
}

#[async_trait]
impl Executor for OnDisk {
    fn submit(&self, job: Job) {
        self.send(Request::Job(job));
    }

    async fn snapshot(&self) -> StoreResult<Tables> {
        self.ask(Request::Snapshot).await
    }

    async fn rebuild(&self) -> StoreResult<()> {
        self.ask(Request::Compact).await
    }

    fn report_damage(&self) {
        self.send(Request::Mend(Instant::now()));
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.folder)
    }
}

impl Drop for OnDisk {
    fn drop(&mut self) {
        self.requests = None;
        // A watcher that held the last handle drops it on the writer's own thread.
        if let Some(writer) = self.writer.take().filter(|writer| writer.thread().id() != std::thread::current().id()) {
            let _ = writer.join();
        }
    }
}
