//! libpq's two ways to write a connection: a URL, and `keyword=value` pairs. No error quotes the text, since any part
//! of a faulty one may belong to a password.

use itertools::Itertools;

use windlass_platform::connection_string::{after_scheme, is_connection_string};

const MALFORMED_URL: &str = "the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE; \
    percent-encode any `@ : / ? #` in the password";
const MALFORMED_PAIRS: &str = "the connection string is not of the form `host=HOST user=USER …`; put a value that \
    is empty or has spaces in single quotes";

type Pairs = Vec<(String, String)>;

/// The keywords and values, in the order in which they are written.
pub(super) fn pairs(text: &str) -> Result<Pairs, &'static str> {
    match after_scheme(text) {
        Some(rest) => url_pairs(rest).ok_or(MALFORMED_URL),
        None => written_pairs(text).ok_or(MALFORMED_PAIRS),
    }
}

fn decoded(text: &str) -> Option<String> {
    percent_encoding::percent_decode_str(text).decode_utf8().ok().map(String::from)
}

fn url_pairs(url: &str) -> Option<Pairs> {
    let (login, rest) = url.split_once('@').filter(|(login, _)| !login.contains('/')).unwrap_or(("", url));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    // The rest of a password that was not encoded would be shown as the host, the database, the user or an option.
    let has_stray_at = |option: &str| option.contains('@') && !is_connection_string(option);
    if address.contains('@') || user.contains('?') || query.split('&').any(has_stray_at) {
        return None;
    }
    let (servers, database) = address.split_once('/').unwrap_or((address, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).collect::<Option<_>>()?;
    let hosts = hosts.join(",");
    let ports = ports.join(",");
    let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];

    let mut pairs = Pairs::new();
    for (keyword, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        pairs.push((keyword.into(), decoded(value)?));
    }
    for option in query.split('&').filter(|option| !option.is_empty()) {
        pairs.push(match option.split_once('=')? {
            // JDBC's spelling, which libpq takes too.
            ("ssl", "true") => ("sslmode".into(), "require".into()),
            (keyword, value) => (decoded(keyword)?, decoded(value)?),
        });
    }
    Some(pairs)
}

fn host_and_port(server: &str) -> Option<(&str, &str)> {
    let (host, port) = match server.strip_prefix('[') {
        Some(bracketed) => match bracketed.split_once(']')? {
            (address, "") => (address, ""),
            (address, rest) => (address, rest.strip_prefix(':')?),
        },
        None => server.split_once(':').unwrap_or((server, "")),
    };
    port.bytes().all(|byte| byte.is_ascii_digit()).then_some((host, port))
}

fn written_pairs(text: &str) -> Option<Pairs> {
    let mut pairs = Pairs::new();
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        let (keyword, after) = rest.split_once('=')?;
        let keyword = keyword.split_ascii_whitespace().exactly_one().ok()?;
        let (value, after) = leading_value(after.trim_ascii_start())?;
        pairs.push((keyword.into(), value));
        rest = after.trim_ascii_start();
    }
    Some(pairs)
}

/// The value with which `text` begins, and what follows it.
fn leading_value(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let is_quoted = quoted.is_some();
    let mut letters = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match letters.next() {
            None if is_quoted => return None,
            None => break,
            Some('\'') if is_quoted => break,
            Some(letter) if letter.is_ascii_whitespace() && !is_quoted => break,
            Some('\\') => value.extend(letters.next()),
            Some(letter) => value.push(letter),
        }
    }
    Some((value, letters.as_str()))
}
