//! What the body of a workflow in code has been told, and what it answered.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::mark::Mark;
use crate::instance::state::{Frame, FrameId};
use crate::saved::Scroll;
use crate::{Time, Value, limits, stored_struct};

/// The body is told that its past is long at this share of a limit.
const WARNING_SHARE: usize = 5;

/// One exchange with the body.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Round {
    /// The source of the body's random values. It is new whenever the body begins again.
    pub seed: Uuid,
    /// How many rounds the body must have had before.
    pub index: usize,
    /// What the body's clock shows.
    pub at: Time,
    /// An array.
    pub news: Value,
    /// Of its commands, once it is in the past.
    pub(super) marks: Vec<Mark>,
}

#[derive(Clone)]
pub(crate) struct Past {
    pub seed: Uuid,
    /// `[microseconds, news, marks]` for each round.
    rounds: Scroll,
    pub count: usize,
    last_at: Option<Time>,
    /// What the next round brings.
    pub news: Vec<Value>,
    /// The steps that `news` reports as failed, as they stood.
    pub failed: Vec<(FrameId, Frame)>,
    pub was_warned: bool,
    /// For a rerun: the time of the next round, which its source had too.
    pub repeats_at: Option<Time>,
    /// For a rerun: steps of earlier rounds that have to be opened.
    pub owed: BTreeSet<u32>,
    /// For a rerun: the news of steps that its source has completed.
    pub known: Vec<Value>,
    /// For a restart: the events that this body took and did not read.
    pub unread: Vec<Value>,
}

stored_struct!(Past {
    1 seed, 2 rounds, 3 count, 4 last_at, 5 news, 6 failed, 7 was_warned, 8 repeats_at, 9 owed, 10 known, 11 unread
});

impl Past {
    pub fn new(seed: Uuid) -> Self {
        Self {
            seed,
            rounds: Scroll::default(),
            count: 0,
            last_at: None,
            news: Vec::new(),
            failed: Vec::new(),
            was_warned: false,
            repeats_at: None,
            owed: BTreeSet::new(),
            known: Vec::new(),
            unread: Vec::new(),
        }
    }

    pub fn next_round(&self, now: Time) -> Round {
        let at = self.repeats_at.unwrap_or(self.last_at.map_or(now, |last| last.max(now)));
        Round { seed: self.seed, index: self.count, at, news: self.news.clone().into(), marks: Vec::new() }
    }

    pub(super) fn add(&mut self, round: &Round, marks: impl Iterator<Item = Mark>) {
        let marks = marks.map(|mark| mark.to_value()).collect();
        self.rounds.push(vec![round.at.timestamp_micros().into(), round.news.clone(), marks].into());
        self.count += 1;
        self.last_at = Some(round.at);
    }

    pub(super) fn rounds(&self) -> Vec<Round> {
        let round = |(index, stored): (usize, &Value)| {
            let [at, news, marks] = stored.as_array()?.first_chunk()?;
            let at = Time::from_timestamp_micros(at.as_integer()?.try_into().ok()?)?;
            let marks = marks.as_array()?.iter().filter_map(Mark::from_value).collect();
            Some(Round { seed: self.seed, index, at, news: news.clone(), marks })
        };
        self.rounds.to_vec().iter().enumerate().map_while(round).collect()
    }

    pub(super) fn replace_rounds(&mut self, rounds: &[Round]) {
        self.rounds = Scroll::default();
        self.count = 0;
        rounds.iter().for_each(|round| self.add(round, round.marks.iter().cloned()));
    }

    pub fn is_long(&self) -> bool {
        self.count * WARNING_SHARE >= limits::ROUNDS || self.rounds.bytes() * WARNING_SHARE >= limits::PAST_BYTES
    }

    pub fn is_full(&self) -> bool {
        self.count >= limits::ROUNDS || self.rounds.bytes() >= limits::PAST_BYTES
    }
}
