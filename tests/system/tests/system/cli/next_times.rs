//! What `check` says of schedules.

use chrono::{Datelike, Utc};
use serde_json::json;
use windlass_test_support::Folder;

use crate::both_stores::on_both_stores;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, items, time};

fn scheduled(name: &str, schedule: &str) -> String {
    let metadata = "metadata: {timezone: Europe/Berlin}";
    let metadata = if schedule.starts_with("cron") { metadata } else { "" };
    format!(
        "document: {{dsl: '1.0.3', namespace: test, name: {name}, version: '1.0.0', {metadata}}}\n\
         schedule: {{{schedule}}}\ndo: [it: {{set: {{}}}}]"
    )
}

#[test]
fn check_prints_the_next_three_times_of_each_cron_schedule() {
    let folder = Folder::new();
    folder.write("a.yaml", scheduled("seasons", "cron: '0 30 2 1 1,7 * 2090-2099'"));
    folder.write("b.yaml", scheduled("once", "cron: '0 0 12 24 12 * 2090'"));
    folder.write("c.yaml", scheduled("often", "every: PT1H")).workflow("d", AWAIT_GO);
    let seasons = ["2090-01-01T02:30:00+01:00", "2090-07-01T02:30:00+02:00", "2091-01-01T02:30:00+01:00"];
    let once = "2090-12-24T12:00:00+01:00";
    assert_eq!(
        folder.ask(&["check"])["schedules"],
        json!([
            {"workflow": "test.seasons@1.0.0", "timezone": "Europe/Berlin", "next": seasons},
            {"workflow": "test.once@1.0.0", "timezone": "Europe/Berlin", "next": [once]},
        ])
    );
    assert_eq!(
        folder.succeed(&["check", "b.yaml"]).stdout,
        format!("test.once@1.0.0 starts next, in Europe/Berlin:\n  Sun {once}\n")
    );
    assert_mentions(folder.succeed(&["check"]).stdout, &seasons);
    assert_eq!(folder.succeed(&["check", "c.yaml", "d.yaml"]).stdout, "");
}

#[test]
fn the_times_begin_after_the_present() {
    let folder = Folder::new();
    let before = Utc::now();
    let checked = folder.write("a.yaml", scheduled("quarters", "cron: '0/15 * * * *'")).ask(&["check"]);
    let next: Vec<_> = items(&checked["schedules"][0]["next"]).iter().map(time).collect();
    let quarter = chrono::TimeDelta::minutes(15);
    assert!(before < next[0] && next[0] <= Utc::now() + quarter, "{next:?}");
    assert_eq!(next[1..], [next[0] + quarter, next[0] + quarter * 2]);
}

#[test]
fn a_cron_whose_year_has_passed_is_refused() {
    on_both_stores(|project| {
        let _server = project.serve(&[]);
        let cron = format!("cron: '0 0 12 1 1 * {}'", Utc::now().year() - 1);
        project.write("past.yaml", scheduled("past", &cron));
        for command in ["check", "deploy"] {
            let refused = project.run(&[command]);
            assert_eq!(refused.status, Some(2), "{command}");
            assert_mentions(refused.stderr, &["past.yaml", "never"]);
        }
    });
}
