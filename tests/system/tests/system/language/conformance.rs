//! The standard's conformance kit, read from where it lies, with a mock for the hosts that it names.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use windlass_test_support::{Finished, Folder, Mock, Received, Reply, or_skip, root};

use crate::observing::{Observing, items, tree};

struct Scenario {
    name: String,
    /// Each step's words after its keyword, and the text under it.
    steps: Vec<(String, String)>,
}

fn scenarios(feature: &str) -> Vec<Scenario> {
    let (mut scenarios, mut lines) = (Vec::<Scenario>::new(), feature.lines());
    while let Some(line) = lines.next() {
        let (words, indent) = (line.trim(), line.len() - line.trim_start().len());
        match (words.split_once(' '), scenarios.last_mut()) {
            (Some(("Scenario:", name)), _) => scenarios.push(Scenario { name: name.into(), steps: Vec::new() }),
            (Some(("Given" | "When" | "Then" | "And", step)), Some(scenario)) => {
                scenario.steps.push((step.into(), String::new()));
            }
            (_, Some(scenario)) if words.starts_with("\"\"\"") => {
                let text = lines.by_ref().take_while(|line| line.trim() != "\"\"\"");
                let text: Vec<_> = text.map(|line| line.get(indent..).unwrap_or_default()).collect();
                scenario.steps.last_mut().unwrap().1 = text.join("\n");
            }
            (_, scenario) => assert!(scenario.is_none() || words.is_empty() || words.starts_with('#'), "{line}"),
        }
    }
    scenarios
}

/// It names no host, so its server is the one that it comes from.
const PET_STORE: &str = r#"{"swagger": "2.0", "basePath": "/v2", "paths": {
    "/pet/findByStatus": {"get": {"operationId": "findPetsByStatus", "parameters": [
        {"name": "status", "in": "query", "required": true, "type": "array", "collectionFormat": "multi"}]}},
    "/pet/{petId}": {"get": {"operationId": "getPetById", "parameters": [
        {"name": "petId", "in": "path", "required": true, "type": "integer"}]}}}}"#;

fn pet_store(request: &Received) -> Reply {
    let pet = |id: u64| json!({"id": id, "name": "Rex", "status": "available"});
    match request.path.as_str() {
        "/v2/swagger.json" => Reply::text(200, PET_STORE),
        "/v2/pet/findByStatus?status=available" => Reply::json(200, json!([pet(7), pet(8)])),
        "/v2/pet/1" => Reply::json(200, pet(1)),
        "/v2/pet/2" => Reply::json(200, pet(2)),
        "/basic-auth/serverless-workflow/conformance-test"
            if request.header("authorization") == "Basic c2VydmVybGVzcy13b3JrZmxvdzpjb25mb3JtYW5jZS10ZXN0" =>
        {
            Reply::json(200, json!({"authenticated": true}))
        }
        _ => Reply::text(404, ""),
    }
}

fn data(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

/// Runs the steps up to `When`, and returns the rest.
fn execute<'a>(scenario: &'a Scenario, folder: &Folder, mock: &Mock) -> (Finished, &'a [(String, String)]) {
    let mut input = json!({});
    for (index, (step, text)) in scenario.steps.iter().enumerate() {
        match step.as_str() {
            "a workflow with definition:" => {
                let text =
                    text.replace("https://petstore.swagger.io", &mock.url).replace("https://httpbin.org", &mock.url);
                // Whatever else the kit may come to name is refused, and not called.
                folder.write("w.yaml", text).write("windlass.toml", format!("http.allow = ['{}']", mock.url));
            }
            "given the workflow input is:" => input = data(text),
            "the workflow is executed" => {
                let finished = folder.run(&["run", "w.yaml", "--id", "a", "--input", &input.to_string()]);
                return (finished, &scenario.steps[index + 1..]);
            }
            _ => panic!("unknown step: {step}"),
        }
    }
    panic!("the workflow is never executed");
}

fn verify(folder: &Folder, finished: &Finished, step: &str, text: &str) {
    let property = |path: &str| {
        let output = finished.json(0);
        output
            .pointer(&format!("/{}", path.replace('.', "/")))
            .unwrap_or_else(|| panic!("no {path} in {output}"))
            .clone()
    };
    let ran = || {
        let history = folder.ask(&["history", "a"]);
        let completed = items(&history).iter().filter(|entry| entry["event"] == "completed");
        completed.filter_map(|entry| Some(entry["task"].as_str()?.rsplit('/').next()?.to_owned())).collect::<Vec<_>>()
    };
    let words: Vec<_> = step.split(' ').map(|word| word.trim_matches(['\'', ',', ':'])).collect();
    match words.strip_prefix(&["the", "workflow"]).unwrap_or(&words) {
        ["should", "complete"] => drop(finished.json(0)),
        ["should", "complete", "with", "output"] => assert_eq!(finished.json(0), data(text)),
        ["should", "fault"] => drop(finished.json(1)),
        ["should", "fault", "with", "error"] => assert_eq!(finished.json(1), data(text)),
        ["output", "should", "have", "properties", paths @ ..] => paths.iter().for_each(|path| drop(property(path))),
        ["output", "should", "have", "a", path, "property", "with", "value"] => assert_eq!(property(path), data(text)),
        ["output", "should", "have", "a", path, "property", "containing", count, "items"] => {
            assert_eq!(items(&property(path)).len().to_string(), *count);
        }
        [task, "should", "run", "first"] => assert_eq!(ran().first().unwrap(), task),
        [task, "should", "run", "last"] => assert_eq!(ran().last().unwrap(), task),
        [task, "should", "run", "after", earlier] => {
            let ran = ran();
            let place = |name: &str| ran.iter().position(|task| task == name).unwrap();
            assert!(place(earlier) < place(task), "{ran:?}");
        }
        _ => panic!("unknown step: {step}"),
    }
}

#[test]
fn all_twenty_one_scenarios_pass() {
    let spec = std::env::var_os("WINDLASS_SPEC").map_or_else(|| root().join("../shared/spec"), PathBuf::from);
    let features = Some(spec.join("ctk/features")).filter(|folder| folder.is_dir());
    let Some(features) = or_skip(features, "WINDLASS_SPEC does not name the standard's repository") else { return };
    let mock = Mock::start(pet_store);
    let mut passed = 0;
    for scenario in tree(&features).iter().flat_map(|file| scenarios(&fs::read_to_string(file).unwrap())) {
        println!("scenario: {}", scenario.name);
        let folder = Folder::new();
        let (finished, expectations) = execute(&scenario, &folder, &mock);
        assert!(!expectations.is_empty());
        expectations.iter().for_each(|(step, text)| verify(&folder, &finished, step, text));
        passed += 1;
    }
    assert_eq!(passed, 21);
}
