//! Short ways to say what the cases need.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::{Route, Topic};
use windlass_core::instance::Status;

use crate::*;

pub const LONG_TERM: Duration = Duration::from_secs(600);

pub struct Subject(pub Arc<dyn Store>);

impl Deref for Subject {
    type Target = dyn Store;

    fn deref(&self) -> &dyn Store {
        &*self.0
    }
}

pub fn key(id: &str) -> InstanceKey {
    InstanceKey { tenant: "shop".into(), id: id.into() }
}

pub fn group(status: Status) -> Group {
    Group { workflow: "test.order".into(), status, task: None, error_type: None }
}

/// A running instance that is due, and stays with the host that creates it.
pub fn create(id: &str) -> Change {
    Change {
        key: key(id),
        expect: Expect::Absent(Origin { version: "1.0.0".into(), parent: None, input_digest: Uuid::from_u128(7) }),
        group: group(Status::Running),
        program: "program".into(),
        wake_at: Time::from_timestamp(1, 0),
        state: id.into(),
        added_parts: Vec::new(),
        removed_parts: Vec::new(),
        history: Vec::new(),
        history_count: 0,
        seen: 0,
        consumed: Vec::new(),
        discarded: Vec::new(),
        subscribed: Vec::new(),
        unsubscribed: Vec::new(),
        release: false,
    }
}

pub fn update(id: &str, revision: u64) -> Change {
    Change { expect: Expect::Revision(revision), ..create(id) }
}

/// The same change, leaving the instance unowned and with no timer.
pub fn at_rest(change: Change, status: Status) -> Change {
    Change { group: group(status), wake_at: None, release: true, ..change }
}

pub fn letter(to: &str, identity: Option<u128>) -> Post {
    Post { to: key(to), identity: identity.map(Uuid::from_u128), body: format!("{identity:?}").into(), revives: false }
}

pub fn topic(number: u128) -> Topic {
    Topic(Uuid::from_u128(number))
}

pub fn event(identity: u128, topics: &[u128], retained: bool) -> Broadcast {
    let routes = topics.iter().map(|number| Route { topic: topic(*number), retained }).collect();
    Broadcast {
        tenant: "shop".into(),
        identity: Uuid::from_u128(identity),
        body: identity.to_string().into(),
        routes,
        routed_by: ("catalog".into(), 0),
    }
}

impl Subject {
    pub async fn host(&self, id: &str) -> Box<dyn Lease> {
        self.join(Some(id), LONG_TERM).await.unwrap()
    }

    pub async fn now(&self) -> Time {
        self.hosts().await.unwrap().0
    }

    pub async fn save(&self, host: &dyn Lease, change: Change) -> StoreResult<()> {
        self.commit(Some(host.owner()), Arc::new(Commit { changes: vec![change], ..Commit::default() })).await
    }

    pub async fn summary(&self, id: &str) -> Summary {
        self.head(&key(id)).await.unwrap().unwrap().summary
    }

    pub async fn owner_of(&self, id: &str) -> Option<String> {
        self.head(&key(id)).await.unwrap().unwrap().owner.map(|(host, _)| host.to_string())
    }

    pub async fn claim_as(&self, host: &dyn Lease, claim: Claim) -> Vec<String> {
        let claimed = self.claim(host.owner(), claim).await.unwrap().instances;
        itertools::sorted(claimed.iter().map(|(stored, _)| stored.head.summary.key.id.to_string())).collect()
    }

    pub async fn claim_all(&self, host: &dyn Lease) -> Vec<String> {
        self.claim_as(host, Claim { limit: 1000, ..Claim::default() }).await
    }

    pub async fn inbox(&self, id: &str) -> Vec<(u64, String)> {
        let letters = self.letters(&key(id), 0).await.unwrap();
        letters.iter().map(|letter| (letter.number, String::from_utf8_lossy(&letter.body).into())).collect()
    }

    pub async fn outlast(&self, host: &dyn Lease) {
        loop {
            let (now, hosts) = self.hosts().await.unwrap();
            if hosts.iter().all(|record| record.epoch != host.owner().epoch || record.lease_until <= now) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// A host whose lease is over, and which owns the instance `id` at revision 1.
    pub async fn lapsed_owner_of(&self, id: &str) -> Box<dyn Lease> {
        let mut term = Duration::from_millis(200);
        loop {
            let host = self.join(Some("lapsed"), term).await.unwrap();
            let saved = self.save(&*host, create(id)).await;
            self.outlast(&*host).await;
            if saved != Err(StoreError::LeaseLost) {
                return host;
            }
            // The machine was too busy for so short a term.
            term *= 2;
        }
    }
}
