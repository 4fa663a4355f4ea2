//! The applications in `examples/embedding`.

use serde_json::json;
use windlass_test_support::{Api, Folder, Process, binary, guest};

#[test]
fn the_minimal_application_goes_on_after_a_kill() {
    let folder = Folder::new();
    let start = || Process::spawn(&mut folder.program(binary().with_file_name("minimal")));
    let key = start().wait_for("attempt 1, key ");
    let finished = start().finish();
    assert_eq!(finished.stdout, "paid 1250 cents\n");
    assert!(finished.stderr.ends_with(&format!("attempt 3, key {key}\n")), "{}", finished.stderr);
}

#[test]
fn customers_upload_plugins_that_only_they_can_run() {
    let folder = Folder::new();
    let mut command = folder.program(binary().with_file_name("plugins"));
    let mut app = Process::spawn(command.env("CUSTOMER_KEYS", "acme=key-1,zeta=key-2").env("LISTEN", "127.0.0.1:0"));
    let anybody = Api::new(&app.wait_for("listening on "), "");
    let (acme, zeta) = (anybody.with("x-api-key", "key-1"), anybody.with("x-api-key", "key-2"));
    assert_eq!(acme.try_send("PUT", "/plugin/stamp", std::fs::read(guest("rust")).unwrap()).unwrap().status, 200);
    assert_eq!(zeta.try_send("PUT", "/plugin/stamp", "not a component").unwrap().status, 422);

    let process = |customer: &Api| customer.post("/flows/v1/workflows/process/instances?wait=1m", json!({"seen": []}));
    assert_eq!(process(&acme).json(201)["output"], json!({"seen": ["rust"]}));
    assert_eq!((process(&zeta).status, process(&anybody).status), (404, 401));
}
