//! What a workflow names outside its own file.

use itertools::Itertools;
use windlass_activity::components::Compiled;
use windlass_activity::origins::AllowList;
use windlass_core::Diagnostic;
use windlass_core::definition::{Definition, Template, WorkflowName};
use windlass_core::diagnostic::{listed, nearest};
use windlass_core::instance::CALLBACK_KEYS;
use windlass_core::load::Target;

use super::{Checker, Components, Findings};
use crate::{Bundle, Manifest, names};

const BUILT_IN_CALLS: [&str; 6] = ["http", "openapi", "persistencePoint", "suspend", "reply", "callback"];

type Verdict = Result<(), Diagnostic>;

impl Checker<'_> {
    pub(super) fn check_reference(
        &self,
        target: &Target,
        definition: Option<&Definition>,
        findings: &Findings,
        workflows: &[&WorkflowName],
    ) -> Verdict {
        let policy = self.policy;
        match target {
            Target::Activity { name, with } => {
                self.check_call(name, with.as_ref(), &findings.manifest, &findings.components)
            }
            Target::Workflow(child) => self.check_child(child, workflows),
            Target::Secret(name) if !policy.secrets.contains_key(&**name) => {
                let given = listed(policy.secrets.keys());
                let help = policy
                    .help(format!("add it under `[secrets]`, which has {given}"), format!("this tenant has {given}"));
                Err(Diagnostic::new(format!("no secret `{name}`")).help(help))
            }
            Target::Origin(origin) => self.check_origin(origin),
            Target::Server(origin) => self.check_server(origin),
            Target::Clock => match definition.and_then(|definition| definition.schedule.as_ref()) {
                Some(schedule) if schedule.next_slot(self.now).is_none() => {
                    Err(Diagnostic::new("this schedule will never fire: its last time has passed")
                        .help("correct its year, or remove the schedule"))
                }
                _ => Ok(()),
            },
            Target::Secret(_) | Target::AnyWorkflow | Target::Operation(_) => Ok(()),
        }
    }

    fn check_origin(&self, origin: &str) -> Verdict {
        let written = AllowList::of([origin]);
        let allowed = self.policy.http_allowance(&written);
        if written.0.iter().all(|entry| allowed.covers(entry)) {
            return Ok(());
        }
        let given = format!("this tenant has {}", listed(self.policy.origins.iter().flatten()));
        let help = self.policy.help("add the origin to `[http] allow`".into(), given);
        Err(Diagnostic::new(format!("HTTP to {origin} is not allowed")).help(help))
    }

    pub(super) fn check_call(
        &self,
        name: &str,
        with: Option<&Template>,
        manifest: &Manifest,
        components: &Components,
    ) -> Verdict {
        let (component, function) = name.split_once('.').unwrap_or((name, ""));
        match components.get(component) {
            _ if self.policy.natives.contains_key(name) || manifest.workers.contains_key(name) || name == "reply" => {
                Ok(())
            }
            _ if name == "callback" => check_callback(with),
            // Its refusal says enough.
            Some(None) => Ok(()),
            Some(Some(compiled)) => check_function(component, &**compiled, function, with),
            None => {
                let names = components
                    .keys()
                    .chain(self.policy.natives.keys())
                    .chain(manifest.workers.keys())
                    .map(String::as_str);
                let known: Vec<_> = names.chain(BUILT_IN_CALLS).unique().collect();
                let help = match [name, component].into_iter().find_map(|name| nearest(name, known.iter().copied())) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => self.policy.help(
                        format!(
                            "add its component under `[activities.{component}]` in windlass.toml, or its name under `[workers]`; there is {}",
                            listed(&known)
                        ),
                        format!(
                            "install a plugin named `{component}` first, or deploy such a component with it; there is {}",
                            listed(&known)
                        ),
                    ),
                };
                Err(Diagnostic::new(format!("no activity `{name}`")).help(help))
            }
        }
    }

    fn check_child(&self, child: &WorkflowName, known: &[&WorkflowName]) -> Verdict {
        let is_it = |name: &&WorkflowName| {
            let has_version = child.version == WorkflowName::LATEST || name.version == child.version;
            name.namespace == child.namespace && name.name == child.name && has_version
        };
        if known.iter().any(is_it) {
            return Ok(());
        }
        let near = nearest(&child.name, known.iter().map(|name| name.name.as_str()));
        let similar: Vec<_> =
            known.iter().filter(|name| Some(name.name.as_str()) == near).map(ToString::to_string).unique().collect();
        let help = if similar.is_empty() {
            let beside = "put its file beside this one, or list it under `workflows` in windlass.toml";
            self.policy.help(beside.into(), "deploy it with this workflow, or before it".into())
        } else {
            format!("there is {}", listed(similar))
        };
        Err(Diagnostic::new(format!("no workflow `{child}`")).help(help))
    }
}

/// A name must say one thing.
pub(super) fn unusable_workers(bundle: &Bundle, components: &Components) -> Vec<Diagnostic> {
    let refusal = |name: &String| {
        let (component, function) = name.split_once('.').unwrap_or((name, ""));
        let rival = match components.get(component) {
            _ if BUILT_IN_CALLS.contains(&name.as_str()) => "is built in".into(),
            Some(Some(compiled)) if compiled.has(function) => format!("is a function of the component `{component}`"),
            _ => return Some(Diagnostic::new(names::check_worker_activity(name).err()?.to_string())),
        };
        Some(Diagnostic::new(format!("workers cannot supply `{name}`, which {rival}")).help("give it another name"))
    };
    bundle.workers.keys().filter_map(refusal).collect()
}

fn check_function(component: &str, compiled: &dyn Compiled, function: &str, with: Option<&Template>) -> Verdict {
    let functions = &compiled.interface().functions;
    if !compiled.has(function) {
        let unusable = functions.iter().find(|found| found.name == function).and_then(|found| found.unusable.clone());
        let usable = functions.iter().filter(|found| found.unusable.is_none()).map(|found| &found.name);
        let help = unusable.unwrap_or_else(|| format!("`{component}` exports {}", listed(usable)));
        let name = [component, function].into_iter().filter(|part| !part.is_empty()).join(".");
        return Err(Diagnostic::new(format!("no activity `{name}`")).help(help));
    }
    with.map_or(Ok(()), |with| compiled.check_arguments(function, with)).map_err(|cause| {
        let described = functions.iter().find(|found| function.ends_with(&found.name));
        let help = described.and_then(|found| Some(format!("it is `{function}{}`", found.signature.as_ref()?)));
        Diagnostic { help, ..Diagnostic::new(format!("`with` does not fit `{component}.{function}`: {cause}")) }
    })
}

fn check_callback(with: Option<&Template>) -> Verdict {
    let keys: Vec<&str> = match with {
        Some(Template::Object(members)) => members.iter().map(|(key, _)| &**key).collect(),
        Some(Template::Literal(value)) => {
            value.as_object().into_iter().flat_map(|members| members.keys()).map(|key| &**key).collect()
        }
        Some(_) => return Ok(()),
        None => Vec::new(),
    };
    if let Some(unknown) = keys.iter().find(|key| !CALLBACK_KEYS.contains(key)) {
        return Err(Diagnostic::new(format!("`callback` has no setting `{unknown}`"))
            .help(format!("it takes {}", listed(CALLBACK_KEYS))));
    }
    if !keys.contains(&"type") {
        let help = "write `with: {type: com.example.decided, choices: [approve, reject]}`";
        return Err(Diagnostic::new("`callback` needs the `type` of the event to deliver").help(help));
    }
    Ok(())
}
