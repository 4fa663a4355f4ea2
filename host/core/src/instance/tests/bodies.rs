//! Stand-ins for the body of a workflow in code: functions from all the news so far to the next commands.

use super::*;

/// Gives the commands, as JSON, for the last of the news.
pub type Body = fn(&[Value]) -> String;

/// A body in memory.
pub struct Guest {
    news: Vec<Value>,
    seed: Option<uuid::Uuid>,
    rounds: usize,
}

impl Guest {
    /// With its answers to the instance's past.
    pub fn rebuilt(body: Body, instance: &Instance) -> (Self, Vec<Value>) {
        let mut guest = Self { news: Vec::new(), seed: None, rounds: 0 };
        let answers = instance.past_rounds().iter().map(|round| guest.answer(body, round)).collect();
        (guest, answers)
    }

    fn answer(&mut self, body: Body, round: &Round) -> Value {
        (self.seed, self.rounds) = (Some(round.seed), self.rounds + 1);
        let mut commands = Vec::new();
        for news in round.news.as_array().unwrap().iter() {
            self.news.push(news.clone());
            commands.extend(json(&format!("[{}]", body(&self.news))).as_array().unwrap().iter().cloned());
        }
        commands.into()
    }
}

/// What a host does with a round.
pub fn answer(body: Body, guest: &mut Option<Guest>, instance: &mut Instance, round: &Round) -> Result<Value, Problem> {
    let kept = guest.take().filter(|guest| guest.seed == Some(round.seed) && guest.rounds == round.index);
    let ready = match kept {
        Some(kept) => kept,
        None => {
            let (rebuilt, answers) = Guest::rebuilt(body, instance);
            instance.check_past(&instance.past_rounds(), &answers, round.at)?;
            rebuilt
        }
    };
    Ok(guest.insert(ready).answer(body, round))
}
