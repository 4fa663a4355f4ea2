//! Reply: answers a request that a `listen` has taken.

use chrono::TimeDelta;

use super::{Progress, Progressed};
use crate::definition::Template;
use crate::event::CloudEvent;
use crate::history::Happening;
use crate::instance::mail::{Letter, Message};
use crate::instance::moment::Moment;
use crate::instance::state::{Frame, FrameId, Phase};
use crate::link::Link;
use crate::saved::{self, Bag};
use crate::{ErrorKind, Problem, Time, Value, limits, stored_enum};

/// A request with less time left is not taken, since a commit that comes too late costs a reload.
const TIME_TO_COMMIT: TimeDelta = TimeDelta::milliseconds(100);

/// What an instance says of a request or a link, to whoever asks the store.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Answer {
    /// The request was taken, and has no answer yet.
    Taken,
    /// The request's answer.
    Reply(Value),
    /// The request was refused.
    Refusal(Problem),
    /// The instance has ended without answering the request.
    Unanswered,
    /// The link works.
    Open(Link),
    /// The link was used, or its wait has ended.
    Closed,
}

stored_enum!(Answer { 0 Taken, 1 Reply(1 value), 2 Refusal(1 problem), 3 Unanswered, 4 Open(1 link), 5 Closed });

impl saved::Record for Answer {}

/// An open request is the object `{order, source, id}`.
fn identity_of(request: &Value) -> uuid::Uuid {
    let text = |name| request.get(name).and_then(Value::as_str).unwrap_or_default();
    CloudEvent::identity_of(text("source"), text("id"))
}

fn order_of(request: &Value) -> Option<i128> {
    request.get("order")?.as_integer()
}

/// The refusal that `with` is: an object of nothing but a `problem`. Data from elsewhere needs its `status` for that.
fn refusal(with: &Value, is_written_out: bool) -> Option<Problem> {
    let members = with.get("problem").filter(|_| with.as_object().is_some_and(|members| members.len() == 1))?;
    let status = members.get("status").and_then(Value::as_integer).filter(|status| (400..600).contains(status));
    if !is_written_out && status.is_none() {
        return None;
    }
    let plain = Problem::custom(&ErrorKind::Validation.uri(), 422).with_text("title", "Request refused");
    let problem = match members {
        Value::Object(members) => {
            members.iter().fold(plain, |problem, (name, member)| problem.with(name, member.clone()))
        }
        detail => plain.with_text("detail", detail.to_plain_text()),
    };
    Some(problem.with_status(status.map_or(422, |status| status as u16)))
}

impl Moment<'_> {
    pub fn is_in_time(&self, letter: &Letter) -> bool {
        let Message::Request { deadline, .. } = letter.message else { return true };
        deadline - self.now >= TIME_TO_COMMIT.min((deadline - letter.at) / 10).max(TimeDelta::zero())
    }

    pub(super) fn open_request(&mut self, id: FrameId, event: &CloudEvent, deadline: Time) {
        let order = self.fresh_frame_id().0;
        let request =
            [("order", order.into()), ("source", event.text("source").into()), ("id", event.text("id").into())];
        self.frame_mut(id).requests.push(Value::object(request));
        let effects = &mut self.working.effects;
        effects.answers.insert(event.identity(), Answer::Taken);
        effects.not_after = Some(effects.not_after.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    pub(super) fn reply(&mut self, id: FrameId, with: Option<&Template>) -> Progressed {
        let given = self.arguments(id, with)?;
        let is_written_out = matches!(with, Some(Template::Object(_) | Template::Literal(_)));
        let refused = match self.state.tree.step_of(id).filter(|_| self.definition.is_code()) {
            Some(step) => refusal(&given, true).filter(|_| step.get("refuses").is_some()),
            None => refusal(&given, is_written_out),
        };
        if let Some(request) = self.take_request(id) {
            let (name, said) = refused.clone().map_or(("reply", given.clone()), |problem| ("problem", problem.into()));
            let about = ["id", "source"].map(|name| (name, request.get(name).cloned().into()));
            self.record(id, Happening::Replied, Some(&Value::object(about.into_iter().chain([(name, said)]))));
            self.answer(&request, refused.map_or(Answer::Reply(given), Answer::Refusal));
        }
        Ok(Progress::Done(self.frame(id).input().clone()))
    }

    /// The newest of its own branch, or in code the one that the step names.
    fn take_request(&mut self, id: FrameId) -> Option<Value> {
        let named = self.state.tree.step_of(id).filter(|_| self.definition.is_code());
        let named = named.and_then(|step| step.get("request")).map(identity_of);
        // What a fork or parallel loop holds, other branches have taken.
        let is_its_own = |frame: &Frame| match &frame.phase {
            Phase::Gathering(gathering) => gathering.concurrency.is_none() && !self.is_fork(frame),
            _ => true,
        };
        let holders = self.lineage(id).filter(|(_, frame)| is_its_own(frame));
        let open = holders.flat_map(|(holder, frame)| frame.requests.items().iter().map(move |open| (holder, open)));
        let wanted = open.filter(|(_, request)| named.is_none_or(|named| named == identity_of(request)));
        let (holder, order) =
            wanted.map(|(holder, request)| (holder, order_of(request))).max_by_key(|(_, order)| *order)?;
        self.frame_mut(holder).requests.take_where(|request| order_of(request) == order).pop()
    }

    fn answer(&mut self, request: &Value, answer: Answer) {
        if answer != Answer::Unanswered {
            self.pass_point_of_no_return();
        }
        self.working.effects.answers.insert(identity_of(request), answer);
        self.working.must_save = true;
    }

    /// The frame is ending.
    pub fn hand_requests_up(&mut self, id: FrameId) {
        let frame = self.frame(id);
        if frame.requests.is_empty() {
            return;
        }
        let Some(parent) = frame.parent else { return self.leave_requests_unanswered(id) };
        let requests = std::mem::take(&mut self.frame_mut(id).requests);
        let open = &mut self.frame_mut(parent).requests;
        open.append(requests);
        // A workflow that never answers must not grow for that.
        if open.items().len() > limits::OPEN_REQUESTS {
            let newer = order_of(&open.items()[limits::OPEN_REQUESTS / 2]);
            let oldest = open.take_where(|request| order_of(request) < newer);
            oldest.iter().for_each(|request| self.answer(request, Answer::Unanswered));
        }
    }

    pub fn leave_requests_unanswered(&mut self, id: FrameId) {
        let requests: Bag = std::mem::take(&mut self.frame_mut(id).requests);
        requests.items().iter().for_each(|request| self.answer(request, Answer::Unanswered));
    }
}
