//! The files that a host is started with. A restart must not undo a later deployment.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tokio::time::{Instant, sleep};
use windlass_deploy::catalog::{Act, StartUp};
use windlass_deploy::{Bundle, Checked};

use super::TenantState;
use super::deploying::Edition;
use crate::Result;
use crate::api::files_in;
use crate::engine::Engine;
use crate::troubles::TroubleKind;

const POLL: Duration = Duration::from_millis(500);
/// Newer hosts that only restart are back within this many terms of a lease.
const TERMS_OF_ABSENCE: u32 = 2;

/// A bundle that has passed its check against the catalog as it was before the host joined.
pub(crate) struct StartUpFiles {
    tenant: Arc<TenantState>,
    bundle: Bundle,
    checked: Checked,
    edition: Edition,
}

impl StartUpFiles {
    pub async fn check(engine: &Engine, tenant: Arc<TenantState>, bundle: Bundle) -> Result<Self> {
        let edition = tenant.begin_edition(engine).await?;
        let checked = tenant.check(engine, &edition.old, bundle.clone()).await?;
        if bundle.is_whole() {
            engine.files.get_or_init(|| checked.files.clone());
        }
        Ok(Self { tenant, bundle, checked, edition })
    }

    /// Deploys them, unless something newer is in force. Then it returns what to tell the operator.
    pub async fn deploy(mut self, engine: &Arc<Engine>, host: Arc<str>) -> Result<Option<String>> {
        let decision = self.carry_out(engine, &host).await?;
        if decision == StartUp::Deploys {
            return Ok(None);
        }
        let note = self.note(engine, decision).await?;
        if decision == StartUp::WaitsForNewerHosts {
            engine.spawn(&engine.draining, self.deploy_when_newest(engine.clone(), host));
        }
        Ok(note)
    }

    async fn decide(&self, engine: &Engine, host: &str) -> Result<StartUp> {
        if !self.bundle.is_whole() {
            return Ok(StartUp::Deploys);
        }
        let (now, hosts) = engine.store.hosts().await?;
        let others = hosts.iter().filter(|other| other.lease_until > now && *other.id != *host);
        let running: Vec<_> = others.filter_map(|other| files_in(&other.report)).collect();
        Ok(self.edition.old.start_up(&self.checked.project, host, &self.checked.files, &running))
    }

    async fn read_again(&mut self, engine: &Engine) -> Result<()> {
        self.edition = self.tenant.begin_edition(engine).await?;
        self.checked = self.tenant.check(engine, &self.edition.old, self.bundle.clone()).await?;
        Ok(())
    }

    async fn carry_out(&mut self, engine: &Arc<Engine>, host: &Arc<str>) -> Result<StartUp> {
        loop {
            let decision = self.decide(engine, host).await?;
            let deploys = decision == StartUp::Deploys;
            if deploys {
                self.tenant.add(&mut self.edition, &self.checked, &Act { at: engine.clock.now(), by: None })?;
            }
            if self.bundle.is_whole() && decision != StartUp::WaitsForNewerHosts {
                self.edition.new.note_start(&self.checked.project, host, &self.checked.files, deploys);
            }
            let is_done = if deploys {
                self.tenant.install(engine, &self.edition, &self.checked).await?
            } else {
                self.tenant.publish(engine, &self.edition).await?
            };
            if is_done {
                return Ok(decision);
            }
            self.read_again(engine).await?;
        }
    }

    async fn note(&mut self, engine: &Engine, decision: StartUp) -> Result<Option<String>> {
        self.tenant.add(&mut self.edition, &self.checked, &Act { at: engine.clock.now(), by: None })?;
        let changes = self.tenant.changes_in(engine, &self.edition).await?;
        let differing = changes.iter().map(|change| format!("`{}`", change.name)).unique().take(5).join(", ");
        let reason = match decision {
            StartUp::WaitsForNewerHosts => "a host with newer files is running",
            _ => "they have been deployed before, and what was done since stays in force",
        };
        Ok((!changes.is_empty()).then(|| format!("this host's files were not deployed: {reason}. They differ in {differing}; deploy them to put them in force")))
    }

    /// Replacing every host with older files rolls back.
    async fn deploy_when_newest(mut self, engine: Arc<Engine>, host: Arc<str>) {
        let mut last_seen = Instant::now();
        loop {
            sleep(engine.poll_interval(POLL)).await;
            let step = async {
                self.edition = self.tenant.begin_edition(&engine).await?;
                if self.decide(&engine, &host).await? == StartUp::WaitsForNewerHosts {
                    last_seen = Instant::now();
                }
                if last_seen.elapsed() < engine.settings.lease * TERMS_OF_ABSENCE {
                    return Ok(StartUp::WaitsForNewerHosts);
                }
                self.read_again(&engine).await?;
                self.carry_out(&engine, &host).await
            };
            match step.await {
                Ok(StartUp::WaitsForNewerHosts) => {}
                Ok(StartUp::HasDeployed) => return,
                Ok(StartUp::Deploys) => {
                    return tracing::warn!("the hosts with newer files have gone, so this host has deployed its own");
                }
                Err(error) => engine.troubles.raise(TroubleKind::Deployments, error),
            }
        }
    }
}
