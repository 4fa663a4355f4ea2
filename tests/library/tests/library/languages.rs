//! Activities in Rust, Python, TypeScript and C.

use serde_json::json;
use windlass::Component;
use windlass_test_support::{Folder, Mock, Reply, optional_guest};

use crate::setup::*;

const LANGUAGES: [&str; 4] = ["rust", "python", "typescript", "c"];

#[tokio::test]
async fn data_passes_through_every_language_intact() {
    let Some(files) = LANGUAGES.map(optional_guest).into_iter().collect::<Option<Vec<_>>>() else { return };
    let (folder, mock) = (Folder::new(), Mock::start(|_| Reply::text(200, "grüß")));
    let relay = LANGUAGES.map(|language| format!("  - {language}: {{call: {language}.stamp}}\n")).concat();
    let mut bundle = flows(&[("relay", &relay)]);
    for (language, file) in LANGUAGES.into_iter().zip(&files) {
        let draws = format!(
            "  - draws: {{for: {{in: '[range(5)]'}}, metadata: {{concurrency: 1}}, do: [draw: {{call: {language}.random}}]}}"
        );
        bundle = bundle
            .source(language, windlass_test_support::workflow(language, &draws))
            .component(language, Component::from_file(file).unwrap());
    }
    let runtime = on_sled(&folder).bundle(bundle).start().await.unwrap();
    let document = |seen: &[&str]| json!({"text": "naïve ⚓ 航海 🪝 \"\\\n", "numbers": [i64::MAX, i64::MIN, u64::MAX, 9007199254740993_u64, 0.1], "seen": seen});
    assert_eq!(run(&runtime, "relay", document(&[])).await.to_string(), document(&LANGUAGES).to_string());
    for language in LANGUAGES {
        let draws: std::collections::HashSet<_> =
            run(&runtime, language, json!({})).await.as_array().unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(draws.len(), 5, "{language}: {draws:?}");
    }

    for (language, file) in LANGUAGES.into_iter().zip(&files).take(3) {
        runtime
            .deploy(callable(Component::from_file(file).unwrap().allow_http([&mock.url]), &["fetch", "fail"]))
            .await
            .unwrap();
        assert_eq!(
            attempt(&runtime, "fetch", json!({"url": mock.url})).await,
            Ok(json!({"status": 200, "body": "grüß"})),
            "{language}"
        );
        let denied =
            attempt(&runtime, "fetch", json!({"url": mock.url.replace("127.0.0.1", "localhost")})).await.unwrap_err();
        assert_eq!((&denied["status"], &denied["permanent"]), (&json!(403), &json!(true)), "{language}: {denied}");
        let failure = attempt(&runtime, "fail", json!({})).await.unwrap_err();
        assert!(
            failure["type"].as_str().unwrap().ends_with("/errors/runtime")
                && (language == "rust" || failure["traceback"].as_str().unwrap().contains("fail")),
            "{language}: {failure}"
        );
    }
}
