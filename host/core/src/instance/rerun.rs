//! A new instance that begins at a top-level task of one that has ended.

use super::activity::Armed;
use super::state::{Closing, FrameId};
use super::transition::Stop;
use super::{Instance, Start, Undone};
use crate::definition::Definition;
use crate::diagnostic::listed;
use crate::history::{Entry, Happening, is_a_stand_in};
use crate::{Invalid, Time, Value};

/// Where history has a value.
#[derive(Clone)]
enum Source {
    /// It is what every instance begins with.
    Start,
    In(Box<Entry>),
    Lost,
}

/// The data that goes from one top-level task to the next.
#[derive(Clone)]
struct Data {
    input: Source,
    context: Source,
}

/// Finds in history what an instance had when it last came to a top-level task.
pub struct Entrance {
    task: String,
    /// Whether the workflow has a context at all.
    exports: bool,
    current: Data,
    found: Option<Data>,
    is_inside: bool,
    /// What the rerun begins with as undone.
    pub undone: Undone,
}

/// The name in the path of a top-level task.
fn top_level_name(path: &str) -> Option<String> {
    let (_, name) = path.strip_prefix("/do/")?.split_once('/')?;
    (!name.contains('/')).then(|| name.replace("~1", "/").replace("~0", "~"))
}

impl Entrance {
    /// For the task of this name or path, or in code the step of this name or number.
    ///
    /// # Errors
    /// If the workflow has no such task, or several.
    pub fn new(definition: &Definition, task: &str) -> Result<Self, Invalid> {
        let task = top_level_name(task).unwrap_or_else(|| task.into());
        let names = || definition.top_level().iter().map(|id| &*definition[*id].name);
        match names().filter(|name| *name == task).count() {
            _ if definition.is_code() => {}
            0 => return Err(Invalid::new(format!("`{task}` is not a top-level task; they are {}", listed(names())))),
            1 => {}
            _ => return Err(Invalid::new(format!("several top-level tasks are named `{task}`"))),
        }
        let exports = definition.tasks.iter().any(|task| task.export.transform.is_some());
        let current = Data { input: Source::Start, context: Source::Start };
        Ok(Self { task, exports, current, found: None, is_inside: false, undone: Undone::default() })
    }

    /// Takes the next entry of history into account.
    pub fn read(&mut self, entry: &Entry) {
        let here = || Source::In(Box::new(entry.clone()));
        let name = entry.task.as_deref().and_then(top_level_name);
        match entry.event {
            Happening::Dropped => {
                self.current = Data { input: Source::Lost, context: Source::Lost };
                self.is_inside = false;
            }
            Happening::Rerun if entry.input.is_some() => self.current = Data { input: here(), context: here() },
            Happening::Started | Happening::Completed | Happening::Skipped | Happening::Faulted if name.is_some() => {
                if name.as_deref() == Some(&self.task) && !std::mem::replace(&mut self.is_inside, true) {
                    self.found = Some(self.current.clone());
                }
                self.is_inside &= matches!(entry.event, Happening::Started | Happening::Faulted);
                if entry.event == Happening::Completed {
                    self.current.input = here();
                }
                if entry.context.is_some() {
                    self.current.context = here();
                } else if entry.activation.is_none() && entry.event == Happening::Completed {
                    self.current.context = Source::Lost;
                }
            }
            _ => {}
        }
        self.undone.read(entry);
    }

    /// The entries that it has found, whose cut data is to be filled in.
    pub fn entries_mut(&mut self) -> Vec<&mut Entry> {
        let sources = self.found.iter_mut().flat_map(|data| [&mut data.input, &mut data.context]);
        sources.filter_map(|source| if let Source::In(entry) = source { Some(&mut **entry) } else { None }).collect()
    }

    /// The input, unless it is the workflow's own, and the context.
    fn data(&self) -> Result<(Option<Value>, Value), Invalid> {
        let task = &self.task;
        let lost = || Invalid::new(format!("history no longer has the data that the instance had at `{task}`"));
        let whole = |value: Option<&Value>| value.filter(|value| !is_a_stand_in(value)).cloned().ok_or_else(lost);
        let found = match (&self.found, &self.current.input) {
            (Some(found), _) => found,
            (None, Source::Lost) => return Err(lost()),
            (None, _) => return Err(Invalid::new(format!("history does not show that the instance came to `{task}`"))),
        };
        let input = match &found.input {
            Source::Start => None,
            Source::In(entry) if entry.event == Happening::Rerun => Some(whole(entry.input.as_ref())?),
            // A null is not told from nothing.
            Source::In(entry) => Some(whole(entry.data.as_ref().or(Some(&Value::Null)))?),
            Source::Lost => return Err(lost()),
        };
        let context = match &found.context {
            Source::In(entry) => whole(entry.context.as_ref())?,
            Source::Lost if self.exports => return Err(lost()),
            Source::Start | Source::Lost => Value::object::<&str>([]),
        };
        Ok((input, context))
    }
}

impl Instance {
    /// Starts the instance that continues this one, which can then no longer be resumed. Both must be saved together.
    ///
    /// # Errors
    /// If this one has not ended, or the data is gone. Then it is unchanged.
    pub fn rerun(&mut self, entrance: &Entrance, mut start: Start, now: Time) -> Result<Self, Invalid> {
        if self.end().is_none() {
            return Err(Invalid::new("the instance has not ended"));
        }
        let mut source = self.state.clone();
        let mut parts = Default::default();
        let mut working = Default::default();
        let mut old = super::Moment {
            definition: &self.definition,
            state: &mut source,
            working: &mut working,
            parts: &mut parts,
            now,
        };
        old.gather_remains()?;

        let by = start.by.clone();
        start.input = source.input.clone();
        start.hides_input = source.hides_input;
        start.identity.rerun_of = Some(source.identity.id.clone());
        let mut rerun = Self::announced(self.definition.clone(), start, now);
        rerun.state.former_keys = source.former_keys.clone();
        rerun.state.undone_before = entrance.undone.tasks().to_vec();
        rerun.state.tree.open_keys = source.tree.open_keys.take().map(|keys| Box::new(keys.rewound()));
        rerun.moment(now).begin_rerun(entrance, &source)?;

        let link = [("task", entrance.task.as_str().into()), ("rerun", rerun.state.identity.id.clone().into())];
        self.moment(now).record_instance(Happening::Rerun, Some(&Value::object(link)));
        self.credit(by);
        self.state.reruns.push(rerun.state.identity.id.clone());
        self.state.before_fault = None;
        self.state.tree.armed = Default::default();
        Ok(rerun)
    }
}

impl super::Moment<'_> {
    /// Puts the keys that are in doubt where a rerun looks for them.
    fn gather_remains(&mut self) -> Result<(), Invalid> {
        if self.state.legacy.is_none() {
            return Ok(());
        }
        // Format 1 kept them only in the tree from before a fault.
        if let Some(tree) = self.state.before_fault.take() {
            self.state.tree = *tree;
        }
        if !self.fix_keys() {
            return Err(Invalid::new("the keys that an earlier release left open cannot be carried over"));
        }
        self.state.legacy = None;
        self.frames_where(|_| true).into_iter().for_each(|id| self.salvage_keys(id));
        Ok(())
    }

    fn begin_rerun(&mut self, entrance: &Entrance, source: &super::State) -> Result<(), Invalid> {
        let root = self.add_frame(Definition::ROOT, None, 0, self.state.input.clone());
        let mut armed = source.tree.armed.to_vec();
        armed.sort_by_cached_key(|handler| Armed(handler).order());
        self.state.tree.armed =
            armed.iter().map(|handler| Armed(handler).carried_over(self.fresh_frame_id())).collect();

        let link = [("task", entrance.task.as_str().into()), ("source", source.identity.id.clone().into())];
        let entry = Entry::new(self.now, Happening::Rerun, None);
        if let Err(problem) = self.prepare(root) {
            self.wind_up(root, Closing::Raise(problem), Stop::IfQueued);
        } else if let Some(past) = &source.tree.past {
            self.add_entry(entry, Some(&Value::object(link)), None, None);
            self.state.tree.context = source.tree.context.clone();
            self.rerun_code(root, past, &entrance.task)?;
        } else {
            let (input, context) = entrance.data()?;
            let input = input.unwrap_or_else(|| self.frame(root).input().clone());
            let shown = if self.hides_input(FrameId(0)) { crate::history::hidden() } else { input.clone() };
            self.add_entry(entry, Some(&Value::object(link)), Some(&shown), Some(&context));
            self.state.tree.context = context;
            let tasks = self.definition.top_level();
            let index = tasks.iter().position(|id| *self.definition[*id].name == entrance.task).unwrap_or_default();
            self.sequence_at(root, tasks, index as u32, input);
        }
        self.join_queue();
        Ok(())
    }
}
