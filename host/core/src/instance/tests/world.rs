//! A host for several instances, in virtual time.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use indexmap::IndexMap;
use uuid::Uuid;

use super::store::Stored;
use super::*;
use crate::definition::WorkflowName;
use crate::event::{CloudEvent, Router, Topic};

/// 2030-01-01T00:00:00Z
pub const START: Time = Time::from_timestamp_nanos(1_893_456_000_000_000_000);

#[derive(Default)]
pub struct World {
    pub elapsed: TimeDelta,
    pub catalog: Catalog,
    /// In the order of creation.
    pub stored: IndexMap<Arc<str>, Stored>,
    hosted: HashMap<Arc<str>, Hosted>,
    retained: Vec<(Topic, Time, Message)>,
    calls_by_task: HashMap<(Arc<str>, Arc<str>), usize>,
    /// Each call, and its second.
    pub calls: Vec<(Call, i64)>,
    pub emitted: Vec<CloudEvent>,
    /// Saves with every transition and restores from that save. Calls under way go on, and are not made twice.
    pub restores_always: bool,
    /// Leaves out the checks of each commit, which decode the whole state.
    pub skips_audits: bool,
    pub detail: Detail,
    /// Stands for the body of workflows in code.
    pub body: Option<bodies::Body>,
    /// The members of each queue, its limit, and how many of them were let in.
    queues: BTreeMap<Uuid, (Vec<Arc<str>>, usize, usize)>,
}

#[derive(Default)]
pub struct Catalog {
    workflows: IndexMap<WorkflowName, Arc<Definition>>,
    /// Ends each transition after one step.
    pub is_impatient: bool,
    pub refuses_children: bool,
    /// Calls of this activity must wait in a line.
    pub crowded: Option<&'static str>,
}

struct Hosted {
    instance: Instance,
    next_letter: u64,
    is_runnable: bool,
    running: BTreeMap<FrameId, Running>,
    guest: Option<bodies::Guest>,
}

struct Running {
    key: IdempotencyKey,
    queued_until: Option<Time>,
    ends: Time,
    result: Result<Value, Problem>,
}

impl Host for Catalog {
    fn traits(&self, activity: &str) -> Traits {
        activities::traits(activity)
    }

    fn admit_child(&self, wanted: &WorkflowName) -> Result<WorkflowName, Problem> {
        let fits =
            |name: &&WorkflowName| name.name == wanted.name && [&*name.version, "latest"].contains(&&*wanted.version);
        let found = self.workflows.keys().rev().find(fits).filter(|_| !self.refuses_children);
        found.cloned().ok_or_else(|| Problem::new(ErrorKind::Configuration, format!("no workflow {wanted}")))
    }

    fn link_base(&self) -> Result<String, Problem> {
        Ok("https://flows.example/".into())
    }

    fn line_for(&self, activity: &str, _: &Value) -> Option<Arc<str>> {
        (self.crowded == Some(activity)).then(|| activity.into())
    }

    fn wants_a_break(&self) -> bool {
        self.is_impatient
    }
}

/// `body` is an indented list of tasks, or the keys beside `document`. A first line `metadata: …` is the document's.
#[track_caller]
fn definition(name: &str, version: usize, body: &str) -> Definition {
    let lines = body.lines().filter(|line| !line.trim().is_empty());
    let indent = lines.clone().next().map_or(0, |line| line.len() - line.trim_start().len());
    let mut lines = lines.map(|line| &line[indent..]).peekable();
    let metadata = lines.next_if(|line| line.starts_with("metadata:")).unwrap_or_default();
    let opening = if lines.peek().is_some_and(|line| line.starts_with('-')) { "do:\n" } else { "" };
    let rest = lines.collect::<Vec<_>>().join("\n");
    crate::load::tests::accepted(&format!(
        "document: {{dsl: '1.0.3', namespace: test, name: {name}, version: '{version}.0.0', {metadata}}}\n{opening}{rest}"
    ))
}

impl Hosted {
    fn new(instance: Instance) -> Self {
        Self { instance, next_letter: 0, is_runnable: true, running: BTreeMap::new(), guest: None }
    }
}

impl World {
    /// Has the instance `main`, which has yet to advance, with the input `{}`.
    #[track_caller]
    pub fn of(body: &str) -> Self {
        let mut world = Self::default().with("main", body);
        world.start("main", json("{}"));
        world
    }

    #[track_caller]
    pub fn with(mut self, name: &str, body: &str) -> Self {
        self.deploy(name, body);
        self
    }

    /// Adds the next version of a workflow.
    #[track_caller]
    pub fn deploy(&mut self, name: &str, body: &str) -> Arc<Definition> {
        let version = 1 + self.catalog.workflows.keys().filter(|known| known.name == name).count();
        let definition = Arc::new(definition(name, version, body));
        self.add(definition)
    }

    pub fn add(&mut self, definition: Arc<Definition>) -> Arc<Definition> {
        self.catalog.workflows.insert(definition.name.clone(), definition.clone());
        definition
    }

    pub fn now(&self) -> Time {
        START + self.elapsed
    }

    /// Starts an instance whose id is its workflow's name.
    pub fn start(&mut self, name: &str, input: Value) {
        let (_, definition) = self.catalog.workflows.iter().rev().find(|(known, _)| known.name == name).unwrap();
        self.create(name.into(), definition.clone(), input, None);
    }

    pub fn create(&mut self, id: Arc<str>, definition: Arc<Definition>, input: Value, parent: Option<Parent>) {
        let mut start = self.start_of(&id, &definition, input);
        start.identity.parent = parent;
        self.host(Instance::start(definition, start, self.now()));
    }

    pub fn start_of(&self, id: &str, definition: &Definition, input: Value) -> Start {
        let run = Uuid::new_v5(&Uuid::nil(), id.as_bytes());
        let identity = Identity::new(id.into(), run, definition.name.clone(), "one".into());
        Start { detail: self.detail, ..Start::new(identity, input) }
    }

    pub fn host(&mut self, instance: Instance) {
        let id = instance.identity().id.clone();
        let earlier = self.stored.insert(id.clone(), Stored::new(instance.definition().clone()));
        assert!(earlier.is_none(), "{id} was created twice");
        self.hosted.insert(id, Hosted::new(instance));
    }

    /// Moves the loaded instance to `new`.
    pub fn migrate(&mut self, id: &str, new: Arc<Definition>, renames: &[(&str, &str)]) -> Result<(), Misfit> {
        let renames: Vec<_> = renames.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect();
        let (now, hosted) = (self.now(), self.hosted.get_mut(id).unwrap());
        let migration =
            Migration::new(hosted.instance.definition().clone(), new.clone(), "two".into(), &renames).unwrap();
        let answers = self.body.map(|body| bodies::Guest::rebuilt(body, &hosted.instance).1).unwrap_or_default();
        hosted.instance.migrate(&migration, &answers, None, now)?;
        (hosted.guest, hosted.is_runnable) = (None, true);
        let counts = self.calls_by_task.clone();
        self.calls_by_task.retain(|(of, _), _| &**of != id || new.is_code());
        for (before, after) in migration.pairs() {
            let count = counts.get(&(id.into(), self.stored[id].definition[before].path.clone()));
            self.calls_by_task.extend(count.map(|count| ((id.into(), new[after].path.clone()), *count)));
        }
        self.stored[id].definition = new;
        let save = hosted.instance.save_as_it_stands(now, &self.catalog);
        let status = if hosted.running.is_empty() { save.status } else { self.stored[id].status };
        self.commit(&id.into(), Save { status, ..save });
        Ok(())
    }

    pub fn instance(&mut self, id: &str) -> &mut Instance {
        let hosted = self.hosted.get_mut(id).unwrap();
        hosted.is_runnable = true;
        &mut hosted.instance
    }

    pub fn instance_has_unsaved_work(&self, id: &str) -> bool {
        self.hosted[id].instance.has_unsaved_work()
    }

    /// Forgets what was not saved, and restores every instance after `downtime` seconds.
    pub fn crash(&mut self, downtime: i64) -> &mut Self {
        self.elapsed += TimeDelta::seconds(downtime);
        let now = self.now();
        self.hosted = self.stored.iter().map(|(id, stored)| (id.clone(), Hosted::new(stored.restore(now)))).collect();
        self
    }

    pub fn post(&mut self, id: &str, message: Message) -> &mut Self {
        let now = self.now();
        self.stored[id].post(message, now);
        self
    }

    pub fn publish(&mut self, event: CloudEvent, emitter: Option<(Uuid, FrameId)>) {
        let patterns: Vec<_> = self.catalog.workflows.values().flat_map(|workflow| workflow.patterns()).collect();
        let (now, message) = (self.now(), Message::Broadcast { event: event.clone(), emitter });
        for route in Router::new(&patterns).routes(&event, now) {
            let listeners = self.stored.values_mut().filter(|stored| stored.topics.contains(&route.topic));
            listeners.for_each(|stored| stored.post(message.clone(), now));
            self.retained.extend(route.retained.then(|| (route.topic, now, message.clone())));
        }
    }

    /// Runs until nothing more happens by itself.
    pub fn run(&mut self) -> &mut Self {
        while self.step(Time::MAX_UTC) {}
        self
    }

    /// Runs up to and including this second.
    pub fn run_until(&mut self, second: i64) -> &mut Self {
        while self.step(START + TimeDelta::seconds(second)) {}
        self.elapsed = TimeDelta::seconds(second);
        self
    }

    /// Makes one transition, or moves on to the next reply or timer. Returns whether there was one by `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        let has_work = |(id, stored): &(&Arc<str>, &Stored)| {
            self.hosted[*id].is_runnable || self.hosted[*id].next_letter < stored.next_letter
        };
        if let Some((id, _)) = self.stored.iter().find(has_work) {
            self.advance(&id.clone(), false);
            return true;
        }
        let mut alarms = Vec::new();
        for (index, (id, stored)) in self.stored.iter().enumerate() {
            let hosted = self.hosted.get_mut(id).unwrap();
            let replies = hosted.running.iter().map(|(frame, call)| (call.queued_until.unwrap_or(call.ends), *frame));
            alarms.extend(replies.min().map(|(at, frame)| (at, false, index, Some(frame))));
            // An idle instance may be unloaded, so only the store can wake it.
            let timer = if hosted.running.is_empty() { stored.wake_at } else { hosted.instance.next_timer() };
            assert!(!hosted.running.is_empty() || stored.status != Status::Running, "{id} is idle but `running`");
            alarms.extend(timer.map(|at| (at, true, index, None)));
        }
        let Some((at, _, index, frame)) = alarms.into_iter().min().filter(|(at, ..)| *at <= limit) else {
            return false;
        };
        self.elapsed = self.elapsed.max(at - START);
        let (now, hosted) = (self.now(), self.hosted.get_mut(self.stored.get_index(index).unwrap().0).unwrap());
        hosted.is_runnable = true;
        if let Some(frame) = frame {
            match hosted.running.get_mut(&frame).unwrap().queued_until.take() {
                Some(_) => hosted.instance.set_queued(frame, false, now),
                None => hosted.instance.settle(frame, hosted.running.remove(&frame).unwrap().result),
            }
        }
        true
    }

    fn advance(&mut self, id: &Arc<str>, within_parent: bool) {
        let (now, hosted, stored) = (self.now(), self.hosted.get_mut(id).unwrap(), &self.stored[id]);
        let first_new = std::mem::replace(&mut hosted.next_letter, stored.next_letter);
        stored.inbox.range(first_new..).for_each(|(_, letter)| hosted.instance.deliver(letter.clone()));
        hosted.instance.set_detail(self.detail);
        let advance = if within_parent { Instance::advance_within_parent } else { Instance::advance };
        let mut transition = advance(&mut hosted.instance, now, &self.catalog);
        while let Some(round) = transition.round {
            let answer = bodies::answer(self.body.unwrap(), &mut hosted.guest, &mut hosted.instance, &round);
            hosted.instance.hear(&round, answer, now);
            transition = hosted.instance.advance(now, &self.catalog);
        }
        if self.restores_always && hosted.instance.has_unsaved_work() {
            let effects = hosted.instance.moment(now).close_effects(&self.catalog);
            transition.save = Some(hosted.instance.save(now, transition.more, effects));
        }
        hosted.is_runnable = transition.more;
        let restores = self.restores_always && transition.save.is_some();
        if let Some(save) = transition.save {
            self.commit(id, save);
        }
        transition.calls.into_iter().for_each(|call| self.dispatch(id, call));
        let (hosted, stored) = (self.hosted.get_mut(id).unwrap(), &self.stored[id]);
        if let Some(search) = transition.search {
            let (letters, has_more) = stored.search(&search);
            hosted.instance.found(&search, letters, has_more, now);
            return Self::stop_calls(hosted, transition.stops, now);
        }
        Self::stop_calls(hosted, transition.stops, now);
        // A suspended instance does not repeat its calls, so it would not hear how they end.
        if restores && (stored.status != Status::Suspended || hosted.running.is_empty()) {
            (hosted.instance, hosted.next_letter, hosted.is_runnable) = (stored.restore(now), 0, true);
            hosted.guest = None;
            let repeats = hosted.instance.moment(now).release_calls(&self.catalog, false);
            let under_way = hosted.running.iter().map(|(frame, call)| (*frame, call.key));
            assert_eq!(Vec::from_iter(repeats.iter().map(|call| (call.frame, call.key))), Vec::from_iter(under_way));
        }
    }

    fn stop_calls(hosted: &mut Hosted, stops: Vec<(FrameId, Stop)>, now: Time) {
        for (frame, stop) in stops {
            if stop == Stop::Interrupt {
                hosted.running.remove(&frame);
            } else if hosted.running.get(&frame).is_some_and(|call| call.queued_until.is_some()) {
                let call = hosted.running.get_mut(&frame).unwrap();
                let result = Err(Problem::new(ErrorKind::Cancelled, "it had not begun"));
                *call = Running { key: call.key, queued_until: None, ends: now, result };
            }
        }
    }

    fn change_queue(&mut self, id: &Arc<str>, change: QueueChange) {
        match change {
            QueueChange::Join { queue, limit } => {
                self.queues.entry(queue).or_insert((Vec::new(), limit as usize, 0)).0.push(id.clone())
            }
            QueueChange::Leave => {
                for (members, _, admitted) in self.queues.values_mut() {
                    if let Some(index) = members.iter().position(|member| member == id) {
                        members.remove(index);
                        *admitted -= usize::from(index < *admitted);
                    }
                }
            }
        }
        let now = self.now();
        for (members, limit, admitted) in self.queues.values_mut() {
            while *admitted < members.len().min(*limit) {
                self.stored[&members[*admitted]].post(Message::Admitted, now);
                *admitted += 1;
            }
        }
    }

    fn commit(&mut self, id: &Arc<str>, save: Save) {
        let (now, run) = (self.now(), self.hosted[id].instance.identity().run);
        let effects = self.stored[id].commit(save);
        if !self.skips_audits {
            self.stored[id].audit(now);
        }
        assert!(effects.not_after.is_none_or(|deadline| now <= deadline), "a request was taken too late");
        if let Some(change) = effects.queue {
            self.change_queue(id, change);
        }
        for (topic, since) in effects.subscribed {
            let missed =
                self.retained.iter().filter(|(of, at, _)| *of == topic && since.is_some_and(|since| *at >= since));
            missed.for_each(|(_, at, message)| self.stored[id].post(message.clone(), *at));
        }
        for child in effects.children {
            let definition = self.catalog.workflows[&self.catalog.admit_child(&child.requested).unwrap()].clone();
            let mut start = self.start_of(&child.id, &definition, child.input);
            (start.identity.parent, start.hides_input) = (Some(child.parent), child.hides_input);
            self.host(Instance::start(definition, start, now));
            self.advance(&child.id, true);
        }
        for (to, message) in effects.messages {
            self.post(&to, message);
        }
        for (frame, event) in effects.emitted {
            self.emitted.push(event.clone());
            self.publish(event, Some((run, frame)));
        }
    }

    fn dispatch(&mut self, id: &Arc<str>, call: Call) {
        let (now, hosted) = (self.now(), self.hosted.get_mut(id).unwrap());
        if activities::traits(&call.activity).reaches_outside && !call.repeatable && !self.skips_audits {
            self.stored[id].assert_guards(&call, now);
        }
        let earlier = self.calls_by_task.entry((id.clone(), call.task.clone())).or_default();
        let (begins, result) = (now + activities::seconds(&call, "queued"), activities::reply(&call, *earlier));
        *earlier += 1;
        self.calls.push((call.clone(), self.elapsed.num_seconds()));
        let ends = begins + activities::seconds(&call, "takes");
        let running =
            Running { key: call.key, queued_until: Some(begins).filter(|begins| *begins > now), ends, result };
        if running.queued_until.is_some() {
            hosted.instance.set_queued(call.frame, true, now);
        }
        assert!(hosted.running.insert(call.frame, running).is_none(), "{} is under way twice", call.task);
    }
}
