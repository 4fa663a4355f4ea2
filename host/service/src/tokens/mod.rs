//! Tokens that the store knows by their hashes, so that they hold on every host and over restarts.

mod managing;
mod record;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use windlass_core::Time;
use windlass_deploy::{Result, names};
use windlass_engine::{Runtime, records};

pub use self::managing::{NewToken, TokenView};
pub(crate) use self::managing::{create, list, revoke};
use self::record::Record;
pub(crate) use self::record::{Hash, Issued, Kind, Stored};
use crate::Access;
use crate::paced::Paced;

/// However many guesses come, a host reads the record for them no more often.
const UNKNOWN_READ_EVERY: Duration = Duration::from_millis(50);
/// How long a host goes by its copy of a token with a role, and so how late it learns of a revocation.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
struct Reading {
    record: Arc<Record>,
    began: Option<Instant>,
}

impl Reading {
    fn is_recent(&self) -> bool {
        self.began.is_some_and(|began| began.elapsed() < TRUSTED_FOR)
    }
}

/// One host's way to the stored tokens.
pub(crate) struct Tokens {
    runtime: Runtime,
    latest: Mutex<Reading>,
    /// Held by the one request that reads the record again for all.
    renewing: tokio::sync::Mutex<()>,
    reads_for_unknown: Paced<Result<Arc<Record>>>,
}

impl Tokens {
    pub fn new(runtime: Runtime) -> Self {
        let reads_for_unknown = Paced::new(UNKNOWN_READ_EVERY);
        Self { runtime, latest: Mutex::default(), renewing: Default::default(), reads_for_unknown }
    }

    async fn read(&self) -> Result<Arc<Record>> {
        let began = Some(Instant::now());
        let record: Arc<Record> = Arc::new(records::read(&**self.runtime.store(), records::TOKENS).await?);
        let mut latest = self.latest.lock();
        if latest.began <= began {
            *latest = Reading { record: record.clone(), began };
        }
        Ok(record)
    }

    async fn read_unless_recent(&self) -> Result<Arc<Record>> {
        let _turn = self.renewing.lock().await;
        let latest = self.latest.lock().clone();
        if latest.is_recent() { Ok(latest.record) } else { self.read().await }
    }

    async fn update<R>(&self, change: impl Fn(&mut Record, Time) -> Option<R>) -> Result<Option<R>> {
        Ok(records::update(&**self.runtime.store(), records::TOKENS, |record| change(record, self.runtime.now()))
            .await?)
    }

    /// The token, if it holds now.
    pub async fn find(&self, hash: &Hash) -> Result<Option<Stored>> {
        let latest = self.latest.lock().clone();
        let known_as = latest.record.get(hash, self.runtime.now()).map(|token| token.kind);
        let record = match known_as {
            Some(Kind::Role) if latest.is_recent() => latest.record,
            Some(Kind::Role) => self.read_unless_recent().await?,
            // Signing out holds at once, and people make few requests.
            Some(_) => self.read().await?,
            None => self.reads_for_unknown.fresh(self.read()).await?,
        };
        Ok(record.get(hash, self.runtime.now()).cloned())
    }

    /// The code of a link to the console. Nothing if `parent`, the token that asks for it, no longer holds.
    pub async fn issue_link(&self, access: &Access, parent: Option<&Hash>, life: Duration) -> Result<Option<Issued>> {
        access.tenant().map_or(Ok(()), names::check_tenant)?;
        self.update(|record, now| {
            let link = Stored { parent: parent.cloned(), ..Stored::new(Kind::Link, access, now) };
            record.issue_for_console(link, life)
        })
        .await
    }

    /// Ends a link's code, and begins a session that opens the same. Of all who try it at once, one gets that.
    pub async fn exchange(&self, link: &Hash, life: Duration) -> Result<Option<Issued>> {
        if self.find(link).await?.is_none_or(|found| found.kind != Kind::Link) {
            return Ok(None);
        }
        self.update(|record, now| {
            let used = record.remove(link)?;
            record.issue_for_console(Stored { kind: Kind::Session, created_at: now, ..used }, life)
        })
        .await
    }

    pub async fn remove(&self, hash: &Hash) -> Result<()> {
        self.update(|record, _| record.remove(hash)).await?;
        // So that this host refuses it at once.
        self.read().await.map(drop)
    }
}
