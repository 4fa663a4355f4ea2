//! Listen: waits for events, from the instance's inbox or from a broadcast.

use std::collections::BTreeSet;

use super::collector::{Collector, Fit};
use super::{Progress, Progressed};
use crate::definition::{Flow, Listen, TaskKind, Until};
use crate::event::Topic;
use crate::instance::mail::{Letter, Message};
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};
use crate::instance::transition::Host;
use crate::saved::Pile;
use crate::{ErrorKind, Problem, Value, limits, stored_struct};

/// The state of a `listen`.
#[derive(Clone)]
pub(crate) struct Listening {
    pub wanted: Collector,
    pub until: Option<Collector>,
    pub consumed: Pile,
    /// The letters of an incomplete `all`, which are still in the inbox.
    pub held: Vec<u64>,
    pub count: u32,
    /// It needs no more events, and ends once `foreach` has dealt with the last.
    pub satisfied: bool,
    /// A filed letter with this number or a later one may be for it.
    pub unsearched_from: Option<u64>,
}

stored_struct!(Listening { 1 wanted, 2 until, 3 consumed, 4 held, 5 count, 6 satisfied, 7 unsearched_from });

/// What an event is to a listener.
pub(crate) enum Match {
    Wanted(Fit),
    Until(Fit),
}

impl Match {
    /// Whether its filter has a correlation with an `expect`.
    pub fn is_expected(&self) -> bool {
        let (Self::Wanted(fit) | Self::Until(fit)) = self;
        fit.expected
    }
}

impl<'a> Moment<'a> {
    pub fn listener(&self, id: FrameId) -> Option<(&'a Listen, &Listening)> {
        let frame = self.state.tree.frames.get(&id)?;
        match (&self.definition[frame.task].kind, &frame.phase) {
            (TaskKind::Listen(listen), Phase::Listening(listening)) => Some((listen, listening)),
            _ => None,
        }
    }

    pub fn listening_mut(&mut self, id: FrameId) -> Option<&mut Listening> {
        if let Phase::Listening(listening) = &mut self.frame_mut(id).phase { Some(listening) } else { None }
    }

    pub(super) fn begin_listen(&mut self, id: FrameId, listen: &Listen) -> Progressed {
        self.listen_afresh(id, listen)?;
        self.announce_listener(id);
        Ok(Progress::Pending)
    }

    /// Evaluates the filters, and has no event so far.
    pub fn listen_afresh(&mut self, id: FrameId, listen: &Listen) -> Result<(), Problem> {
        let collector = |strategy| Collector::new(strategy, self.frame(id).input(), &self.scope(id));
        let listening = Listening {
            wanted: collector(&listen.to)?,
            until: listen.to.until_events().map(collector).transpose()?,
            consumed: Pile::default(),
            held: Vec::new(),
            count: 0,
            satisfied: false,
            unsearched_from: (self.state.filing.count > 0).then_some(0),
        };
        self.frame_mut(id).phase = Phase::Listening(Box::new(listening));
        Ok(())
    }

    /// Subscribes a listener whose filters are new.
    pub fn announce_listener(&mut self, id: FrameId) {
        let retained = self.topics_of(id).into_iter().filter_map(|(topic, retained)| retained.then_some(topic));
        self.working.replays.extend(retained);
        self.take_up_listener(id);
        self.working.listeners_changed = true;
    }

    pub fn matching(&self, id: FrameId, letter: &Letter) -> Option<Match> {
        let ((listen, listening), event, scope) = (self.listener(id)?, letter.message.event()?, self.scope(id));
        if listening.satisfied || self.frame(id).closing.is_some() || self.working.inbox.held.contains(&letter.number) {
            return None;
        }
        let is_open = match letter.message {
            Message::Request { .. } => self.is_in_time(letter),
            Message::Callback { link, .. } => self.may_take_link(id, link),
            _ => true,
        };
        if !is_open {
            return None;
        }
        // Emitted in the commit that began this listener, but before it.
        let is_own_and_earlier = matches!(letter.message,
            Message::Broadcast { emitter: Some((run, frame)), .. } if run == self.state.identity.run && frame < id);
        let in_time = |fit: &Fit| fit.expected || !is_own_and_earlier;
        let until = listen.to.until_events().zip(listening.until.as_ref());
        let ends = until.and_then(|(strategy, until)| until.fit(strategy, event, &scope)).filter(in_time);
        ends.map(Match::Until)
            .or_else(|| listening.wanted.fit(&listen.to, event, &scope).filter(in_time).map(Match::Wanted))
    }

    pub(super) fn take_event(&mut self, id: FrameId, letter: &Letter, found: Match) {
        let (Some((listen, _)), Some(event)) = (self.listener(id), letter.message.event()) else { return };
        let Some(listening) = self.listening_mut(id) else { return };
        let progress = match found {
            Match::Until(fit) => {
                let until = listen.to.until_events().zip(listening.until.as_mut());
                listening.satisfied = until.is_some_and(|(strategy, until)| until.accept(strategy, fit));
                self.claim_event(id, letter, true);
                self.listen_on(id, listen)
            }
            Match::Wanted(fit) => {
                listening.satisfied = listening.wanted.accept(&listen.to, fit) && listen.to.until.is_none();
                let (index, item) = (listening.count, event.read(listen.read));
                listening.count = index.saturating_add(1);
                let is_for_good = listening.satisfied || listen.to.until.is_some() || listen.foreach.is_some();
                self.claim_event(id, letter, is_for_good);
                let Some(foreach) = &listen.foreach else {
                    let progress = self.collect(id, listen, item, Flow::Continue);
                    return self.proceed(id, progress);
                };
                let body = self.open(foreach.body, Some(id), index, item.clone());
                self.frame_mut(body).bindings =
                    vec![(foreach.item.clone(), item), (foreach.index.clone(), index.into())];
                Ok(Progress::Pending)
            }
        };
        self.proceed(id, progress);
    }

    /// Adds an event, or what `foreach` made of it, to the output.
    pub(super) fn collect(&mut self, id: FrameId, listen: &Listen, item: Value, flow: Flow) -> Progressed {
        let Some(listening) = self.listening_mut(id) else { return Ok(Progress::Pending) };
        listening.satisfied |= flow == Flow::Exit;
        // A listener that never ends would only fill up.
        if !matches!(&listen.to.until, Some(Until::Condition(until)) if until.source().trim() == "false") {
            listening.consumed.push(item);
        }
        if listening.consumed.bytes() > limits::VALUE_BYTES {
            let detail = format!("the consumed events are over the limit of {} bytes", limits::VALUE_BYTES);
            return Err(Problem::new(ErrorKind::Limit, detail));
        }
        self.listen_on(id, listen)
    }

    fn listen_on(&mut self, id: FrameId, listen: &Listen) -> Progressed {
        let Some((_, listening)) = self.listener(id) else { return Ok(Progress::Pending) };
        let consumed = || Value::from(listening.consumed.to_vec());
        let is_over = match &listen.to.until {
            Some(Until::Condition(until)) if !listening.satisfied => until.holds(&consumed(), &self.scope(id))?,
            _ => listening.satisfied,
        };
        if is_over {
            return Ok(Progress::Done(consumed()));
        }
        self.working.inbox.new_listeners.insert(id);
        Ok(Progress::Pending)
    }

    pub(super) fn topics_of(&self, id: FrameId) -> Vec<(Topic, bool)> {
        let Some((listen, listening)) = self.listener(id) else { return Vec::new() };
        let until = listen.to.until_events().zip(listening.until.as_ref());
        let until = until.into_iter().flat_map(|(strategy, until)| until.topics(strategy));
        listening.wanted.topics(&listen.to).chain(until).collect()
    }

    /// The topics of every listener.
    pub fn topics(&self) -> BTreeSet<Topic> {
        let listeners = &self.working.inbox.listeners;
        let scheduled = self.state.tree.frames.keys().take(1).flat_map(|root| self.schedule_topics(*root));
        let listened = listeners.members().flat_map(|id| listeners.topics_of(id)).copied();
        listened.chain(scheduled.map(|(topic, _)| topic)).collect()
    }

    /// Adds the changes of topics since the last save to its effects.
    pub fn update_subscriptions(&mut self, host: &dyn Host) {
        let renews_all = std::mem::take(&mut self.working.must_resubscribe);
        if !std::mem::take(&mut self.working.listeners_changed) && !renews_all {
            return;
        }
        self.drop_unwanted_letters();
        let replays = std::mem::take(&mut self.working.replays);
        let window = chrono::TimeDelta::from_std(host.event_window()).ok();
        let oldest = window.and_then(|window| self.now.checked_sub_signed(window));
        let since = oldest.map_or(self.state.started_at, |oldest| oldest.max(self.state.started_at));
        for (topic, is_wanted) in self.topics_to_review(renews_all, &replays) {
            let is_replayed = replays.contains(&topic);
            if !is_wanted && self.working.subscribed.remove(&topic) {
                self.working.effects.unsubscribed.push(topic);
            } else if is_wanted && (self.working.subscribed.insert(topic) || renews_all || is_replayed) {
                self.working.effects.subscribed.push((topic, is_replayed.then_some(since)));
            }
        }
    }

    /// The topics that may have changed, and whether each has a listener.
    fn topics_to_review(&mut self, reviews_all: bool, replays: &BTreeSet<Topic>) -> Vec<(Topic, bool)> {
        let listeners = &mut self.working.inbox.listeners;
        if let Some(changed) = listeners.take_changed().filter(|_| !reviews_all && !self.definition.keeps_a_schedule())
        {
            let has_listener = |topic: &Topic| listeners.first(&[*topic], FrameId(0), |_| true).is_some();
            return changed.union(replays).map(|topic| (*topic, has_listener(topic))).collect();
        }
        let topics = self.topics();
        topics.union(&self.working.subscribed).map(|topic| (*topic, topics.contains(topic))).collect()
    }
}
