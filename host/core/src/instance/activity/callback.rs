//! Callback: makes a link that delivers one event, and closes it when the wait for that event ends.

use std::time::Duration;

use uuid::Uuid;

use super::{Answer, Progress, Progressed};
use crate::definition::{Definition, TaskId, TaskKind, Template};
use crate::diagnostic::listed;
use crate::instance::keys::derive;
use crate::instance::moment::Moment;
use crate::instance::scope::iso8601;
use crate::instance::state::{Frame, FrameId, Phase};
use crate::instance::timers::after;
use crate::instance::transition::Host;
use crate::link::{Link, Secret};
use crate::{ErrorKind, Problem, Time, Value, duration, limits};

/// What the `with` of a `callback` can have.
pub const CALLBACK_KEYS: [&str; 6] = ["type", "subject", "data", "title", "choices", "expires"];
const DEFAULT_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
const MOST_CHOICES: usize = 50;
const WITH_BYTES: usize = 64 << 10;

/// An open link is kept as the array `[id, expires, with]`.
fn link_of(open: &Value) -> Option<Link> {
    let [id, expires, with] = open.as_array()?.first_chunk()?;
    let expires = Time::from_timestamp_micros(expires.as_integer()?.try_into().ok()?)?;
    described(id.as_str()?.parse().ok()?, expires, with).ok()
}

fn id_of(open: &Value) -> Option<Uuid> {
    open.as_array()?.first()?.as_str()?.parse().ok()
}

fn described(id: Uuid, expires: Time, with: &Value) -> Result<Link, String> {
    let members = with.as_object().ok_or("it takes an object, such as `{type: com.example.approved}`")?;
    if let Some(unknown) = members.keys().find(|key| !CALLBACK_KEYS.contains(&&***key)) {
        return Err(format!("it has no setting `{}`; it takes {}", &**unknown, listed(CALLBACK_KEYS)));
    }
    if with.bytes() > WITH_BYTES {
        return Err(format!("its settings are over the limit of {WITH_BYTES} bytes"));
    }
    let given = |name| with.get(name).filter(|value| !value.is_null());
    let text = |name| given(name).map(Value::to_plain_text);
    let choices = match given("choices") {
        None => Vec::new(),
        Some(Value::Array(choices)) if choices.len() <= MOST_CHOICES => {
            choices.iter().map(Value::to_plain_text).collect()
        }
        Some(_) => return Err(format!("`choices` must be a list of up to {MOST_CHOICES}")),
    };
    let data = given("data").cloned().unwrap_or_default();
    if !matches!(data, Value::Null | Value::Object(_)) {
        return Err(format!("`data` must be an object, not {}", data.type_name()));
    }
    let event_type = text("type").ok_or("it needs the `type` of the event to deliver")?;
    Ok(Link { id, event_type, subject: text("subject"), data, title: text("title"), choices, expires })
}

impl Definition {
    fn listens_within(&self, task: TaskId) -> bool {
        match &self[task].kind {
            TaskKind::Listen(_) => true,
            TaskKind::Function { body, .. } => self.listens_within(*body),
            _ => self[task].children().into_iter().any(|child| self.listens_within(child)),
        }
    }
}

impl Moment<'_> {
    pub(super) fn make_link(&mut self, id: FrameId, with: Option<&Template>, host: &dyn Host) -> Progressed {
        let invalid = |cause: String| Problem::new(ErrorKind::Validation, format!("in `callback`: {cause}"));
        let with = self.arguments(id, with)?;
        let life = with.get("expires").filter(|life| !life.is_null()).map(duration::from_value);
        let expires = after(self.now, life.transpose().map_err(invalid)?.unwrap_or(DEFAULT_LIFE));
        let secret = Secret(derive(self.state.identity.run, "callback", [self.fresh_frame_id().0, 0]));
        let link = described(secret.link_id(), expires, &with).map_err(invalid)?;
        if link.likely_events().is_empty() {
            return Err(invalid("its `type` and `subject` make no valid event".into()));
        }
        let url = format!("{}{secret}", host.link_base()?);
        self.make_room_for_a_link()?;

        let open = vec![link.id.to_string().into(), expires.timestamp_micros().into(), with];
        self.frame_mut(id).links.push(open.into());
        self.working.links.insert(link.id, id);
        self.working.effects.answers.insert(link.id, Answer::Open(link));
        self.working.must_save = true;
        Ok(Progress::Done(Value::object([("url", url.into()), ("expiresAt", iso8601(expires))])))
    }

    fn make_room_for_a_link(&mut self) -> Result<(), Problem> {
        if self.working.links.len() >= limits::OPEN_REQUESTS {
            let now = self.now;
            for id in self.frames_where(|frame| !frame.links.is_empty()) {
                self.close_links(id, |open| link_of(open).is_none_or(|link| link.expires < now));
            }
        }
        if self.working.links.len() < limits::OPEN_REQUESTS {
            return Ok(());
        }
        Err(Problem::new(ErrorKind::Limit, format!("an instance can have {} links open", limits::OPEN_REQUESTS)))
    }

    pub fn is_fork(&self, frame: &Frame) -> bool {
        matches!(self.definition[frame.task].kind, TaskKind::Fork(_))
    }

    /// A link is for the listeners of the branch that made it, or if that has none, for those beside it in a fork.
    pub fn may_take_link(&self, listener: FrameId, link: Uuid) -> bool {
        let Some(&holder) = self.working.links.get(&link) else { return false };
        let mut branch: Option<&Frame> = None;
        for (id, frame) in self.lineage(holder) {
            if self.lineage(listener).any(|(ancestor, _)| ancestor == id) {
                let listens = |branch: &Frame| {
                    self.definition.find(branch.task).is_some_and(|task| self.definition.listens_within(task))
                };
                return match &frame.phase {
                    _ if self.is_fork(frame) => !branch.is_some_and(listens),
                    Phase::Gathering(gathering) => gathering.concurrency.is_none(),
                    _ => true,
                };
            }
            branch = Some(frame);
        }
        false
    }

    /// The frame is ending. If it is a listener, so is the wait for each link that it would have taken.
    pub fn close_links_of_listener(&mut self, id: FrameId) {
        if self.working.links.is_empty() {
            return;
        }
        let Some((listen, listening)) = self.listener(id) else { return };
        let mut holders: Vec<_> = self.lineage(id).map(|(id, _)| id).collect();
        if self.lineage(id).any(|(_, frame)| self.is_fork(frame)) {
            holders = self.frames_where(|frame| !frame.links.is_empty());
        }
        let scope = self.scope(id);
        let until = listen.to.until_events().zip(listening.until.as_ref());
        let is_awaited = |event| {
            listening.wanted.is_about(&listen.to, &event, &scope)
                || until.is_some_and(|(strategy, until)| until.is_about(strategy, &event, &scope))
        };
        let links = holders.iter().flat_map(|holder| self.frame(*holder).links.items()).filter_map(link_of);
        let links = links.filter(|link| self.may_take_link(id, link.id));
        let ended = links.filter(|link| link.likely_events().into_iter().any(is_awaited));
        let ended: foldhash::HashSet<_> = ended.map(|link| link.id).collect();
        for holder in holders.into_iter().filter(|_| !ended.is_empty()) {
            self.close_links(holder, |open| id_of(open).is_some_and(|link| ended.contains(&link)));
        }
    }

    pub(super) fn close_link(&mut self, link: Uuid) {
        if let Some(&holder) = self.working.links.get(&link) {
            self.close_links(holder, |open| id_of(open) == Some(link));
        }
    }

    pub fn close_links(&mut self, holder: FrameId, is_over: impl FnMut(&Value) -> bool) {
        if self.frame(holder).links.is_empty() {
            return;
        }
        for link in self.frame_mut(holder).links.take_where(is_over).iter().filter_map(id_of) {
            self.working.links.remove(&link);
            self.working.effects.answers.insert(link, Answer::Closed);
            self.working.must_save = true;
        }
    }

    /// The frame is ending.
    pub fn hand_links_up(&mut self, id: FrameId) {
        if self.frame(id).links.is_empty() {
            return;
        }
        let Some(parent) = self.frame(id).parent else { return self.close_links(id, |_| true) };
        let links = std::mem::take(&mut self.frame_mut(id).links);
        self.working.links.extend(links.items().iter().filter_map(id_of).map(|link| (link, parent)));
        self.frame_mut(parent).links.append(links);
        self.working.inbox.has_returns |= !self.working.inbox.kept.is_empty();
    }

    pub fn index_links(&mut self, id: FrameId) {
        let links = self.state.tree.frames[&id].links.items().iter().filter_map(id_of);
        self.working.links.extend(links.map(|link| (link, id)));
    }

    /// A fault is resumed.
    pub fn reopen_links(&mut self) {
        let links = self.state.tree.frames.values().flat_map(|frame| frame.links.items()).filter_map(link_of);
        self.working.effects.answers.extend(links.map(|link| (link.id, Answer::Open(link))));
    }
}
