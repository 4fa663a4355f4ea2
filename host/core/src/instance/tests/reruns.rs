//! Instances that continue one that has ended.

use super::*;

impl World {
    /// Continues `source` as `id`.
    pub fn rerun(&mut self, source: &str, from: &str, id: &str) -> Result<&mut Self, String> {
        let stored = &self.stored[source];
        let mut entrance = Entrance::new(&stored.definition, from)?;
        stored.history.iter().for_each(|entry| entrance.read(entry));
        entrance.entries_mut().into_iter().for_each(|entry| stored.fill_in(entry));
        let (start, now) = (self.start_of(id, &stored.definition, Value::Null), self.now());
        self.instance(source).request_save();
        let rerun = self.instance(source).rerun(&entrance, start, now)?;
        self.host(rerun);
        Ok(self)
    }
}

#[test]
fn it_begins_with_the_input_and_context_that_the_task_had() {
    let mut world = run(r#"
        - a: {call: a, with: {large: '${ "x" * 3000 }'}, export: {as: {n: 1}}}
        - skipped: {if: 'false', set: '0'}
        - b: {call: b, with: {n: '${ $context.n }', size: '${ .large | length }'}, export: {as: {n: 2}}}"#);
    world.rerun("main", "b", "again").unwrap().run().rerun("again", "b", "third").unwrap().run();
    assert_eq!(world.trace(), "a@0 b@0 b@0 b@0");
    assert!(world.inputs().ends_with(&[r#"{"n":1,"size":3000}"#; 3].join(" ")));
    assert_eq!(world.keys(), [0, 1, 2, 3]);
    assert_eq!(world.stored["main"].snapshot().reruns(), ["again".into()]);
    assert_eq!(world.stored["again"].snapshot().identity().rerun_of.as_deref(), Some("main"));
}

#[test]
fn a_key_in_doubt_carries_over_and_the_source_cannot_be_resumed() {
    let mut world =
        run("- e: {for: {in: [0, 1]}, do: [a: {call: a, with: {fails: '${ $item == 1 }', error: unknown}}]}");
    world.rerun("main", "e", "again").unwrap().run().command(RESUME).run();
    assert_eq!(world.keys(), [0, 1, 2, 1]);
    assert!(!world.stored["main"].snapshot().can_resume_fault());
}

#[test]
fn what_a_terminate_left_armed_and_open_carries_over() {
    let mut world = World::of(
        "- t: {try: [a: {call: a, metadata: {compensate: [u: {call: undo}]}}], catch: {}}\n- b: {call: b, with: {takes: 5, fails: true}}",
    );
    world.run_until(1).command(Command::Terminate).run().rerun("main", "b", "again").unwrap().run();
    assert_eq!((world.trace(), world.keys()), ("a@0 b@0 b@1 undo@6".into(), vec![0, 1, 1, 3]));
    assert_eq!(world.rerun("main", "b", "third").unwrap().run().trace(), "a@0 b@0 b@1 undo@6 b@6");
}

#[test]
fn it_is_refused_without_the_data() {
    let refusal = |body: &str, detail, from| {
        let mut world = World::default().with("main", body);
        world.detail = detail;
        world.start("main", json("{}"));
        world.run().rerun("main", from, "again").err().unwrap()
    };
    let gone = "history no longer has the data that the instance had at `b`";
    assert_eq!(refusal("- a: {set: '\"x\" * 3000'}\n- b: {set: .}", Detail::Brief, "b"), gone);
    assert_eq!(refusal("- a: {set: '1', metadata: {hideData: true}}\n- b: {set: .}", Detail::Full, "b"), gone);
    assert_eq!(
        refusal("- a: {set: ., then: end}\n- b: {set: .}", Detail::Full, "b"),
        "history does not show that the instance came to `b`"
    );
    assert_eq!(refusal("- a: {do: [b: {set: .}]}", Detail::Full, "b"), "`b` is not a top-level task; they are `a`");
}
