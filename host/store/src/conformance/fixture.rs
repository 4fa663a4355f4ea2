//! Short ways to say what the cases need. A store's own tests can use them too.

#![allow(missing_docs, clippy::missing_panics_doc)]

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::{Route, Topic};
use windlass_core::instance::Status;

use crate::*;

pub const LONG_TERM: Duration = Duration::from_secs(600);
pub const TENANT: &str = "shop";

#[derive(Clone)]
pub struct Subject(pub Arc<dyn Store>);

impl Deref for Subject {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

pub fn key(id: &str) -> InstanceKey {
    InstanceKey { tenant: TENANT.into(), id: id.into() }
}

pub fn group(status: Status) -> Group {
    Group { workflow: "test.order".into(), status, task: None, error_type: None }
}

pub fn uuid(number: u128) -> Uuid {
    Uuid::from_u128(number)
}

pub fn origin() -> Origin {
    Origin { parent: None, input_digest: uuid(7) }
}

/// A running instance that is due, and stays with the host that creates it.
pub fn create(id: &str) -> Change {
    let standing = Standing {
        group: group(Status::Running),
        version: "1.0.0".into(),
        program: "program".into(),
        wake_at: Time::from_timestamp(1, 0),
        line: None,
        seen: 0,
        loaded_bytes: 100,
        stored_bytes: 100,
        tags: Vec::new(),
        details: Details::default(),
    };
    Change {
        key: key(id),
        expect: Expect::Absent(origin()),
        standing,
        state: id.into(),
        history: Vec::new(),
        history_count: 0,
        edits: Edits::default(),
        release: false,
    }
}

pub fn update(id: &str, revision: u64) -> Change {
    Change { expect: Expect::Revision(revision), ..create(id) }
}

/// A change to an instance that has no owner.
pub fn amend(id: &str, revision: u64) -> Change {
    Change { expect: Expect::Unowned(revision), ..create(id) }
}

/// The next run of an id, which gives the last one `new_id`.
pub fn succeed(earlier: &Summary, new_id: &str) -> Change {
    let predecessor = Predecessor { created_at: earlier.created_at, revision: earlier.revision, new_id: new_id.into() };
    Change { expect: Expect::Succeeds(origin(), predecessor), ..create(&earlier.key.id) }
}

pub trait Adjust: Sized {
    fn with(self, adjust: impl FnOnce(&mut Change)) -> Change;

    fn edits(self, adjust: impl FnOnce(&mut Edits)) -> Change {
        self.with(|change| adjust(&mut change.edits))
    }

    fn standing(self, adjust: impl FnOnce(&mut Standing)) -> Change {
        self.with(|change| adjust(&mut change.standing))
    }

    fn released(self) -> Change {
        self.with(|change| change.release = true)
    }

    /// Leaves the instance unowned and with no timer.
    fn at_rest(self, status: Status) -> Change {
        self.released().standing(|standing| {
            standing.group.status = status;
            standing.wake_at = None;
        })
    }

    fn seen(self, number: u64) -> Change {
        self.standing(|standing| standing.seen = number)
    }

    fn listening(self, topics: &[u128]) -> Change {
        self.edits(|edits| edits.subscribed = topics.iter().map(|number| (topic(*number), None)).collect())
    }

    fn labelled(self, labels: &[(&str, &str)]) -> Change {
        let labels = labels.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        self.standing(|standing| standing.details.labels = labels)
    }

    fn in_line(self, name: &str, since: Time) -> Change {
        self.at_rest(Status::Waiting).standing(|standing| standing.line = Some(Line { name: name.into(), since }))
    }

    fn joining(self, queue: u128, limit: u32) -> Change {
        self.edits(|edits| edits.queue = Some(QueueEdit::Join { queue: uuid(queue), limit, letter: "in".into() }))
    }

    fn leaving(self) -> Change {
        self.edits(|edits| edits.queue = Some(QueueEdit::Leave))
    }
}

impl Adjust for Change {
    fn with(mut self, adjust: impl FnOnce(&mut Change)) -> Change {
        adjust(&mut self);
        self
    }
}

pub fn commit_of(changes: impl IntoIterator<Item = Change>) -> Commit {
    Commit { changes: changes.into_iter().collect(), ..Commit::default() }
}

pub fn up_to(limit: usize) -> Claim {
    Claim { limit, bytes: u64::MAX, ..Claim::default() }
}

/// Bytes that do not compress, and differ with the seed.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), step).skip(1).take(length).map(|state| (state >> 56) as u8).collect()
}

pub fn shared(seed: u64) -> Payload {
    Payload::shared(TENANT, noise(seed, 5000))
}

pub fn part(id: u64, payload: impl Into<Payload>) -> Part {
    Part { id, payload: payload.into() }
}

pub fn letter(to: &str, identity: Option<u128>) -> Post {
    let body = format!("{identity:?}").into();
    Post { to: key(to), identity: identity.map(uuid), body, postage: Postage::Event, expires: None }
}

pub fn topic(number: u128) -> Topic {
    Topic(uuid(number))
}

pub fn event(identity: u128, topics: &[u128], retained: bool) -> Broadcast {
    let routes = topics.iter().map(|number| Route { topic: topic(*number), retained }).collect();
    Broadcast { tenant: TENANT.into(), identity: uuid(identity), body: identity.to_string().into(), routes }
}

pub fn usage(name: &str, amount: i64) -> Usage {
    Usage { tenant: TENANT.into(), name: name.into(), amount }
}

pub fn guard(version: u64) -> Guard {
    Guard { name: "catalog".into(), version }
}

/// Lets the store's time move on.
pub async fn pause() {
    tokio::time::sleep(Duration::from_millis(2)).await;
}

impl Subject {
    pub fn of(store: impl Store) -> Self {
        Self(Arc::new(store))
    }

    pub async fn host(&self, id: &str) -> Box<dyn Lease> {
        self.join(Some(id), LONG_TERM).await.unwrap()
    }

    pub async fn now(&self) -> Time {
        self.hosts().await.unwrap().0
    }

    pub async fn try_save(&self, host: &dyn Lease, change: Change) -> StoreResult<()> {
        self.commit(Some(host.owner()), commit_of([change]).into()).await.map(drop)
    }

    pub async fn save(&self, host: &dyn Lease, change: Change) {
        self.try_save(host, change).await.unwrap();
    }

    /// Commits as a client that hosts nothing.
    pub async fn apply(&self, commit: Commit) -> StoreResult<Committed> {
        self.commit(None, commit.into()).await
    }

    pub async fn put(&self, changes: impl IntoIterator<Item = Change>) {
        self.apply(commit_of(changes)).await.unwrap();
    }

    pub async fn deliver(&self, post: Post) {
        assert_eq!(self.post(post).await, Ok(Delivery::Stored));
    }

    pub async fn spread(&self, event: Broadcast) -> Option<u64> {
        self.broadcast(event, guard(0)).await.unwrap()
    }

    pub async fn summary(&self, id: &str) -> Summary {
        self.head(&key(id)).await.unwrap().unwrap().summary
    }

    pub async fn loaded(&self, id: &str) -> StoredInstance {
        self.load(&key(id)).await.unwrap().unwrap()
    }

    pub async fn parts(&self, id: &str) -> Vec<(u64, Vec<u8>)> {
        self.loaded(id).await.parts.iter().map(|part| (part.id, part.bytes.to_vec())).collect()
    }

    pub async fn owner_of(&self, id: &str) -> Option<String> {
        self.head(&key(id)).await.unwrap().unwrap().owner.map(|(host, _)| host.to_string())
    }

    pub async fn claim_as(&self, host: &dyn Lease, claim: Claim) -> Vec<String> {
        let claimed = self.claim(host.owner(), claim).await.unwrap().instances;
        claimed.iter().map(|(stored, _)| stored.head.summary.key.id.to_string()).sorted().collect()
    }

    pub async fn claim_all(&self, host: &dyn Lease) -> Vec<String> {
        self.claim_as(host, up_to(usize::MAX)).await
    }

    pub async fn tray(&self, id: &str, tray: Tray) -> Vec<StoredLetter> {
        self.letters(&key(id), tray, 0, usize::MAX).await.unwrap().letters
    }

    pub async fn numbers(&self, id: &str, tray: Tray) -> Vec<u64> {
        self.tray(id, tray).await.iter().map(|letter| letter.number).collect()
    }

    pub async fn inbox(&self, id: &str) -> Vec<(u64, String)> {
        let letters = self.tray(id, Tray::Inbox).await;
        letters.iter().map(|letter| (letter.number, String::from_utf8_lossy(&letter.body.bytes).into())).collect()
    }

    pub async fn receipt_of(&self, id: &str, identity: u128) -> Option<Receipt> {
        self.receipt(&key(id), uuid(identity)).await.unwrap().1
    }

    pub async fn stored_bytes(&self) -> u64 {
        self.tally(TENANT, STORED_BYTES).await.unwrap()
    }

    /// Purges an instance, whether or not it has ended.
    pub async fn remove(&self, id: &str) {
        let runs = vec![self.summary(id).await.run()];
        assert_eq!(self.purge(runs.clone(), true).await, Ok(runs));
    }

    /// The ids that a selector chooses, read in pages of `limit`. Its count must agree.
    pub async fn listed(&self, selector: Selector, limit: usize) -> Vec<String> {
        let mut ids = Vec::new();
        let mut after = None;
        loop {
            let page = self.list(TENANT, &selector, after, limit).await.unwrap();
            assert!(page.heads.len() <= limit && (page.next.is_none() || page.heads.len() == limit));
            ids.extend(page.heads.iter().map(|head| head.summary.key.id.to_string()));
            after = page.next;
            if after.is_none() {
                assert_eq!(self.count(TENANT, &selector).await, Ok(ids.len() as u64), "{selector:?}");
                return ids;
            }
        }
    }

    pub async fn try_export(&self) -> StoreResult<Vec<Record>> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(4);
        let gather = async {
            let mut records = Vec::new();
            while let Some(record) = receiver.recv().await {
                records.push(record);
            }
            records
        };
        let (exported, records) = tokio::join!(self.export(sender), gather);
        exported.map(|()| records)
    }

    pub async fn exported(&self) -> Vec<Record> {
        self.try_export().await.unwrap()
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
            let saved = self.try_save(&*host, create(id)).await;
            self.outlast(&*host).await;
            if saved != Err(StoreError::LeaseLost) {
                saved.unwrap();
                return host;
            }
            // The machine was too busy for so short a term.
            term *= 2;
        }
    }
}
