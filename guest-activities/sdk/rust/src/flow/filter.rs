//! Which events a `listen` takes, by the host's rules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Event;
use super::command::Json;
use crate::json::exact_f64;

#[derive(Deserialize)]
pub(crate) struct Filter {
    name: String,
    subject: Option<String>,
    r#where: Option<Json>,
}

/// Whether an object may have more members than the wanted ones.
#[derive(Clone, Copy, PartialEq)]
enum Extra {
    Allowed,
    Refused,
}

impl Filter {
    pub fn of(listen: &impl Serialize) -> Self {
        let text = serde_json::to_string(listen).expect("a command holds only JSON");
        serde_json::from_str(&text).expect("the command is a listen")
    }

    pub fn selects(&self, event: &Event) -> bool {
        event.event_type == self.name
            && (self.subject.is_none() || event.subject == self.subject)
            && self.r#where.as_ref().is_none_or(|wanted| fits(event.raw_data(), wanted, Extra::Allowed))
    }
}

/// Compares text, since a `Value` would round long numbers.
fn fits(data: &RawValue, wanted: &RawValue, extra: Extra) -> bool {
    if let Some((data, wanted)) = both::<BTreeMap<String, &RawValue>>(data, wanted) {
        let has = |(name, wanted): (&String, &&RawValue)| data.get(name).is_some_and(|data| fits(data, wanted, extra));
        (extra == Extra::Allowed || data.len() == wanted.len()) && wanted.iter().all(has)
    } else if let Some((data, wanted)) = both::<Vec<&RawValue>>(data, wanted) {
        data.len() == wanted.len() && data.iter().zip(wanted).all(|(data, wanted)| fits(data, wanted, Extra::Refused))
    } else if let Some((data, wanted)) = both::<String>(data, wanted) {
        data == wanted
    } else {
        data.get() == wanted.get() || exact_f64(data.get()).is_some_and(|real| exact_f64(wanted.get()) == Some(real))
    }
}

fn both<'a, T: Deserialize<'a>>(first: &'a RawValue, second: &'a RawValue) -> Option<(T, T)> {
    Some((serde_json::from_str(first.get()).ok()?, serde_json::from_str(second.get()).ok()?))
}
