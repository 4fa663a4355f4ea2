//! The one store, the outside ledger, and the judge that watches both.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use windlass::store::{Claimed, Commit, Expect, InstanceKey, Owner};
use windlass::{Context, Entry, ErrorKind, Happening, MemoryStore, Native, Problem, Time};

use super::Sabotage;

pub struct World {
    pub store: MemoryStore,
    pub sabotage: Sabotage,
    began: Instant,
    rng: Mutex<Rng>,
    /// Of a thousand requests, how many meet a fault.
    pub fault_rate: Mutex<u64>,
    pub seen: Mutex<Seen>,
}

#[derive(Default)]
pub struct Seen {
    /// The keys that each label was called with.
    pub ledger: BTreeMap<String, BTreeSet<String>>,
    /// The labels of the calls whose start is committed.
    saved_calls: BTreeSet<String>,
    /// The epoch that last claimed or created each instance, and its revision.
    owners: HashMap<InstanceKey, (Option<u64>, u64)>,
    pub timers_fired: usize,
    pub events_consumed: usize,
    pub takeovers: usize,
    /// When each commit was, and by whom.
    pub trace: Vec<(Duration, Option<u64>, usize)>,
    pub violations: Vec<String>,
}

impl World {
    pub fn new(seed: u64, sabotage: Sabotage) -> Self {
        let store = MemoryStore::starting_at(Time::from_timestamp(2_000_000_000, 0).unwrap());
        Self {
            store,
            sabotage,
            began: Instant::now(),
            rng: Rng::with_seed(!seed).into(),
            fault_rate: 0.into(),
            seen: Mutex::default(),
        }
    }

    pub fn draw(&self, below: u64) -> u64 {
        self.rng.lock().u64(..below)
    }

    pub fn strikes(&self) -> bool {
        self.draw(1000) < *self.fault_rate.lock()
    }

    pub fn claimed(&self, owner: &Owner, claimed: &Claimed) {
        let mut seen = self.seen.lock();
        for (stored, _) in &claimed.instances {
            seen.takeovers += usize::from(stored.head.summary.takeovers > 0);
            seen.owners.insert(stored.head.summary.key.clone(), (Some(owner.epoch), stored.head.summary.revision));
        }
    }

    pub fn committed(&self, owner: Option<&Owner>, commit: &Commit) {
        let (mut seen, epoch) = (self.seen.lock(), owner.map(|owner| owner.epoch));
        seen.trace.push((self.began.elapsed(), epoch, commit.changes.len()));
        for change in &commit.changes {
            let revision = if let Expect::Revision(revision) = change.expect { revision } else { 0 };
            let before = seen.owners.insert(change.key.clone(), (epoch.filter(|_| !change.release), revision + 1));
            // An operator's commit is fenced by the revision alone, and a release without a commit is not seen here.
            if !matches!(change.expect, Expect::Unowned(_)) && before != (revision > 0).then_some((epoch, revision)) {
                seen.violations.push(format!(
                    "{epoch:?} committed revision {revision} of {}, which was at {before:?}",
                    change.key
                ));
            }
            for entry in windlass_core::history::decode(&change.history).unwrap() {
                seen.note(&entry);
            }
        }
    }

    /// The outside system. It takes a while, has its effect, and fails on the first `failures` attempts.
    pub fn effect(self: &Arc<Self>) -> Native {
        let world = self.clone();
        Native::new("effect", move |context: Context, input: Value| {
            let (world, label) = (world.clone(), input["label"].as_str().unwrap().to_owned());
            async move {
                if !world.seen.lock().saved_calls.contains(&label) {
                    world.seen.lock().violations.push(format!("{label} was called before it was saved"));
                }
                world.seen.lock().ledger.entry(label).or_default().insert(context.idempotency_key());
                tokio::time::sleep(Duration::from_millis(world.draw(200))).await;
                let fails = u64::from(context.attempt()) <= input["failures"].as_u64().unwrap();
                if fails { Err(Problem::new(ErrorKind::Communication, "not yet")) } else { Ok(()) }
            }
        })
    }
}

impl Seen {
    fn note(&mut self, entry: &Entry) {
        match (entry.event, entry.activity.as_deref()) {
            (Happening::Started, Some("effect")) => self
                .saved_calls
                .extend(entry.data.as_ref().and_then(|data| data.get("label")?.as_str()).map(String::from)),
            (Happening::Completed, Some("Delay")) => self.timers_fired += 1,
            (Happening::EventConsumed, _) => self.events_consumed += 1,
            _ => {}
        }
    }
}
