//! States and letters as stored format 1 had them. Fields are read in the order in which they are written here.

use std::sync::Arc;

use uuid::Uuid;

use super::activity::{Attempts, Collector, Gathering, Limits, Listening, Scheduling, Stage, Want};
use super::identity::{End, Family, Identity, Parent, Tie};
use super::keys::{OpenKey, OpenKeys};
use super::mail::{Command, Message};
use super::state::{Closing, Frame, FrameId, Legacy, Outcome, Phase, State, Step, Tree};
use crate::definition::{Flow, TaskKey, WorkflowName};
use crate::event::CloudEvent;
use crate::saved::{Decoded, Format1, Pile, Record};
use crate::{Problem, Time, Value};

impl Record for State {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        let identity = identity(old)?;
        let run = identity.run;
        let started_at = old.time()?;
        let input = old.value()?;
        Ok(Self {
            tree: tree(old, run)?,
            next_frame: old.plain()?,
            kept_below: old.plain()?,
            suspended: old.plain()?,
            suspended_by: old.option(problem)?,
            end: old.option(end)?,
            before_fault: old.option(|old| tree(old, run))?.map(Box::new),
            strikes: old.plain::<u8>()?.into(),
            legacy: Some(Legacy::default()),
            ..Self::new(identity, input, started_at)
        })
    }
}

impl Record for Message {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(match old.variant(5)? {
            0 => Self::Event(CloudEvent::from_format_1(old)?),
            1 => Self::Broadcast {
                event: CloudEvent::from_format_1(old)?,
                emitter: old.option(|old| Ok((old.plain()?, frame_id(old)?)))?,
            },
            2 => Self::ChildEnded { frame: frame_id(old)?, child: old.plain()?, end: end(old)? },
            3 => Self::Command(command(old)?),
            _ => Self::Redeployed,
        })
    }
}

fn command(old: &mut Format1<'_>) -> Decoded<Command> {
    Ok(match old.variant(4)? {
        0 => Command::Cancel,
        1 => Command::Terminate,
        2 => Command::Suspend,
        _ => Command::Resume { latest: old.plain()? },
    })
}

fn identity(old: &mut Format1<'_>) -> Decoded<Identity> {
    Ok(Identity {
        id: old.plain()?,
        run: old.plain()?,
        workflow: WorkflowName { namespace: old.plain()?, name: old.plain()?, version: old.plain()? },
        deployment: old.plain()?,
        components: old.plain()?,
        parent: old.option(|old| Ok(Parent { id: old.plain()?, tie: tie(old)? }))?,
        trace: None,
        family: Family::default(),
        rerun_of: None,
    })
}

fn tie(old: &mut Format1<'_>) -> Decoded<Tie> {
    Ok(match old.variant(3)? {
        0 => Tie::Awaits(frame_id(old)?, old.plain()?),
        1 => Tie::Observes(frame_id(old)?),
        _ => Tie::Detached,
    })
}

fn end(old: &mut Format1<'_>) -> Decoded<End> {
    Ok(match old.variant(3)? {
        0 => End::Completed(old.value()?),
        1 => End::Faulted(problem(old)?),
        _ => End::Cancelled(problem(old)?),
    })
}

fn problem(old: &mut Format1<'_>) -> Decoded<Problem> {
    Problem::from_format_1(old)
}

fn frame_id(old: &mut Format1<'_>) -> Decoded<FrameId> {
    old.plain().map(FrameId)
}

fn bindings(old: &mut Format1<'_>) -> Decoded<Vec<(Arc<str>, Value)>> {
    old.list(|old| Ok((old.plain()?, old.value()?)))
}

fn tree(old: &mut Format1<'_>, run: Uuid) -> Decoded<Tree> {
    Ok(Tree {
        context: old.value()?,
        frames: old.list(|old| frame(old, run))?,
        agenda: old.list(step)?,
        armed: Pile::from_format_1(old)?,
        has_new_context: true,
        ..Tree::default()
    })
}

fn frame(old: &mut Format1<'_>, run: Uuid) -> Decoded<(FrameId, Frame)> {
    let id = frame_id(old)?;
    let task = TaskKey(old.plain::<u32>()?.into());
    let parent = old.option(frame_id)?;
    let ordinal = old.plain()?;
    let _children: Vec<u64> = old.plain()?;
    let activation = frame_id(old)?;
    let mut frame = Frame {
        child_seed: Some(activation).filter(|activation| *activation != id),
        raw_input: old.value()?,
        shaped_input: old.option(Format1::value)?,
        bindings: bindings(old)?,
        started_at: old.time()?,
        deadline: old.option(Format1::time)?,
        phase: phase(old)?,
        closing: old.option(closing)?,
        open_keys: old.option(Pile::from_format_1)?.map(|changes| Box::new(OpenKeys::from(changes))),
        ..Frame::new(task, parent, ordinal, Value::Null, Time::UNIX_EPOCH)
    };
    if activation != id || matches!(frame.phase, Phase::Stalled { .. }) {
        frame.key = Some(OpenKey::of_format_1(run, task.0, activation));
    }
    Ok((id, frame))
}

fn step(old: &mut Format1<'_>) -> Decoded<Step> {
    Ok(match old.variant(3)? {
        0 => Step::Enter(frame_id(old)?),
        1 => Step::Settle(frame_id(old)?, if old.variant(2)? == 0 { Ok(old.value()?) } else { Err(problem(old)?) }),
        _ => Step::Return {
            parent: old.option(frame_id)?,
            child: frame_id(old)?,
            ordinal: old.plain()?,
            outcome: outcome(old)?,
            is_hidden: false,
        },
    })
}

fn outcome(old: &mut Format1<'_>) -> Decoded<Outcome> {
    Ok(match old.variant(4)? {
        0 => Outcome::Completed(old.value()?, flow(old)?),
        1 => Outcome::Faulted(problem(old)?),
        2 => Outcome::Cancelled,
        _ => Outcome::Ended(old.value()?),
    })
}

fn flow(old: &mut Format1<'_>) -> Decoded<Flow> {
    Ok(match old.variant(4)? {
        0 => Flow::Continue,
        1 => Flow::Exit,
        2 => Flow::End,
        _ => Flow::Goto(old.plain()?),
    })
}

fn closing(old: &mut Format1<'_>) -> Decoded<Closing> {
    Ok(match old.variant(3)? {
        0 => Closing::Complete(old.value()?),
        1 => Closing::Raise(problem(old)?),
        _ => Closing::Pass(outcome(old)?),
    })
}

fn phase(old: &mut Format1<'_>) -> Decoded<Phase> {
    Ok(match old.variant(13)? {
        0 => Phase::New,
        1 => Phase::InSequence(old.plain()?),
        2 => Phase::InFunction,
        3 => Phase::Delaying(old.time()?),
        4 => Phase::Calling { input: old.value()?, outside: old.plain()?, notes: None },
        5 => Phase::AwaitingChild { id: old.plain()? },
        6 => Phase::Trying(Box::new(attempts(old)?)),
        7 => Phase::Gathering(Box::new(gathering(old)?)),
        8 => Phase::Listening(Box::new(listening(old)?)),
        9 => Phase::Scheduling(Box::new(scheduling(old)?)),
        10 => Phase::Compensating { armed: old.value()?, remaining: old.plain()? },
        11 => Phase::Suspended,
        _ => Phase::Stalled {
            problem: problem(old)?,
            output: old.option(|old| Ok((old.value()?, flow(old)?)))?,
            call_input: old.option(Format1::value)?,
        },
    })
}

fn attempts(old: &mut Format1<'_>) -> Decoded<Attempts> {
    Ok(Attempts {
        number: old.plain()?,
        stage: match old.variant(4)? {
            0 => Stage::Body,
            1 => Stage::Undoing(problem(old)?),
            2 => Stage::BackingOff(old.time()?),
            _ => Stage::Handler,
        },
        limits: old.option(limits)?,
        armed: Pile::from_format_1(old)?,
    })
}

fn limits(old: &mut Format1<'_>) -> Decoded<Limits> {
    Ok(Limits {
        retries: old.plain()?,
        each: old.plain()?,
        total: old.plain()?,
        attempt_ends: old.option(Format1::time)?,
        all_end: old.option(Format1::time)?,
        queued: None,
    })
}

fn gathering(old: &mut Format1<'_>) -> Decoded<Gathering> {
    Ok(Gathering {
        items: old.value()?,
        count: old.plain()?,
        concurrency: old.plain()?,
        outputs: Pile::from_format_1(old)?,
    })
}

fn listening(old: &mut Format1<'_>) -> Decoded<Listening> {
    Ok(Listening {
        wanted: collector(old)?,
        until: old.option(collector)?,
        consumed: Pile::from_format_1(old)?,
        held: old.plain()?,
        count: old.plain()?,
        satisfied: old.plain()?,
        unsearched_from: None,
    })
}

fn collector(old: &mut Format1<'_>) -> Decoded<Collector> {
    let values = |old: &mut Format1<'_>| old.list(|old| old.option(Format1::value));
    let want =
        |old: &mut Format1<'_>| Ok(Want { attributes: values(old)?, expected: values(old)?, found: old.plain()? });
    Ok(Collector { wants: old.list(want)?, bound: bindings(old)? })
}

fn scheduling(old: &mut Format1<'_>) -> Decoded<Scheduling> {
    Ok(Scheduling {
        last: old.time()?,
        due: old.option(Format1::time)?,
        running: old.plain()?,
        blank: old.option(collector)?,
        open_sets: old.list(|old| Ok((collector(old)?, old.list(Format1::value)?)))?,
        owed: old.list(Format1::value)?,
    })
}
