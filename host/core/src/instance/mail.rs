//! What reaches an instance through its durable inbox.

use std::sync::Arc;

use uuid::Uuid;

use super::identity::End;
use super::state::FrameId;
use crate::event::CloudEvent;
use crate::saved::{self, Decoded, Record};
use crate::{Problem, Time, stored_enum};

/// What an operator, or a parent, tells an instance. Each passes on to awaited children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Stop, compensate, and end as `cancelled`.
    Cancel,
    /// End as `cancelled` at once, without compensating.
    Terminate,
    /// Do nothing more until resumed.
    Suspend,
    /// Go on, repeating what failed.
    Resume {
        /// With the components of the newest deployment.
        latest: bool,
    },
}

/// The content of a letter.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// An event for this instance. It is kept until a `listen` takes it.
    Event(CloudEvent),
    /// An event for whoever listens.
    Broadcast {
        /// The event.
        event: CloudEvent,
        /// The run and frame that emitted it, if an instance did.
        emitter: Option<(Uuid, FrameId)>,
    },
    /// A child has ended.
    ChildEnded {
        /// The frame that started it.
        frame: FrameId,
        /// Its id.
        child: Arc<str>,
        /// How.
        end: End,
    },
    /// An order.
    Command(Command),
    /// For a schedule: its workflow was deployed again.
    Redeployed,
    /// An event whose sender waits for an answer.
    Request {
        /// The event.
        event: CloudEvent,
        /// It is taken by then, or never.
        deadline: Time,
    },
    /// An event that came by a callback link.
    Callback {
        /// The event.
        event: CloudEvent,
        /// The link's id.
        link: Uuid,
    },
    /// Its turn in its queue has come.
    Admitted,
    /// A child was removed before it could say how it ended.
    ChildLost {
        /// Its id.
        child: Arc<str>,
        /// What the task that waits for it raises.
        problem: Problem,
    },
    /// For its host, which moves it to another deployment and answers.
    Migrate {
        /// The deployment's digest.
        deployment: Arc<str>,
        /// Old and new names of tasks.
        renames: Vec<(String, String)>,
        /// The identity to answer under.
        receipt: Uuid,
    },
}

stored_enum!(Command { 0 Cancel, 1 Terminate, 2 Suspend, 3 Resume { 1 latest } });
stored_enum!(Message {
    0 Event(1 event),
    1 Broadcast { 1 event, 2 emitter },
    2 ChildEnded { 1 frame, 2 child, 3 end },
    3 Command(1 command),
    4 Redeployed,
    5 Request { 1 event, 2 deadline },
    6 Callback { 1 event, 2 link },
    7 Admitted,
    8 ChildLost { 1 child, 2 problem },
    9 Migrate { 1 deployment, 2 renames, 3 receipt },
});

impl Message {
    /// The event that it carries.
    pub fn event(&self) -> Option<&CloudEvent> {
        match self {
            Self::Event(event)
            | Self::Broadcast { event, .. }
            | Self::Request { event, .. }
            | Self::Callback { event, .. } => Some(event),
            _ => None,
        }
    }

    /// The body of a letter, which says whose token sent it.
    pub fn encode(&self, by: Option<&str>) -> Vec<u8> {
        let mut bytes = saved::encode(self);
        if let Some(by) = by {
            saved::append(&by.to_owned(), &mut bytes);
        }
        bytes
    }
}

/// A message in an inbox.
#[derive(Clone, Debug, PartialEq)]
pub struct Letter {
    /// Its number in this inbox. Later letters have greater numbers.
    pub number: u64,
    /// When it was stored.
    pub at: Time,
    /// Its content.
    pub message: Message,
    /// Whose token sent it.
    pub by: Option<Arc<str>>,
}

impl Letter {
    /// Reads what [`Message::encode`] wrote.
    ///
    /// # Errors
    /// If it is damaged or of a newer format.
    pub fn decode(number: u64, at: Time, mut body: &[u8]) -> Decoded<Self> {
        fn rest<T: Record>(bytes: &[u8]) -> Decoded<Option<T>> {
            (!bytes.is_empty()).then(|| saved::decode(bytes)).transpose()
        }
        let message = saved::take(&mut body)?;
        Ok(Self { number, at, message, by: rest(body)? })
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.message.event().map_or(0, |event| event.envelope().memory_bytes())
    }
}
