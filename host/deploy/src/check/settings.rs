//! A component's name, limits and grants.

use itertools::Itertools;
use windlass_activity::components::Interface;
use windlass_activity::origins::Allowed;
use windlass_activity::units::{Size, Span};
use windlass_core::diagnostic::listed;

use super::Checker;
use crate::{ComponentSettings, Lack};

/// What follows "component `NAME`", and the way out.
type Fault = (String, String);

impl Checker<'_> {
    pub(super) async fn check_settings(&self, name: &str, settings: &ComponentSettings) -> Vec<Fault> {
        let policy = self.policy;
        let mut faults = Vec::new();
        let can_be_spelled = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        if !(1..=64).contains(&name.len()) || !name.chars().all(can_be_spelled) {
            faults.push((
                "has a name that no `call` can spell".into(),
                "use up to 64 letters, digits, `-` and `_`".into(),
            ));
        }
        // A default that is over the tenant's limit gives way to it.
        let is_too_long = settings.timeout.0 > policy.longest_call && !settings.yields_to_task_timeout();
        if settings.timeout.0.is_zero() || is_too_long {
            let help = format!("it must be above 0 and at most {}", Span(policy.longest_call));
            faults.push((format!("has a timeout of {}", settings.timeout), help));
        }
        if settings.memory.0 > policy.call_memory_bytes && settings.memory != crate::component::DEFAULT_MEMORY {
            let help = format!("the most is {}", Size(policy.call_memory_bytes));
            faults.push((format!("asks for {} of memory", settings.memory), help));
        }
        let wrong_origins = settings.allow_http.iter().filter_map(|origin| origin.parse::<Allowed>().err());
        faults.extend(wrong_origins.map(|cause| ("has a wrong entry in `allow-http`".into(), cause.to_string())));
        let wrong_buckets = settings.key_value.iter().filter_map(|bucket| crate::names::check_bucket(bucket).err());
        faults.extend(wrong_buckets.map(|cause| ("has a wrong entry in `key-value`".into(), cause.to_string())));
        faults.extend(policy.grant(settings, settings, self.protected).lacks.iter().map(|lack| self.explain(lack)));
        faults.extend(self.check_databases(settings).await);
        faults
    }

    pub(super) fn check_imports(&self, interface: &Interface, settings: &ComponentSettings) -> Option<Fault> {
        let granted = self.policy.grant(settings, settings, self.protected).host_functions;
        let missing = interface.host_functions.iter().filter(|name| !granted.contains_key(*name)).collect_vec();
        let help = "grant them as host functions, if the application offers them, or compose it with a component that \
                    provides them";
        (!missing.is_empty()).then(|| (format!("has imports that nothing provides: {}", listed(missing)), help.into()))
    }

    fn explain(&self, lack: &Lack) -> Fault {
        let policy = self.policy;
        let not_given = format!("asks for {lack}, which the host does not give");
        let among = |section: &str, given: Vec<&String>| {
            let given = listed(given);
            policy.help(format!("add it under `[{section}]`; there is {given}"), format!("this tenant has {given}"))
        };
        match lack {
            Lack::Origin(_) => {
                let help = format!("it has {}", listed(policy.origins.iter().flatten()));
                (format!("asks for {lack}, which this tenant was not given"), help)
            }
            Lack::Secret(_) => (not_given, among("secrets", policy.secrets.keys().collect_vec())),
            Lack::Database(_) => (not_given, among("databases", policy.databases.keys().collect_vec())),
            Lack::HostFunction(_) => {
                (not_given, format!("the application offers {}", listed(policy.host_functions.keys())))
            }
            Lack::Folder(path) if policy.is_operator && !path.is_dir() => {
                (format!("asks for `{}`, which is no folder", path.display()), "create it".into())
            }
            Lack::Folder(_) => (not_given, "a folder is granted in the host's own settings".into()),
            Lack::Overlap(_, own) => {
                let help = "grant a folder apart from the host's own files".into();
                (format!("asks for {lack}, which overlaps `{}`", own.display()), help)
            }
        }
    }

    /// A store holds every tenant's instances, so only the operator may have a database that leads to one.
    async fn check_databases(&self, settings: &ComponentSettings) -> Vec<Fault> {
        let mut faults = Vec::new();
        let is_asked_for = |name: &String| !self.policy.is_operator && settings.databases.contains(name);
        for (name, database) in self.policy.databases.iter().filter(|(name, _)| is_asked_for(name)) {
            match database.can_use_a_store().await {
                Ok(false) => {}
                Ok(true) => faults.push((
                    format!("asks for database `{name}`, whose role can use the store's schema `windlass`"),
                    "give the tenant a role that is no superuser and has no rights on that schema".into(),
                )),
                Err(cause) => faults.push((
                    format!("asks for database `{name}`, whose role cannot be checked: {cause}"),
                    "deploy again when the database can be reached".into(),
                )),
            }
        }
        faults
    }
}
