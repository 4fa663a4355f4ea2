//! Host functions, progress and streams.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_guest::{Failure, http};

#[derive(Deserialize)]
pub struct HostCall {
    name: String,
    #[serde(default)]
    input: Value,
}

#[derive(Deserialize)]
pub struct Values {
    values: Vec<Value>,
}

#[derive(Deserialize)]
pub struct Transfer {
    url: String,
    #[serde(default)]
    bytes: u64,
}

pub fn host(call: HostCall) -> Result<Value, Failure> {
    windlass_guest::host::call(&call.name, &call.input)
}

pub fn progress(input: Values) -> Result<(), Failure> {
    input.values.iter().try_for_each(windlass_guest::progress)
}

pub fn download(transfer: Transfer) -> Result<Value, Failure> {
    let mut reply = http::get(&transfer.url).stream()?.error_for_status()?;
    Ok(json!({"bytes": io::copy(&mut reply, &mut io::sink())?}))
}

pub fn upload(transfer: Transfer) -> Result<Value, Failure> {
    let reply = http::post(&transfer.url).upload(io::repeat(b'x').take(transfer.bytes))?;
    Ok(json!({"status": reply.status()}))
}

pub fn relay(transfer: Transfer) -> Result<usize, Failure> {
    let mut count = 0;
    for line in http::get(&transfer.url).stream()?.error_for_status()?.lines() {
        windlass_guest::progress(&line?)?;
        count += 1;
    }
    Ok(count)
}
