//! ForEach: a body for each item of a list, in turn or several at once.

use super::{Progress, Progressed};
use crate::definition::{Flow, ForEach};
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};
use crate::saved::Pile;
use crate::{ErrorKind, Problem, Value, limits, stored_struct};

/// The state of a `for` or `fork`.
#[derive(Clone, Default)]
pub(crate) struct Gathering {
    /// The list of a `for`.
    pub items: Value,
    /// The next item of a `for`; how many branches of a `fork` have yet to complete.
    pub count: u32,
    /// How many items run at once, if they do not run in turn.
    pub concurrency: Option<u32>,
    /// `[ordinal, output]` for each that has completed.
    pub outputs: Pile,
}

stored_struct!(Gathering { 1 items, 2 count, 3 concurrency, 4 outputs });

impl Gathering {
    pub(super) fn of(branches: usize) -> Self {
        Self { count: branches as u32, ..Self::default() }
    }

    pub(super) fn gather(&mut self, ordinal: u32, output: Value) -> Result<(), Problem> {
        self.outputs.push(vec![ordinal.into(), output].into());
        // The exact size is checked at the end. This only keeps memory from running away before that.
        if self.outputs.bytes() <= 4 * limits::VALUE_BYTES {
            return Ok(());
        }
        Err(Problem::new(ErrorKind::Limit, format!("the output is over the limit of {} bytes", limits::VALUE_BYTES)))
    }

    pub(super) fn in_order(&self) -> Value {
        let outputs = self.outputs.to_vec();
        let mut pairs: Vec<_> = outputs.iter().filter_map(|pair| pair.as_array()?.first_chunk::<2>()).collect();
        pairs.sort_by_key(|[ordinal, _]| ordinal.as_integer());
        pairs.into_iter().map(|[_, output]| output.clone()).collect()
    }
}

impl Moment<'_> {
    pub fn gathering_mut(&mut self, id: FrameId) -> Result<&mut Gathering, Problem> {
        match &mut self.frame_mut(id).phase {
            Phase::Gathering(gathering) => Ok(gathering),
            _ => Err(Problem::new(ErrorKind::Runtime, "the saved state does not fit this task")),
        }
    }

    pub(super) fn begin_for_each(&mut self, id: FrameId, each: &ForEach) -> Progressed {
        let items = self.evaluate(id, &each.items)?;
        let Value::Array(list) = &items else {
            let detail = format!("`for.in` must be an array, not {}", items.type_name());
            return Err(Problem::new(ErrorKind::Expression, detail));
        };
        let width = |width| self.count(id, "`concurrency`", width, 1..=limits::FAN_OUT as u32);
        let concurrency = each.concurrency.as_ref().map(width).transpose()?;
        self.make_room(2 * list.len().min(concurrency.unwrap_or(1) as usize))?;
        self.frame_mut(id).phase = Phase::Gathering(Box::new(Gathering { items, concurrency, ..Gathering::default() }));
        self.start_passes(id, each, self.frame(id).input().clone())
    }

    pub(super) fn continue_for_each(
        &mut self,
        id: FrameId,
        each: &ForEach,
        ordinal: u32,
        output: Value,
        flow: Flow,
    ) -> Progressed {
        let gathering = self.gathering_mut(id)?;
        if flow == Flow::Exit {
            gathering.items = Value::Null;
        }
        if gathering.concurrency.is_none() {
            return self.start_passes(id, each, output);
        }
        gathering.gather(ordinal, output)?;
        self.start_passes(id, each, self.frame(id).input().clone())
    }

    /// Starts as many passes as may run, each on `data`.
    fn start_passes(&mut self, id: FrameId, each: &ForEach, data: Value) -> Progressed {
        let concurrency = self.gathering_mut(id)?.concurrency;
        while self.frame(id).children.len() < concurrency.unwrap_or(1) as usize {
            let gathering = self.gathering_mut(id)?;
            let ordinal = gathering.count;
            let Some(item) = gathering.items.as_array().and_then(|items| items.get(ordinal as usize)).cloned() else {
                break;
            };
            gathering.count += 1;
            let index = Value::from(ordinal);
            if let Some(condition) = &each.condition {
                let extra = [(&*each.item, &item), (&*each.index, &index)];
                let mut scope = self.scope(id);
                scope.extra = &extra;
                if !condition.holds(&data, &scope)? {
                    self.gathering_mut(id)?.items = Value::Null;
                    break;
                }
            }
            let pass = self.open(each.body, Some(id), ordinal, data.clone());
            self.frame_mut(pass).bindings = vec![(each.item.clone(), item), (each.index.clone(), index)];
        }
        Ok(match concurrency {
            _ if !self.frame(id).children.is_empty() => Progress::Pending,
            None => Progress::Done(data),
            Some(_) => Progress::Done(self.gathering_mut(id)?.in_order()),
        })
    }
}
