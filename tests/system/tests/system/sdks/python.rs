//! What only Python has to see to.

use serde_json::json;

use super::{Client, Probe};
use crate::observing::assert_mentions;

#[test]
fn a_function_can_import_modules_and_read_the_data_of_packages() {
    let Some(probe) = Probe::without_server(Client("python")) else { return };
    let expected = json!(["1/2", "93fa967b", "neighbour", 12, "Brest\n", "Brest\n"]);
    assert_eq!(probe.call("import-late", json!({})), Ok(expected));
}

#[test]
fn a_traceback_quotes_modules_whenever_they_were_imported() {
    let Some(probe) = Probe::without_server(Client("python")) else { return };
    let problem = probe.call("fail-late", json!({})).unwrap_err();
    assert_mentions(&problem["traceback"], &["neighbour.refuse()", "raise ValueError(NAME.upper())"]);
}

#[test]
fn urllib_is_told_what_to_use_instead() {
    let Some(probe) = Probe::without_server(Client("python")) else { return };
    let problem = probe.call("open-url", json!({})).unwrap_err();
    assert_mentions(&problem["detail"], &["no sockets", "windlass_guest.http"]);
}
