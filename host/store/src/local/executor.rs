//! How operations reach the database: changes one at a time, and reads side by side.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::RwLock;
use tokio::sync::{oneshot, watch};

use super::{Database, Hosts, Tables};
use crate::{Progress, Store, StoreError, StoreResult, Watchers};

/// A change. It is given the database, or the reason why the store has stopped.
pub type Job = Box<dyn FnOnce(StoreResult<&mut Database>) -> Answer + Send>;
/// Sends a job's result, once the executor knows whether all before it is durable.
pub type Answer = Box<dyn FnOnce(StoreResult<()>)>;

/// Runs jobs one at a time, and makes them durable.
#[async_trait]
pub trait Executor: Send + Sync + 'static {
    /// Runs `job`, and later its answer.
    fn submit(&self, job: Job);

    /// The tables as they are now, which later changes leave alone.
    async fn snapshot(&self) -> StoreResult<Tables>;

    /// Writes all that can be read to fresh files.
    async fn rebuild(&self) -> StoreResult<()>;

    /// Has it rebuild before its next job, because something could not be read.
    fn report_damage(&self);

    /// See [`Store::folder`].
    fn folder(&self) -> Option<&Path>;
}

/// An executor that keeps its store in a folder.
pub trait InFolder: Executor + Sized {
    /// See [`LocalStore::open_with`].
    #[allow(clippy::missing_errors_doc)]
    fn open(folder: &Path, wait: Duration, progress: Progress<'_>) -> StoreResult<LocalStore<Self>>;

    /// See [`LocalStore::exists`].
    fn exists(folder: &Path) -> bool;
}

/// How far the database's changes are safe.
#[derive(Clone, Debug, Default)]
pub struct Durability {
    /// The last [`Database::group`] that is synced.
    pub synced_group: u64,
    /// Why the store has stopped, if it has.
    pub failure: Option<StoreError>,
}

/// What the handles of a store share with its executor.
pub struct Shared {
    /// It is [settled](Database::settle) whenever this is unlocked.
    pub database: RwLock<Database>,
    /// Readers wait here for what they have seen.
    pub durability: watch::Sender<Durability>,
    /// Told of each change once it is durable.
    pub watchers: Watchers,
    pub(super) hosts: Arc<Hosts>,
}

impl Shared {
    /// Over a database that is durable as it is.
    pub fn new(database: Database) -> Arc<Self> {
        Arc::new(Self {
            hosts: database.hosts.clone(),
            database: RwLock::new(database),
            durability: watch::Sender::default(),
            watchers: Watchers::default(),
        })
    }

    /// Why the store has stopped, if it has.
    pub fn failure(&self) -> Option<StoreError> {
        self.durability.borrow().failure.clone()
    }

    async fn synced(&self, group: u64) -> StoreResult<()> {
        let is_known = |durability: &Durability| durability.synced_group >= group || durability.failure.is_some();
        if !is_known(&self.durability.borrow()) {
            let _ = self.durability.subscribe().wait_for(is_known).await;
        }
        self.failure().map_or(Ok(()), Err)
    }
}

/// A store that one process holds. Clones share it.
pub struct LocalStore<E> {
    pub(super) shared: Arc<Shared>,
    pub(super) executor: Arc<E>,
}

impl<E> Clone for LocalStore<E> {
    fn clone(&self) -> Self {
        Self { executor: self.executor.clone(), shared: self.shared.clone() }
    }
}

impl<E: Executor> std::fmt::Debug for LocalStore<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.describe())
    }
}

impl<E: InFolder> LocalStore<E> {
    /// Opens the store in `folder`, and creates it if there is none. One of an earlier format is upgraded.
    ///
    /// # Errors
    /// If another process still holds it after two seconds, or it is damaged, of a newer format, or no store.
    pub fn open(folder: impl AsRef<Path>) -> StoreResult<Self> {
        Self::open_with(folder.as_ref(), Duration::from_secs(2), &crate::logged_progress())
    }

    /// Like [`open`](Self::open), with another wait for a process that holds the store. `progress` hears of an upgrade.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_with(folder: &Path, wait: Duration, progress: Progress<'_>) -> StoreResult<Self> {
        E::open(folder, wait, progress)
    }

    /// Whether `folder` holds a store.
    pub fn exists(folder: &Path) -> bool {
        E::exists(folder)
    }
}

impl<E: Executor> LocalStore<E> {
    /// The store whose jobs `executor` runs on `shared`.
    pub fn over(executor: E, shared: Arc<Shared>) -> Self {
        Self { executor: Arc::new(executor), shared }
    }

    /// The change is under way even if the future is dropped.
    pub(super) fn change<T, F>(&self, operation: F) -> impl Future<Output = StoreResult<T>> + use<T, E, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Database) -> StoreResult<T> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.executor.submit(Box::new(move |database| {
            let result = database.and_then(|database| database.attempt(operation));
            Box::new(move |synced| drop(sender.send(synced.and(result))))
        }));
        async { receiver.await.unwrap_or_else(|_| Err(StoreError::Stopped("its writer has gone".into()))) }
    }

    /// A short read, on the caller's thread unless that would have to wait.
    pub(super) async fn look<T, F>(&self, read: F) -> StoreResult<T>
    where
        T: Send + 'static,
        F: FnOnce(&Database) -> StoreResult<T> + Send + 'static,
    {
        let attempt = match self.shared.database.try_read().filter(|database| database.spoiled.is_none()) {
            Some(database) => Ok((read(&database), database.group)),
            None => Err(read),
        };
        match attempt {
            Ok((result, group)) => self.once_synced(result, group).await,
            Err(read) => self.change(|database| database.settle().and_then(|()| read(database))).await,
        }
    }

    /// A read that may take long.
    pub(super) async fn search<T, F>(&self, read: F) -> StoreResult<T>
    where
        T: Send + 'static,
        F: FnOnce(&Database) -> StoreResult<T> + Send + 'static,
    {
        if self.has_virtual_time() {
            return self.look(read).await;
        }
        let store = self.clone();
        let searched = tokio::task::spawn_blocking(move || {
            let database = store.shared.database.read();
            let spoiled = database.spoiled.as_ref().map(|cause| StoreError::Unavailable(cause.to_string()));
            (spoiled.map_or_else(|| read(&database), Err), database.group)
        });
        let (result, group) = searched.await.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        self.once_synced(result, group).await
    }

    async fn once_synced<T>(&self, result: StoreResult<T>, group: u64) -> StoreResult<T> {
        self.shared.synced(group).await?;
        self.mend_after(result)
    }

    pub(super) fn mend_after<T>(&self, result: StoreResult<T>) -> StoreResult<T> {
        result.map_err(|error| {
            if !error.is_damage() {
                return error;
            }
            self.executor.report_damage();
            StoreError::Unavailable(format!("{error}. It is saving all that can be read; try again"))
        })
    }
}
