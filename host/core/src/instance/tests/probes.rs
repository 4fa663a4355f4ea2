//! What a test tells a [`World`], and reads of it. Unless an id is given, it is about the instance `main`.

use super::*;
use crate::event::CloudEvent;

pub fn event(event_type: &str, id: &str, data: &str) -> CloudEvent {
    CloudEvent::new(event_type, "/test", json(data)).unwrap().with("id", id).unwrap()
}

impl World {
    pub fn command(&mut self, command: Command) -> &mut Self {
        self.post("main", Message::Command(command))
    }

    /// Events with the same type and data are duplicates.
    pub fn send(&mut self, event_type: &str, data: &str) -> &mut Self {
        self.post("main", Message::Event(event(event_type, &format!("{event_type} {data}"), data)))
    }

    pub fn broadcast(&mut self, event_type: &str, data: &str) -> &mut Self {
        self.publish(event(event_type, &format!("{event_type} {data}"), data), None);
        self
    }

    pub fn status(&self) -> Status {
        self.stored["main"].status
    }

    /// Of every instance, in the order of creation.
    pub fn statuses(&self) -> String {
        self.stored.values().map(|stored| stored.status.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub fn id(&self, index: usize) -> Arc<str> {
        self.stored.get_index(index).unwrap().0.clone()
    }

    pub fn second(&self) -> i64 {
        self.elapsed.num_seconds()
    }

    pub fn saves(&self) -> usize {
        self.stored["main"].saves.len()
    }

    #[track_caller]
    pub fn output(&self) -> String {
        let snapshot = self.stored["main"].snapshot();
        match snapshot.end() {
            Some(End::Completed(output)) => output.to_json(),
            _ => panic!("it is {}: {:?}", self.status(), snapshot.problem()),
        }
    }

    #[track_caller]
    pub fn problem(&self) -> Problem {
        let snapshot = self.stored["main"].snapshot();
        snapshot.problem().cloned().unwrap_or_else(|| panic!("it is {}: {:?}", self.status(), snapshot.end()))
    }

    /// The status of the instance, and the short type, status and place of its problem.
    #[track_caller]
    pub fn failure(&self) -> String {
        let problem = self.problem();
        let name = crate::problem::short_type(problem.type_uri());
        format!("{} {name} {} {}", self.status(), problem.status(), problem.text("instance"))
    }

    /// Each call as `ACTIVITY@SECOND`.
    pub fn trace(&self) -> String {
        self.calls.iter().map(|(call, second)| format!("{}@{second}", call.activity)).collect::<Vec<_>>().join(" ")
    }

    /// The input of each call.
    pub fn inputs(&self) -> String {
        self.calls.iter().map(|(call, _)| call.input.to_json()).collect::<Vec<_>>().join(" ")
    }

    /// For each call, the index of the first call with its key.
    pub fn keys(&self) -> Vec<usize> {
        let keys: Vec<_> = self.calls.iter().map(|(call, _)| call.key.to_string()).collect();
        keys.iter().map(|key| keys.iter().position(|first| first == key).unwrap()).collect()
    }

    /// The tasks of which history has this to say.
    pub fn tasks_with(&self, happening: Happening) -> Vec<&str> {
        let entries = self.stored["main"].history.iter().filter(|entry| entry.event == happening);
        entries.filter_map(|entry| entry.task.as_deref()).collect()
    }
}
