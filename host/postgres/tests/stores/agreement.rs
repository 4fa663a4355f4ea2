//! The stores give the same answers to the same random requests.

use fastrand::Rng;
use itertools::Itertools;
use windlass_core::Time;
use windlass_core::instance::Status;
use windlass_postgres::PostgresStore;
use windlass_sled::SledStore;
use windlass_store::conformance::fixture::*;
use windlass_store::*;
use windlass_test_support::{Folder, Postgres, rounds};

use crate::empty;
use crate::server::TABLES_WITH_ROWS;

const STEPS: u64 = 250;
const IDS: [&str; 5] = ["a", "b", "c", "d", "e"];
const STATUSES: [Status; 5] = [Status::Running, Status::Waiting, Status::Waiting, Status::Faulted, Status::Completed];

struct Walk {
    store: Subject,
    host: Box<dyn Lease>,
    random: Rng,
    step: u64,
}

impl Walk {
    fn id(&mut self) -> &'static str {
        IDS[self.random.usize(..IDS.len())]
    }

    /// Most often none.
    fn some<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = self.random.usize(..6).saturating_sub(3);
        (0..count).map(|_| make(self)).collect()
    }

    fn topic(&mut self) -> windlass_core::event::Topic {
        topic(self.random.u128(..3))
    }

    fn payload(&mut self) -> Payload {
        if self.random.bool() { shared(self.random.u64(..3)) } else { self.step.to_string().into() }
    }

    fn past(&mut self) -> Option<Time> {
        Time::from_timestamp(self.random.i64(1..9), 0).filter(|_| self.random.bool())
    }

    fn edits(&mut self, posted: u64) -> Edits {
        let earlier_step = |walk: &mut Self| walk.step.saturating_sub(walk.random.u64(1..12));
        let queue = match self.random.u8(..6) {
            0 => Some(QueueEdit::Leave),
            1 => Some(QueueEdit::Join { queue: uuid(self.random.u128(..2)), limit: 1, letter: "in".into() }),
            _ => None,
        };
        let number = |walk: &mut Self| walk.random.u64(0..=posted);
        Edits {
            removed_parts: self.some(earlier_step),
            added_parts: self.some(|walk| part(walk.step, walk.payload())).into_iter().take(1).collect(),
            archived_parts: self.some(|walk| part(walk.step, walk.payload())).into_iter().take(1).collect(),
            dropped_parts: self.some(earlier_step),
            dropped_history: 0..0,
            filed: self.some(|walk| (number(walk), walk.some(Self::topic))),
            consumed: self.some(number),
            discarded: self.some(number),
            answers: self.some(|walk| (uuid(walk.random.u128(..30)), walk.step.to_string().into())),
            unsubscribed: self.some(Self::topic),
            subscribed: self.some(|walk| (walk.topic(), walk.past())),
            queue,
        }
    }

    async fn change(&mut self, id: &str) -> Change {
        let head = self.store.head(&key(id)).await.unwrap();
        let posted = head.as_ref().map_or(0, |head| head.summary.posted);
        let mut change = match head {
            None => create(id),
            Some(Head { summary, .. }) if self.random.u8(..8) == 0 => succeed(&summary, &format!("{id}@{}", self.step)),
            Some(Head { summary, owner: None }) => amend(id, summary.revision),
            Some(Head { summary, .. }) => update(id, summary.revision),
        };
        change.release = self.random.bool();
        change.edits = self.edits(posted);
        change.standing.group.status = STATUSES[self.random.usize(..STATUSES.len())];
        change.standing.wake_at = self.past();
        change.standing.line = self.past().map(|since| Line { name: "line".into(), since });
        change.standing.seen = if self.random.bool() { posted } else { 0 };
        change.standing.stored_bytes = self.random.u64(..999);
        change.standing.tags = self.some(|walk| Tag::running(walk.id()));
        change.standing.details.labels = self.some(|walk| ("label".into(), walk.id().into()));
        change
    }

    fn post(&mut self) -> Post {
        let identity = Some(self.random.u128(..30)).filter(|_| self.random.bool());
        let postage = if self.random.bool() { Postage::Event } else { Postage::Reviving };
        Post { body: self.payload(), postage, expires: self.past(), ..letter(self.id(), identity) }
    }

    async fn commit(&mut self) -> StoreResult<Committed> {
        let mut commit = Commit { posts: self.some(Self::post), ..Commit::default() };
        for id in [self.id(), self.id()].into_iter().unique() {
            commit.changes.push(self.change(id).await);
        }
        if self.random.u8(..3) == 0 {
            let event = event(self.random.u128(..30), &[self.topic().0.as_u128()], self.random.bool());
            commit.broadcasts.push(Broadcast { body: self.payload(), ..event });
        }
        self.store.commit(Some(self.host.owner()), commit.into()).await
    }

    async fn act(&mut self) -> String {
        let id = self.id();
        match self.random.u8(..40) {
            0..3 => format!("claims {:?}", self.store.claim_all(&*self.host).await),
            3..5 => {
                let blocked = self.random.bool().then(|| Blocked { reason: "blocked".into(), retry_at: self.past() });
                format!("releases {:?}", self.store.release(self.host.owner(), &key(id), blocked).await)
            }
            5..7 => {
                let runs = self.store.head(&key(id)).await.unwrap().iter().map(|head| head.summary.run()).collect();
                format!("purges {}", self.store.purge(runs, self.random.bool()).await.unwrap().len())
            }
            7 => format!("forgets {:?}", self.store.forget_broadcasts(None, self.store.now().await + LONG_TERM).await),
            _ => format!("commits {:?}", self.commit().await),
        }
    }

    /// What does not depend on the store's clock.
    async fn observe(&mut self) -> Vec<String> {
        let id = self.id();
        let store = &self.store;
        let labelled = Selector { labels: vec![("label".into(), id.into())], ..Selector::default() };
        let mut seen = vec![
            format!("{:?}", store.tallies(TENANT, "").await),
            format!("{:?}", store.counts(TENANT).await.unwrap().iter().sorted().collect_vec()),
            format!("{:?}", store.listed(labelled, 99).await.iter().sorted().collect_vec()),
            format!("{:?}", store.numbers(id, Tray::FiledUnder(vec![topic(0), topic(1)])).await),
        ];
        for record in store.exported().await {
            let Record::Instance(mut instance) = record else { continue };
            instance.summary.created_at = Time::UNIX_EPOCH;
            instance.summary.updated_at = Time::UNIX_EPOCH;
            let Belongings { letters, filed, parts, archive, .. } = &mut instance.belongings;
            let mut payloads = parts.iter_mut().chain(archive).map(|part| &mut part.payload).collect_vec();
            for letter in letters.iter_mut().chain(filed.iter_mut().map(|(letter, _)| letter)) {
                letter.at = Time::UNIX_EPOCH;
                payloads.push(&mut letter.body);
            }
            payloads.into_iter().for_each(|payload| payload.bytes.truncate(4));
            seen.push(format!("{instance:?}"));
        }
        seen.sort();
        seen
    }
}

#[tokio::test]
async fn the_stores_agree_on_random_requests() {
    let Some(server) = Postgres::start() else { return };
    for seed in 0..rounds("WINDLASS_SEEDS", 2) as u64 {
        let folder = Folder::new();
        let sled = SledStore::open(folder.path()).unwrap();
        let mut walks = Vec::new();
        for store in [Subject::of(MemoryStore::new()), Subject::of(sled.clone()), Subject::of(empty(&server).await)] {
            walks.push(Walk { host: store.host("h").await, store, random: Rng::with_seed(seed), step: 0 });
        }
        for step in 0..STEPS {
            // This moves all that sled has from its journal to its pages.
            if step % 100 == 99 {
                sled.compact().await.unwrap();
            }
            let mut answers = Vec::new();
            for walk in &mut walks {
                walk.step = step;
                let mut answer = vec![walk.act().await];
                if step % 5 == 0 {
                    answer.extend(walk.observe().await);
                }
                answers.push(answer);
            }
            for (name, other) in ["sled", "PostgreSQL"].iter().zip(&answers[1..]) {
                for (expected, found) in answers[0].iter().zip_eq(other) {
                    assert_eq!(found, expected, "{name} at step {step} of seed {seed}");
                }
            }
        }
    }
}

#[tokio::test]
async fn random_requests_of_rival_hosts_leave_the_counts_right() {
    let Some(server) = Postgres::start() else { return };
    server.sql("ALTER ROLE windlass SET deadlock_timeout = '20ms'");
    let store = Subject::of(empty(&server).await);
    let walk = async |seed: u64| {
        let store = Subject::of(PostgresStore::connect(&server.url()).await.unwrap());
        let host = store.host(&seed.to_string()).await;
        let mut walk = Walk { host, store, random: Rng::with_seed(seed), step: 0 };
        for step in 0..STEPS {
            walk.step = seed * STEPS + step;
            let answer = walk.act().await;
            assert!(!answer.contains("Refused") && !answer.contains("Unavailable"), "{answer}");
        }
        walk.host.leave().await.unwrap();
    };
    futures_util::future::join_all((0..4).map(walk)).await;
    for id in store.listed(Selector::default(), 100).await {
        let letters = store.tray(&id, Tray::Inbox).await.len() + store.tray(&id, Tray::Filed).await.len();
        assert_eq!(store.summary(&id).await.letters, letters as u64);
        store.remove(&id).await;
    }
    store.forget_broadcasts(None, store.now().await + LONG_TERM).await.unwrap();
    assert_eq!(server.sql(TABLES_WITH_ROWS), "format");
}
