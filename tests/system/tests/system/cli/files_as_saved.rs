//! Files as editors really save them give the same result as clean ones, or a message that names the cause.

use serde_json::json;
use windlass_test_support::{Finished, Folder, workflow};

use crate::observing::assert_mentions;

const FILES: [&str; 3] = ["greet.yaml", "windlass.toml", "input.json"];

/// Runs a small project in which one file is saved another way.
fn run_with(file: &str, save: impl Fn(&str) -> Vec<u8>) -> Finished {
    let greet =
        workflow("greet", "  - grüßen:\n      set:\n        text: |\n          Grüße\n        name: ${ .name }");
    let folder = Folder::new();
    for (name, text) in
        FILES.into_iter().zip([&*greet, "# Größe\nstore = \"données\"\n", "{\n  \"name\": \"Zoë\"\n}\n"])
    {
        folder.write(name, if name == file { save(text) } else { text.into() });
    }
    let finished = folder.run(&["run", "greet.yaml", "--input", "@input.json"]);
    assert_eq!(folder.join("données").is_dir(), finished.status == Some(0), "{file}: {}", finished.stderr);
    finished
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
    let ways: [fn(&str) -> String; 4] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.trim_end().into(),
        |text| format!("\n\n{text}\n  \n"),
    ];
    for file in FILES {
        for save in ways {
            assert_eq!(run_with(file, |text| save(text).into()).json(0), json!({"text": "Grüße\n", "name": "Zoë"}));
        }
    }
}

#[test]
fn another_encoding_is_refused_with_the_file_and_the_one_to_use() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = |text: &str| text.chars().map(|letter| u8::try_from(letter).unwrap()).collect();
    for file in FILES {
        for refused in [run_with(file, utf16), run_with(file, latin1)] {
            assert_eq!(refused.status, Some(2), "{}", refused.stderr);
            assert_mentions(refused.stderr, &["UTF-8", &format!("--> {file}")]);
        }
    }
}

#[test]
fn a_slip_of_the_hand_is_refused_with_its_line() {
    for (file, clean, typed, causes) in [
        ("greet.yaml", "      set:", "\tset:", ["tabs", "--> greet.yaml:4:"]),
        ("windlass.toml", "\"données\"", "données", ["quote", "--> windlass.toml:2:"]),
        ("input.json", "\"Zoë\"", "\"Zoë\",", ["trailing comma", "--> input.json:3:"]),
        ("greet.yaml", "      set:", "      set:\u{a0}", ["U+00A0 at column 11", "--> greet.yaml:"]),
        ("greet.yaml", "        name", "       \u{a0}name", ["U+00A0 at column 8", "--> greet.yaml:"]),
        ("windlass.toml", "= ", "=\u{a0}", ["U+00A0 at column 8", "--> windlass.toml:2:"]),
        ("input.json", ": ", ":\u{2009}", ["U+2009 at column 10", "--> input.json:2:"]),
    ] {
        let refused = run_with(file, |text| text.replace(clean, typed).into());
        assert_eq!(refused.status, Some(2), "{}", refused.stderr);
        assert_mentions(refused.stderr, &causes);
    }
}
