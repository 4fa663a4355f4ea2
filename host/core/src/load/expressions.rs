//! Expressions, the variables that they see, and the values that hold them: templates, durations and schemas.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Loader;
use super::node::Node;
use super::report::quoted;
use super::yaml::QUOTE_EXPRESSION;
use crate::definition::{Delay, Schema, Shaping, Template};
use crate::expression::{CompileError, Expression};
use crate::{Value, duration};

pub(super) const STANDARD_VARIABLES: [&str; 5] = ["context", "input", "task", "workflow", "runtime"];

/// The jq inside a string that is wholly `${ }`.
pub(crate) fn embedded(text: &str) -> Option<&str> {
    text.trim().strip_prefix("${")?.strip_suffix('}')
}

pub(super) fn is_expression(node: &Node) -> bool {
    node.as_str().and_then(embedded).is_some()
}

pub(super) fn is_identifier_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// An object that is a literal if all its members are.
pub(super) fn object_template(members: Vec<(Arc<str>, Template)>) -> Template {
    let literals: Option<Vec<_>> = members.iter().map(|(key, member)| Some((key.clone(), literal(member)?))).collect();
    literals.map_or(Template::Object(members), |members| Template::Literal(Value::object(members)))
}

fn literal(template: &Template) -> Option<Value> {
    if let Template::Literal(value) = template { Some(value.clone()) } else { None }
}

impl Loader {
    /// Runs `load` with more variables in scope.
    pub(super) fn with_variables<T>(&mut self, names: &[&str], load: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.variables.len();
        self.variables.extend(names.iter().map(|name| Arc::from(*name)));
        let result = load(self);
        self.variables.truncate(outer);
        result
    }

    /// Runs `load` with no variables in scope.
    pub(super) fn without_variables<T>(&mut self, load: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.variables);
        let result = load(self);
        self.variables = outer;
        result
    }

    /// The name that `key` gives to a variable.
    pub(super) fn variable_name(&mut self, object: &Node, key: &str, default: &str) -> Arc<str> {
        let Some(node) = object.get(key) else { return default.into() };
        let name = self.text(node, &format!("{key}: {default}")).unwrap_or(default);
        if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(is_identifier_character) {
            let help = format!("use ASCII letters, digits and `_`, without `$`, as in `{key}: {default}`");
            self.report.add(node.position, format!("{} cannot name a variable", quoted(name)), help);
        } else if STANDARD_VARIABLES.contains(&name) || ["output", "secrets"].contains(&name) {
            self.report.add(node.position, format!("`${name}` is a built-in variable"), "choose another name");
        }
        name.trim_start_matches('$').into()
    }

    /// The names of a loop's item and index.
    pub(super) fn loop_variables(&mut self, object: &Node, item_key: &str) -> (Arc<str>, Arc<str>) {
        let (item, index) = (self.variable_name(object, item_key, "item"), self.variable_name(object, "at", "index"));
        if item == index {
            let message = format!("the item and its index are both called {}", quoted(&item));
            self.refuse_key(object, message, format!("give `{item_key}` and `at` different names"));
        }
        (item, index)
    }

    /// A place where only an expression can stand, so that `${ }` is optional.
    pub(super) fn expression(&mut self, node: &Node) -> Option<Expression> {
        let text = match &node.value {
            Value::String(text) => text,
            Value::Bool(flag) => return self.compile(node, &flag.to_string(), 0),
            _ => return self.mistyped(node, "an expression", &format!("{}: '${{ .name }}'", node.key)),
        };
        match embedded(text) {
            Some(source) => self.compile(node, source, text.len() - text.trim_start().len() + "${".len()),
            None if text.trim_start().starts_with("${") => self.unclosed(node),
            None => self.compile(node, text, 0),
        }
    }

    pub(super) fn expression_at(&mut self, object: &Node, key: &str) -> Option<Expression> {
        self.expression(object.get(key)?)
    }

    /// Compiles `source`, which starts at byte `offset` of the string in `node`.
    pub(super) fn compile(&mut self, node: &Node, source: &str, offset: usize) -> Option<Expression> {
        let (source, offset) = (source.trim(), offset + source.len() - source.trim_start().len());
        if source.is_empty() {
            return self.refuse(node, "the expression is empty", "write jq, such as `${ .name }`");
        }
        let in_scope = |known: &&Expression| known.variables().iter().all(|name| self.variables.contains(name));
        let expression = match self.compiled.get(source).filter(in_scope) {
            Some(known) => known.clone(),
            None => match Expression::compile(source, &self.variables.iter().map(|name| &**name).collect::<Vec<_>>()) {
                Ok(expression) => self.compiled.entry(source.into()).insert_entry(expression).get().clone(),
                Err(error) => {
                    let help = self.compile_help(source, &error);
                    self.report.add(node.position_of(offset + error.offset), error.message, help);
                    return None;
                }
            },
        };
        if expression.variables().iter().any(|name| &**name == "secrets") {
            self.check_secrets_in(node, source);
        }
        Some(expression)
    }

    fn compile_help(&self, source: &str, error: &CompileError) -> String {
        let names = |variable: &str| error.message.contains(&format!("`{variable}`"));
        if names("$secrets") {
            "`$secrets` may stand only in the `headers` and `authentication` of an HTTP call".into()
        } else if source
            .split("$secrets.")
            .skip(1)
            .any(|name| name.trim_start_matches(is_identifier_character).starts_with('-'))
        {
            r#"jq reads `-` as a minus; write `$secrets["api-key"]`"#.into()
        } else if self.variables.is_empty() && error.message.contains("`$") {
            "this expression sees only the event, and no variables".into()
        } else if names("$output") {
            "`$output` exists only in `export.as`; in `output.as` the output is `.`".into()
        } else if source.contains("${") {
            r#"to join values and text, write one jq string: `${ "\(.first) \(.last)" }`"#.into()
        } else {
            error.help.clone().unwrap_or_else(|| "expressions are jq; text in them needs double quotes".into())
        }
    }

    fn unclosed<T>(&mut self, node: &Node) -> Option<T> {
        self.refuse(node, "the expression does not end with `}`", QUOTE_EXPRESSION)
    }

    /// Data in which each string that is wholly `${ }` is an expression.
    pub(super) fn template(&mut self, node: &Node) -> Template {
        let compiled = match &node.value {
            Value::String(text) if embedded(text).is_some() => self.expression(node).map(Template::Expression),
            Value::String(text) if text.starts_with("${") && !text.contains('}') => self.unclosed(node),
            Value::String(text) => {
                self.check_holds_no_expression(node, text);
                None
            }
            Value::Array(_) => {
                let items: Vec<_> = node.children().iter().map(|item| self.template(item)).collect();
                items.iter().any(|item| literal(item).is_none()).then_some(Template::Array(items))
            }
            Value::Object(_) => {
                let members = self.member_templates(node);
                members.iter().any(|(_, member)| literal(member).is_none()).then_some(Template::Object(members))
            }
            _ => None,
        };
        compiled.unwrap_or_else(|| Template::Literal(node.value.clone()))
    }

    pub(super) fn member_templates(&mut self, object: &Node) -> Vec<(Arc<str>, Template)> {
        for member in object.members().iter().filter(|member| member.key.starts_with("${")) {
            self.refuse_key(member, "a key cannot be an expression", QUOTE_EXPRESSION);
        }
        object.members().iter().map(|member| (member.key.clone(), self.template(member))).collect()
    }

    /// An object, or one `${ }`.
    pub(super) fn arguments(&mut self, node: &Node) -> Option<Template> {
        if node.is_object() || is_expression(node) {
            return Some(self.template(node));
        }
        self.mistyped(node, "an object or one `${ }`", &format!("{}: {{name: '${{ .name }}'}}", node.key))
    }

    /// An object, or an expression with or without `${ }`.
    pub(super) fn transform(&mut self, node: &Node) -> Option<Template> {
        match node.value {
            Value::Object(_) => Some(self.template(node)),
            Value::String(_) => self.expression(node).map(Template::Expression),
            _ => self.mistyped(node, "an object or an expression", &format!("{}: {{name: '${{ .name }}'}}", node.key)),
        }
    }

    /// A whole number in `range`, or an expression.
    pub(super) fn count(&mut self, node: &Node, range: RangeInclusive<usize>) -> Option<Template> {
        if node.as_str().is_some() {
            return self.expression(node).map(Template::Expression);
        }
        if let Some(count) = node.value.as_integer().and_then(|n| n.try_into().ok()).filter(|n| range.contains(n)) {
            return Some(Template::Literal(count.into()));
        }
        let message = format!("{} must be a whole number from {} to {}", node.label(), range.start(), range.end());
        self.refuse(node, message, format!("write `{}: 3`", node.key))
    }

    pub(super) fn delay(&mut self, node: &Node) -> Option<Delay> {
        let faults = self.report.count();
        let (checked, delay) = match self.template(node) {
            _ if self.report.count() > faults => return None,
            Template::Expression(expression) => return Some(Delay::Computed(Template::Expression(expression))),
            Template::Object(members) => {
                let zero_if_computed =
                    |member: &Node| if is_expression(member) { 0.into() } else { member.value.clone() };
                let known = node.members().iter().map(|member| (member.key.clone(), zero_if_computed(member)));
                (Value::object(known), Some(Delay::Computed(Template::Object(members))))
            }
            _ => (node.value.clone(), None),
        };
        match duration::from_value(&checked) {
            Ok(length) => Some(delay.unwrap_or(Delay::Fixed(length))),
            Err(cause) => {
                let help = match node.as_str().map(duration::parse) {
                    Some(Ok(meant)) => format!("write `{}: {}`", node.key, duration::to_iso(meant)),
                    _ => format!("write `{0}: PT1M30S`, `{0}: {{minutes: 1, seconds: 30}}` or one `${{ }}`", node.key),
                };
                self.refuse(node, cause, help)
            }
        }
    }

    pub(super) fn delay_at(&mut self, object: &Node, key: &str) -> Option<Delay> {
        self.delay(object.get(key)?)
    }

    /// The `input`, `output` or `export` of `owner`.
    pub(super) fn shaping(&mut self, owner: &Node, key: &str) -> Shaping {
        let transform_key = if key == "input" { "from" } else { "as" };
        let variables: &[&str] = if key == "export" { &["output"] } else { &[] };
        let Some(node) = owner.get(key) else { return Shaping::default() };
        self.object(node, &[transform_key, "schema"], &format!("{key}: {{{transform_key}: '${{ .name }}'}}"));
        Shaping {
            transform: self.with_variables(variables, |loader| loader.transform(node.get(transform_key)?)),
            schema: node.get("schema").and_then(|schema| self.schema(schema)),
        }
    }

    fn schema(&mut self, node: &Node) -> Option<Schema> {
        const FORM: &str = "schema: {document: {type: object}}";
        self.members(node, FORM)?;
        if let Some(resource) = node.get("resource") {
            self.refuse_key(resource, "remote schemas are not supported", "put the schema under `schema.document`");
            return None;
        }
        let document = self.required(node, "document", FORM)?;
        self.object(node, &["format", "document"], FORM);
        if let Some(format) = node.get("format") {
            self.word(format, &["json"]);
        }
        let help = "`document` must be a JSON Schema that refers only to its own parts";
        Schema::compile(&document.value).map_or_else(|cause| self.refuse(document, cause, help), Some)
    }
}
