//! The slots of a schedule.

use chrono::TimeDelta;

use super::*;
use crate::Time;
use crate::definition::Schedule;

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

fn schedule(trigger: &str) -> Arc<Schedule> {
    workflow(&format!("schedule: {{{trigger}}}\ndo: []")).schedule.unwrap()
}

fn in_zone(zone: &str, cron: &str) -> Arc<Schedule> {
    let header = HEADER.replace('}', &format!(", metadata: {{timezone: {zone}}}}}"));
    accepted(&format!("{header}schedule: {{cron: '{cron}'}}\ndo: []")).schedule.unwrap()
}

fn in_new_york(cron: &str) -> Arc<Schedule> {
    in_zone("America/New_York", cron)
}

/// The slots in the `hours` after `start`. A host that looks every minute must find the same ones.
fn slots(schedule: &Schedule, start: &str, hours: i64) -> Vec<Time> {
    let (start, end) = (time(start), time(start) + TimeDelta::hours(hours));
    let walked = std::iter::successors(schedule.next_slot(start), |slot| schedule.next_slot(*slot));
    let walked: Vec<_> = walked.take_while(|slot| *slot <= end).collect();
    for now in (0..=hours * 60).map(|minutes| start + TimeDelta::minutes(minutes)) {
        assert_eq!(schedule.latest_slot(start, now), walked.iter().copied().rfind(|slot| *slot <= now), "{now}");
        assert!(
            schedule.next_slot(now).is_some_and(|next| next > now && (next > end || walked.contains(&next))),
            "{now}"
        );
    }
    walked
}

#[test]
fn a_zone_has_todays_rules() {
    // British Columbia has kept summer time since March 2026.
    let schedule = in_zone("america/vancouver", "0 9 * * *");
    let slot = schedule.cron_slots(time("2027-01-15T00:00:00Z")).next().unwrap();
    assert_eq!(slot.to_rfc3339(), "2027-01-15T09:00:00-07:00");
    assert_eq!(schedule.zone_name(), Some("America/Vancouver"));
}

#[test]
fn a_schedule_with_no_zone_is_in_utc() {
    assert_eq!(schedule("cron: '0 9 * * *'").zone_name(), Some("UTC"));
}

#[test]
fn a_skipped_hour_fires_once() {
    let expected = ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"].map(time);
    assert_eq!(slots(&in_new_york("30 2 * * *"), "2027-03-14T00:00:00Z", 36), expected);
    let expected = ["2027-03-14T07:00:00Z", "2027-03-14T18:30:00Z"].map(time);
    assert_eq!(slots(&in_new_york("30 2,14 * * *"), "2027-03-14T00:00:00Z", 24), expected);
}

#[test]
fn a_repeated_hour_fires_once() {
    let expected = ["2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"].map(time);
    assert_eq!(slots(&in_new_york("30 1 * * *"), "2027-11-07T00:00:00Z", 36), expected);
    let expected = ["2027-11-07T05:30:00Z", "2027-11-07T18:30:00Z"].map(time);
    assert_eq!(slots(&in_new_york("30 1,13 * * *"), "2027-11-07T00:00:00Z", 24), expected);
}

#[test]
fn a_quarter_hourly_schedule_has_no_gap_when_the_clocks_change() {
    for start in ["2027-03-14T04:00:00Z", "2027-11-07T04:00:00Z"] {
        let expected: Vec<_> = (1..=20).map(|n| time(start) + TimeDelta::minutes(15 * n)).collect();
        assert_eq!(slots(&in_new_york("*/15 * * * *"), start, 5), expected);
    }
}

#[test]
fn after_downtime_only_the_latest_slot_is_due() {
    let after = time("2027-01-01T00:00:00.250Z");
    for (trigger, now, latest) in [
        ("cron: '0 * * * *'", "2027-01-01T05:59:59Z", "2027-01-01T05:00:00Z"),
        ("cron: '0 * * * *'", "2027-01-01T01:00:00Z", "2027-01-01T01:00:00Z"),
        ("cron: '* * * * * *'", "2067-06-01T12:00:07.900Z", "2067-06-01T12:00:07Z"),
        ("cron: '0 0 29 2 *'", "2039-01-01T00:00:00Z", "2036-02-29T00:00:00Z"),
        ("every: PT10M", "2027-01-01T00:55:00Z", "2027-01-01T00:50:00.250Z"),
        ("every: {milliseconds: 500}", "2067-01-01T00:00:00Z", "2066-12-31T23:59:59.750Z"),
        ("after: PT10M", "2030-01-01T00:00:00Z", "2027-01-01T00:10:00.250Z"),
    ] {
        assert_eq!(schedule(trigger).latest_slot(after, time(now)), Some(time(latest)), "{trigger}");
        assert_eq!(schedule(trigger).latest_slot(after, after), None);
    }
}

#[test]
fn events_have_no_slots() {
    assert_eq!(schedule("on: {any: []}").next_slot(Time::UNIX_EPOCH), None);
}

#[test]
fn days_and_steps_are_read_as_crontab_reads_them() {
    for (cron, expected) in [
        ("0 14 */10 * 1-5", "01-11 14:00, 01-21 14:00, 02-01 14:00"),
        ("0 0 14 1-7 * */2", "01-02 14:00, 01-03 14:00, 01-05 14:00"),
        ("0 14 11 * MON", "01-04 14:00, 01-11 14:00, 01-18 14:00"),
        ("0 14 12,13 * MON", "01-04 14:00, 01-11 14:00, 01-12 14:00"),
        ("0/15 * * * *", "01-02 00:15, 01-02 00:30, 01-02 00:45"),
        ("5/20 * * * *", "01-02 00:05, 01-02 00:25, 01-02 00:45"),
    ] {
        let schedule = schedule(&format!("cron: '{cron}'"));
        let slots = schedule.cron_slots(time("2027-01-02T00:00:00Z")).take(3);
        let slots: Vec<_> = slots.map(|slot| slot.format("%m-%d %H:%M").to_string()).collect();
        assert_eq!(slots.join(", "), expected, "{cron}");
    }
}
