//! Matches events against the filters of one strategy, and remembers how far it has got.

use std::sync::Arc;

use crate::definition::{AttributeTest, Correlation, EventFilter, Quantity, Strategy, Template, is_spelled_alike};
use crate::event::{CloudEvent, Pattern, Topic, reads_attributes};
use crate::expression::Scope;
use crate::instance::scope::limited;
use crate::{ErrorKind, Problem, Value, stored_struct};

#[derive(Clone)]
pub(crate) struct Collector {
    /// One for each filter.
    pub wants: Vec<Want>,
    /// Correlations with no `expect`, as the first event gave them.
    pub bound: Vec<(Arc<str>, Value)>,
}

/// A filter with its expressions evaluated.
#[derive(Clone)]
pub(crate) struct Want {
    /// For each attribute, what it must equal, if that is its test.
    pub attributes: Vec<Option<Value>>,
    /// For each correlation, its `expect`.
    pub expected: Vec<Option<Value>>,
    pub found: bool,
}

stored_struct!(Collector { 1 wants, 2 bound });
stored_struct!(Want { 1 attributes, 2 expected, 3 found });

/// How an event fits.
pub(crate) struct Fit {
    filter: usize,
    binds: Vec<(Arc<str>, Value)>,
    /// The filter has a correlation with an `expect`.
    pub expected: bool,
}

/// Null, or a key made of nothing but nulls.
fn is_missing(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(is_missing),
        Value::Object(members) => !members.is_empty() && members.values().all(is_missing),
        _ => value.is_null(),
    }
}

/// Whether an expression in `template` gave null in `value`.
fn has_computed_null(template: &Template, value: &Value) -> bool {
    match (template, value) {
        (Template::Expression(_), _) => value.is_null(),
        (Template::Object(members), _) => {
            members.iter().any(|(key, member)| value.get(key).is_some_and(|value| has_computed_null(member, value)))
        }
        _ => false,
    }
}

fn missing(subject: &str) -> Problem {
    let detail = format!("{subject} is null, which no event can match; check that the data it reads is there");
    Problem::new(ErrorKind::Expression, detail)
}

impl Want {
    fn new(filter: &EventFilter, input: &Value, scope: &dyn Scope) -> Result<Self, Problem> {
        let evaluate = |template: &Template| limited("an event filter", template.evaluate(input, scope)?);
        let attribute = |(name, test): &(Arc<str>, AttributeTest)| match test {
            AttributeTest::Equals(template) => match evaluate(template)? {
                value if has_computed_null(template, &value) => {
                    Err(missing(&format!("a member of the filter's `{name}`")))
                }
                value => Ok(Some(value)),
            },
            AttributeTest::Expression(expression, _) if &**name != "data" && !expression.variables().is_empty() => {
                let gives_null =
                    |attribute: &str| matches!(expression.evaluate(&attribute.into(), scope), Ok(Value::Null));
                let is_a_selection = expression.source().contains("select");
                if gives_null("") && !is_a_selection {
                    Err(missing(&format!("the filter's `{name}`")))
                } else {
                    Ok(None)
                }
            }
            _ => Ok(None),
        };
        let expected = |correlation: &Correlation| match correlation.expect.as_ref().map(evaluate).transpose()? {
            Some(value) if is_missing(&value) => Err(missing(&format!("`correlate.{}.expect`", correlation.name))),
            expected => Ok(expected),
        };
        Ok(Self {
            attributes: filter.attributes.iter().map(attribute).collect::<Result<_, _>>()?,
            expected: filter.correlations.iter().map(expected).collect::<Result<_, _>>()?,
            found: false,
        })
    }
}

impl Collector {
    pub(super) fn new(strategy: &Strategy, input: &Value, scope: &dyn Scope) -> Result<Self, Problem> {
        let wants = strategy.filters.iter().map(|filter| Want::new(filter, input, scope));
        Ok(Self { wants: wants.collect::<Result<_, _>>()?, bound: Vec::new() })
    }

    /// An event on which a filter's expression fails does not fit: a stranger's event must not fault the instance.
    pub(super) fn fit(&self, strategy: &Strategy, event: &CloudEvent, scope: &dyn Scope) -> Option<Fit> {
        let mut filters = strategy.filters.iter().zip(&self.wants).enumerate();
        filters.find_map(|(index, (filter, want))| {
            let mut tests = filter.attributes.iter().zip(&want.attributes);
            let passes = |((name, test), wanted): (&(Arc<str>, AttributeTest), &Option<Value>)| {
                test.passes(name, event.attribute(name), wanted.as_ref(), scope)
            };
            if want.found || !tests.all(passes) {
                return None;
            }
            let binds = self.correlate(filter, want, event, scope)?;
            Some(Fit { filter: index, binds, expected: want.expected.iter().any(Option::is_some) })
        })
    }

    /// The values that the event is the first to give, if it agrees on the others.
    fn correlate(
        &self,
        filter: &EventFilter,
        want: &Want,
        event: &CloudEvent,
        scope: &dyn Scope,
    ) -> Option<Vec<(Arc<str>, Value)>> {
        let mut binds = Vec::new();
        for (Correlation { name, from, .. }, expected) in filter.correlations.iter().zip(&want.expected) {
            let found = from.evaluate(event.envelope(), scope).ok().filter(|found| !is_missing(found))?;
            let bound = self.bound_to(name);
            let agrees = match (expected, bound) {
                (Some(expected), _) if reads_attributes(from) => is_spelled_alike(&found, expected),
                (Some(expected), _) => found == *expected,
                // One filter may read it from an attribute, and another from data.
                (None, Some(bound)) => is_spelled_alike(&found, bound),
                (None, None) => true,
            };
            if !agrees {
                return None;
            }
            if bound.is_none() {
                binds.push((name.clone(), found));
            }
        }
        Some(binds)
    }

    /// Whether `event` would have fitted before any other came.
    pub(super) fn is_about(&self, strategy: &Strategy, event: &CloudEvent, scope: &dyn Scope) -> bool {
        let wants = self.wants.iter().map(|want| Want { found: false, ..want.clone() }).collect();
        Self { wants, bound: Vec::new() }.fit(strategy, event, scope).is_some()
    }

    /// The filters that have no event yet, as a file spells them, with their expressions evaluated where that can be.
    pub fn needs(&self, strategy: &Strategy) -> Vec<Value> {
        let open = strategy.filters.iter().zip(&self.wants).filter(|(_, want)| !want.found);
        let described = open.map(|(filter, want)| {
            let attributes = filter.attributes.iter().zip(&want.attributes);
            let attributes = attributes.map(|((name, test), wanted)| (name.clone(), test.spelled(wanted.as_ref())));
            let correlations = filter.correlations.iter().zip(&want.expected).map(|(correlation, expected)| {
                let expected = expected.as_ref().or_else(|| self.bound_to(&correlation.name)).cloned();
                let members = [("from", correlation.from.source().into()), ("expect", expected.into())];
                (correlation.name.clone(), Value::object(members))
            });
            Value::object([("with", Value::object(attributes)), ("correlate", Value::object(correlations))])
        });
        described.collect()
    }

    fn bound_to(&self, name: &str) -> Option<&Value> {
        self.bound.iter().find(|(bound, _)| &**bound == name).map(|(_, value)| value)
    }

    /// Why `event` does not fit the filter that it comes nearest to.
    pub fn objection(&self, strategy: &Strategy, event: &CloudEvent, scope: &dyn Scope) -> String {
        let show = |value: &Value| crate::problem::shortened(&value.to_json(), 200);
        let objections = strategy.filters.iter().zip(&self.wants).map(|(filter, want)| {
            let tests = filter.attributes.iter().zip(&want.attributes);
            let mut failed = tests
                .filter(|((name, test), wanted)| !test.passes(name, event.attribute(name), wanted.as_ref(), scope));
            if let Some(((name, test), wanted)) =
                failed.clone().find(|((name, _), _)| &**name == "type").or_else(|| failed.next())
            {
                let text = format!(
                    "its `{name}` is {}, not {}",
                    show(event.attribute(name)),
                    show(&test.spelled(wanted.as_ref()))
                );
                return (u8::from(&**name != "type"), text);
            }
            for (Correlation { name, from, .. }, expected) in filter.correlations.iter().zip(&want.expected) {
                let found = from.evaluate(event.envelope(), scope).unwrap_or_default();
                match expected.as_ref().or_else(|| self.bound_to(name)) {
                    Some(expected) if found == *expected => {}
                    Some(expected) => return (2, format!("its `{name}` is {}, not {}", show(&found), show(expected))),
                    None if is_missing(&found) => return (2, format!("it has nothing at `{}`", from.source())),
                    None => {}
                }
            }
            (3, "its filter has an event already".to_owned())
        });
        objections.max_by_key(|(nearness, _)| *nearness).map(|(_, text)| text).unwrap_or_default()
    }

    /// Returns whether the strategy now has all that it asks for.
    pub(super) fn accept(&mut self, strategy: &Strategy, fit: Fit) -> bool {
        self.bound.extend(fit.binds);
        if strategy.quantity == Quantity::Any {
            return true;
        }
        self.wants[fit.filter].found = true;
        self.wants.iter().all(|want| want.found)
    }

    /// Each filter's topic, and whether earlier events are retained under it.
    pub(super) fn topics<'a>(&'a self, strategy: &'a Strategy) -> impl Iterator<Item = (Topic, bool)> + 'a {
        strategy.filters.iter().zip(&self.wants).map(|(filter, want)| {
            let pattern = Pattern::of(filter);
            (pattern.topic(want.expected.iter().flatten().cloned()), pattern.is_retained())
        })
    }
}
