//! Calls that reach for something the host may or may not have granted.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use windlass_guest::{Failure, config, context, http, log};

pub fn context(_: IgnoredAny) -> Result<Value, Failure> {
    let call = context::current();
    Ok(json!({
        "tenant": call.tenant,
        "workflow": call.workflow,
        "instance": call.instance,
        "task": call.task,
        "attempt": call.attempt,
        "idempotencyKey": call.idempotency_key,
    }))
}

#[derive(Deserialize)]
pub struct Log {
    message: String,
}

pub fn log(Log { message }: Log) -> Result<(), Failure> {
    log::info(&message);
    println!("stdout: {message}");
    eprintln!("stderr: {message}");
    Ok(())
}

#[derive(Deserialize)]
pub struct File {
    path: String,
    #[serde(default)]
    text: String,
}

pub fn read_file(file: File) -> Result<String, Failure> {
    Ok(std::fs::read_to_string(file.path)?)
}

pub fn write_file(file: File) -> Result<(), Failure> {
    Ok(std::fs::write(file.path, file.text)?)
}

pub fn env(_: IgnoredAny) -> Result<Value, Failure> {
    let variables: BTreeMap<_, _> = std::env::vars().collect();
    Ok(json!({ "variables": variables, "arguments": std::env::args().collect::<Vec<_>>() }))
}

#[derive(Deserialize)]
pub struct Connect {
    address: String,
}

pub fn connect(input: Connect) -> Result<(), Failure> {
    std::net::TcpStream::connect(input.address)?;
    Ok(())
}

#[derive(Deserialize)]
pub struct Setting {
    key: String,
}

pub fn config(setting: Setting) -> Result<Option<String>, Failure> {
    Ok(config::get(&setting.key))
}

#[derive(Deserialize)]
pub struct Secret {
    name: String,
}

pub fn secret(secret: Secret) -> Result<String, Failure> {
    config::secret(&secret.name)
}

#[derive(Deserialize)]
pub struct Request {
    method: Option<String>,
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: String,
}

pub fn http(input: Request) -> Result<Value, Failure> {
    let request = http::request(input.method.as_deref().unwrap_or("GET"), &input.url).body(input.body);
    let response = input.headers.iter().fold(request, |request, (name, value)| request.header(name, value)).send()?;
    let headers: BTreeMap<_, _> = response.headers.iter().cloned().collect();
    Ok(json!({ "status": response.status, "headers": headers, "body": response.text() }))
}
