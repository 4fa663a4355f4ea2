//! Changes a tenant's catalog. What it refers to is stored first, so that a deployment is whole when it appears.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use windlass_activity::components::Compiled;
use windlass_core::{Diagnostic, Time};
use windlass_deploy::catalog::{Act, Catalog, Change, Keeping};
use windlass_deploy::{Bundle, Checked, Checker, Manifest, Shelf, encode_document};
use windlass_store::{Register, StoreResult};

use super::TenantState;
use crate::engine::Engine;
use crate::troubles::TroubleKind;
use crate::{Result, records};

/// Whether a change is made, or only worked out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Real,
    DryRun,
}

impl Effect {
    pub fn unless(dry_run: bool) -> Self {
        if dry_run { Self::DryRun } else { Self::Real }
    }
}

/// A catalog as it was read, to be changed and written back.
pub(super) struct Edition {
    stored: Option<Register>,
    pub old: Catalog,
    pub new: Catalog,
}

struct Stock<'a> {
    engine: &'a Engine,
    tenant: &'a TenantState,
}

#[async_trait]
impl Shelf for Stock<'_> {
    async fn manifest(&self, digest: &Arc<str>) -> Result<Arc<Manifest>> {
        Ok(self.tenant.manifest(self.engine, digest).await?)
    }

    async fn component(&self, digest: &Arc<str>) -> Result<Arc<dyn Compiled>> {
        let compiled = self.tenant.compiled(self.engine, digest).await?;
        compiled.map_err(|refusal| {
            Diagnostic::new(format!("a deployed component is refused: {}", refusal.cause)).help(refusal.help).into()
        })
    }
}

impl TenantState {
    pub(super) async fn begin_edition(&self, engine: &Engine) -> StoreResult<Edition> {
        let stored = engine.store.read(&self.catalog_register).await?;
        let old = stored.as_ref().map(|stored| Catalog::decode(&stored.bytes)).transpose()?.unwrap_or_default();
        Ok(Edition { stored, new: old.clone(), old })
    }

    /// The same for a change that a tenant may have only while it lives. Its policy is then as new as the catalog.
    async fn begin_change(&self, engine: &Engine) -> Result<Edition> {
        let edition = self.begin_edition(engine).await?;
        if edition.stored.as_ref().map_or(0, |stored| stored.version) != self.catalog().version {
            self.refresh(engine).await?;
        }
        self.check_is_not_being_deleted()?;
        Ok(edition)
    }

    /// Returns false if another host has changed the catalog meanwhile.
    pub(super) async fn publish(&self, engine: &Engine, edition: &Edition) -> StoreResult<bool> {
        if edition.new == edition.old {
            return Ok(true);
        }
        let is_written = if edition.stored.is_some() {
            records::replace(&*engine.store, &self.catalog_register, edition.stored.as_ref(), &edition.new).await?
        } else {
            // Listed first, so that no crash leaves a catalog that hosts do not know of.
            engine.announce(&self.name, 0).await?;
            let first = Register::first(encode_document(&edition.new), engine.clock.now());
            engine.store.create(&self.catalog_register, first).await?
        };
        if !is_written {
            return Ok(false);
        }
        let view = self.refresh(engine).await?;
        engine.announce(&self.name, view.version).await?;
        Ok(true)
    }

    pub(super) async fn check(&self, engine: &Engine, catalog: &Catalog, bundle: Bundle) -> Result<Checked> {
        let checker = Checker {
            tenant: &self.name,
            policy: &self.policy(),
            catalog,
            sandboxes: &*engine.sandboxes,
            shelf: Some(&Stock { engine, tenant: self }),
            now: engine.clock.now(),
            protected: &engine.protected,
        };
        checker.check(bundle).await
    }

    pub(super) async fn changes_in(&self, engine: &Engine, edition: &Edition) -> StoreResult<Vec<Change>> {
        let mut live = BTreeMap::new();
        for (group, count) in
            engine.store.counts(&self.name).await?.into_iter().filter(|(group, _)| !group.status.has_ended())
        {
            *live.entry(group.workflow).or_default() += count;
        }
        Ok(edition.old.changes_to(&edition.new, &live))
    }

    /// Also returns the catalog that it leads to.
    pub async fn deploy(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        bundle: Bundle,
        act: &Act,
        effect: Effect,
    ) -> Result<(Checked, Vec<Change>, Catalog)> {
        loop {
            let mut edition = self.begin_change(engine).await?;
            let checked = self.check(engine, &edition.old, bundle.clone()).await?;
            if !checked.component_bytes.is_empty() {
                self.recount(engine).await?;
            }
            self.add(&mut edition, &checked, act)?;
            let changes = self.changes_in(engine, &edition).await?;
            if effect == Effect::DryRun || self.install(engine, &edition, &checked).await? {
                return Ok((checked, changes, edition.new));
            }
        }
    }

    pub(super) fn add(&self, edition: &mut Edition, checked: &Checked, act: &Act) -> Result<()> {
        edition.new.has_policy = self.has_policy();
        edition.new.add(checked, act)?;
        let Catalog { component_sizes, stored_components, .. } = &mut edition.new;
        component_sizes.retain(|digest, _| stored_components.contains(digest));
        let new = checked.component_bytes.iter().filter(|(digest, _)| !edition.old.stored_components.contains(*digest));
        let count = component_sizes.len();
        component_sizes.extend(new.map(|(digest, bytes)| (digest.clone(), bytes.len() as u64)));
        if component_sizes.len() > count { self.check_stored_bytes() } else { Ok(()) }
    }

    /// Returns false if another host has changed the catalog meanwhile.
    pub(super) async fn install(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        edition: &Edition,
        checked: &Checked,
    ) -> Result<bool> {
        for (digest, bytes) in
            checked.component_bytes.iter().filter(|(digest, _)| !edition.old.stored_components.contains(*digest))
        {
            stock(engine, &Manifest::component_register(&self.name, digest), bytes.clone()).await?;
        }
        for manifest in [&checked.manifest].into_iter().chain(checked.upgraded.values()) {
            let digest = manifest.digest();
            if edition.old.stored.get(&digest).is_none_or(|stored| stored.keeping != Keeping::Runnable) {
                stock(engine, &Manifest::register(&self.name, &digest), encode_document(manifest).into()).await?;
            }
        }
        self.put_in_force(engine, edition).await
    }

    async fn put_in_force(self: &Arc<Self>, engine: &Arc<Engine>, edition: &Edition) -> Result<bool> {
        if !self.publish(engine, edition).await? {
            return Ok(false);
        }
        self.refresh(engine).await?;
        engine.unblock();
        if edition.new.schedules != edition.old.schedules {
            self.reconcile_schedules(engine).await?;
        }
        // The deployment stands even if this fails, and upkeep tries again.
        if edition.new.stored != edition.old.stored
            && let Err(error) = self.collect(engine).await
        {
            engine.troubles.raise(TroubleKind::Upkeep, error);
        }
        Ok(true)
    }

    /// Has every host delay the children of these workflows, so that an operator can catch up with them.
    pub async fn hold_children(&self, engine: &Engine, workflows: &BTreeSet<Arc<str>>, until: Time) -> StoreResult<()> {
        loop {
            let mut edition = self.begin_edition(engine).await?;
            edition.new.held_children.retain(|_, end| *end > engine.clock.now());
            edition.new.held_children.extend(workflows.iter().map(|workflow| (workflow.clone(), until)));
            if self.publish(engine, &edition).await? {
                return Ok(());
            }
        }
    }

    /// Makes a change that needs nothing new in the store.
    pub async fn amend<T>(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        effect: Effect,
        change: impl Fn(&mut Catalog) -> Result<T>,
    ) -> Result<(T, Vec<Change>)> {
        loop {
            let mut edition = self.begin_change(engine).await?;
            let outcome = change(&mut edition.new)?;
            let changes = self.changes_in(engine, &edition).await?;
            if effect == Effect::DryRun || self.put_in_force(engine, &edition).await? {
                return Ok((outcome, changes));
            }
        }
    }
}

/// Writes a record even if it exists, since a host that is about to free it then finds another version.
async fn stock(engine: &Engine, name: &str, bytes: Bytes) -> StoreResult<()> {
    loop {
        let found = engine.store.names(name, "", 1).await?;
        let version = found.into_iter().find(|(found, _)| found == name).map_or(0, |(_, version)| version);
        if engine.store.write(name, version, Some(bytes.clone())).await? {
            return Ok(());
        }
    }
}
