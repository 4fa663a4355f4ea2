//! Callback links.

use super::*;
use crate::link::{Link, Secret};

impl World {
    /// The links that calls were given as `url`, as the store has them.
    fn links(&self) -> Vec<Option<Link>> {
        let urls = self.calls.iter().filter_map(|(call, _)| call.input.get("url")?.as_str());
        let secrets = urls.map(|url| url.rsplit('/').next().unwrap().parse::<Secret>().unwrap());
        let open = |secret: Secret| match &self.stored["main"].answers[&secret.link_id()] {
            Answer::Open(link) => Some(link.clone()),
            _ => None,
        };
        secrets.map(open).collect()
    }

    fn follow(&mut self, link: &Link, sent: &str) -> &mut Self {
        self.post("main", Message::Callback { event: link.event(json(sent)).unwrap(), link: link.id })
    }
}

const MAIL: &str =
    "link: {call: callback, with: {type: decided, choices: [approve, reject], data: {order: 7}}}, mail: {call: mail}";
const WAIT: &str = "listen: {to: {one: {with: {type: decided}}}}";

#[test]
fn a_link_delivers_one_of_its_choices_and_then_closes() {
    let mut world = run(&format!("do: [{MAIL}, l: {{{WAIT}}}, s: {{call: suspend}}]"));
    let link = world.links()[0].clone().unwrap();
    assert_eq!(
        link.event(json(r#"{"choice": "maybe"}"#)).unwrap_err().to_string(),
        "`choice` must be one of `approve` and `reject`"
    );
    world.crash(0).follow(&link, r#"{"choice": "approve", "order": 8}"#).run();
    assert_eq!(world.links(), [None]);
    assert_eq!(world.command(RESUME).run().output(), r#"[{"choice":"approve","order":7}]"#);
}

#[test]
fn one_that_comes_as_its_wait_ends_is_not_for_the_next_wait() {
    let mut world = World::of(&format!(
        "do: [{MAIL}, t: {{try: [l: {{{WAIT}, timeout: {{after: PT5S}}}}], catch: {{}}}}, next: {{{WAIT}}}]"
    ));
    let link = world.run_until(1).links()[0].clone().unwrap();
    assert_eq!(world.run().links(), [None]);
    assert_eq!(world.follow(&link, r#"{"choice": "approve"}"#).run().status(), Status::Waiting);
    assert!(world.stored["main"].history.iter().any(|entry| entry.event == Happening::EventUnread));
}

#[test]
fn each_branch_gets_its_own() {
    let pass = format!("do: [{MAIL}, l: {{{WAIT}, output: {{as: '.[0].choice'}}}}]");
    let each = format!("- each: {{for: {{in: [1, 2]}}, metadata: {{concurrency: 2}}, {pass}}}");
    for body in [each, format!("- f: {{fork: {{branches: [a: {{{pass}}}, b: {{{pass}}}]}}}}")] {
        let mut world = run(&body);
        let links: Vec<_> = world.links().into_iter().flatten().collect();
        world.follow(&links[1], r#"{"choice": "reject"}"#).run();
        assert_eq!(world.links(), [Some(links[0].clone()), None]);
        assert_eq!(world.follow(&links[0], r#"{"choice": "approve"}"#).run().output(), r#"["approve","reject"]"#);
    }
}

#[test]
fn a_branch_that_only_reminds_makes_links_for_the_one_that_waits() {
    let remind = format!("remind: {{metadata: {{background: true}}, do: [{MAIL}, w: {{wait: PT9S, then: link}}]}}");
    let mut world =
        World::of(&format!("do: [f: {{fork: {{branches: [l: {{{WAIT}}}, {remind}]}}}}, s: {{call: suspend}}]"));
    let first = world.run_until(10).links()[0].clone().unwrap();
    assert_eq!(world.follow(&first, r#"{"choice": "approve"}"#).run().links(), [None, None]);
}

#[test]
fn resuming_a_fault_opens_its_links_again() {
    let mut world = run(&format!("do: [{MAIL}, l: {{{WAIT}, timeout: {{after: PT5S}}}}]"));
    assert_eq!((world.status(), world.links()), (Status::Faulted, vec![None]));
    let link = world.command(RESUME).run_until(6).links()[0].clone().unwrap();
    assert_eq!(world.follow(&link, r#"{"choice": "approve"}"#).run().status(), Status::Completed);
}

#[test]
fn masked_history_has_no_part_of_a_secret() {
    let world = run(&format!("do: [{MAIL}, cut: {{set: '(\"x\" * 210) + .url + (\"y\" * 3000)'}}]"));
    let secret =
        world.calls[0].0.input.get("url").unwrap().as_str().unwrap().split("wlcb_").nth(1).unwrap()[..8].to_owned();
    let shown = |entries: &mut dyn Iterator<Item = Entry>| format!("{:?}", entries.collect::<Vec<_>>());
    assert!(shown(&mut world.stored["main"].history.iter().cloned()).contains(&secret));
    assert!(!shown(&mut world.stored["main"].history.iter().cloned().map(Entry::masked)).contains(&secret));
}
