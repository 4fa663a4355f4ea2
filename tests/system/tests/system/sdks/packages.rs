//! The official clients of MCP and OpenAI, in TypeScript.

use serde_json::{Value, json};
use windlass_test_support::{Received, Reply};

use super::{Client, Probe};

const FETCH: Client = Client("fetch");

fn events(data: impl IntoIterator<Item = String>) -> Reply {
    let text: String = data.into_iter().map(|data| format!("data: {data}\n\n")).collect();
    Reply::text(200, text).header("content-type", "text/event-stream")
}

fn mcp_server(request: &Received) -> Reply {
    if request.method != "POST" {
        return Reply::text(405, "");
    }
    let message: Value = serde_json::from_str(&request.body).unwrap();
    let parameters = &message["params"];
    let result = match message["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": parameters["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mock", "version": "1.0.0"},
        }),
        "tools/list" => json!({"tools": [{"name": "shout", "inputSchema": {"type": "object"}}]}),
        "tools/call" => {
            let text = parameters["arguments"]["text"].as_str().unwrap().to_uppercase();
            json!({"content": [{"type": "text", "text": text}]})
        }
        _ => return Reply::text(202, ""),
    };
    events([json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string()])
}

#[test]
fn the_mcp_client_calls_a_tool() {
    let Some(probe) = Probe::new(FETCH, mcp_server) else { return };
    let expected = json!({"tools": ["shout"], "content": [{"type": "text", "text": "AHOY"}]});
    assert_eq!(probe.call("mcp", json!({"path": "/mcp"})), Ok(expected));
}

#[test]
fn the_openai_client_streams_tokens() {
    let Some(probe) = Probe::new(FETCH, |_| {
        let chunks = ["A", "hoy ⚓"].map(|token| json!({"choices": [{"delta": {"content": token}}]}).to_string());
        events(chunks.into_iter().chain(["[DONE]".into()]))
    }) else {
        return;
    };
    let tokens = json!(["A", "hoy ⚓"]);
    assert_eq!(probe.progress_of("openai", json!({})), (tokens.clone(), tokens));
    let request = &probe.mock.received()[0];
    assert_eq!(request.path, "/chat/completions");
    assert_eq!(serde_json::from_str::<Value>(&request.body).unwrap()["stream"], true);
}
