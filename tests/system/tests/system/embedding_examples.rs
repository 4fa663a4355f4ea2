//! The applications in `examples/embedding`.

use serde_json::json;
use windlass_test_support::{Api, Folder, Postgres, Process, binary, eventually, guest};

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
fn a_customer_signs_up_consents_upgrades_and_leaves_on_either_of_two_hosts() {
    let Some(postgres) = Postgres::start() else { return };
    let folder = Folder::new();
    let mut command = folder.program(binary().with_file_name("plugins"));
    command.env("DATABASE_URL", postgres.url()).env("LISTEN", "127.0.0.1:0");
    let mut hosts = [Process::spawn(&mut command), Process::spawn(&mut command)];
    let [one, other] = hosts.each_mut().map(|host| Api::new(&host.wait_for("listening on "), ""));
    let [acme, acme_elsewhere] = [&one, &other].map(|host| host.with("x-customer", "acme"));
    let upload = |method, route: &str, name| acme.try_send(method, route, std::fs::read(guest(name)).unwrap()).unwrap();
    let welcome =
        |customer: &Api| customer.post("/flows/v1/workflows/welcome/instances?wait=1m", json!({"name": "Ada"}));

    assert_eq!(welcome(&acme).status, 401);
    for name in ["acme", "zeta"] {
        assert_eq!(other.post(&format!("/customers/{name}"), "").status, 201);
    }
    assert_eq!(upload("POST", "/consent", "enrich").json(200)[0]["name"], "contacts.get");
    upload("PUT", "/plugin?greeting=Hello", "enrich").json(200);
    assert_eq!(welcome(&acme_elsewhere).json(201)["error"]["status"], 403);

    upload("PUT", "/plugin?contacts.get&greeting=Hi", "enrich").json(200);
    assert_eq!(welcome(&acme_elsewhere).json(201)["output"], json!({"text": "Hi, Ada", "email": "ada@acme.example"}));
    let breaking = upload("PUT", "/plugin", "rust");
    assert!(breaking.status == 422 && breaking.text.contains("welcome"), "{breaking:?}");
    assert_eq!(welcome(&one.with("x-customer", "zeta")).status, 404);
    assert_eq!(welcome(&one.with("x-customer", "default")).status, 401);

    assert_eq!(acme.get("/usage").json(200)["plugins"]["plugin"]["calls"], 2);
    assert_eq!(acme_elsewhere.try_send("DELETE", "/account", "").unwrap().json(200)["calls"], 2);
    eventually("it is gone on both", || (welcome(&acme).status == 401).then_some(()));
    assert_eq!(one.post("/customers/acme", "").status, 201);
    assert_eq!(welcome(&acme_elsewhere).status, 404);
}
