//! Frees the deployments and components that the catalog finds unused.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use windlass_deploy::Manifest;
use windlass_deploy::catalog::{Catalog, Contents, Keeping, Stored, Uses};
use windlass_store::{StoreError, StoreResult, Tag};

use super::TenantState;
use super::library::parse;
use crate::engine::Engine;

/// The names of the tallies that are not zero.
struct Tallies(HashSet<String>);

impl Uses for Tallies {
    fn is_running(&self, deployment: &str) -> bool {
        self.0.contains(&Tag::running(deployment).tally())
    }

    fn is_read(&self, deployment: &str) -> bool {
        self.0.contains(&Tag::text_of(deployment).tally())
    }
}

/// The records under a prefix: their versions, by the rest of their names.
async fn versions(engine: &Engine, prefix: &str) -> StoreResult<BTreeMap<Arc<str>, u64>> {
    let names = engine.store.all_names(prefix).await?;
    Ok(names.into_iter().map(|(name, version)| (name[prefix.len()..].into(), version)).collect())
}

impl TenantState {
    pub async fn collect(&self, engine: &Engine) -> StoreResult<()> {
        // The first look condemns, and the second frees what no start has taken up in between.
        if self.collect_once(engine).await? {
            self.collect_once(engine).await?;
        }
        Ok(())
    }

    /// Returns whether it has condemned something.
    async fn collect_once(&self, engine: &Engine) -> StoreResult<bool> {
        let mut edition = self.begin_edition(engine).await?;
        if edition.old.deletion.is_some() {
            return Ok(false);
        }
        let deployments = versions(engine, &Manifest::register(&self.name, "")).await?;
        let components = versions(engine, &Manifest::component_register(&self.name, "")).await?;
        self.take_stock(engine, &mut edition.new, &deployments, &components).await?;

        let tallies = engine.store.tallies(&self.name, "#").await?;
        let freed = edition.new.collect(&Tallies(tallies.into_iter().map(|(name, _)| name).collect()));
        if !self.publish(engine, &edition).await? {
            return Ok(false);
        }

        for (digest, version) in deployments.iter().filter(|(digest, _)| freed.deployments.contains(digest)) {
            engine.store.write(&Manifest::register(&self.name, digest), *version, None).await?;
        }
        for (digest, version) in components.iter().filter(|(digest, _)| freed.components.contains(digest)) {
            engine.store.write(&Manifest::component_register(&self.name, digest), *version, None).await?;
        }
        Ok(edition.new.stored.values().any(|stored| stored.keeping == Keeping::Condemned))
    }

    /// Lists what format 1 stored, and what a deployment that failed half way left behind.
    async fn take_stock(
        &self,
        engine: &Engine,
        catalog: &mut Catalog,
        deployments: &BTreeMap<Arc<str>, u64>,
        components: &BTreeMap<Arc<str>, u64>,
    ) -> StoreResult<()> {
        let mut unlisted = Vec::new();
        for digest in deployments.keys().filter(|digest| !catalog.stored.contains_key(*digest)) {
            unlisted.push((digest.clone(), self.contents(engine, digest).await?));
        }
        catalog.take_stock(unlisted, components.keys().cloned());
        Ok(())
    }

    async fn contents(&self, engine: &Engine, digest: &Arc<str>) -> StoreResult<Stored> {
        let manifest = self.manifest(engine, digest).await?;
        let mut definitions = Vec::new();
        for (_, text) in &manifest.workflows {
            definitions.push(parse(engine, text.clone()).await.map_err(StoreError::damaged)?);
        }
        Ok(Contents::of(&manifest, definitions.iter()).stored)
    }
}
