//! `raise`, `try`, `catch` and retry policies.

use std::sync::Arc;
use std::time::Duration;

use super::Loader;
use super::expressions::is_expression;
use super::node::Node;
use super::task_list::{Place, pointer};
use crate::Value;
use crate::definition::{Backoff, Catch, Delay, RetryPolicy, TaskKind, Template, Try};

const ERROR_KEYS: [&str; 5] = ["type", "status", "instance", "title", "detail"];
const ERROR_FORM: &str = "error: {type: 'https://example.com/errors/sold-out', status: 409}";
const RETRY_FORM: &str = "retry: {delay: PT1S, limit: {attempt: {count: 3}}}";
const MOST_RETRIES: usize = u32::MAX as usize;

impl Loader {
    pub(super) fn raise(&mut self, node: &Node) -> Option<Template> {
        self.object(node, &["error"], &format!("raise: {{{ERROR_FORM}}}"))?;
        let error = self.required(node, "error", ERROR_FORM)?;
        if is_expression(error) {
            return self.expression(error).map(Template::Expression);
        }
        let error = self.inline_or_reused(error, "errors")?;
        self.inline_error(&error)
    }

    pub(super) fn inline_error(&mut self, node: &Node) -> Option<Template> {
        self.object(node, &ERROR_KEYS, ERROR_FORM)?;
        self.required(node, "type", ERROR_FORM);
        self.required(node, "status", ERROR_FORM);
        for member in node.members().iter().filter(|member| !is_expression(member)) {
            self.error_member(member);
        }
        Some(self.template(node))
    }

    fn error_member(&mut self, member: &Node) {
        if &*member.key == "status" {
            if member.value.as_integer().is_none_or(|status| u16::try_from(status).is_err()) {
                self.report.add(member.position, "`status` must be a whole number up to 65535", "write `status: 409`");
            }
        } else if ERROR_KEYS.contains(&&*member.key) {
            self.text(member, &format!("{}: 'some text'", member.key));
        }
    }

    pub(super) fn try_catch(&mut self, task: &Node, list: &Node, path: &str, place: Place<'_>) -> Option<TaskKind> {
        let (body, catch) = if task.has_in_order("catch", "try") {
            let catch = self.catch(task, path, place);
            (self.sequence(list, path), catch)
        } else {
            (self.sequence(list, path), self.catch(task, path, place))
        };
        Some(TaskKind::Try(Box::new(Try { body, catch: catch? })))
    }

    fn catch(&mut self, task: &Node, path: &str, place: Place<'_>) -> Option<Catch> {
        const FORM: &str = "catch: {do: [{recover: {set: {failed: true}}}]}";
        let node = self.required(task, "catch", FORM)?;
        self.object(node, &["errors", "as", "when", "exceptWhen", "retry", "do", "then"], FORM)?;
        let variable = self.variable_name(node, "as", "error");
        let count = task.get("metadata").and_then(|metadata| metadata.get("retryCount"));
        self.with_variables(&[&variable], |loader| {
            Some(Catch {
                filter: node.get("errors").and_then(|errors| loader.error_filter(errors)).unwrap_or_default(),
                variable: variable.clone(),
                when: loader.expression_at(node, "when"),
                except_when: loader.expression_at(node, "exceptWhen"),
                retry: node.get("retry").and_then(|retry| loader.retry(retry, count)),
                handler: node.get("do").map(|list| loader.sequence(list, &pointer(path, "catch"))),
                then: loader.flow(node, place),
            })
        })
    }

    fn error_filter(&mut self, errors: &Node) -> Option<Vec<(Arc<str>, Value)>> {
        const FORM: &str = "errors: {with: {status: 503}}";
        let with = self.object(errors, &["with"], FORM)?.get("with")?;
        self.object(with, &[&ERROR_KEYS[..], &["kind", "permanent"]].concat(), FORM)?;
        self.flag(with, "permanent");
        for member in with.members() {
            if is_expression(member) {
                let help = "test the error with `when`, as in `when: '.status >= 500'`";
                self.report.add(member.position, "an error filter takes no expressions", help);
            } else {
                self.error_member(member);
            }
        }
        Some(with.members().iter().map(|member| (member.key.clone(), member.value.clone())).collect())
    }

    fn retry(&mut self, node: &Node, count: Option<&Node>) -> Option<RetryPolicy> {
        let resolved = self.inline_or_reused(node, "retries")?;
        let mut policy = self.inline_retry(&resolved)?;
        if let Some(count) = count {
            // A shared policy's count still serves its other users.
            if policy.count.is_some() && node.is_object() {
                self.refuse_key(count, "`retryCount` and `limit.attempt.count` are both given", "keep one of them");
            }
            policy.count = self.count(count, 0..=MOST_RETRIES);
        }
        Some(policy)
    }

    pub(super) fn inline_retry(&mut self, node: &Node) -> Option<RetryPolicy> {
        self.object(node, &["when", "exceptWhen", "delay", "backoff", "limit", "jitter"], RETRY_FORM)?;
        let limit = node.get("limit").and_then(|limit| self.object(limit, &["attempt", "duration"], RETRY_FORM));
        let attempt = limit.and_then(|limit| self.object(limit.get("attempt")?, &["count", "duration"], RETRY_FORM));
        Some(RetryPolicy {
            when: self.expression_at(node, "when"),
            except_when: self.expression_at(node, "exceptWhen"),
            delay: self.delay_at(node, "delay").unwrap_or(Delay::Fixed(Duration::from_secs(1))),
            backoff: node.get("backoff").and_then(|backoff| self.backoff(backoff)).unwrap_or(Backoff::Constant),
            count: attempt.and_then(|attempt| self.count(attempt.get("count")?, 0..=MOST_RETRIES)),
            attempt_duration: attempt.and_then(|attempt| self.delay_at(attempt, "duration")),
            total_duration: limit.and_then(|limit| self.delay_at(limit, "duration")),
            jitter: node.get("jitter").and_then(|jitter| self.jitter(jitter)),
        })
    }

    fn backoff(&mut self, node: &Node) -> Option<Backoff> {
        const KINDS: [&str; 3] = ["constant", "exponential", "linear"];
        const FORM: &str = "backoff: {exponential: {}}";
        self.object(node, &KINDS, FORM)?;
        let kind = self.one_of(node, &KINDS, FORM)?;
        let form = format!("{}: {{}}", kind.key);
        if &*kind.key != "exponential" {
            self.object(kind, &[], &form)?;
            return Some(if &*kind.key == "linear" { Backoff::Linear } else { Backoff::Constant });
        }
        self.object(kind, &["factor", "max"], &form)?;
        let factor = kind.get("factor").and_then(|factor| {
            let valid = factor.value.as_f64().filter(|factor| *factor >= 1.0);
            valid.or_else(|| self.refuse(factor, "`factor` must be a number of at least 1", "write `factor: 2`"))
        });
        Some(Backoff::Exponential { factor: factor.unwrap_or(2.0), max: self.delay_at(kind, "max") })
    }

    fn jitter(&mut self, node: &Node) -> Option<(Delay, Delay)> {
        const FORM: &str = "jitter: {from: PT0S, to: PT1S}";
        self.object(node, &["from", "to"], FORM)?;
        match ["from", "to"].map(|key| self.required(node, key, FORM).and_then(|bound| self.delay(bound))) {
            [Some(Delay::Fixed(from)), Some(Delay::Fixed(to))] if from > to => {
                self.refuse(node, "`jitter.from` is longer than `jitter.to`", "swap them")
            }
            [from, to] => from.zip(to),
        }
    }
}
