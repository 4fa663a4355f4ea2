//! Whether a host that starts deploys its files. A restart must not undo a later deployment, and replacing every host
//! with older files must roll back.

use std::sync::Arc;

use super::Catalog;

const REMEMBERED_STARTS: usize = 100;
const REMEMBERED_HOSTS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartUp {
    Deploys,
    /// These very files have been deployed. What was done since stays.
    HasDeployed,
    /// A host with newer files is running. If they all go, this one deploys its own.
    WaitsForNewerHosts,
}

impl Catalog {
    /// `running` is what the other live hosts have started with.
    pub fn start_up(&self, project: &str, host: &str, files: &Arc<str>, running: &[Arc<str>]) -> StartUp {
        if self.has_rolled_back(project, files) {
            return StartUp::HasDeployed;
        }
        let Some(project) = self.projects.get(project) else { return StartUp::Deploys };
        let age = |files: &Arc<str>| project.starts.iter().position(|start| start == files);
        if project.last_start.as_ref() == Some(files) {
            return StartUp::HasDeployed;
        }
        let is_a_restart = project.hosts.iter().any(|(id, had)| &**id == host && had == files);
        let has_newer_peers = age(files).is_some() && running.iter().any(|theirs| age(theirs) > age(files));
        match (is_a_restart, has_newer_peers) {
            (true, _) => StartUp::HasDeployed,
            (false, true) => StartUp::WaitsForNewerHosts,
            (false, false) => StartUp::Deploys,
        }
    }

    /// Whether an operator has gone back from the last deployment of these files.
    fn has_rolled_back(&self, project: &str, files: &Arc<str>) -> bool {
        let events: Vec<_> = self.log.iter().filter(|event| event.project == project).collect();
        let Some(last) = events.iter().rposition(|event| event.files.as_ref() == Some(files)) else { return false };
        events[last].is_rolled_back
            || events.get(last + 1).is_some_and(|next| next.files.is_none() && !next.is_rolled_back)
    }

    /// A host has started with these files, and has deployed them or found them deployed.
    pub fn note_start(&mut self, project: &str, host: &Arc<str>, files: &Arc<str>, has_deployed: bool) {
        let Some(project) = self.projects.get_mut(project) else { return };
        if !project.starts.contains(files) {
            project.starts.push(files.clone());
        }
        if has_deployed {
            project.last_start = Some(files.clone());
        }
        let entry = (host.clone(), files.clone());
        if !host.is_empty() && !project.hosts.contains(&entry) {
            project.hosts.retain(|(id, _)| id != host);
            project.hosts.push(entry);
        }
        project.starts.drain(..project.starts.len().saturating_sub(REMEMBERED_STARTS));
        project.hosts.drain(..project.hosts.len().saturating_sub(REMEMBERED_HOSTS));
    }
}
