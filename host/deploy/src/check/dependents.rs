//! Workflows in force that call a component which a bundle replaces. New instances of them get the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use windlass_core::Diagnostic;
use windlass_core::definition::{TaskKind, WorkflowName};
use windlass_core::load;

use super::{Checker, Findings, off_the_async_threads};
use crate::catalog::{PLUGINS, Release, label};
use crate::{Bundle, Manifest, Result};

impl Checker<'_> {
    pub(super) async fn upgrade_dependents(
        &self,
        project: &str,
        bundle: &Bundle,
        names: &[WorkflowName],
        findings: &mut Findings,
    ) -> Result<BTreeMap<Arc<str>, Manifest>> {
        let mut upgraded = BTreeMap::new();
        let Some(shelf) = self.shelf else { return Ok(upgraded) };
        for name in bundle.components.keys().filter(|_| project == PLUGINS) {
            if let [first, second, ..] = self.catalog.projects_with_own(name)[..] {
                let shared =
                    Diagnostic::new(format!("the projects `{first}` and `{second}` each have a component `{name}`"));
                findings.refusals.push(shared.help("deploy it as part of one of them"));
            }
        }

        let is_replaced =
            |release: &Release| names.contains(&release.name) || release.project == project && bundle.is_whole();
        let mut staying = BTreeMap::<_, Vec<_>>::new();
        for release in self.catalog.workflows.values().flatten().filter(|release| !is_replaced(release)) {
            staying.entry(&release.deployment).or_default().push(release);
        }
        for (deployment, releases) in staying {
            let follows =
                |name: &&String| releases.iter().any(|release| self.catalog.follows(&release.project, name, project));
            let followed: Vec<_> = bundle.components.keys().filter(follows).collect();
            if followed.is_empty() {
                continue;
            }
            let mut manifest = Manifest::clone(&*shelf.manifest(deployment).await?);
            let mut changed = BTreeSet::new();
            for name in followed {
                if let (Some(old), Some(new)) =
                    (manifest.components.get_mut(name), findings.manifest.components.get(name))
                    && old != new
                {
                    old.clone_from(new);
                    changed.insert(name.as_str());
                }
            }
            if !changed.is_empty() {
                for release in releases {
                    self.check_dependent(release, &manifest, &changed, findings).await?;
                }
                upgraded.insert(deployment.clone(), manifest);
            }
        }
        Ok(upgraded)
    }

    async fn check_dependent(
        &self,
        release: &Release,
        manifest: &Manifest,
        changed: &BTreeSet<&str>,
        findings: &mut Findings,
    ) -> Result<()> {
        let text = manifest.text(&release.name).unwrap_or_default().to_owned();
        let Ok(definition) = off_the_async_threads(move || load::load_stored(&text)).await? else { return Ok(()) };
        let mut refuse = |cause: String, help: Option<String>| {
            let broken =
                Diagnostic::new(format!("this would break the deployed workflow `{}`: {cause}", label(&release.name)));
            findings.refusals.push(Diagnostic { help, ..broken });
        };
        if let Some(code) = definition.metadata.code.as_ref().filter(|code| changed.contains(&*code.component)) {
            refuse(format!("`{}` no longer has it", code.component), Some("undeploy the workflow first".into()));
        }
        for task in &definition.tasks {
            if let TaskKind::Call { activity, with } = &task.kind
                && activity.split_once('.').is_some_and(|(component, _)| changed.contains(component))
                && let Err(unfit) = self.check_call(activity, with.as_ref(), manifest, &findings.components)
            {
                refuse(format!("at {}, {}", task.path, unfit.message), unfit.help);
            }
        }
        Ok(())
    }
}
