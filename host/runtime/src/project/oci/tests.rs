use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::artifact::Manifest;
use super::credentials::{Credentials, DockerConfig};
use super::reference::{Digest, Reference};
use super::registry::bearer_challenge;

fn url_of(text: &str) -> Result<String, String> {
    Reference::parse(text).map(|found| format!("{}{}/manifests/{}", found.api, found.repository, found.tag))
}

#[test]
fn a_reference_names_one_manifest() {
    let table = [
        ("oci://reg.example/a/b:1.0", "https://reg.example/v2/a/b/manifests/1.0"),
        ("oci://localhost:5000/a", "http://localhost:5000/v2/a/manifests/latest"),
        ("oci://[::1]:5000/a:B", "http://[::1]:5000/v2/a/manifests/B"),
        ("oci://localhost.example/a", "https://localhost.example/v2/a/manifests/latest"),
        ("oci://docker.io/a", "https://registry-1.docker.io/v2/library/a/manifests/latest"),
    ];
    table.into_iter().for_each(|(text, url)| assert_eq!(url_of(text).unwrap(), url));
    for text in ["a", "me:pw@r/a", "r/A", "r/../a", "r/a:", "r/a:b/c", "r/a@sha256:12", "r/a?x", "/a"] {
        assert!(url_of(&format!("oci://{text}")).is_err(), "{text}");
    }
}

#[test]
fn a_challenge_may_have_commas_in_its_values() {
    let found = bearer_challenge(r#"Bearer scope="repository:a:pull,push", Realm="https://a.example/t?x=1",service=r"#);
    let expected = json!({"realm": "https://a.example/t?x=1", "scope": "repository:a:pull,push", "service": "r"});
    assert_eq!(json!(found), expected);
    assert_eq!(bearer_challenge(r#"Basic realm="r""#), None);
}

#[test]
fn credentials_go_only_to_their_own_registry() {
    let auths = json!({"https://index.docker.io/v1/": {"auth": "YTpiOmM="}, "r.example:5000": {"identitytoken": "t"}});
    let config: DockerConfig = serde_json::from_value(json!({"auths": auths})).unwrap();
    let found = |registry| config.credentials(registry).unwrap();
    assert!(found("docker.io") == Some(Credentials::Password { user: "a".into(), password: "b:c".into() }));
    assert!(found("r.example:5000") == Some(Credentials::IdentityToken("t".into())));
    assert!(found("r.example").is_none());
}

#[test]
fn only_wasm_is_taken() {
    let entry = |media_type: &str, architecture: &str, os: &str| {
        let platform = json!({"architecture": architecture, "os": os});
        json!({"mediaType": media_type, "digest": Digest::of(os.as_bytes()).to_string(), "size": 1, "platform": platform})
    };
    let parse = |manifest: serde_json::Value| Manifest::parse(manifest.to_string().as_bytes()).unwrap();
    let entries = [entry("m", "amd64", "linux"), entry("m", "wasm", "wasip1"), entry("m", "wasm", "wasip2")];
    assert_eq!(parse(json!({"manifests": entries})).entry_for_wasm().unwrap().unwrap().digest, Digest::of(b"wasip2"));
    assert!(parse(json!({"manifests": [entries[0]]})).entry_for_wasm().is_err());
    let image = parse(json!({"layers": [entry("application/x-tar", "", "")]}));
    assert!(image.wasm_layer().err().unwrap().ends_with("and has `application/x-tar`"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_text_panics_or_leaves_its_repository(text in "[ab]{1,3}/[ab1./:@%?é=,\" ]{0,8}") {
        drop(bearer_challenge(&format!("Bearer {text}")));
        if let Ok(url) = url_of(&format!("oci://{text}")) {
            prop_assert_eq!(url::Url::parse(&url).unwrap().to_string(), url);
        }
    }
}
