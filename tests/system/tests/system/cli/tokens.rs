//! `token create`, `list` and `revoke`.

use chrono::TimeDelta;
use serde_json::json;
use windlass_test_support::{Folder, eventually};

use super::deployments::edition;
use crate::observing::{Observing, assert_mentions, time};
use crate::ways::{Operator, in_every_way};

#[test]
fn a_token_is_printed_once_listed_without_its_secret_and_revoked() {
    in_every_way(|operator| {
        operator.workflow("w", &edition(1));
        operator.text("deploy");
        let printed = operator.text("token create --role start --name shop --workflow w --expires 30d");
        assert_eq!(printed.split_whitespace().count(), 1, "{printed}");

        let listed = operator.json("token list");
        let token = &listed[0];
        assert_eq!((&token["name"], &token["role"]), (&json!("shop"), &json!("start")));
        let lifetime = time(&token["expiresAt"]) - time(&token["createdAt"]);
        assert_eq!((lifetime - TimeDelta::days(30)).num_minutes(), 0);
        let id = token["id"].as_str().unwrap();
        let table = operator.text("token list");
        assert_mentions(&table, &[id, "shop", "start"]);
        assert!(!format!("{table}{listed}").contains(printed.trim()));

        assert_eq!(operator.text(&format!("token revoke {id}")), format!("revoked {id}\n"));
        assert_eq!(operator.json("token list"), json!([]));
        operator.exits(2, &format!("token revoke {id}"));
    });
}

#[test]
fn a_token_does_what_its_role_allows_and_history_names_it() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let server = folder.workflow("w", &edition(1)).workflow("other", &edition(2)).serve(&[]);
    let created = operator.json("token create --role start --name shop --workflow w");
    let with_it =
        |line: &str| format!("{line} --server {} --token {}", server.api.url, created["token"].as_str().unwrap());

    assert_eq!(operator.text(&with_it("start w --id a --wait")), "{\"edition\":1}\n");
    assert_mentions(operator.text("history a"), &["(by ", "shop"]);
    for line in ["start other", "deploy", "purge a", "token create --role deploy"] {
        operator.exits(2, &with_it(line));
    }
    operator.text(&format!("token revoke {}", created["id"].as_str().unwrap()));
    let refused = eventually("the host learns of it", || {
        Some(operator.attempt(&with_it("start w"))).filter(|tried| tried.status == Some(2))
    });
    assert_mentions(refused.stderr, &["refused the token"]);
}
