//! Requests, and `call: reply`.

use chrono::TimeDelta;

use super::probes::event;
use super::*;

impl World {
    /// Sends a request of the type `ask`, which has this many seconds to be taken.
    pub fn ask(&mut self, id: &str, data: &str, seconds: i64) -> &mut Self {
        let deadline = self.now() + TimeDelta::seconds(seconds);
        self.post("main", Message::Request { event: event("ask", id, data), deadline })
    }

    pub fn answer(&self, id: &str) -> Option<&Answer> {
        self.stored["main"].answers.get(&event("ask", id, "0").identity())
    }
}

const TAKE: &str = "listen: {to: {one: {with: {type: ask}}}}";

fn reply(text: &str) -> Answer {
    Answer::Reply(json(text))
}

#[test]
fn a_request_is_taken_and_then_answered() {
    let mut world =
        run(&format!("- l: {{{TAKE}}}\n- w: {{wait: PT2S}}\n- r: {{call: reply, with: {{twice: '${{ .[0] * 2 }}'}}}}"));
    assert_eq!(world.ask("a", "4", 9).run_until(1).answer("a"), Some(&Answer::Taken));
    assert_eq!(world.crash(0).run().answer("a"), Some(&reply(r#"{"twice": 8}"#)));
    assert_eq!(world.output(), "[4]");
}

#[test]
fn one_that_nothing_took_in_time_never_applies() {
    let mut world = World::of(&format!("- w: {{wait: PT5S}}\n- l: {{{TAKE}}}"));
    world.run_until(0).ask("late", "1", 3).ask("patient", "2", 9).run();
    assert_eq!((world.output(), world.answer("late")), ("[2]".into(), None));
    assert!(world.stored["main"].inbox.is_empty());
}

#[test]
fn each_branch_answers_its_own() {
    let mut world = run(&format!(
        "- each: {{for: {{in: [3, 1]}}, metadata: {{concurrency: 2}}, do: [l: {{{TAKE}}}, w: {{wait: {{seconds: '${{ $item }}'}}}}, \
         r: {{call: reply, with: {{got: '${{ .[0] }}'}}}}, again: {{call: reply, with: {{got: wrong}}}}]}}"
    ));
    world.ask("a", "1", 9).ask("b", "2", 9).run();
    assert_eq!([world.answer("a"), world.answer("b")], [Some(&reply(r#"{"got": 1}"#)), Some(&reply(r#"{"got": 2}"#))]);
}

#[test]
fn the_winner_of_a_race_leaves_its_request_to_what_follows() {
    let mut world = run(&format!(
        "- f: {{fork: {{compete: true, branches: [l: {{{TAKE}}}, never: {{listen: {{to: {{one: {{with: {{type: x}}}}}}}}}}]}}}}\n- r: {{call: reply}}"
    ));
    assert_eq!(world.ask("a", "7", 9).run().answer("a"), Some(&reply("[7]")));
}

#[test]
fn a_problem_refuses_unless_it_is_only_data() {
    let answer = |with: &str| {
        let mut world = run(&format!("- l: {{{TAKE}}}\n- r: {{call: reply, with: {with}}}"));
        world.ask("a", r#"{"problem": {"detail": "printer"}}"#, 9).run().answer("a").cloned().unwrap()
    };
    let Answer::Refusal(problem) = answer("{problem: {detail: no such plan}}") else { panic!("it was not refused") };
    assert_eq!((problem.status(), problem.detail()), (422, "no such plan"));
    assert!(matches!(answer("'${ {problem: {status: 409}} }'"), Answer::Refusal(problem) if problem.status() == 409));
    assert_eq!(answer("'${ .[0] }'"), reply(r#"{"problem": {"detail": "printer"}}"#));
}

#[test]
fn an_end_leaves_it_unanswered() {
    let taken = || {
        let mut world = run(&format!("- l: {{{TAKE}}}\n- w: {{wait: PT5S}}"));
        world.ask("a", "1", 9).run_until(1);
        world
    };
    assert_eq!(taken().run().answer("a"), Some(&Answer::Unanswered));
    assert_eq!(taken().command(Command::Terminate).run().answer("a"), Some(&Answer::Unanswered));
}
