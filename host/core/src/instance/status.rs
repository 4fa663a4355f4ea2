//! Where an instance stands.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::saved::{Decoded, Format1, Record};
use crate::{Invalid, stored_enum};

/// Where an instance stands, in the standard's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Stored, with no task begun.
    Pending = 0,
    /// A task is at work.
    Running = 1,
    /// Idle until a timer, an event or a child.
    Waiting = 2,
    /// Idle until an operator resumes it.
    Suspended = 3,
    /// Ended by `cancel` or `terminate`.
    Cancelled = 4,
    /// Ended by an error.
    Faulted = 5,
    /// Ended with an output.
    Completed = 6,
}

stored_enum!(Status { 0 Pending, 1 Running, 2 Waiting, 3 Suspended, 4 Cancelled, 5 Faulted, 6 Completed });

impl Record for Status {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        use Status::*;
        old.one_of(&[Pending, Running, Waiting, Suspended, Cancelled, Faulted, Completed])
    }
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 7] =
        [Self::Pending, Self::Running, Self::Waiting, Self::Suspended, Self::Cancelled, Self::Faulted, Self::Completed];

    /// Whether the instance is over.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Cancelled | Self::Faulted | Self::Completed)
    }

    /// Whether nothing more happens unless an operator acts.
    pub fn is_settled(self) -> bool {
        self == Self::Suspended || self.has_ended()
    }

    /// Whether it has work to do now.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }

    /// The number that it is stored under.
    pub fn number(self) -> u8 {
        self as u8
    }

    /// Its name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Suspended => "suspended",
            Self::Cancelled => "cancelled",
            Self::Faulted => "faulted",
            Self::Completed => "completed",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl std::str::FromStr for Status {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let unknown =
            || format!("no status `{name}`; there are {}", crate::diagnostic::listed(Self::ALL.map(Self::as_str)));
        Self::ALL.into_iter().find(|status| status.as_str() == name).ok_or_else(|| Invalid::new(unknown()))
    }
}
