//! A component that uses the Rust SDK, for the system tests. The other languages' probes have the same functions.

mod platform;
mod script;
mod workflows;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use windlass_guest::{Failure, Want, http};

use crate::platform::{download, host, progress, relay, upload};
use crate::script::script;
use crate::workflows::{chance, long};

windlass_guest::export!(
    echo, text, json, repeat, submit, attach, mirror, host, progress, download, upload, relay;
    wants = [Want::origin("https://probe.example").reason("to probe")]
);
windlass_guest::workflows!(script, chance, long);

#[derive(Deserialize)]
struct Input {
    url: String,
    method: Option<String>,
    #[serde(default)]
    body: String,
    #[serde(default)]
    times: usize,
    #[serde(default, rename = "type")]
    content_type: String,
    #[serde(default)]
    fields: Value,
}

impl Input {
    fn send(&self) -> Result<http::Response, Failure> {
        http::request(self.method.as_deref().unwrap_or("GET"), &self.url).body(&*self.body).send()?.error_for_status()
    }
}

fn echo(document: Box<RawValue>) -> Result<Box<RawValue>, Failure> {
    Ok(document)
}

fn mirror(input: Value) -> Result<Value, Failure> {
    Ok(input)
}

fn text(input: Input) -> Result<String, Failure> {
    Ok(input.send()?.text())
}

fn json(input: Input) -> Result<Value, Failure> {
    input.send()?.json()
}

fn repeat(input: Input) -> Result<usize, Failure> {
    Ok((0..input.times).filter_map(|_| input.send().ok().map(|response| response.text())).count())
}

fn submit(input: Input) -> Result<u16, Failure> {
    Ok(http::post(&input.url).json(&input.fields)?.header("Content-Type", input.content_type).send()?.status)
}

fn attach(input: Input) -> Result<u16, Failure> {
    let request = http::post(&input.url).form(&serde_json::json!({"note": "grüß"}))?;
    Ok(request.file("scan", "a\"b.bin", "image/png", *b"\0\xFF\r\n").send()?.status)
}
