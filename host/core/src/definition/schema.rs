//! JSON Schemas that fetch nothing, and whose references and patterns cannot hang the host or overflow its stack.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use jsonschema::{Draft, Keyword, PatternOptions, ValidationError, Validator};
use serde_json::{Map, Value as Json, json};

use crate::problem::shortened;
use crate::{ErrorKind, Problem, Value};

const ERRORS_SHOWN: usize = 5;
/// Finding every error takes memory for each, so a larger value is told only of its first.
const ALL_ERRORS_BYTES: usize = 64 << 10;
/// A longer value is not quoted in a message.
const QUOTED_BYTES: usize = 60;
/// Each of these keywords evaluates the schemas under it again.
const UNEVALUATED_DEPTH: usize = 10;
const BASE_REFERENCES: usize = 100_000;
const REFERENCES_PER_BYTE: usize = 8;
const STACK_BYTES: usize = 1 << 20;

/// The keyword that stands before each reference, and holds while the [`Budget`] lasts.
const GATE: &str = "x-windlass-gate";

/// A compiled JSON Schema.
#[derive(Clone)]
pub struct Schema {
    /// As written.
    pub document: Value,
    validator: Arc<Validator>,
}

impl Schema {
    /// Compiles a schema that refers to nothing outside itself.
    ///
    /// # Errors
    /// Why it is no such schema.
    pub fn compile(document: &Value) -> Result<Self, String> {
        let mut json = serde_json::to_value(document).map_err(|error| error.to_string())?;
        let draft = Draft::default().detect(&json);
        gate_references(&mut json, draft, 0)?;
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::regex())
            .with_keyword(GATE, |_, _, _| Ok(Box::new(Gate)));
        let validator = options.build(&json).map_err(|error| format!("invalid schema: {}", describe(&error)))?;
        Ok(Self { document: document.clone(), validator: Arc::new(validator) })
    }

    /// Checks `value`, which a message calls `subject`, such as "the input".
    ///
    /// # Errors
    /// A validation error that names the places that do not fit.
    pub fn validate(&self, subject: &str, value: &Value) -> Result<(), Problem> {
        let refusal = |detail: &str| Problem::new(ErrorKind::Validation, format!("{subject} {detail}"));
        let json = serde_json::to_value(value).map_err(|error| refusal(&error.to_string()))?;
        match Budget::spend_on(value, || self.validator.is_valid(&json)) {
            Some(true) => return Ok(()),
            Some(false) => {}
            None => return Err(refusal("cannot be checked: its schema follows too many references")),
        }
        let errors = Budget::spend_on(value, || match value.bytes() {
            ..=ALL_ERRORS_BYTES => self.validator.iter_errors(&json).collect(),
            _ => Vec::from_iter(self.validator.validate(&json).err()),
        });
        let Some(errors) = errors else { return Err(refusal("does not fit its schema")) };
        let mut shown: Vec<_> = errors.iter().take(ERRORS_SHOWN).map(describe).collect();
        if errors.len() > ERRORS_SHOWN {
            shown.push(format!("and {} more", errors.len() - ERRORS_SHOWN));
        }
        Err(refusal(&format!("does not fit its schema: {}", shown.join("; "))))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.document).finish()
    }
}

fn describe(error: &ValidationError<'_>) -> String {
    let is_small = match &**error.instance() {
        Json::String(text) => text.len() <= QUOTED_BYTES,
        Json::Array(_) | Json::Object(_) => false,
        _ => true,
    };
    let cause = if is_small { error.to_string() } else { error.masked_with("the value").to_string() };
    match error.instance_path().as_str() {
        "" => shortened(&cause, 300),
        pointer => format!("at `{}`: {}", shortened(pointer, 200), shortened(&cause, 300)),
    }
}

/// Puts each reference behind a [`GATE`]. Nothing else moves, so pointers into the schema keep their targets.
fn gate_references(schema: &mut Json, draft: Draft, unevaluated_depth: usize) -> Result<(), String> {
    let members = match schema {
        Json::Array(items) => {
            return items.iter_mut().try_for_each(|item| gate_references(item, draft, unevaluated_depth));
        }
        Json::Object(members) => members,
        _ => return Ok(()),
    };
    let is_unevaluated = members.contains_key("unevaluatedProperties") || members.contains_key("unevaluatedItems");
    let depth = unevaluated_depth + usize::from(is_unevaluated);
    if depth > UNEVALUATED_DEPTH {
        return Err(format!("`unevaluatedProperties` and `unevaluatedItems` nest more than {UNEVALUATED_DEPTH} deep"));
    }
    for (keyword, member) in members.iter_mut() {
        match (keyword.as_str(), member) {
            ("const" | "enum" | "default" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions",
                Json::Object(named),
            ) => named.values_mut().try_for_each(|schema| gate_references(schema, draft, depth))?,
            (_, member) => gate_references(member, draft, depth)?,
        }
    }
    for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
        if members.get(keyword).is_some_and(Json::is_string) {
            gate(members, keyword, draft);
        }
    }
    Ok(())
}

fn gate(schema: &mut Map<String, Json>, keyword: &str, draft: Draft) {
    let reference = json!({ keyword: schema.shift_remove(keyword) });
    if keyword == "$ref" && matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7) {
        // These drafts ignore what stands beside a reference.
        schema.retain(|sibling, _| ["$schema", "$defs", "definitions"].contains(&sibling.as_str()));
    }
    let gated = match draft {
        Draft::Draft4 | Draft::Draft6 => json!({"anyOf": [{"not": {GATE: true}}, reference]}),
        _ => json!({"if": {GATE: true}, "then": reference}),
    };
    if let Json::Array(all) = schema.entry("allOf").or_insert_with(|| json!([])) {
        all.push(gated);
    }
}

/// What is left for the check under way on this thread. A keyword has no other way to share state with its caller.
#[derive(Clone, Copy)]
struct Budget {
    references: usize,
    stack_start: usize,
}

thread_local!(static BUDGET: Cell<Budget> = const { Cell::new(Budget { references: 0, stack_start: 0 }) });

impl Budget {
    /// The result of `check`, unless it ran out and so skipped references.
    fn spend_on<T>(value: &Value, check: impl FnOnce() -> T) -> Option<T> {
        let references = value.bytes().saturating_mul(REFERENCES_PER_BYTE).saturating_add(BASE_REFERENCES);
        BUDGET.set(Self { references, stack_start: stack_position() });
        let result = check();
        (BUDGET.get().references > 0).then_some(result)
    }
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

struct Gate;

impl<'i> Keyword<'i> for Gate {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) { Ok(()) } else { Err(ValidationError::custom("too many references")) }
    }

    fn is_valid(&self, _: &'i Json) -> bool {
        let budget = BUDGET.get();
        let too_deep = budget.stack_start.abs_diff(stack_position()) > STACK_BYTES;
        let references = if too_deep { 0 } else { budget.references.saturating_sub(1) };
        BUDGET.set(Budget { references, ..budget });
        references > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(schema: &Json) -> Result<Schema, String> {
        Schema::compile(&Value::from_serde(schema).unwrap())
    }

    fn check(schema: &Json, value: Json) -> String {
        let value = serde_json::from_value(value).unwrap();
        let outcome = compile(schema).unwrap().validate("the input", &value);
        outcome.map_or_else(|problem| problem.detail().into(), |()| "fits".into())
    }

    #[test]
    fn names_each_field_that_does_not_fit() {
        let schema = json!({
            "required": ["id"],
            "properties": {"items": {"items": {"$ref": "#/$defs/count"}}, "mail": {"format": "email"}},
            "$defs": {"count": {"type": "integer"}},
        });
        assert_eq!(check(&schema, json!({"id": 1, "items": [u64::MAX], "mail": "no address"})), "fits");
        assert_eq!(
            check(&schema, json!({"items": [1, "two"]})),
            r#"the input does not fit its schema: "id" is a required property; at `/items/1`: "two" is not of type "integer""#
        );
        assert!(check(&schema, json!({"id": 1, "items": vec![true; 8]})).ends_with("; and 3 more"));
    }

    #[test]
    fn does_not_quote_a_large_value() {
        assert_eq!(
            check(&json!({"items": {"type": "integer"}}), json!(["x".repeat(100_000)])),
            r#"the input does not fit its schema: at `/0`: the value is not of type "integer""#
        );
    }

    #[test]
    fn refuses_what_is_no_self_contained_schema() {
        for schema in [
            json!({"$ref": "https://schemas.invalid/order.json"}),
            json!({"$ref": "order.json"}),
            json!({"$ref": "#/$defs/missing"}),
            json!({"type": "text"}),
            json!({"pattern": "^(?=a)(a+)+\\1$"}),
            json!(7),
        ] {
            assert!(compile(&schema).unwrap_err().starts_with("invalid schema: "), "{schema}");
        }
    }

    #[test]
    fn references_keep_their_meaning_in_every_draft() {
        for (draft, siblings_count) in [
            ("http://json-schema.org/draft-04/schema#", false),
            ("http://json-schema.org/draft-07/schema#", false),
            ("https://json-schema.org/draft/2020-12/schema", true),
        ] {
            let definitions = json!({"count": {"type": "integer"}});
            let schema =
                json!({"$schema": draft, "$ref": "#/definitions/count", "maximum": 1, "definitions": definitions});
            assert_eq!(check(&schema, json!(1)), "fits");
            assert_ne!(check(&schema, json!("one")), "fits");
            assert_eq!(check(&schema, json!(2)) != "fits", siblings_count, "{draft}");
        }
        let closed =
            json!({"$ref": "#/$defs/a", "unevaluatedProperties": false, "$defs": {"a": {"properties": {"a": {}}}}});
        assert_eq!(check(&closed, json!({"a": 1})), "fits");
        assert_ne!(check(&closed, json!({"b": 1})), "fits");
        assert_eq!(check(&json!({"const": {"$ref": "#"}}), json!({"$ref": "#"})), "fits");
    }

    #[test]
    fn a_recursive_schema_checks_the_deepest_value() {
        let tree = json!({"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#"}}]});
        let nested = |leaf| (0..crate::limits::VALUE_DEPTH).fold(leaf, |inner, _| json!([inner]));
        assert_eq!(check(&tree, nested(json!(1))), "fits");
        assert!(check(&tree, nested(json!("one"))).starts_with("the input does not fit"));
    }

    #[test]
    fn references_and_patterns_cannot_hang_or_overflow() {
        let chain = |length: usize, link: fn(Json) -> Json| {
            let links = (0..length).map(|n| (format!("d{n}"), link(json!({"$ref": format!("#/$defs/d{}", n + 1)}))));
            let definitions: Map<_, _> = links.chain([(format!("d{length}"), json!({"type": "string"}))]).collect();
            json!({"$ref": "#/$defs/d0", "$defs": definitions})
        };
        for schema in [chain(60, |next| json!({"anyOf": [next, next]})), chain(10_000, |next| json!({"allOf": [next]}))]
        {
            assert_ne!(check(&schema, json!(1)), "fits");
        }
        assert_ne!(check(&json!({"allOf": [{"$ref": "#"}], "type": "string"}), json!(1)), "fits");
        assert_ne!(check(&json!({"pattern": "^(a+)+$"}), json!("a".repeat(5000) + "b")), "fits");
    }
}
