//! Text that holds an expression, which would be sent as it is written.

use super::Loader;
use super::node::Node;
use super::report::quoted;
use crate::Value;
use crate::expression::Expression;

/// Only so many `}` are tried as the end of one expression.
const MOST_ENDS: usize = 8;

/// Splits off the text before the first `${ }` that is plainly jq, its source, and the text after it.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("${").find_map(|(start, opening)| {
        let rest = &text[start + opening.len()..];
        let mut ends = rest.match_indices('}').map(|(end, _)| end).take(MOST_ENDS);
        let end = ends.find(|end| rest[..*end].matches('{').count() == rest[..*end].matches('}').count())?;
        is_plainly_jq(&rest[..end]).then(|| (&text[..start], rest[..end].trim(), &rest[end + 1..]))
    })
}

/// Shells and template engines have `${HOME}` and `${user.name}` too, and those are left alone.
fn is_plainly_jq(inner: &str) -> bool {
    let source = inner.trim();
    let reads_data = source.starts_with(['.', '$']) || source.contains("(.") || source.contains(" $");
    reads_data || inner.starts_with(' ') && Expression::compile(source, &[]).is_ok()
}

fn unquoted(text: &str) -> String {
    let json = Value::from(text).to_json();
    json[1..json.len() - 1].into()
}

impl Loader {
    pub(super) fn check_holds_no_expression(&mut self, node: &Node, text: &str) {
        if split(text).is_none() {
            return;
        }
        let mut interpolated = String::new();
        let mut rest = text;
        while let Some((before, source, after)) = split(rest) {
            interpolated += &format!("{}\\({source})", unquoted(before));
            rest = after;
        }
        let evaluated = quoted(&format!("${{ \"{interpolated}{}\" }}", unquoted(rest)));
        let literal = quoted(&format!("${{ \"{}\" }}", unquoted(text)));
        let help = format!("write {evaluated} to put the value in, or {literal} for this very text");
        self.report.object(node.position, "`${ }` is evaluated only if it is the whole string", help);
    }
}
