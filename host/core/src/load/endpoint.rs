//! Splits the URL of an HTTP call into text and data.

use super::expressions::embedded;
use super::node::Node;
use super::report::quoted;
use super::{Loader, Target};
use crate::definition::{Endpoint, UriPart, encodes_itself, path_start};

const URL_HELP: &str = "write a whole URL, such as `https://example.com/pets/{id}`";

/// A part of a jq string literal.
enum Piece<'a> {
    Text(String),
    Interpolation(&'a str),
}

impl Loader {
    /// The endpoint, and its origin if nothing computed can change that.
    pub(super) fn endpoint(&mut self, node: &Node) -> Option<(Endpoint, Option<String>)> {
        let text = self.text(node, "endpoint: 'https://example.com/pets/{id}'")?;
        let parts = match embedded(text) {
            None => self.uri_template(node, text.trim())?,
            Some(source) => {
                let whole = self.expression(node)?;
                match string_pieces(source.trim()) {
                    Some(pieces) => self.interpolated(node, pieces)?,
                    None => vec![UriPart::Verbatim(whole)],
                }
            }
        };
        if parts.iter().any(|part| matches!(part, UriPart::Text(text) if text.contains(char::is_control))) {
            return self.refuse(node, "the URL holds a line break or other control character", "write it on one line");
        }
        let origin = match &parts[..] {
            [UriPart::Text(url)] => Some(self.written_origin(node, url)?),
            [UriPart::Text(start), ..] if path_start(start).is_some() => Some(self.written_origin(node, start)?),
            _ => None,
        };
        Some((Endpoint(parts), origin))
    }

    /// The origin of a URL that is written out at least as far as its path.
    pub(super) fn written_origin(&mut self, node: &Node, url: &str) -> Option<String> {
        self.check_scheme(node, url)?;
        // Only this much is parsed, so that what follows cannot stand in for a missing host.
        match url::Url::parse(&url[..path_start(url).unwrap_or(url.len())]) {
            Ok(parsed) => {
                let origin = parsed.origin().ascii_serialization();
                self.refer(node.position, Target::Origin(origin.clone()));
                Some(origin)
            }
            Err(cause) => self.refuse(node, format!("{} is not a URL: {cause}", quoted(url)), URL_HELP),
        }
    }

    fn check_scheme(&mut self, node: &Node, url: &str) -> Option<()> {
        match url.split_once("://") {
            Some((scheme, _)) if ["http", "https"].contains(&&*scheme.to_ascii_lowercase()) => Some(()),
            _ => self.refuse(node, format!("{} does not start with `https://` or `http://`", quoted(url)), URL_HELP),
        }
    }

    fn uri_template(&mut self, node: &Node, mut rest: &str) -> Option<Vec<UriPart>> {
        const HELP: &str =
            r#"`{name}` takes a member of the input; for more, write `${ "https://example.com/\(.pet.id)" }`"#;
        if rest.contains("${") {
            return self.refuse(node, "`${ }` must be the whole endpoint", HELP);
        }
        self.check_scheme(node, rest)?;
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let mut parts = Vec::new();
        while let Some(brace) = rest.find(['{', '}']) {
            let (text, braced) = rest.split_at(brace);
            let variable = braced.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let Some((name, after)) = variable.filter(|(name, _)| is_name(name)) else {
                return self.refuse(node, format!("{} does not start with a `{{name}}`", quoted(braced)), HELP);
            };
            parts.extend([UriPart::Text(text.into()), UriPart::Variable(name.into())]);
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| UriPart::Text(rest.into())));
        Some(parts)
    }

    fn interpolated(&mut self, node: &Node, pieces: Vec<Piece<'_>>) -> Option<Vec<UriPart>> {
        // The URL so far, with a letter for each computed part.
        let mut outline = String::new();
        let mut in_path = false;
        let mut parts = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    outline.push_str(&text);
                    in_path = in_path || text.contains(['/', '\\', '?', '#']) && path_start(&outline).is_some();
                    parts.push(UriPart::Text(text));
                }
                Piece::Interpolation(source) => {
                    outline.push('x');
                    let expression = self.compile(node, source, 0)?;
                    let is_data = in_path && !encodes_itself(&expression);
                    parts.push(if is_data { UriPart::Data(expression) } else { UriPart::Verbatim(expression) });
                }
            }
        }
        Some(parts)
    }
}

/// The pieces of `source`, if it is exactly one jq string literal that is not empty.
fn string_pieces(source: &str) -> Option<Vec<Piece<'_>>> {
    let mut rest = source.strip_prefix('"')?;
    let mut pieces = Vec::new();
    loop {
        let (raw, after) = rest.split_at(text_end(rest)?);
        if !raw.is_empty() {
            // jq allows raw control characters, which JSON does not. They are kept for the caller to refuse.
            pieces.push(Piece::Text(serde_json::from_str(&format!("\"{raw}\"")).unwrap_or_else(|_| raw.into())));
        }
        let Some(code) = after.strip_prefix("\\(") else {
            return (after == "\"" && !pieces.is_empty()).then_some(pieces);
        };
        let end = code_end(code)?;
        pieces.push(Piece::Interpolation(&code[..end]));
        rest = &code[end + 1..];
    }
}

/// Where the text inside a jq string meets its closing quote or a `\(`.
fn text_end(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    loop {
        match bytes.next()? {
            (at, b'"') => return Some(at),
            (at, b'\\') if bytes.next()?.1 == b'(' => return Some(at),
            _ => {}
        }
    }
}

/// Where the `)` is that ends an interpolation.
fn code_end(code: &str) -> Option<usize> {
    // For each open parenthesis, whether a string goes on after it.
    let mut open = Vec::new();
    let mut at = 0;
    loop {
        at += code[at..].find(['(', ')', '"', '#'])?;
        let in_string = match code.as_bytes()[at] {
            b'(' => {
                open.push(false);
                false
            }
            b')' if open.is_empty() => return Some(at),
            b')' => open.pop()?,
            b'#' => {
                at += code[at..].find('\n')?;
                false
            }
            _ => true,
        };
        at += 1;
        if in_string {
            at += text_end(&code[at..])?;
            if code[at..].starts_with('\\') {
                open.push(true);
                at += 1;
            }
            at += 1;
        }
    }
}
