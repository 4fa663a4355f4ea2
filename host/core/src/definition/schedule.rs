//! When a workflow starts by itself.

use std::time::Duration;

use chrono::{DateTime, FixedOffset, TimeDelta};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Read, Strategy};
use crate::Time;

/// A workflow's `schedule`.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// What starts a run.
    pub trigger: Trigger,
    /// `document.metadata.overlap`
    pub overlap: Overlap,
}

impl Schedule {
    /// The first slot strictly after `after`.
    pub fn next_slot(&self, after: Time) -> Option<Time> {
        match &self.trigger {
            Trigger::Cron(cron, zone) => {
                let next = cron.find_next_occurrence(&second_in(zone, after)?, false).ok()?;
                Time::from_timestamp_secs(next.timestamp().as_second())
            }
            Trigger::Every(period) | Trigger::After(period) => {
                after.checked_add_signed(TimeDelta::from_std(*period).ok()?)
            }
            Trigger::On(..) => None,
        }
    }

    /// The name of the time zone of a `cron` schedule.
    pub fn zone_name(&self) -> Option<&str> {
        self.zone()?.iana_name()
    }

    fn zone(&self) -> Option<&TimeZone> {
        if let Trigger::Cron(_, zone) = &self.trigger { Some(zone) } else { None }
    }

    /// The slots after `after` of a `cron` schedule, in its time zone. The slots of others depend on when they began.
    pub fn cron_slots(&self, after: Time) -> impl Iterator<Item = DateTime<FixedOffset>> {
        let slots = std::iter::successors(self.next_slot(after), |slot| self.next_slot(*slot));
        slots.map_while(|slot| {
            let offset = second_in(self.zone()?, slot)?.offset();
            Some(slot.with_timezone(&FixedOffset::east_opt(offset.seconds())?))
        })
    }

    /// The latest slot that is after `after` and not after `now`.
    pub fn latest_slot(&self, after: Time, now: Time) -> Option<Time> {
        let first = self.next_slot(after).filter(|first| *first <= now)?;
        match &self.trigger {
            Trigger::Every(period) => {
                let overshoot = (now - first).to_std().ok()?.as_nanos().checked_rem(period.as_nanos())?;
                Some(now - TimeDelta::nanoseconds(overshoot.try_into().ok()?))
            }
            Trigger::Cron(..) => {
                // Bisecting with `next_slot` makes both methods agree on the slots around a change of the clocks.
                let (mut latest, mut bound) = (first, now);
                while let Some(next) = self.next_slot(latest).filter(|next| *next <= now && *next > latest) {
                    let middle = next + (bound - next) / 2;
                    match self.next_slot(middle).filter(|slot| *slot <= now) {
                        Some(slot) => latest = slot.max(next),
                        None => (latest, bound) = (next, middle),
                    }
                }
                Some(latest)
            }
            Trigger::After(_) | Trigger::On(..) => Some(first),
        }
    }
}

fn second_in(zone: &TimeZone, time: Time) -> Option<ZonedDateTime> {
    Some(Timestamp::from_second(time.timestamp()).ok()?.to_zoned_datetime(zone.clone()))
}

/// What starts a run.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// `cron`, in `document.metadata.timezone` or else UTC.
    Cron(Box<croner::Cron>, TimeZone),
    /// `every`; never zero.
    Every(Duration),
    /// `after`: this long after the previous run ends; never zero.
    After(Duration),
    /// `on` and `read`. The expressions have no variables in scope.
    On(Strategy, Read),
}

/// What a slot does while the previous run is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// It waits for that run to end.
    Wait,
    /// It is left out.
    Skip,
    /// It starts anyway.
    Allow,
}
