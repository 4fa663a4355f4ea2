//! Events that a listener took from the inbox just as its code gave it up, and that the code ended without reading.

use super::text;
use crate::Value;
use crate::instance::moment::Moment;
use crate::problem::shortened;

const SHOWN_BYTES: usize = 200;

pub(super) fn gives_an_event_back(command: &Value) -> bool {
    text(command, "do") == "unread"
}

impl Moment<'_> {
    /// The next body gets them, if there is one.
    pub(super) fn take_back_events(&mut self, commands: &[Value], will_restart: bool) {
        let events = commands.iter().filter(|command| gives_an_event_back(command));
        for event in events.filter_map(|command| command.get("input")) {
            match &mut self.state.tree.past {
                Some(past) if will_restart => past.unread.push(event.clone()),
                _ => self.warn_of_unread(event),
            }
        }
    }

    fn warn_of_unread(&mut self, event: &Value) {
        let id = shortened(text(event, "id"), SHOWN_BYTES);
        let kind = shortened(text(event, "type"), SHOWN_BYTES);
        self.warn(&format!("the code ended without reading the event `{id}` of type `{kind}`, which a listener took"));
    }
}
