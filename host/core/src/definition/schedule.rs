//! When a workflow starts by itself.

use std::time::Duration;

use super::{Read, Strategy};

/// A workflow's `schedule`.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// What starts a run.
    pub trigger: Trigger,
    /// `document.metadata.overlap`
    pub overlap: Overlap,
}

/// What starts a run.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// `cron`, in `document.metadata.timezone` or else UTC.
    Cron(Box<croner::Cron>, chrono_tz::Tz),
    /// `every`; never zero.
    Every(Duration),
    /// `after`: this long after the previous run ends; never zero.
    After(Duration),
    /// `on` and `read`. The expressions have no variables in scope.
    On(Strategy, Read),
}

/// What a slot does while the previous run is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// It waits for that run to end.
    Wait,
    /// It is left out.
    Skip,
    /// It starts anyway.
    Allow,
}
