//! Who an instance is, who started it, and how it ended.

use std::sync::Arc;

use uuid::Uuid;

use super::state::FrameId;
use crate::definition::WorkflowName;
use crate::{Problem, Value, stored_enum, stored_struct};

/// Who an instance is.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// Its id, which can be used again after a purge.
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

stored_struct!(Identity { 1 id, 2 run, 3 workflow, 4 deployment, 5 components, 6 parent });
stored_struct!(Parent { 1 id, 2 tie });
stored_enum!(Tie { 0 Awaits(1 frame, 2 depth), 1 Observes(1 frame), 2 Detached });
stored_enum!(End { 0 Completed(1 output), 1 Faulted(1 problem), 2 Cancelled(1 problem) });
