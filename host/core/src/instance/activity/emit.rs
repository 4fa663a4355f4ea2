//! Emit: broadcasts an event with the next save.

use super::{Progress, Progressed};
use crate::definition::Template;
use crate::event::CloudEvent;
use crate::instance::keys::derive;
use crate::instance::moment::Moment;
use crate::instance::scope::iso8601;
use crate::instance::state::FrameId;
use crate::{ErrorKind, Problem, Value, limits};

impl Moment<'_> {
    pub(super) fn emit(&mut self, id: FrameId, attributes: &Template) -> Progressed {
        let (given, identity) = (self.evaluate(id, attributes)?, &self.state.identity);
        let defaults = [
            ("specversion".into(), "1.0".into()),
            ("id".into(), derive(identity.run, "event", [id.0, 0]).to_string().into()),
            ("source".into(), format!("/workflows/{}/{}", identity.workflow.namespace, identity.workflow.name).into()),
            ("time".into(), iso8601(self.now)),
        ];
        let given = given.as_object().into_iter().flat_map(|members| members.iter());
        let given = given.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), value.clone()));
        let event = CloudEvent::try_from(Value::object(defaults.into_iter().chain(given)))
            .map_err(|cause| Problem::new(ErrorKind::Validation, cause.to_string()))?;
        let emitted = &mut self.working.effects.emitted;
        emitted.push((id, event.clone()));
        self.working.must_save = true;
        // Keeps one commit within what a store takes at once.
        self.working.halt |= emitted.len() >= 256
            || emitted.iter().map(|(_, event)| event.envelope().bytes()).sum::<usize>() > limits::VALUE_BYTES;
        Ok(Progress::Done(event.into()))
    }
}
