//! `tenant` and `plugin`.

use serde_json::json;
use windlass_test_support::{Api, Folder, eventually, guest};

use crate::observing::assert_mentions;
use crate::ways::{Operator, in_every_way};

#[test]
fn a_tenant_is_created_changed_and_deleted_and_its_plugin_installed_and_removed() {
    in_every_way(|operator| {
        operator.write("acme.toml", "allow-http = ['https://*']\nlive-instances = 5").write("slip.toml", "\nlive = 5");
        operator.copy("probe.wasm", guest("probe"));
        assert_eq!(operator.text("tenant create acme"), "created acme\n");
        operator.exits(2, "tenant create acme");
        assert_mentions(
            operator.exits(2, "tenant change acme --settings slip.toml").stderr,
            &["slip.toml:2", "`live`"],
        );
        let install = "plugin install probe probe.wasm --tenant acme --allow-http https://psp.example";
        assert!(!operator.exits(2, install).stderr.contains("windlass.toml"));

        operator.text("tenant change acme --settings acme.toml");
        assert_eq!(operator.json("tenant show acme")["settings"]["live-instances"], 5);
        assert_mentions(operator.text(&format!("{install} --set region=eu")), &["probe", "https://psp.example"]);
        assert_mentions(operator.text(install), &["removed  grant of probe: setting region"]);
        assert_eq!(operator.json("plugin list --tenant acme")[0]["name"], "probe");
        assert_mentions(operator.text("tenant usage acme"), &["probe", "(in all)"]);
        operator.text("plugin remove probe --tenant acme");
        assert_eq!(operator.json("plugin list --tenant acme"), json!([]));

        operator.exits(2, "tenant delete acme");
        assert_eq!(operator.json("tenant delete acme --yes")["calls"], 0);
        assert!(!operator.text("tenant list").contains("acme"));
        operator.exits(2, "tenant usage acme");
    });
}

#[test]
fn a_tenants_token_follows_its_progress_and_ends_with_it() {
    let folder = Folder::new();
    folder.write("windlass.toml", "secrets-key = {file = 'key'}").write("key", "k".repeat(32));
    folder.write("acme.toml", "[secrets.crm]\nfile = 'crm'\nreveal = true").write("crm", "made-up-value\n");
    let server = folder.serve(&[]);
    let operator = Operator::of(&folder);
    folder.copy("plugins/probe.wasm", guest("rust-probe"));
    folder.write("later/w.yaml", windlass_test_support::workflow("w", "  - it: {call: probe.progress}"));
    let early = Api::new(&server.api.url, operator.text("token create --role operate --tenant acme").trim());
    operator.text("tenant create acme --settings acme.toml");
    eventually("a token from before the tenant is refused", || (early.get("/v1/access").status == 401).then_some(()));
    operator.text("plugin install probe plugins/probe.wasm --tenant acme --secret crm");
    operator.text("deploy later/w.yaml --tenant acme");
    let acme = Api::new(&server.api.url, operator.text("token create --role operate --tenant acme").trim());

    acme.post("/v1/workflows/w/instances?id=a", json!({"values": ["a\nb", "made-up-value"]})).json(201);
    let events = acme.get("/v1/instances/a/stream").text;
    let data: Vec<_> = events.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
    let expected = [
        r#"{"task":"/do/0/it","value":"a\nb"}"#,
        r#"{"task":"/do/0/it","value":"[secret]"}"#,
        r#"{"status":"completed"}"#,
    ];
    assert_eq!(data, expected);
    let first = events.lines().find_map(|line| line.strip_prefix("id: ")).unwrap();
    assert_eq!(
        acme.with("last-event-id", first).get("/v1/instances/a/stream").text.matches("event: progress").count(),
        1
    );
    assert_eq!(server.api.get("/v1/instances/a/stream").status, 404);
    assert_eq!(acme.get("/v1/usage").json(200)["plugins"]["probe"]["calls"], 1);

    operator.text("tenant delete acme --yes");
    operator.text("tenant create acme");
    eventually("its token is refused", || (acme.get("/v1/access").status == 401).then_some(()));
}
