//! The instance that keeps a schedule.

use super::*;

fn workflow(metadata: &str, schedule: &str, takes: u32) -> String {
    format!("metadata: {{{metadata}}}\nschedule: {{{schedule}}}\ndo: [{{w: {{wait: PT{takes}S}}}}]")
}

/// `main` keeps the schedule of `job`, from `start` on.
fn keeping_from(start: &str, body: &str) -> World {
    let mut world = World::default();
    world.elapsed = start.parse::<Time>().unwrap() - world::START;
    let keeper = world.deploy("job", body).schedule_keeper().unwrap();
    world.create("main".into(), Arc::new(keeper), Value::Null, None);
    world
}

fn keeping(metadata: &str, schedule: &str, takes: u32) -> World {
    keeping_from("2030-01-01T00:00:00Z", &workflow(metadata, schedule, takes))
}

impl World {
    fn run_inputs(&self) -> Vec<String> {
        self.stored.values().skip(1).map(|run| run.snapshot().input().to_json()).collect()
    }

    /// Each run as `SLOT@START`, in seconds.
    fn runs(&self) -> String {
        let run = |run: &store::Stored| {
            let slot: Time = run.snapshot().input().get("scheduledAt").unwrap().to_serde().unwrap();
            format!("{}@{}", (slot - world::START).num_seconds(), (run.history[0].at - world::START).num_seconds())
        };
        self.stored.values().skip(1).map(run).collect::<Vec<_>>().join(" ")
    }

    fn redeploy(&mut self, body: &str, same_trigger: bool) -> &mut Self {
        let (keeper, now) = (Arc::new(self.deploy("job", body).schedule_keeper().unwrap()), self.now());
        self.stored["main"].definition = keeper.clone();
        self.instance("main").reschedule(keeper, "two".into(), same_trigger, now);
        self.post("main", Message::Redeployed)
    }
}

#[test]
fn cron_starts_each_slot_once_with_its_time_as_input() {
    let mut world = keeping("", "cron: '*/2 * * * *'", 1);
    world.run_until(120).crash(0).run_until(250);
    assert_eq!(
        world.run_inputs(),
        [r#"{"scheduledAt":"2030-01-01T00:02:00Z"}"#, r#"{"scheduledAt":"2030-01-01T00:04:00Z"}"#]
    );
}

#[test]
fn a_skipped_or_repeated_local_hour_fires_once_and_a_short_period_has_no_gap() {
    let slots = |start: &str, cron: &str, hours: i64| {
        let mut world = keeping_from(start, &workflow("timezone: America/New_York", &format!("cron: '{cron}'"), 1));
        let end = world.second() + hours * 3600;
        world.run_until(end).run_inputs().iter().map(|input| input[21..32].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(slots("2030-03-09T00:00:00Z", "30 2 * * *", 72), ["03-09T07:30", "03-10T07:00", "03-11T06:30"]);
    assert_eq!(slots("2030-11-02T00:00:00Z", "30 1 * * *", 72), ["11-02T05:30", "11-03T05:30", "11-04T06:30"]);
    assert_eq!(slots("2030-03-10T05:00:00Z", "*/15 * * * *", 4).len(), 16);
    assert_eq!(slots("2030-11-03T04:00:00Z", "*/15 * * * *", 4).len(), 16);
}

#[test]
fn after_downtime_the_latest_missed_slot_runs_once() {
    for schedule in ["cron: '* * * * *'", "every: PT1M"] {
        assert_eq!(keeping("", schedule, 1).run_until(70).crash(300).run_until(420).runs(), "60@60 360@370 420@420");
    }
}

#[test]
fn a_slot_waits_for_the_previous_run_or_is_skipped_or_allowed() {
    let runs = |metadata| keeping(metadata, "every: PT10S", 25).run_until(50).runs();
    assert_eq!(runs(""), "10@10 30@35");
    assert_eq!(runs("overlap: skip"), "10@10 40@40");
    assert_eq!(runs("overlap: allow"), "10@10 20@20 30@30 40@40 50@50");
}

#[test]
fn after_counts_from_the_end_of_the_previous_run() {
    assert_eq!(keeping("", "after: PT10S", 25).run_until(20).crash(0).run_until(80).runs(), "10@10 45@45 80@80");
}

#[test]
fn on_starts_a_run_for_each_event_or_complete_set() {
    let mut one = keeping("", "on: {one: {with: {type: x}}}", 9);
    one.run().broadcast("x", "1").broadcast("y", "2").broadcast("x", "3").run().crash(0).run();
    assert_eq!(one.run_inputs(), ["[1]", "[3]"]);

    let filter = |name| format!("{{with: {{type: {name}}}, correlate: {{order: {{from: '.data[0]'}}}}}}");
    let mut all = keeping("", &format!("on: {{all: [{}, {}]}}", filter("x"), filter("y")), 9);
    all.run().broadcast("x", "[1]").broadcast("x", "[2]").run().crash(0);
    all.broadcast("y", "[2,0]").broadcast("y", "[3,0]").broadcast("y", "[1,0]").run();
    assert_eq!(all.run_inputs(), ["[[2],[2,0]]", "[[1],[1,0]]"]);
}

#[test]
fn a_refused_run_is_tried_again() {
    let mut timed = keeping("", "every: PT60S", 1);
    timed.catalog.refuses_children = true;
    timed.run_until(67).catalog.refuses_children = false;
    assert_eq!(timed.run_until(120).runs(), "60@70 120@120");

    let mut on = keeping("", "on: {one: {with: {type: x}}}", 1);
    on.catalog.refuses_children = true;
    on.run().broadcast("x", "1").run_until(7).catalog.refuses_children = false;
    on.redeploy(&workflow("", "on: {one: {with: {type: y}}}", 1), false).run();
    assert_eq!(on.broadcast("x", "2").broadcast("y", "3").run().run_inputs(), ["[1]", "[3]"]);
}

#[test]
fn a_redeployed_schedule_remembers_its_slot_and_its_run() {
    let after = |metadata, schedule, same_trigger| {
        let mut world = keeping("", "every: PT10S", 25);
        world
            .run_until(14)
            .redeploy(&workflow(metadata, schedule, 1), same_trigger)
            .run_until(15)
            .crash(0)
            .run_until(40);
        assert_eq!(world.stored[2].definition.name.version, "2.0.0");
        world.runs()
    };
    assert_eq!(after("", "every: PT10S", true), "10@10 30@35 40@40");
    assert_eq!(after("overlap: allow", "every: PT10S", true), "10@10 20@20 30@30 40@40");
    assert_eq!(after("", "every: PT12S", false), "10@10 26@35 38@38");
}

#[test]
fn cancelling_a_schedule_leaves_its_run_alone() {
    let mut world = keeping("", "every: PT10S", 25);
    assert_eq!(world.run_until(15).command(Command::Cancel).run().statuses(), "cancelled completed");
}
