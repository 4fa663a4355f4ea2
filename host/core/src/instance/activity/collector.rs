//! Matches events against the filters of one strategy, and remembers how far it has got.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::definition::{EventFilter, Quantity, Strategy, Template};
use crate::event::{CloudEvent, Pattern, Topic};
use crate::expression::Scope;
use crate::{Problem, Value};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Collector {
    /// One for each filter.
    wants: Vec<Want>,
    /// Correlations with no `expect`, as the first event gave them.
    bound: Vec<(Arc<str>, Value)>,
}

/// A filter with its expressions evaluated.
#[derive(Clone, Serialize, Deserialize)]
struct Want {
    /// For each attribute, what it must equal; absent for a predicate.
    attributes: Vec<Option<Value>>,
    /// For each correlation, its `expect`.
    expected: Vec<Option<Value>>,
    found: bool,
}

/// How an event fits.
pub(super) struct Fit {
    filter: usize,
    binds: Vec<(Arc<str>, Value)>,
    /// The filter has a correlation with an `expect`.
    pub expected: bool,
}

impl Collector {
    pub fn new(strategy: &Strategy, input: &Value, scope: &dyn Scope) -> Result<Self, Problem> {
        let evaluate = |template: Option<&Template>| {
            let value = template.map(|template| template.evaluate(input, scope)).transpose()?;
            value.map(|value| crate::instance::scope::limited("an event filter", value)).transpose()
        };
        let want = |filter: &EventFilter| {
            let equalities = filter.attributes.iter().map(|(_, wanted)| match wanted {
                Template::Expression(_) => None,
                wanted => Some(wanted),
            });
            let expectations = filter.correlations.iter().map(|correlation| correlation.expect.as_ref());
            Ok(Want {
                attributes: equalities.map(evaluate).collect::<Result<_, _>>()?,
                expected: expectations.map(evaluate).collect::<Result<_, _>>()?,
                found: false,
            })
        };
        Ok(Self { wants: strategy.filters.iter().map(want).collect::<Result<_, Problem>>()?, bound: Vec::new() })
    }

    /// An event on which a filter's expression fails does not fit: a stranger's event must not fault the instance.
    pub fn fit(&self, strategy: &Strategy, event: &CloudEvent, scope: &dyn Scope) -> Option<Fit> {
        let envelope = event.envelope();
        let open = strategy.filters.iter().zip(&self.wants).enumerate().filter(|(_, (_, want))| !want.found);
        open.into_iter().find_map(|(index, (filter, want))| {
            for ((name, template), equal) in filter.attributes.iter().zip(&want.attributes) {
                let found = envelope.get(name).unwrap_or(&Value::Null);
                let fits = match template {
                    Template::Expression(predicate) => predicate.holds(found, scope).ok()?,
                    _ => equal.as_ref() == Some(found),
                };
                fits.then_some(())?;
            }
            let mut binds = Vec::new();
            for (correlation, expected) in filter.correlations.iter().zip(&want.expected) {
                let found = correlation.from.evaluate(envelope, scope).ok()?;
                let bound = self.bound.iter().find(|(name, _)| *name == correlation.name).map(|(_, value)| value);
                match expected.as_ref().or(bound) {
                    Some(wanted) if *wanted != found => return None,
                    _ if bound.is_none() => binds.push((correlation.name.clone(), found)),
                    _ => {}
                }
            }
            Some(Fit { filter: index, binds, expected: want.expected.iter().any(Option::is_some) })
        })
    }

    /// Returns whether the strategy now has all that it asks for.
    pub fn accept(&mut self, strategy: &Strategy, fit: Fit) -> bool {
        self.bound.extend(fit.binds);
        if strategy.quantity == Quantity::Any {
            return true;
        }
        self.wants[fit.filter].found = true;
        self.wants.iter().all(|want| want.found)
    }

    /// Each filter's topic, and whether earlier events are retained under it.
    pub fn topics<'a>(&'a self, strategy: &'a Strategy) -> impl Iterator<Item = (Topic, bool)> + 'a {
        strategy.filters.iter().zip(&self.wants).map(|(filter, want)| {
            let pattern = Pattern::of(filter);
            (pattern.topic(want.expected.iter().flatten().cloned()), !pattern.sources.is_empty())
        })
    }
}
