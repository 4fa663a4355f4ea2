//! The workflows that components bring in code.
//!
//! They can call all that their project can. So nothing may start one that nobody has asked for: a component gets no
//! schedule unless it is given that, and cannot take over the name of a workflow in a file.

use windlass_core::{Diagnostic, code, load};

use super::{Checker, Findings};
use crate::catalog::label;
use crate::{Bundle, Source};

impl Checker<'_> {
    pub(super) fn workflows_in_code(&self, bundle: &Bundle, findings: &mut Findings) -> Vec<Source> {
        let mut sources = Vec::new();
        for (name, component) in &bundle.components {
            let compiled = findings.components.get(name).into_iter().flatten();
            for description in compiled.flat_map(|compiled| &compiled.interface().workflows) {
                let (body, text) = match code::document(name, description) {
                    Ok(document) => document,
                    Err(cause) => {
                        findings.refusals.push(Diagnostic::new(format!("in component `{name}`: {cause}")));
                        continue;
                    }
                };
                let file = format!("workflow `{name}.{}`", body.workflow);
                let has_schedule = description.get("schedule").is_some_and(|schedule| !schedule.is_null());
                if has_schedule && !component.settings.schedules && !bundle.without_schedules {
                    let help = self.policy.help(
                        format!("if you trust it with all that the project can do, add `schedules = true` to `[activities.{name}]`"),
                        "if you trust it with all that your workflows can do, give the component the setting `schedules`".into(),
                    );
                    findings
                        .refusals
                        .push(Diagnostic::new(format!("{file} would start by itself, on a schedule")).help(help));
                }
                sources.push(Source { file, text });
            }
        }
        sources
    }
}

/// Workflows in code that are another version of one in a file.
pub(super) fn rivals_of_files(loaded: &[(Source, load::Loaded)]) -> Vec<Diagnostic> {
    let definitions = loaded.iter().filter_map(|(source, loaded)| Some((source, loaded.definition.as_ref()?)));
    let (in_code, in_files): (Vec<_>, Vec<_>) = definitions.partition(|(_, definition)| definition.is_code());
    let mut refusals = Vec::new();
    for (source, code) in in_code {
        let mut rivals = in_files.iter().filter(|(_, other)| other.name != code.name);
        if let Some((rival, _)) = rivals.find(|(_, other)| label(&other.name) == label(&code.name)) {
            let twice = Diagnostic::new(format!("{} is also defined in {}", source.file, rival.file));
            refusals.push(twice.help("give one of them another name"));
        }
    }
    refusals
}
