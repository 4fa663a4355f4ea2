//! What the files that `serve` starts with do to later deployments and stopped schedules.

use windlass_test_support::{Server, Signal, eventually};

use super::deployments::{YEARLY, edition, edition_of};
use crate::both_stores::on_both_stores;
use crate::observing::{Observing, assert_mentions, column};
use crate::ways::Operator;

fn stop(mut server: Server) {
    server.signal(Signal::TERM);
    assert_eq!(server.finish().status, Some(0));
}

#[test]
fn a_restart_does_not_undo_a_later_deploy_and_says_so() {
    on_both_stores(|project| {
        let operator = Operator::of(project);
        let first = project.workflow("w", &edition(1)).serve(&[]);
        project.write("mended/w.yaml", windlass_test_support::workflow("w", &edition(2)));
        operator.text("deploy mended/w.yaml");
        stop(first);

        let second = project.serve(&[]);
        assert_mentions(second.stderr(), &["files were not deployed", "`test.w@1.0.0`"]);
        assert_eq!(edition_of(&operator, "w"), 2);
        stop(second);

        let _third = project.workflow("w", &edition(3)).serve(&[]);
        assert_eq!(edition_of(&operator, "w"), 3);
    });
}

#[test]
fn replacing_every_host_with_older_files_rolls_back() {
    on_both_stores(|project| {
        let operator = Operator::of(project);
        stop(project.workflow("w", &edition(1)).serve(&[]));
        let newer = project.workflow("w", &edition(2)).serve(&[]);
        project.workflow("w", &edition(1));
        let beside = project.another_host();
        if let Some(older) = &beside {
            assert_mentions(older.stderr(), &["a host with newer files is running"]);
        }
        assert_eq!(edition_of(&operator, "w"), 2);

        stop(newer);
        let _older = beside.unwrap_or_else(|| project.serve(&[]));
        eventually("the older files are in force", || (edition_of(&operator, "w") == 1).then_some(()));
    });
}

#[test]
fn a_cancelled_schedule_stays_stopped_until_it_is_resumed_or_changed() {
    on_both_stores(|project| {
        let operator = Operator::of(project);
        let states = || column(&operator.json("schedules"), "state").concat();
        let first = project.workflow("yearly", YEARLY).serve(&[]);
        operator.text("cancel $schedule.test.yearly");
        operator.until("$schedule.test.yearly", "cancelled");
        stop(first);

        let _second = project.serve(&[]);
        assert_eq!(states(), "stopped");
        assert_eq!(operator.json("show $schedule.test.yearly")["status"], "cancelled");
        project.workflow("yearly", &YEARLY.replace("tick", "tock"));
        assert_mentions(operator.exits(0, "deploy").stderr, &["stays stopped", "resume '$schedule.test.yearly'"]);
        assert_eq!(states(), "stopped");

        operator.text("purge $schedule.test.yearly");
        operator.text("resume $schedule.test.yearly");
        assert_eq!(states(), "active");
        operator.until("$schedule.test.yearly", "waiting");

        operator.text("cancel $schedule.test.yearly");
        operator.until("$schedule.test.yearly", "cancelled");
        project.workflow("yearly", &YEARLY.replace("0 0 1 1", "0 0 2 1"));
        assert_mentions(operator.text("deploy"), &["added    schedule of test.yearly"]);
        assert_eq!(states(), "active");
        operator.until("$schedule.test.yearly", "waiting");
    });
}
