//! The index of unowned instances that want a host. A *lane* holds those of one program or line.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_core::Time;

use super::keys::{self, Key};
use super::{Order, Tables};
use crate::StoreResult;

/// A place in a lane: microseconds and serial.
type Position = (u64, u64);

/// Unseen letters come before every time.
const MAIL: u64 = 0;
const FIRST_TIMER: Position = (MAIL + 1, 0);

/// An entry of the index.
#[derive(PartialEq)]
pub(super) struct Due<'a> {
    lane: &'a Arc<str>,
    position: Position,
}

fn micros(time: Time) -> u64 {
    time.timestamp_micros().try_into().unwrap_or(0).max(FIRST_TIMER.0)
}

fn key(lane: &str, (micros, serial): Position) -> Key {
    keys::due().text(lane).number(micros).number(serial)
}

impl<'a> Due<'a> {
    pub fn for_mail(lane: &'a Arc<str>, serial: u64) -> Self {
        Self { lane, position: (MAIL, serial) }
    }

    pub fn at(lane: &'a Arc<str>, time: Time, serial: u64) -> Self {
        Self { lane, position: (micros(time), serial) }
    }

    pub fn key(&self) -> Key {
        key(self.lane, self.position)
    }

    /// Absent for mail.
    pub fn time(&self) -> Option<Time> {
        Time::from_timestamp_micros(self.position.0 as i64).filter(|_| self.position.0 != MAIL)
    }
}

/// For each part of a lane, a position that nothing is before; absent if it is empty. Without them, a claim would walk
/// over all that earlier ones removed.
#[derive(Default)]
struct Floors {
    mail: Option<Position>,
    timers: Option<Position>,
}

impl Floors {
    fn has_due_timer(&self, now: Time) -> bool {
        self.timers.is_some_and(|(due, _)| due <= micros(now))
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    floors: BTreeMap<Arc<str>, Floors>,
    /// The next claim begins after this one.
    last_served: Arc<str>,
}

impl Lanes {
    pub fn read(tables: &Tables) -> StoreResult<Self> {
        let mut lanes = Self::default();
        let mut from = keys::due();
        while let Some(first) = tables.first_key(from..keys::due().end())? {
            let lane = first.text_at(0);
            from = keys::due().text(&lane).end();
            lanes.floors.insert(lane.into(), Floors { mail: Some((MAIL, 0)), timers: Some(FIRST_TIMER) });
        }
        Ok(lanes)
    }

    /// The index has got this entry.
    pub fn note(&mut self, due: &Due<'_>) {
        let floors = self.floors.entry(due.lane.clone()).or_default();
        let floor = if due.position.0 == MAIL { &mut floors.mail } else { &mut floors.timers };
        *floor = Some(floor.map_or(due.position, |floor| floor.min(due.position)));
    }

    /// Those that may have something for a claim, in the order of their turns.
    pub fn due(&self, now: Time, takes_timers: impl Fn(&str) -> bool) -> Vec<Arc<str>> {
        let due = self
            .floors
            .iter()
            .filter(|(lane, floors)| floors.mail.is_some() || floors.has_due_timer(now) && takes_timers(lane));
        let mut due: Vec<_> = due.map(|(lane, _)| lane.clone()).collect();
        let served = due.partition_point(|lane| *lane <= self.last_served);
        due.rotate_left(served);
        due
    }

    /// No timer of these lanes is due before this.
    pub fn next_timer(&self, takes_timers: impl Fn(&str) -> bool) -> Option<Time> {
        let floors = self.floors.iter().filter_map(|(lane, floors)| floors.timers.filter(|_| takes_timers(lane)));
        Time::from_timestamp_micros(floors.min()?.0 as i64)
    }

    /// The serials of up to `limit` of a lane's first instances: those with mail, and then those due by `until`.
    pub fn first(
        &mut self,
        tables: &Tables,
        lane: &Arc<str>,
        until: Option<Time>,
        limit: usize,
    ) -> StoreResult<Vec<u64>> {
        let mut serials = Vec::new();
        let Some(floors) = self.floors.get_mut(lane) else { return Ok(serials) };
        let mut gather = |floor: &mut Option<Position>, end: Key, last_micros: u64| {
            let Some(from) = floor.take() else { return Ok(()) };
            for found in tables.keys(key(lane, from)..end, Order::Ascending) {
                let found = found?;
                let position = (found.number_before(8), found.last_number());
                floor.get_or_insert(position);
                if position.0 > last_micros || serials.len() == limit {
                    break;
                }
                serials.push(position.1);
            }
            StoreResult::Ok(())
        };
        gather(&mut floors.mail, key(lane, FIRST_TIMER), MAIL)?;
        if let Some(until) = until.filter(|until| floors.has_due_timer(*until)) {
            gather(&mut floors.timers, keys::due().text(lane).end(), micros(until))?;
        }
        if floors.mail.is_none() && floors.timers.is_none() {
            self.floors.remove(lane);
        }
        self.last_served = lane.clone();
        Ok(serials)
    }
}
