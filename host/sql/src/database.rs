//! A database that the host has been told of.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use windlass_core::{Invalid, Time};
use windlass_platform::connection_string::is_connection_string;

#[cfg(feature = "sqlite")]
use crate::sqlite;
use crate::{Backend, SqlResult};

/// How long a deployment waits for a database.
const ANSWER_TIME: Duration = Duration::from_secs(30);

/// A database that components can be granted. Its credentials stay with the host. Clones share its connections.
#[derive(Clone)]
pub struct Database {
    pub(crate) backend: Arc<dyn Backend>,
    file: Option<Arc<Path>>,
}

impl Database {
    /// The SQLite database in a file, which is created when it is first used.
    #[cfg(feature = "sqlite")]
    pub fn sqlite(path: impl AsRef<Path>) -> Self {
        Self::sqlite_at(sqlite::Location::new(path.as_ref().into()))
    }

    #[cfg(feature = "sqlite")]
    fn sqlite_at(location: sqlite::Location) -> Self {
        Self { file: Some(location.path.as_path().into()), backend: Arc::new(sqlite::Sqlite::new(location)) }
    }

    /// The database at `sqlite:PATH`, or at a connection string of PostgreSQL: `postgres://…` or `host=… dbname=…`.
    /// Nothing is connected yet.
    ///
    /// # Errors
    /// If it is neither. The message shows no password.
    pub fn from_url(url: &str) -> Result<Self, Invalid> {
        Self::from_url_in(url, Path::new(""))
    }

    /// The same, with a relative path taken from `folder`.
    #[doc(hidden)]
    #[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
    pub fn from_url_in(url: &str, folder: &Path) -> Result<Self, Invalid> {
        let database: Result<Self, String> = match url.strip_prefix("sqlite:") {
            #[cfg(feature = "sqlite")]
            Some(place) => sqlite::Location::parse(place, folder).map(Self::sqlite_at),
            #[cfg(not(feature = "sqlite"))]
            Some(_) => Err("SQLite needs the `sqlite` feature of the windlass crate".into()),
            None if !is_connection_string(url) => Err("a database is `sqlite:PATH` or `postgres://…`".into()),
            #[cfg(feature = "postgres")]
            None => crate::postgres::Postgres::new(url).map(|backend| Self { backend: Arc::new(backend), file: None }),
            #[cfg(not(feature = "postgres"))]
            None => Err("PostgreSQL needs the `postgres` feature of the windlass crate".into()),
        };
        database.map_err(Invalid::new)
    }

    #[doc(hidden)]
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Whether its statements could reach the tables of a windlass store, or why that is not known.
    #[doc(hidden)]
    pub async fn can_use_a_store(&self) -> Result<bool, String> {
        let answer = tokio::time::timeout(ANSWER_TIME, self.backend.can_use_a_store()).await;
        answer.map_err(|_| "it did not answer")?.map_err(|error| error.message)
    }

    /// Deletes the keys from before `before` of those instances for which `is_over` holds.
    #[doc(hidden)]
    pub async fn prune<F>(&self, store: &str, before: Time, is_over: impl Fn((String, String)) -> F) -> SqlResult<()>
    where
        F: Future<Output = bool>,
    {
        let mut after = Default::default();
        loop {
            let page = self.backend.keyed_instances(store, &after, before).await?;
            for instance in &page {
                if is_over(instance.clone()).await {
                    self.backend.prune(store, instance, before).await?;
                }
            }
            let Some(last) = page.into_iter().next_back() else { return Ok(()) };
            after = last;
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").field("file", &self.file).finish_non_exhaustive()
    }
}
