//! Who an instance is, who started it, and how it ended.

use std::sync::Arc;

use uuid::Uuid;

use super::state::FrameId;
use crate::definition::WorkflowName;
use crate::{Problem, Value, stored_enum, stored_struct};

/// Who an instance is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Identity {
    /// Its id, which a later run can have again.
    pub id: Arc<str>,
    /// Random, and never used again. Keys, child ids and jitter derive from it.
    pub run: Uuid,
    /// Its workflow.
    pub workflow: WorkflowName,
    /// The digest of the deployment that has its definition.
    pub deployment: Arc<str>,
    /// The digest of the deployment that has its components, if it was repinned.
    pub components: Option<Arc<str>>,
    /// Who started it, if an instance did.
    pub parent: Option<Parent>,
    /// The W3C `traceparent` of its start, or else of the first event that brought one.
    pub trace: Option<Arc<str>>,
    /// Whom it descends from.
    pub family: Family,
    /// The id of the instance that it continues.
    pub rerun_of: Option<Arc<str>>,
}

impl Identity {
    /// An instance that no other has started.
    pub fn new(id: Arc<str>, run: Uuid, workflow: WorkflowName, deployment: Arc<str>) -> Self {
        let family = Family::default();
        Self { id, run, workflow, deployment, components: None, parent: None, trace: None, family, rerun_of: None }
    }

    /// The family of its children.
    pub fn next_generation(&self) -> Family {
        let generation = self.family.generation.saturating_add(1);
        let own = || Uuid::new_v5(&self.run, b"family");
        Family { generation, founder: self.family.founder.or_else(|| (self.family.generation >= 2).then(own)) }
    }
}

/// The instances that descend from one grandchild. A workflow that multiplies without end makes such a family huge,
/// and a wide batch does not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Family {
    /// How many ancestors the instance has.
    pub generation: u32,
    /// Stands for that grandchild.
    pub founder: Option<Uuid>,
}

/// `text`, if it is a W3C `traceparent`.
pub fn traceparent(text: &str) -> Option<Arc<str>> {
    let is_hex =
        |field: &str, length| field.len() == length && field.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |field: &str, length| is_hex(field, length) && field.bytes().any(|digit| digit != b'0');
    match text.trim().splitn(5, '-').collect::<Vec<_>>()[..] {
        [version, trace, span, flags, ref later @ ..] => {
            let is_known = is_hex(version, 2) && version != "ff" && (version != "00" || later.is_empty());
            let is_sound = is_known && is_id(trace, 32) && is_id(span, 16) && is_hex(flags, 2);
            is_sound.then(|| format!("00-{trace}-{span}-{flags}").into())
        }
        _ => None,
    }
}

/// The instance that started another.
#[derive(Clone, Debug, PartialEq)]
pub struct Parent {
    /// Its id.
    pub id: Arc<str>,
    /// How it is tied to the child.
    pub tie: Tie,
}

/// How a parent is tied to its child.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tie {
    /// CallWorkflow waits in this frame, under this many waiting ancestors in all.
    Awaits(FrameId, u32),
    /// A schedule wants to know in this frame when the run ends.
    Observes(FrameId),
    /// Not at all.
    Detached,
}

/// How an instance ended.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// With this output.
    Completed(Value),
    /// With this error.
    Faulted(Problem),
    /// By `cancel` or `terminate`.
    Cancelled(Problem),
}

stored_struct!(Identity { 1 id, 2 run, 3 workflow, 4 deployment, 5 components, 6 parent, 7 trace, 8 family, 9 rerun_of });
stored_struct!(Family { 1 generation, 2 founder } or default);
stored_struct!(Parent { 1 id, 2 tie });
stored_enum!(Tie { 0 Awaits(1 frame, 2 depth), 1 Observes(1 frame), 2 Detached });
stored_enum!(End { 0 Completed(1 output), 1 Faulted(1 problem), 2 Cancelled(1 problem) });
