"""Stands in for a model behind a chat completions API. It looks an order up, asks to refund it, and reports.

python3 mock_model.py [PORT]
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Message = dict[str, Any]


def say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def use(tool: str, number: int, **arguments: object) -> Message:
    call = {"id": f"call-{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def answer(messages: list[Message]) -> Message:
    question = next(message["content"] for message in messages if message["role"] == "user")
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    order = re.search(r"o-\d+", question)
    if order is None:
        return say("Which order is this about?")
    if not results:
        return use("find_order", 1, order=order[0])
    if "error" in results[-1]:
        return say(f"I am sorry: {results[-1]['error']}.")
    if len(results) == 1:
        return use("refund", 2, order=order[0], cents=results[0]["cents"])
    return say(f"I have refunded {results[-1]['cents']} cents.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            message = answer(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"])
        except (ValueError, LookupError, TypeError, StopIteration) as error:
            self.send_error(400, explain=f"expected a chat completions request: {error!r}")
            return
        reason = "tool_calls" if "tool_calls" in message else "stop"
        body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": reason}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8099), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1/chat/completions", flush=True)
    server.serve_forever()
