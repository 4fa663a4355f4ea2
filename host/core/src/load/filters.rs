//! Event filters, and the ways of writing one that could never match.

use std::sync::{Arc, LazyLock};

use regex::{Regex, RegexBuilder};

use super::Loader;
use super::node::Node;
use super::report::quoted;
use crate::Value;
use crate::definition::{AttributeTest, Correlation, EventFilter, Spelling, Template};
use crate::event::lifecycle;
use crate::expression::Expression;

pub(super) const FILTER_FORM: &str = "with: {type: com.example.paid}";
const REGEX_BYTES: usize = 1 << 20;

fn known(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is written here")
}

/// What plain text hardly ever has: an anchor, an escape, a repeated `.` or class, or a group of alternatives.
static REGEX_SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| known(r"^\^|\$$|\\[.dws]|\.[*+]|[\])][*+?]|\]\{\d|\[[^\]]+-[^\]]+\]|\([^)]*\|[^)]*\)|\(\?"));
/// A `*` that a shell would read as any text.
static WILDCARD: LazyLock<Regex> = LazyLock::new(|| known(r"^\*|[^.\])*]\*|\.\*\*"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| known(r"\\."));
/// A member of `.`, before any pipe, bracket or string could have changed what `.` is.
static MEMBER_OF_INPUT: LazyLock<Regex> =
    LazyLock::new(|| known(r#"^(?:(?:[^|"(]|\(\.\s)*?[\s=+]|(?:\w+\()?(?:"[^"\\]*\\\()?)(\.[A-Za-z_][\w.]*)"#));
static COMPARED_TO_TYPED: LazyLock<Regex> = LazyLock::new(|| {
    known(
        r"^\.$|^\.\s*\|\s*not$|(^|[\s(])\.\s*([<>]=?\s*[-\d$]|[=!]=\s*(-?\d|true|false))|\d\s*([<>]=?|[=!]=)\s*\.($|[\s)])",
    )
});
static COMPARED_TO_TEXT: LazyLock<Regex> = LazyLock::new(|| known(r#"^\.\s*[=!]=\s*""#));

fn is_regex(attribute: &str, text: &str) -> bool {
    // A subject such as `auth0|17` is plain text, but no type is like that.
    REGEX_SYNTAX.is_match(text) || attribute == "type" && text.contains(['|', '['])
}

/// With no anchor, it must match the whole attribute.
fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    let build = |pattern: &str| RegexBuilder::new(pattern).size_limit(REGEX_BYTES).build();
    let as_written = build(pattern)?;
    if pattern.starts_with('^') || pattern.ends_with('$') { Ok(as_written) } else { build(&format!("^(?:{pattern})$")) }
}

fn spelling(attribute: &str, expression: &Expression) -> Spelling {
    let source = expression.source().trim();
    let asks_for_equality = source.contains("==") && !source.contains("!=") && !source.contains("not");
    if attribute == "data" {
        Spelling::AsSent
    } else if COMPARED_TO_TYPED.is_match(source) {
        Spelling::Typed
    } else if COMPARED_TO_TEXT.is_match(source) {
        Spelling::Text
    } else if asks_for_equality || source.starts_with("IN(") {
        Spelling::Either
    } else {
        Spelling::AsSent
    }
}

impl Loader {
    pub(super) fn event_filter(&mut self, node: &Node) -> Option<EventFilter> {
        self.object(node, &["with", "correlate"], FILTER_FORM)?;
        let correlate = node.get("correlate").and_then(|all| self.members(all, "correlate: {order: {from: .subject}}"));
        let correlations = correlate.unwrap_or_default().iter().filter_map(|one| self.correlation(one)).collect();
        let with = self.required(node, "with", FILTER_FORM)?;
        self.attributes(with)?;
        if with.members().is_empty() {
            self.refuse_key(with, "`with` names no attribute", "add one, or wait for any event with `any: []`");
        }
        if let Some(event_type) = with.get("type") {
            self.check_lifecycle_type(event_type);
        }
        let templates = self.member_templates(with).into_iter().zip(with.members());
        let attributes =
            templates.map(|((name, template), node)| (name, self.attribute_test(node, template))).collect();
        Some(EventFilter { attributes, correlations })
    }

    fn attribute_test(&mut self, node: &Node, template: Template) -> AttributeTest {
        match (template, node.as_str()) {
            (Template::Expression(expression), _) => {
                self.check_reads_no_member(node, &expression);
                let spelling = spelling(&node.key, &expression);
                AttributeTest::Expression(expression, spelling)
            }
            (template, Some(text)) if &*node.key != "data" => match self.regex(node, text) {
                Some(regex) => AttributeTest::Matches(Arc::from(text), regex),
                None => AttributeTest::Equals(template),
            },
            (template, _) => AttributeTest::Equals(template),
        }
    }

    /// The regular expression that `text` is, if it is one.
    fn regex(&mut self, node: &Node, text: &str) -> Option<Regex> {
        // Most are names, and need none of the patterns compiled.
        if text.chars().all(|letter| letter.is_alphanumeric() || "._-/:".contains(letter)) {
            return None;
        }
        let exactly = quoted(&format!("'${{ . == {} }}'", Value::from(text)));
        if WILDCARD.is_match(&ESCAPE.replace_all(text, ".")) && !text.starts_with('^') {
            let pattern =
                text.split('*').filter(|part| !part.is_empty()).map(regex::escape).collect::<Vec<_>>().join(".*");
            let around = |has_star| if has_star { ".*" } else { "" };
            let pattern = format!("'^{}{pattern}{}$'", around(text.starts_with('*')), around(text.ends_with('*')));
            let help = format!("write the regular expression {}, or {exactly} for this very text", quoted(&pattern));
            self.report.object(node.position, "`*` is no wildcard in a filter", help);
            return None;
        }
        let compiled = is_regex(&node.key, text).then(|| compile(text))?;
        if let Err(error) = &compiled {
            let cause = error.to_string();
            let cause = cause.rsplit("error: ").next().unwrap_or_default();
            let message = format!("{} is not a regular expression: {cause}", quoted(text));
            self.report.object(node.position, message, format!("correct it, or write {exactly} for this very text"));
        }
        compiled.ok()
    }

    fn check_reads_no_member(&mut self, node: &Node, expression: &Expression) {
        let member = MEMBER_OF_INPUT.captures(expression.source().trim()).filter(|_| &*node.key != "data");
        if let Some(member) = member.map(|found| found[1].to_owned()) {
            let message = format!("here `.` is the event's {}, which has no {}", node.label(), quoted(&member));
            let help = format!("for the task's input, write {}", quoted(&format!("$input{member}")));
            self.report.object(node.position, message, help);
        }
    }

    fn check_lifecycle_type(&mut self, node: &Node) {
        let Some(text) = node.as_str().filter(|text| lifecycle::is_mentioned_in(text)) else { return };
        let sent = lifecycle::types();
        if sent.iter().any(|sent| sent == text) {
            return;
        }
        let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-".contains(letter));
        if is_plain {
            let changes = sent.iter().map(|sent| sent.trim_start_matches(lifecycle::PREFIX));
            let help = format!("after `{}`, the types are {}", lifecycle::PREFIX, crate::diagnostic::listed(changes));
            self.report.object(node.position, format!("no event of the type {} is ever sent", quoted(text)), help);
        } else {
            let message = "a lifecycle event is sent only to filters that write out its exact type";
            self.report.object(node.position, message, "list each type under `any`");
        }
    }

    fn correlation(&mut self, node: &Node) -> Option<Correlation> {
        const FORM: &str = "order: {from: .data.orderId, expect: '${ .id }'}";
        self.object(node, &["from", "expect"], FORM)?;
        let expect = node.get("expect").map(|expect| self.expectation(expect));
        let from = self.required(node, "from", FORM)?;
        let from = self.without_variables(|loader| loader.expression(from))?;
        Some(Correlation { name: node.key.clone(), from, expect })
    }

    fn expectation(&mut self, node: &Node) -> Template {
        // Taken as text, it would wait for ever without a word.
        if let Some(text) = node.as_str()
            && text.strip_prefix(['.', '$']).is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        {
            let help = format!("write {}", quoted(&format!("expect: '${{ {text} }}'")));
            self.report.add(node.position, "`expect` looks like an expression, but has no `${ }`", help);
        }
        if node.value.is_null() {
            let help = "give a value, or remove `expect` to take that of the first event";
            self.report.object(node.key_position, "`expect` is empty, which no event can match", help);
        }
        self.template(node)
    }
}
