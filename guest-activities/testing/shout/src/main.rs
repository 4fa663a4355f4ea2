//! A WASI command, with JSON on standard input and output.

use std::process::ExitCode;

use serde_json::{Value, json};

fn main() -> ExitCode {
    let input: Value = serde_json::from_reader(std::io::stdin()).unwrap_or_default();
    let Some(text) = input["text"].as_str() else {
        eprintln!("the input has no `text`");
        return ExitCode::from(2);
    };
    eprintln!("shouting {text}");
    match text {
        "fail" => return ExitCode::FAILURE,
        "garble" => println!("this is not JSON"),
        _ => println!("{}", json!({"text": text.to_uppercase()})),
    }
    ExitCode::SUCCESS
}
