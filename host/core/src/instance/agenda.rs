//! What happens next in a tree.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use itertools::Itertools;

use super::state::{FrameId, Step};
use crate::saved::{Decoded, FormatError, Reader, Stored, Writer};

/// So that a few stored bytes never stand for much memory.
const LONGEST_RUN: u64 = 256;

/// A wide fan-out saves many times before all its frames are entered. So each step is stored with the number of
/// following frames that are entered after it.
#[derive(Clone, Default)]
pub(super) struct Agenda(VecDeque<Step>);

impl Deref for Agenda {
    type Target = VecDeque<Step>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Agenda {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<Step> for Agenda {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl Agenda {
    fn runs(&self) -> impl Iterator<Item = (&Step, u64)> {
        self.0.iter().map(|step| (step, 0)).coalesce(|run, next| match (run, next) {
            ((Step::Enter(first), more), (Step::Enter(id), _))
                if more < LONGEST_RUN && id.0.checked_sub(first.0) == Some(more + 1) =>
            {
                Ok((run.0, more + 1))
            }
            _ => Err((run, next)),
        })
    }
}

fn steps_of((step, more): (Step, u64)) -> Decoded<impl Iterator<Item = Step>> {
    let following = match step {
        Step::Enter(FrameId(first)) if more <= LONGEST_RUN => first..first.saturating_add(more),
        _ if more == 0 => 0..0,
        _ => return Err(FormatError::damaged("a run of steps is too long")),
    };
    Ok(std::iter::once(step).chain(following.map(|before| Step::Enter(FrameId(before + 1)))))
}

impl Stored for Agenda {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        writer.begin_list(self.runs().count());
        self.runs().for_each(|(step, more)| writer.pair(step, &more));
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        Vec::read(reader)?.into_iter().map(steps_of).flatten_ok().collect()
    }

    fn empty() -> Option<Self> {
        Some(Self::default())
    }

    fn is_left_out(&self) -> bool {
        self.is_empty()
    }
}
