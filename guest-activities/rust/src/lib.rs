//! The Rust sample. The samples in the other languages have the same functions.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use windlass_guest::sql::{Database, params};
use windlass_guest::{Failure, http};

windlass_guest::export!(stamp, random, fail, fetch, note);

fn stamp(mut document: Map<String, Value>) -> Result<Map<String, Value>, Failure> {
    let seen = document.entry("seen").or_insert(json!([])).as_array_mut();
    seen.ok_or_else(|| Failure::validation("input field `seen`: expected an array"))?.push("rust".into());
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
