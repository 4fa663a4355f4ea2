//! Whatever keeps a host from making progress. It reaches the log, the health check and the metrics from here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use chrono::TimeDelta;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use windlass_core::Time;
use windlass_store::Clock;

const LOGGED_EVERY: TimeDelta = TimeDelta::seconds(30);
/// A failed save is tried again well within this time, so after it the trouble is over.
const SAVES_REMEMBERED_FOR: TimeDelta = TimeDelta::seconds(15);

/// What a host cannot do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TroubleKind {
    /// Hold a lease.
    Lease,
    /// Take on instances.
    Claims,
    /// Load or save instances.
    Saves,
    /// Learn of new deployments.
    Deployments,
    /// Look after schedules, or clear away what is over.
    Upkeep,
    /// Apply the starts and events that were queued in SQL.
    Intake,
}

impl TroubleKind {
    /// Every kind.
    pub const ALL: [Self; 6] = [Self::Lease, Self::Claims, Self::Saves, Self::Deployments, Self::Upkeep, Self::Intake];

    /// Its name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lease => "lease",
            Self::Claims => "claims",
            Self::Saves => "saves",
            Self::Deployments => "deployments",
            Self::Upkeep => "upkeep",
            Self::Intake => "intake",
        }
    }

    fn headline(self) -> &'static str {
        match self {
            Self::Lease => "this host has no lease",
            Self::Claims => "cannot look for work",
            Self::Saves => "cannot load or save instances",
            Self::Deployments => "cannot look for new deployments",
            Self::Upkeep => "cannot look after schedules and old records",
            Self::Intake => "cannot apply the starts and events that were queued in SQL",
        }
    }
}

/// Something that is wrong with a host now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Trouble {
    /// What it cannot do.
    pub kind: TroubleKind,
    /// That and the latest cause, for people.
    pub message: String,
    /// When it began.
    pub since: Time,
    /// Whether no work gets done, rather than only some.
    pub stops_work: bool,
}

struct Ongoing {
    message: String,
    since: Time,
    latest: Time,
    logged: Time,
}

pub(crate) struct Troubles {
    clock: Arc<Clock>,
    ongoing: Mutex<BTreeMap<TroubleKind, Ongoing>>,
    last_save_failed: AtomicBool,
}

impl Troubles {
    pub fn new(clock: Arc<Clock>) -> Self {
        Self { clock, ongoing: Mutex::default(), last_save_failed: AtomicBool::new(false) }
    }

    pub fn raise(&self, kind: TroubleKind, cause: impl Display) {
        let now = self.clock.now();
        let message = format!("{}: {cause}", kind.headline());
        self.last_save_failed.fetch_or(kind == TroubleKind::Saves, Relaxed);

        let mut ongoing = self.ongoing.lock();
        forget_old_saves(&mut ongoing, now);
        let known = ongoing.remove(&kind);
        let since = known.as_ref().map_or(now, |known| known.since);
        let recently_logged = known.map(|known| known.logged).filter(|logged| now - *logged < LOGGED_EVERY);
        if recently_logged.is_none() {
            tracing::warn!("{message}");
        }
        ongoing.insert(kind, Ongoing { message, since, latest: now, logged: recently_logged.unwrap_or(now) });
    }

    pub fn clear(&self, kind: TroubleKind) {
        if self.ongoing.lock().remove(&kind).is_some() {
            // At the level of its beginning, so that a log has both or neither.
            tracing::warn!(trouble = kind.as_str(), "the trouble is over");
        }
    }

    /// Raises or clears a trouble, by how an attempt went.
    pub fn note<T>(&self, kind: TroubleKind, outcome: &Result<T, impl Display>) {
        match outcome {
            Ok(_) => self.clear(kind),
            Err(cause) => self.raise(kind, cause),
        }
    }

    /// Other instances' saves may still fail, so this does not end the trouble.
    pub fn note_save(&self) {
        if self.last_save_failed.load(Relaxed) {
            self.last_save_failed.store(false, Relaxed);
        }
    }

    pub fn list(&self) -> Vec<Trouble> {
        let mut ongoing = self.ongoing.lock();
        forget_old_saves(&mut ongoing, self.clock.now());
        let describe = |(kind, ongoing): (&TroubleKind, &Ongoing)| Trouble {
            kind: *kind,
            message: ongoing.message.clone(),
            since: ongoing.since,
            stops_work: match kind {
                TroubleKind::Lease | TroubleKind::Claims => true,
                TroubleKind::Saves => self.last_save_failed.load(Relaxed),
                TroubleKind::Deployments | TroubleKind::Upkeep | TroubleKind::Intake => false,
            },
        };
        ongoing.iter().map(describe).collect()
    }
}

fn forget_old_saves(ongoing: &mut BTreeMap<TroubleKind, Ongoing>, now: Time) {
    ongoing.retain(|kind, ongoing| *kind != TroubleKind::Saves || now - ongoing.latest < SAVES_REMEMBERED_FOR);
}
