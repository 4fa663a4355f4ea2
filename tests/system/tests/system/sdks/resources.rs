//! A long call gives back its handles and memory.

use serde_json::json;
use windlass_test_support::{Mock, Reply};

use super::{Client, Probe, for_clients};

for_clients!(a_call_can_send_more_requests_than_it_has_handles: rust, python, typescript, fetch);
fn a_call_can_send_more_requests_than_it_has_handles(client: Client) {
    let Some(probe) = Probe::new(client, |_| Reply::text(200, "ok")) else { return };
    let denied = Mock::start(|_| Reply::text(200, ""));
    for (method, url, successes) in [("POST", &probe.mock.url, 1100), ("POST", &denied.url, 0), ("G T", &denied.url, 0)]
    {
        let input = json!({"method": method, "url": url, "body": "x", "times": 1100});
        assert_eq!(probe.call("repeat", input), Ok(json!(successes)), "{method} {url}");
    }
}

for_clients!(a_call_can_read_more_than_its_memory: rust, python, typescript, fetch, c);
fn a_call_can_read_more_than_its_memory(client: Client) {
    let Some(probe) = Probe::new(client, |_| Reply::text(200, vec![b'x'; 1 << 20])) else { return };
    assert_eq!(probe.call("repeat", json!({"times": 200})), Ok(json!(200)));
}
