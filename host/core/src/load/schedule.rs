//! `schedule`, and the keys of `document.metadata` that go with it.

use std::time::Duration;

use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::node::Node;
use super::report::quoted;
use super::{Loader, Target};
use crate::Time;
use crate::definition::{Delay, Overlap, Schedule, Trigger};
use crate::diagnostic::nearest;
use crate::problem::shortened;

const TRIGGERS: [&str; 4] = ["cron", "every", "after", "on"];
const FORM: &str = "schedule: {cron: '30 2 * * *'}";
const HELP: &str = "give minute, hour, day, month and weekday, as in `cron: '30 2 * * MON-FRI'`";

/// As in crontab(5), either is enough only if neither field starts with `*`.
fn needs_day_and_weekday(cron: &str) -> bool {
    let fields: Vec<_> = cron.split_whitespace().collect();
    let day = if fields.len() > 5 { 3 } else { 2 };
    [day, day + 2].into_iter().filter_map(|index| fields.get(index)).any(|field| field.starts_with("*/"))
}

impl Loader {
    pub(super) fn schedule(&mut self, node: Option<&Node>, metadata: Option<&Node>) -> Option<Schedule> {
        let setting = |key| metadata.and_then(|metadata| metadata.get(key));
        let has = |key| node.is_some_and(|node| node.get(key).is_some());
        for (member, applies, trigger) in [
            (setting("timezone"), has("cron"), "`schedule.cron`"),
            (setting("overlap"), has("cron") || has("every"), "`schedule.cron` or `schedule.every`"),
            (node.and_then(|node| node.get("read")), has("on"), "`schedule.on`"),
        ] {
            if let Some(member) = member.filter(|_| !applies) {
                self.refuse_key(member, format!("`{}` has no effect without {trigger}", member.key), "remove it");
            }
        }
        let zone = setting("timezone").and_then(|zone| self.timezone(zone)).unwrap_or(TimeZone::UTC);
        let overlap = match setting("overlap").and_then(|overlap| self.word(overlap, &["skip", "allow", "wait"])) {
            Some("skip") => Overlap::Skip,
            Some("allow") => Overlap::Allow,
            _ => Overlap::Wait,
        };
        let node = self.object(node?, &[&TRIGGERS[..], &["read"]].concat(), FORM)?;
        let chosen = self.one_of(node, &TRIGGERS, FORM)?;
        let trigger = match &*chosen.key {
            "cron" => Trigger::Cron(Box::new(self.cron(chosen)?), zone),
            "every" => Trigger::Every(self.period(chosen)?),
            "after" => Trigger::After(self.period(chosen)?),
            _ => {
                let read = self.read(node);
                Trigger::On(self.strategy(chosen)?, read)
            }
        };
        Some(Schedule { trigger, overlap })
    }

    fn timezone(&mut self, node: &Node) -> Option<TimeZone> {
        let name = self.text(node, "timezone: Europe/Paris")?;
        // Not the machine's, so that all hosts of a release agree.
        let zones = TimeZoneDatabase::bundled();
        zones.get(name).ok().filter(|zone| !zone.is_unknown()).or_else(|| {
            let known: Vec<_> = zones.available().collect();
            let likely = nearest(name, known.iter().map(|zone| zone.as_str())).unwrap_or("Europe/Paris");
            self.refuse(
                node,
                format!("unknown time zone {}", quoted(name)),
                format!("give an IANA name, such as `{likely}`"),
            )
        })
    }

    fn cron(&mut self, node: &Node) -> Option<croner::Cron> {
        let text = self.text(node, "cron: '30 2 * * *'")?;
        let parser = CronParser::builder()
            // Under this rule `30 1,2 * * *` fires once for a skipped or repeated hour, and `*/15 * * * *` keeps its pace.
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .sloppy_ranges(true)
            .dom_and_dow(needs_day_and_weekday(text));
        let cause = match parser.build().parse(text) {
            Ok(cron) => {
                if cron.find_next_occurrence(&Time::UNIX_EPOCH, true).is_ok() {
                    self.refer(node.position, Target::Clock);
                } else {
                    self.report.object(
                        node.position,
                        format!("{} is not a cron schedule: no date matches it", quoted(text)),
                        HELP,
                    );
                }
                return Some(cron);
            }
            Err(error) => shortened(&error.to_string(), 200),
        };
        self.refuse(node, format!("{} is not a cron schedule: {cause}", quoted(text)), HELP)
    }

    fn period(&mut self, node: &Node) -> Option<Duration> {
        match self.delay(node)? {
            Delay::Fixed(length) if length >= Duration::from_millis(1) => Some(length),
            _ => {
                let message = format!("`{}` must be a fixed duration of at least a millisecond", node.key);
                self.refuse(node, message, format!("write `{}: PT5M`", node.key))
            }
        }
    }
}
