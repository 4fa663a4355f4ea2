//! The Rust sample. The samples in the other languages have the same functions.

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use windlass_guest::sql::{Database, params};
use windlass_guest::{Failure, http};

windlass_guest::export!(stamp, random, fail, fetch, note);

/// Its members stay JSON text, so a number that `f64` would round keeps its digits.
type Document = IndexMap<String, Box<RawValue>>;

fn stamp(mut document: Document) -> Result<Document, Failure> {
    let mut seen: Vec<Box<RawValue>> = serde_json::from_str(document.get("seen").map_or("[]", |seen| seen.get()))
        .map_err(|_| Failure::validation("input field `seen`: expected an array"))?;
    seen.push(to_raw_value("rust")?);
    document.insert("seen".into(), to_raw_value(&seen)?);
    Ok(document)
}

fn random(_: IgnoredAny) -> Result<u64, Failure> {
    Ok(wasip2::random::random::get_random_u64())
}

fn fail(_: IgnoredAny) -> Result<u32, Failure> {
    Ok("seven".parse()?)
}

#[derive(Deserialize)]
struct Fetch {
    url: String,
}

#[derive(Serialize)]
struct Page {
    status: u16,
    body: String,
}

fn fetch(input: Fetch) -> Result<Page, Failure> {
    let response = http::get(&input.url).send()?;
    Ok(Page { status: response.status, body: response.text() })
}

#[derive(Deserialize)]
struct Note {
    database: String,
    text: String,
}

#[derive(Deserialize, Serialize)]
struct Count {
    count: u64,
}

fn note(input: Note) -> Result<Count, Failure> {
    let database = Database::new(&input.database);
    database.execute("CREATE TABLE IF NOT EXISTS notes (text text)", params![])?;
    database.execute("INSERT INTO notes (text) VALUES ($1)", params![input.text])?;
    Ok(database.query_one("SELECT count(*) AS count FROM notes", params![])?)
}
