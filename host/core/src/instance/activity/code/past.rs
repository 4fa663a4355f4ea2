//! What the body of a workflow in code has been told, and what it answered.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::{number, text};
use crate::instance::state::{Frame, FrameId};
use crate::saved::Pile;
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
}

#[derive(Clone)]
pub(crate) struct Past {
    pub seed: Uuid,
    /// `[microseconds, news, marks]` for each round. A [`Mark`] stands for a command.
    rounds: Pile,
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
}

stored_struct!(Past { 1 seed, 2 rounds, 3 count, 4 last_at, 5 news, 6 failed, 7 was_warned, 8 repeats_at, 9 owed, 10 known });

/// Enough of a command to tell whether other code gives the same.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mark {
    pub action: String,
    /// The step, or for the end of a stretch that.
    pub number: u32,
    pub stretch: u32,
    pub name: String,
    pub input_checksum: u32,
}

impl Mark {
    /// Labels and queries are no steps, so code may add them anywhere.
    pub fn of(command: &Value) -> Option<Self> {
        let action = text(command, "do");
        let stretch = number(command, "stretch").unwrap_or_default();
        let input = command.get("input").filter(|_| command.get("step").is_some());
        (!["label", "query"].contains(&action)).then(|| Self {
            action: action.into(),
            number: number(command, "step").unwrap_or(stretch),
            stretch,
            name: text(command, "name").into(),
            input_checksum: input.map_or(0, |input| crc32fast::hash(input.to_json().as_bytes())),
        })
    }

    pub fn opens_a_step(&self) -> bool {
        !["cancel", "return", "raise", "stopped", "restart", "crash"].contains(&self.action.as_str())
    }

    /// Whether they differ at most in their names and inputs.
    pub fn has_the_place_of(&self, other: &Self) -> bool {
        (&self.action, self.number, self.stretch) == (&other.action, other.number, other.stretch)
    }

    fn to_value(&self) -> Value {
        format!("{} {} {} {:x} {}", self.action, self.number, self.stretch, self.input_checksum, self.name).into()
    }

    fn from_value(value: &Value) -> Option<Self> {
        let mut fields = value.as_str()?.splitn(5, ' ');
        Some(Self {
            action: fields.next()?.into(),
            number: fields.next()?.parse().ok()?,
            stretch: fields.next()?.parse().ok()?,
            input_checksum: u32::from_str_radix(fields.next()?, 16).ok()?,
            name: fields.next()?.into(),
        })
    }
}

impl Past {
    pub fn new(seed: Uuid) -> Self {
        Self {
            seed,
            rounds: Pile::default(),
            count: 0,
            last_at: None,
            news: Vec::new(),
            failed: Vec::new(),
            was_warned: false,
            repeats_at: None,
            owed: BTreeSet::new(),
            known: Vec::new(),
        }
    }

    pub fn next_round(&self, now: Time) -> Round {
        let at = self.repeats_at.unwrap_or(self.last_at.map_or(now, |last| last.max(now)));
        Round { seed: self.seed, index: self.count, at, news: self.news.clone().into() }
    }

    pub(super) fn add(&mut self, round: &Round, marks: &[Mark]) {
        let marks = marks.iter().map(Mark::to_value).collect();
        self.rounds.push(vec![round.at.timestamp_micros().into(), round.news.clone(), marks].into());
        self.count += 1;
        self.last_at = Some(round.at);
    }

    pub(super) fn rounds(&self) -> Vec<(Round, Vec<Mark>)> {
        let round = |(index, stored): (usize, &Value)| {
            let [at, news, marks] = stored.as_array()?.first_chunk()?;
            let at = Time::from_timestamp_micros(at.as_integer()?.try_into().ok()?)?;
            let marks = marks.as_array()?.iter().filter_map(Mark::from_value).collect();
            Some((Round { seed: self.seed, index, at, news: news.clone() }, marks))
        };
        self.rounds.to_vec().iter().enumerate().map_while(round).collect()
    }

    pub(super) fn replace_rounds(&mut self, rounds: &[(Round, Vec<Mark>)]) {
        self.rounds = Pile::default();
        self.count = 0;
        rounds.iter().for_each(|(round, marks)| self.add(round, marks));
    }

    pub fn is_long(&self) -> bool {
        self.count * WARNING_SHARE >= limits::ROUNDS || self.rounds.bytes() * WARNING_SHARE >= limits::PAST_BYTES
    }

    pub fn is_full(&self) -> bool {
        self.count >= limits::ROUNDS || self.rounds.bytes() >= limits::PAST_BYTES
    }
}
