//! InvokeWorkflow: starts a child and goes on. Nothing that happens to the parent reaches that child.

use super::{Progress, Progressed};
use crate::definition::Child;
use crate::instance::identity::Tie;
use crate::instance::moment::Moment;
use crate::instance::state::FrameId;
use crate::instance::transition::Host;

impl Moment<'_> {
    pub(super) fn invoke_workflow(&mut self, id: FrameId, child: &Child, host: &dyn Host) -> Progressed {
        self.start_named_child(id, child, Tie::Detached, host)?;
        Ok(Progress::Done(self.frame(id).input().clone()))
    }
}
