//! Brings an instance its letters.

use windlass_core::instance::{Command, Letter, Message};
use windlass_core::saved;

use super::Driver;
use crate::Result;
use windlass_deploy::Loaded;
use crate::schedules::keeper_id;
use windlass_store::StoredLetter;

impl Driver {
    /// Reads the inbox if a notice came without its letter, or before a timer fires, since a letter that was stored
    /// before a deadline must beat it.
    pub(super) async fn fetch_mail(&mut self) -> Result<()> {
        let timer_is_due = self.instance.next_timer().is_some_and(|due| due <= self.engine.clock.now());
        if std::mem::take(&mut self.must_fetch_mail) || timer_is_due && self.instance.expects_mail() {
            for letter in self.engine.store.letters(&self.key, self.seen).await? {
                self.deliver(letter).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn deliver(&mut self, letter: StoredLetter) -> Result<()> {
        let mut message = saved::decode(&letter.body)?;
        match message {
            Message::Command(Command::Resume { latest: true }) => Box::pin(self.repin()).await?,
            Message::Redeployed if !Box::pin(self.reschedule()).await? => {
                message = Message::Command(Command::Terminate)
            }
            _ => {}
        }
        if letter.number > self.seen {
            self.seen = letter.number;
            // Until a commit has taken it into account, the store would hand the instance out again.
            self.instance.request_save();
        }
        self.instance.deliver(Letter { number: letter.number, at: letter.at, message });
        Ok(())
    }

    /// Pins the components to the newest deployment of this workflow.
    async fn repin(&mut self) -> Result<()> {
        let view = self.tenant.refresh(&self.engine).await?;
        if let Some(latest) = view.catalog.workflows.get(&self.workflow.label).and_then(|releases| releases.last()) {
            self.instance.repin_components(latest.deployment.clone());
            self.bind().await?;
        }
        Ok(())
    }

    /// Looks up what the instance's calls reach. One that this host cannot run makes no calls, and is given up.
    pub(super) async fn bind(&mut self) -> Result<()> {
        let bindings =
            self.tenant.bindings(&self.engine, &self.workflow, self.instance.identity().components.as_ref()).await?;
        self.is_leaving = bindings.blocked.is_some() || self.engine.draining.is_cancelled();
        self.slot.iter().filter(|_| bindings.blocked.is_some()).for_each(|slot| slot.session.block(&bindings.program));
        self.bindings = Some(bindings);
        Ok(())
    }

    /// Moves a schedule to what the catalog says now. Returns false if that has no such schedule.
    async fn reschedule(&mut self) -> Result<bool> {
        let (engine, tenant) = (&self.engine, &self.tenant);
        let view = tenant.refresh(engine).await?;
        let Some((_, scheduled)) = view.catalog.schedules.iter().find(|(label, _)| keeper_id(label) == self.key.id)
        else {
            return Ok(false);
        };
        let (name, deployment) = (&scheduled.release.name, &scheduled.release.deployment);
        if *deployment != self.workflow.deployment {
            let trigger = |workflow: &Loaded| {
                let document = &workflow.definition.document;
                let metadata = |key| document.get("document")?.get("metadata")?.get(key).cloned();
                (document.get("schedule").cloned(), metadata("timezone"), metadata("overlap"))
            };
            let old = tenant.workflow(engine, &self.workflow.deployment, &self.workflow.definition.name, false).await?;
            let same_trigger = trigger(&old) == trigger(&*tenant.workflow(engine, deployment, name, false).await?);
            self.workflow = tenant.workflow(engine, deployment, name, true).await?;
            self.instance.reschedule(
                self.workflow.definition.clone(),
                deployment.clone(),
                same_trigger,
                engine.clock.now(),
            );
        }
        Ok(true)
    }
}
