//! Tokens that the store knows by their hashes, so that they hold on every host and over restarts.
//!
//! They share one record, since a record cannot be deleted and a token must be able to leave no trace.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use windlass_core::Time;
use windlass_deploy::Result;
use windlass_engine::Runtime;
use windlass_engine::records;

use crate::Access;
use crate::paced::Paced;

/// Exports leave out the records under `access/`.
const RECORD: &str = "access/tokens";
/// Tells a stored token from a configured one, which costs no look at the store.
const PREFIX: &str = "wl_";
/// Of each kind, for the operator and for each tenant. One more displaces the oldest.
const MOST_FOR_EACH_HOLDER: usize = 100;
/// However many guesses come, a host reads the record for them no more often.
const UNKNOWN_READ_EVERY: Duration = Duration::from_millis(50);

/// What a token is for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    /// The code in a link to the console. It opens nothing, and is exchanged once for a session.
    Link,
    /// A browser that has signed in.
    Session,
    /// A later release's. It opens nothing here.
    #[serde(other)]
    Unknown,
}

/// A token's SHA-256. Tokens are random and long, so it needs no salt.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Hash(String);

impl Hash {
    /// Nothing if `token` is not of the stored sort.
    pub fn of(token: &str) -> Option<Self> {
        token.starts_with(PREFIX).then(|| Self::compute(token))
    }

    fn compute(token: &str) -> Self {
        Self(format!("{:x}", Sha256::digest(token)))
    }
}

/// What the store knows of a token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stored {
    pub kind: Kind,
    /// Absent for the operator.
    pub tenant: Option<String>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

impl Stored {
    pub fn access(&self) -> Access {
        self.tenant.clone().map_or(Access::Operator, Access::Tenant)
    }

    fn holds_at(&self, now: Time) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

/// A new token. Its text is kept nowhere.
pub(crate) struct Issued {
    pub text: String,
    pub stored: Stored,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    tokens: BTreeMap<Hash, Stored>,
}

impl Record {
    fn get(&self, hash: &Hash, now: Time) -> Option<&Stored> {
        self.tokens.get(hash).filter(|token| token.holds_at(now))
    }

    fn issue(&mut self, kind: Kind, tenant: Option<String>, now: Time, lifetime: Duration) -> Issued {
        self.tokens.retain(|_, token| token.holds_at(now));
        let peers = self.tokens.iter().filter(|(_, token)| token.kind == kind && token.tenant == tenant);
        let newest_first = peers.map(|(hash, token)| (token.created_at, hash.clone())).sorted().rev();
        for (_, displaced) in newest_first.skip(MOST_FOR_EACH_HOLDER - 1) {
            self.tokens.remove(&displaced);
        }
        let text = format!("{PREFIX}{}", super::fresh_token());
        let stored = Stored { kind, tenant, created_at: now, expires_at: Some(now + lifetime) };
        self.tokens.insert(Hash::compute(&text), stored.clone());
        Issued { text, stored }
    }
}

/// One host's way to the stored tokens.
pub(crate) struct Tokens {
    runtime: Runtime,
    /// It only tells a guess from a token that was good. The store has the last word on both.
    last_read: Mutex<Arc<Record>>,
    reads_for_unknown: Paced<Result<Arc<Record>>>,
}

impl Tokens {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, last_read: Mutex::default(), reads_for_unknown: Paced::new(UNKNOWN_READ_EVERY) }
    }

    async fn read(&self) -> Result<Arc<Record>> {
        let record: Arc<Record> = Arc::new(records::read(&**self.runtime.store(), RECORD).await?);
        *self.last_read.lock() = record.clone();
        Ok(record)
    }

    async fn update<R>(&self, change: impl Fn(&mut Record, Time) -> Option<R>) -> Result<Option<R>> {
        Ok(records::update(&**self.runtime.store(), RECORD, |record| change(record, self.runtime.now())).await?)
    }

    /// The token, if it is of this kind and holds now.
    pub async fn find(&self, hash: &Hash, kind: Kind) -> Result<Option<Stored>> {
        let pick = |record: &Record| record.get(hash, self.runtime.now()).filter(|token| token.kind == kind).cloned();
        let was_good = pick(&self.last_read.lock()).is_some();
        let record = if was_good { self.read().await? } else { self.reads_for_unknown.fresh(self.read()).await? };
        Ok(pick(&record))
    }

    pub async fn issue(&self, kind: Kind, access: &Access, lifetime: Duration) -> Result<Issued> {
        let tenant = match access {
            Access::Operator => None,
            Access::Tenant(name) => Some(windlass_deploy::names::check_tenant(name).map(|()| name.clone())?),
        };
        let issued = self.update(|record, now| Some(record.issue(kind, tenant.clone(), now, lifetime))).await?;
        Ok(issued.expect("the change always gives a token"))
    }

    /// Ends a link's code, and begins a session that opens the same. Of all who try it at once, one gets that.
    pub async fn exchange(&self, link: &Hash, lifetime: Duration) -> Result<Option<Issued>> {
        if self.find(link, Kind::Link).await?.is_none() {
            return Ok(None);
        }
        self.update(|record, now| {
            let used = record.tokens.remove(link)?;
            Some(record.issue(Kind::Session, used.tenant, now, lifetime))
        })
        .await
    }

    pub async fn revoke(&self, hash: &Hash) -> Result<()> {
        self.update(|record, _| record.tokens.remove(hash)).await.map(drop)
    }
}
