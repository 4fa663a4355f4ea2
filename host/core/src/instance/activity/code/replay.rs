//! Handing a body its past again: to rebuild it, to try other code, or to begin a rerun.

use std::collections::BTreeSet;

use super::commands::{commands_in, defect};
use super::mark::Mark;
use super::{MAIN, Past, Round, Stretch, number, text};
use crate::definition::Definition;
use crate::diagnostic::listed;
use crate::instance::Instance;
use crate::instance::activity::Armed;
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};
use crate::problem::shortened;
use crate::{Invalid, Problem, Time, Value};

fn described(mark: Option<&Mark>) -> String {
    match mark {
        None => "nothing".into(),
        Some(mark) if mark.opens_a_step() => format!("`{}`", format!("{} {}", mark.action, mark.name).trim_end()),
        Some(mark) if &*mark.action == "cancel" => format!("the cancelling of step {}", mark.number),
        Some(mark) => format!("a `{}`", mark.action),
    }
}

/// The inputs, each from a little before the place where they part.
fn other_input(old: Option<&Value>, new: &Value) -> String {
    const LEAD: usize = 40;
    const SHOWN: usize = 300;
    let json = |input: &Value| crate::link::masked(input.clone()).to_json();
    let new = json(new);
    let Some(old) = old.map(json) else {
        return format!(": it is now {}, and the history has what it was", shortened(&new, SHOWN));
    };
    let alike = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    let start = if alike + LEAD > SHOWN { new.floor_char_boundary(alike - LEAD) } else { 0 };
    let excerpt = |text: &str| format!("{}{}", if start > 0 { "…" } else { "" }, shortened(&text[start..], SHOWN));
    format!(": it was {}, and is now {}", excerpt(&old), excerpt(&new))
}

/// Where an answer first differs from the marks of its round.
pub(super) fn difference(
    moment: &Moment<'_>,
    marks: &[Mark],
    answer: &Value,
    may_differ: impl Fn(u32) -> bool,
) -> Result<(), String> {
    let commands = commands_in(answer).map_err(|crash| format!("it crashes: {}", crash.detail()))?;
    let given: Vec<_> = commands.iter().filter_map(Mark::of).collect();
    for index in 0..marks.len().max(given.len()) {
        let (old, new) = (marks.get(index), given.get(index));
        let step = old.or(new).map_or(0, |mark| mark.number);
        match (old, new) {
            _ if old == new => {}
            (Some(old), Some(new)) if old.has_the_place_of(new) && may_differ(step) => {}
            (Some(old), Some(new)) if old.has_the_place_of(new) && old.name == new.name => {
                let command = commands.iter().filter(|command| Mark::of(command).is_some()).nth(index);
                let input = command.and_then(|command| command.get("input")).cloned().unwrap_or_default();
                // A mark has only a checksum, so the former input is known while its step is under way.
                let former = moment.open_step_numbered(step).map(|id| &moment.frame(id).raw_input);
                let values = if moment.may_hide() { String::new() } else { other_input(former, &input) };
                return Err(format!("step {step}, {}, has another input{values}", described(Some(old))));
            }
            _ if described(old) == described(new) => {
                return Err(format!(
                    "step {step}, {}, has another place among the blocks and compensations",
                    described(old)
                ));
            }
            _ if !old.or(new).is_some_and(Mark::opens_a_step) => {
                return Err(format!("where there was {}, there is now {}", described(old), described(new)));
            }
            _ => return Err(format!("step {step} was {}, and is now {}", described(old), described(new))),
        }
    }
    Ok(())
}

impl Instance {
    /// The rounds that its body has had.
    pub fn past_rounds(&self) -> Vec<Round> {
        self.state.current_tree().past.as_ref().map(|past| past.rounds()).unwrap_or_default()
    }

    /// Hands it what a rebuilt body answered to its [`past_rounds`](Self::past_rounds).
    ///
    /// # Errors
    /// If that is not what it answered at first.
    pub fn check_past(&mut self, rounds: &[Round], answers: &[Value], now: Time) -> Result<(), Problem> {
        let mut moment = self.moment(now);
        for (round, answer) in rounds.iter().zip(answers) {
            difference(&moment, &round.marks, answer, |_| false).map_err(|difference| {
                defect(format!("it does not take the steps that it took before: {difference}"))
            })?;
        }
        let Some(past) = &mut moment.state.tree.past else { return Ok(()) };
        let owed = std::mem::take(&mut past.owed);
        let is_owed =
            |command: &&Value| Mark::of(command).is_some_and(|mark| mark.opens_a_step() && owed.contains(&mark.number));
        let commands = answers.iter().filter(|_| !owed.is_empty()).flat_map(commands_in).flatten();
        commands.filter(is_owed).for_each(|command| moment.open_step(command));
        Ok(())
    }
}

impl Moment<'_> {
    /// Opens the workflow's function below `root`, with the past that `source` had when it asked for the step `from`.
    pub fn rerun_code(&mut self, root: FrameId, source: &Past, from: &str) -> Result<(), Invalid> {
        let rounds = source.rounds();
        let steps = rounds.iter().flat_map(|round| round.marks.iter().map(move |mark| (round, mark)));
        let steps: Vec<_> = steps.filter(|(_, mark)| mark.opens_a_step() && mark.stretch == MAIN).collect();
        let name_of = |mark: &Mark| if mark.name.is_empty() { &mark.action } else { &mark.name }.to_string();
        let Some(&(round, first)) =
            steps.iter().rfind(|(_, mark)| name_of(mark) == from || mark.number.to_string() == from)
        else {
            let names: BTreeSet<_> = steps.iter().map(|(_, mark)| name_of(mark)).collect();
            return Err(Invalid::new(format!("it took no step `{from}`; it took {}", listed(names))));
        };

        let news_of = |rounds: &[Round]| -> Vec<Value> {
            rounds.iter().filter_map(|round| round.news.as_array()).flat_map(|news| news.iter().cloned()).collect()
        };
        let (before, after) = rounds.split_at(round.index + 1);
        let ended: BTreeSet<_> = news_of(before).iter().filter_map(|news| number(news, "step")).collect();
        let earlier = rounds[..round.index].iter().flat_map(|round| &round.marks);
        let open: Vec<_> = earlier.filter(|mark| mark.opens_a_step() && !ended.contains(&mark.number)).collect();
        if open.iter().any(|mark| &*mark.action == "block" || mark.stretch != MAIN) {
            return Err(Invalid::new(format!("a block was under way when it took the step `{from}`")));
        }
        let is_known = |news: &Value| text(news, "is") == "done" && number(news, "step") < Some(first.number);

        let mut past = Past::new(source.seed);
        past.replace_rounds(&rounds[..round.index]);
        past.news = round.news.as_array().map(|news| news.to_vec()).unwrap_or_default();
        past.repeats_at = Some(round.at);
        past.owed = open.iter().map(|mark| mark.number).collect();
        past.known = news_of(after).into_iter().chain(source.news.iter().cloned()).filter(is_known).collect();
        self.state.tree.past = Some(Box::new(past));

        // The new body has only the handlers of the steps before.
        let is_earlier = |handler: &Value| {
            Armed(handler)
                .variables()
                .iter()
                .any(|(_, step)| number(step, "step").is_some_and(|step| step < first.number))
        };
        self.state.tree.armed = self.state.tree.armed.to_vec().into_iter().filter(is_earlier).collect();

        let main = self.definition.top_level().first().copied().unwrap_or(Definition::ROOT);
        self.frame_mut(root).phase = Phase::InSequence(0);
        let main = self.add_frame(main, Some(root), 0, self.frame(root).input().clone());
        self.frame_mut(main).phase = Phase::InCode(Box::<Stretch>::default());
        self.index_step(main);
        Ok(())
    }
}
