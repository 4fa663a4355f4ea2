//! Turns saves into one conditional commit, with the letters and events that belong to them.

mod books;
mod trimming;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use foldhash::HashMap;
use uuid::Uuid;
use windlass_core::event::CloudEvent;
use windlass_core::history::Entry;
use windlass_core::instance::{Answer, Command, FrameId, Message};
use windlass_store::{Commit, Committed, InstanceKey, Owner, Payload, Post, Postage, StoreError, StoreResult};

pub(crate) use self::books::{Books, Saved, family_tag};
use crate::engine::Engine;
use crate::tenants::TenantState;
use crate::tracking::Tracked;

/// The run and frame that emitted an event.
pub(crate) type Emitter = (Uuid, FrameId);

pub(crate) fn letter(to: InstanceKey, message: &Message, by: Option<&str>) -> Post {
    let postage = match message {
        Message::Command(Command::Resume { .. }) | Message::Migrate { .. } => Postage::Reviving,
        _ if message.event().is_some() => Postage::Event,
        _ => Postage::Urgent,
    };
    let expires = if let Message::Request { deadline, .. } = message { Some(*deadline) } else { None };
    Post { to, identity: message.event().map(CloudEvent::identity), body: message.encode(by).into(), postage, expires }
}

/// What is left to do for one instance once the commit is durable.
pub(crate) struct Staged {
    pub history: Vec<Entry>,
    pub answers: Vec<(Uuid, Answer)>,
    pub status: windlass_core::instance::Status,
    pub release: bool,
    /// How much more the instance has stored.
    pub growth: i64,
}

/// A commit that is being put together.
#[derive(Default)]
pub(crate) struct Draft {
    pub commit: Commit,
    emitted: Vec<(CloudEvent, Option<Emitter>)>,
    /// It gives instances these deployments, so they must not have been freed.
    deployments: Vec<Arc<str>>,
    /// The version of the catalog that it follows from, if it must not be made under another.
    pub made_under: Option<u64>,
    /// What several of its instances may have, by digest.
    shared: HashMap<Uuid, Bytes>,
    /// About how much memory it takes.
    pub bytes: usize,
}

impl Draft {
    pub fn needs(&mut self, deployment: &Arc<str>) {
        if !self.deployments.contains(deployment) {
            self.deployments.push(deployment.clone());
        }
    }

    fn payload(&mut self, tenant: &str, bytes: Vec<u8>, is_shared: bool) -> Payload {
        let mut payload = if is_shared { Payload::shared(tenant, bytes) } else { bytes.into() };
        if let Some(digest) = payload.digest {
            if let Some(known) = self.shared.get(&digest) {
                payload.bytes = known.clone();
                return payload;
            }
            self.shared.insert(digest, payload.bytes.clone());
        }
        self.bytes += payload.bytes.len();
        payload
    }

    /// Lifecycle events are broadcast only if a filter names their type.
    fn add_lifecycle_events(
        &mut self,
        tenant: &TenantState,
        key: &InstanceKey,
        workflow: &Arc<str>,
        history: &[Entry],
    ) {
        if !tenant.hears_lifecycle_events() {
            return;
        }
        let view = tenant.catalog();
        for entry in history {
            let tracked = Tracked::new(key, workflow, entry.clone());
            if tracked.lifecycle_type().is_some_and(|event_type| view.lifecycle_types.contains(event_type.as_str())) {
                self.emitted.extend(tracked.lifecycle_event().map(|event| (event, None)));
            }
        }
    }

    /// Fails as [`StoreError::Outdated`] if a deployment that it needs has gone.
    pub async fn write(
        mut self,
        engine: &Engine,
        tenant: &TenantState,
        owner: Option<&Owner>,
    ) -> StoreResult<Committed> {
        let mut commit = Arc::new(std::mem::take(&mut self.commit));
        let is_guarded = self.made_under.is_some() || !self.emitted.is_empty() || !self.deployments.is_empty();
        loop {
            if is_guarded {
                self.guard(engine, tenant, Arc::make_mut(&mut commit))?;
            }
            match engine.store.commit(owner, commit.clone()).await {
                Err(StoreError::Outdated) => drop(Box::pin(tenant.refresh(engine)).await?),
                Err(error) => return Err(error),
                Ok(committed) => {
                    engine.troubles.note_save();
                    engine.tracking.counters.saved_bytes.fetch_add(self.bytes as u64, Relaxed);
                    return Ok(committed);
                }
            }
        }
    }

    fn guard(&self, engine: &Engine, tenant: &TenantState, commit: &mut Commit) -> StoreResult<()> {
        let view = tenant.catalog();
        let has_moved_on = self.made_under.is_some_and(|version| version != view.version);
        if has_moved_on || !self.deployments.iter().all(|deployment| view.catalog.can_run(deployment)) {
            return Err(StoreError::Outdated);
        }
        let now = engine.clock.now();
        let route = |(event, emitter): &(CloudEvent, Option<Emitter>)| tenant.route(&view, event, *emitter, None, now);
        commit.broadcasts = crate::heavy::in_own_task(|| self.emitted.iter().map(route).collect());
        commit.guard = Some(tenant.guard(&view));
        Ok(())
    }
}
