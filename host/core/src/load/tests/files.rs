//! Files as people save them.

use super::*;

const CLEAN: &str = r#"document:
  dsl: 1.0.3
  namespace: test
  name: sample
  version: 1.0.0
do:
  - prüfen 注文:
      call: a
      with:
        text: |
          a/b 😀
        big: 18446744073709551615
  - again:
      call: b
      with:
        text: "a/b 😀\n"
        big: 18446744073709551615
"#;

const ANCHORED: &str = r#"document: {dsl: 1.0.3, namespace: test, name: sample, version: 1.0.0}
do:
  - prüfen 注文: &first
      call: a
      with: {text: "a/b 😀\n", big: 0xFFFFFFFFFFFFFFFF}
  - again:
      call: b
      <<: *first
"#;

fn outline(source: &str) -> (String, Vec<Arc<str>>) {
    assert!(is_workflow(source), "{source}");
    let definition = accepted(source);
    (definition.document.to_json(), definition.tasks.iter().map(|task| task.path.clone()).collect())
}

#[test]
fn every_way_of_saving_gives_the_same_workflow() {
    let compact = accepted(CLEAN).document.to_json();
    let pretty = serde_json::to_string_pretty(&json(&compact)).unwrap();
    let escaped = pretty.replace("  ", "\t").replace(": ", ":\t").replace('/', r"\/").replace('😀', r"\ud83d\ude00");
    let commented = format!("# about\n{}", CLEAN.replace("do:\n", "\ndo: # steps\n  # first\n"));
    let marked = [format!("---\n{CLEAN}"), format!("%YAML 1.2\n---\n{CLEAN}...\n"), format!("{CLEAN}---\n")];
    for variant in [CLEAN.trim_end().into(), ANCHORED.into(), commented, compact, pretty, escaped].iter().chain(&marked)
    {
        for saved in [variant.clone(), variant.replace('\n', "\r\n"), format!("\u{feff}{variant}")] {
            assert_eq!(outline(&saved), outline(CLEAN), "{saved}");
        }
    }
}

#[test]
fn positions_count_characters_however_the_file_is_saved() {
    let yaml = format!("{HEADER}do: [  é😀:  {{ wait:  \"soon\"}}]");
    let as_json = format!(
        "{{\"document\": {},\n\"do\":[{{\"é😀\":{{\"wait\":\t\"soon\"}}}}]}}",
        accepted(CLEAN).document.get("document").unwrap()
    );
    for source in [yaml, as_json] {
        for saved in [source.replace('\n', "\r\n"), format!("\u{feff}{source}")] {
            assert_eq!(load("w", &saved).diagnostics[0].position, Some(Position { line: 2, column: 22 }), "{saved}");
        }
    }
}

#[test]
fn scalars_follow_the_core_schema() {
    let yaml = "[on, no, ~, True, 010, 0o10, 0x1f, +5, -9223372036854775808, 9007199254740993, 1e3, .5, 1_000, 1.2.3, \
                2027-01-01, '1', !!str 2, !!float 3, inf, {200: a, true: b, 1.10: c, '<<': d, e}]";
    let expected = r#"["on","no",null,true,10,8,31,5,-9223372036854775808,9007199254740993,1000.0,0.5,"1_000","1.2.3","2027-01-01","1","2",3.0,"inf",{"200":"a","true":"b","1.10":"c","<<":"d","e":null}]"#;
    assert_eq!(parse_data("d", yaml).unwrap().to_json(), expected);
    assert_eq!(parse_data("d", "# nothing\n"), Ok(Value::Null));
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later() {
    let merged = parse_data("d", "[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {<<: [*a, *b], x: 3}]").unwrap();
    assert_eq!(merged.as_array().unwrap()[2], json(r#"{"x": 3, "y": 1, "z": 2}"#));
}

#[test]
fn a_data_file_reports_its_first_fault() {
    assert_eq!(
        parse_data("input.json", "{\"a\": 1,\n \"a\": 2}").unwrap_err().to_string(),
        "error: duplicate key `a`\n  --> input.json:2:2\nhelp: it is also on line 1; keep one of them"
    );
}

#[test]
fn a_broken_workflow_is_still_a_workflow() {
    for source in [
        "document: {\ndo: [",
        "# c\r\ndo:\n\t- x\n'document' : 1",
        "{\n  \"document\": {\"dsl\": ",
        "{\"do\": [], \"document\":",
    ] {
        assert!(is_workflow(source), "{source}");
    }
    for source in
        ["", "test:\n  document: 1", "a: [\n  document: 1", "- document: 1", "kind: A\n---\nkind: B", "documents: ["]
    {
        assert!(!is_workflow(source), "{source}");
    }
}
