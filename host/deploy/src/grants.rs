//! What a host gives of what a component asks for. A deployment is refused for a lack, and an instance waits for a host
//! that has none.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use windlass_activity::HostFunction;
use windlass_activity::dirs::Dir;
use windlass_activity::origins::{AllowList, Allowed};
use windlass_activity::secrets::Secret;
use windlass_sql::Database;

use crate::{ComponentSettings, TenantPolicy};

/// Something that was asked for and is not given.
#[derive(Clone, Debug, PartialEq)]
pub enum Lack {
    Origin(String),
    Secret(String),
    Database(String),
    HostFunction(String),
    Folder(PathBuf),
    /// The first folder overlaps the second, which is the host's own.
    Overlap(PathBuf, PathBuf),
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Origin(origin) => write!(f, "HTTP to {origin}"),
            Self::Secret(name) => write!(f, "secret `{name}`"),
            Self::Database(name) => write!(f, "database `{name}`"),
            Self::HostFunction(name) => write!(f, "host function `{name}`"),
            Self::Folder(path) | Self::Overlap(path, _) => write!(f, "folder `{}`", path.display()),
        }
    }
}

/// What a component gets.
pub struct Granted {
    pub origins: AllowList,
    pub secrets: Vec<(Arc<str>, Secret)>,
    pub databases: Vec<(Arc<str>, Database)>,
    pub dirs: Vec<Dir>,
    pub host_functions: BTreeMap<String, HostFunction>,
    pub buckets: Vec<String>,
    pub lacks: Vec<Lack>,
}

/// Those of `asked` that the newest component still asks for, and the names of those that the host does not have.
fn named<T: Clone>(
    asked: &[String],
    newest: &[String],
    host: &BTreeMap<String, T>,
) -> (Vec<(Arc<str>, T)>, Vec<String>) {
    let wanted = asked.iter().filter(|name| newest.contains(name));
    let given = wanted.clone().filter_map(|name| Some((name.as_str().into(), host.get(name)?.clone())));
    (given.collect(), wanted.filter(|name| !host.contains_key(*name)).cloned().collect())
}

impl TenantPolicy {
    /// What was asked for, as far as the newest component of that name and this policy still give it.
    #[doc(hidden)]
    pub fn grant(&self, asked: &ComponentSettings, newest: &ComponentSettings, protected: &[PathBuf]) -> Granted {
        let is_denied = |origin: &&String| origin.parse::<Allowed>().is_ok_and(|entry| !self.may_grant_origin(&entry));
        let mut lacks: Vec<_> = asked.allow_http.iter().filter(is_denied).cloned().map(Lack::Origin).collect();
        let origins = self.bound_origins(AllowList::of(&asked.allow_http).within(&AllowList::of(&newest.allow_http)));

        let (secrets, missing) = named(&asked.secrets, &newest.secrets, &self.secrets);
        lacks.extend(missing.into_iter().map(Lack::Secret));
        let (databases, missing) = named(&asked.databases, &newest.databases, &self.databases);
        lacks.extend(missing.into_iter().map(Lack::Database));

        let mut host_functions = BTreeMap::new();
        for grant in &asked.host_functions {
            let is_still_asked =
                |name: &str| newest.host_functions.iter().any(|grant| HostFunction::is_covered(name, grant));
            if is_still_asked(grant) && self.host_functions_of(grant).next().is_none() {
                lacks.push(Lack::HostFunction(grant.clone()));
            }
            host_functions.extend(self.host_functions_of(grant).filter(|(name, _)| is_still_asked(name)));
        }
        let buckets = asked.key_value.iter().filter(|name| newest.key_value.contains(name)).cloned().collect();

        let mut dirs = Vec::new();
        let is_still_asked = |dir: &&Dir| newest.dirs.iter().any(|newest| newest == *dir || newest.covers(dir));
        for dir in asked.dirs.iter().filter(is_still_asked) {
            if !self.dirs.iter().any(|given| given.covers(dir)) {
                lacks.push(Lack::Folder(dir.path.clone()));
            } else if let Some(own) = protected.iter().find(|own| dir.overlaps(own)) {
                lacks.push(Lack::Overlap(dir.path.clone(), own.clone()));
            } else {
                dirs.push(dir.clone());
            }
        }
        Granted { origins, secrets, databases, dirs, host_functions, buckets, lacks }
    }
}
