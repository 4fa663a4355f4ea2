//! Forms and multipart bodies.

use serde_json::json;
use windlass_test_support::Received;

use super::{Client, Probe, for_clients, kind_of};

const URLENCODED: &str = "application/x-www-form-urlencoded";

/// The body, with `B` for the boundary that its content type names.
fn parts(request: &Received) -> String {
    let boundary = request.header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap();
    request.body.replace(boundary, "B")
}

for_clients!(json_under_the_type_of_a_form_is_that_form: rust, python, typescript);
fn json_under_the_type_of_a_form_is_that_form(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    let fields = json!({
        "metadata": {"order": 7, "tags": ["x"]}, "tag": ["ü&", true], "items": [{"price": 1.5}], "none": null,
    });
    probe.call("submit", json!({"type": format!("{URLENCODED}; charset=utf-8"), "fields": fields})).unwrap();
    probe.call("submit", json!({"type": "Multipart/Form-Data", "fields": {"metadata": {"order": 7}}})).unwrap();
    let [form, multipart] = &probe.mock.received()[..] else { panic!("two requests were sent") };
    assert_eq!(
        form.body.replace("%5B", "[").replace("%5D", "]"),
        "metadata[order]=7&metadata[tags][0]=x&tag=%C3%BC%26&tag=true&items[0][price]=1.5"
    );
    assert_eq!(form.header("content-type"), format!("{URLENCODED}; charset=utf-8"));
    assert_eq!(
        parts(multipart),
        "--B\r\nContent-Disposition: form-data; name=\"metadata[order]\"\r\n\r\n7\r\n--B--\r\n"
    );

    let problem = probe.call("submit", json!({"type": URLENCODED, "fields": [1]})).unwrap_err();
    assert_eq!(kind_of(&problem), ("validation", 400, true), "{problem}");
    assert_eq!(probe.mock.count(), 2);
}

#[test]
fn c_takes_a_form_as_pairs_and_not_as_json() {
    let Some(probe) = Probe::without_server(Client("c")) else { return };
    for content_type in [URLENCODED, "Multipart/Form-Data; boundary=x"] {
        let problem = probe.call("submit", json!({"type": content_type, "fields": {"a": 1}})).unwrap_err();
        assert_eq!(kind_of(&problem), ("validation", 400, true), "{problem}");
    }
    probe.call("post-form", json!({})).unwrap();
    let [form] = &probe.mock.received()[..] else { panic!("one request was sent") };
    assert_eq!((&*form.method, form.header("content-type")), ("POST", URLENCODED));
    assert_eq!(form.body, "metadata%5Border%5D=7&a=%C3%BC%26");
}

for_clients!(a_file_goes_out_intact: rust, python, typescript, fetch, c);
fn a_file_goes_out_intact(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    assert_eq!(probe.call("attach", json!({})), Ok(json!(200)));
    let request = &probe.mock.received()[0];
    let note = "--B\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\ngrüß\r\n";
    let scan =
        "--B\r\nContent-Disposition: form-data; name=\"scan\"; filename=\"a%22b.bin\"\r\nContent-Type: image/png";
    assert_eq!(parts(request).trim_end(), format!("{note}{scan}\r\n\r\n\0\u{FFFD}\r\n\r\n--B--"));
    assert!(request.bytes.windows(4).any(|window| window == b"\0\xFF\r\n"));
}
