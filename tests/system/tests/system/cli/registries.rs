//! Components from OCI registries: a real one on loopback, and a mock for the flow with tokens.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};
use windlass_test_support::{Api, Finished, Folder, Mock, Process, Reply, guest, or_skip, program};

use crate::observing::{Observing, assert_mentions, tree};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// `me:sesame`
const LOGIN: &str = "bWU6c2VzYW1l";
const PASSWORDS: &str = "me:$2b$04$5p8JNUaxGeijf4Va/ReWX.NHnc.J4OLaDBIcs9bpTvqIwgDI2wl3.\n";
const REGISTRY_SETTINGS: &str = "
version: 0.1
storage: {filesystem: {rootdirectory: ./data}}
http: {addr: '127.0.0.1:0'}
auth: {htpasswd: {realm: test, path: ./passwords}}";

fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

fn component(name: &str) -> Vec<u8> {
    fs::read(guest(name)).unwrap()
}

/// The config and the manifest of a component.
fn artifact(wasm: &[u8]) -> (String, String) {
    let described = |kind: &str, bytes: &[u8]| json!({"mediaType": kind, "digest": digest(bytes), "size": bytes.len()});
    let config = json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [digest(wasm)]}).to_string();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": described("application/vnd.wasm.config.v0+json", config.as_bytes()),
        "layers": [described("application/wasm", wasm)],
    });
    (config, manifest.to_string())
}

struct Registry {
    process: Process,
    folder: Folder,
    host: String,
}

impl Registry {
    fn start() -> Option<Self> {
        let binary = or_skip(program("docker-registry"), "docker-registry is not installed")?;
        let folder = Folder::new();
        folder.write("settings.yaml", REGISTRY_SETTINGS).write("passwords", PASSWORDS);
        let mut process = Process::spawn(folder.program(binary).args(["serve", "settings.yaml"]));
        let host = process.wait_for("listening on ").split('"').next().unwrap().to_owned();
        Some(Self { process, folder, host })
    }

    /// Makes it `tools/math:1`, and returns its manifest's digest.
    fn push(&self, wasm: &[u8]) -> String {
        let url = format!("http://{}", self.host);
        let api = Api::new(&url, "").with("authorization", &format!("Basic {LOGIN}"));
        let (config, manifest) = artifact(wasm);
        for blob in [config.as_bytes(), wasm] {
            let upload = api.post("/v2/tools/math/blobs/uploads/", "");
            let location = upload.headers["location"].to_str().unwrap().trim_start_matches(&url);
            let stored = api.try_send("PUT", &format!("{location}&digest={}", digest(blob)), blob).unwrap();
            assert_eq!(stored.status, 201, "{}", stored.text);
        }
        let tagged = api.with("content-type", MANIFEST_TYPE).try_send("PUT", "/v2/tools/math/manifests/1", &manifest);
        assert_eq!(tagged.unwrap().status, 201);
        digest(manifest)
    }

    /// Changes one byte of what it stores under a digest.
    fn damage(&self, digest: &str) {
        let ending = format!("{}/data", digest.trim_start_matches("sha256:"));
        let file = tree(self.folder.path()).into_iter().find(|file| file.ends_with(&ending)).unwrap();
        let mut bytes = fs::read(&file).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(file, bytes).unwrap();
    }
}

/// A project with a cache and Docker settings of its own.
struct Project(Folder);

impl Project {
    fn of(reference: &str) -> Self {
        let folder = Folder::new();
        folder.write(
            "windlass.toml",
            format!("sandbox.cache = 'cache'\n[activities.math]\ncomponent = 'oci://{reference}'"),
        );
        folder.workflow("w", "  - add: {call: math.add, with: {left: 2, right: 3}}");
        Self(folder)
    }

    fn log_in(&self, settings: serde_json::Value) -> &Self {
        self.0.write("docker/config.json", settings.to_string());
        self
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        let mut command = self.0.command(arguments);
        Process::spawn(command.env("DOCKER_CONFIG", self.0.join("docker")).env("PATH", self.0.join("bin"))).finish()
    }

    #[track_caller]
    fn assert_refused(&self, arguments: &[&str], parts: &[&str]) {
        let refused = self.run(arguments);
        assert_eq!(refused.status, Some(2), "{}", refused.stderr);
        assert_eq!(refused.stderr.matches("error:").count(), 1, "{}", refused.stderr);
        assert_mentions(refused.stderr, parts);
    }

    fn lock(&self) -> String {
        fs::read_to_string(self.0.join("windlass.lock")).unwrap_or_default()
    }

    fn empty_the_cache(&self) {
        fs::remove_dir_all(self.0.join("cache/oci")).unwrap();
    }
}

#[test]
fn a_pulled_component_is_pinned_cached_and_updated() {
    let Some(mut registry) = Registry::start() else { return };
    let first = registry.push(&component("typed"));
    let project = Project::of(&format!("{}/tools/math:1", registry.host));
    project.assert_refused(&["check"], &["401", &format!("docker login {}", registry.host), "windlass.toml:2"]);
    project.log_in(json!({"auths": {&registry.host: {"username": "me", "password": "wrong"}}}));
    project.assert_refused(&["check"], &["are wrong"]);
    assert_eq!(project.lock(), "");

    project.log_in(json!({"auths": {&registry.host: {"auth": LOGIN}}}));
    assert_eq!(project.run(&["run", "w.yaml"]).json(0), 5);
    assert_mentions(project.lock(), &[&format!("/tools/math:1\" = \"{first}\"")]);

    let second = registry.push(&component("bench"));
    project.empty_the_cache();
    assert_eq!(project.run(&["run", "w.yaml"]).json(0), 5, "the pin holds when the tag moves");
    let lock = project.lock();
    project.assert_refused(&["update", "maths"], &["no activity `maths`", "`math`"]);
    assert_mentions(project.run(&["update"]).stdout, &[&format!("math moves from {first} to {second}")]);
    project.assert_refused(&["check"], &["no activity `math.add`"]);

    registry.process.kill();
    project.0.write("windlass.lock", &lock);
    assert_eq!(project.run(&["run", "w.yaml"]).json(0), 5, "what is locked and cached needs no registry");
    assert_mentions(project.run(&["inspect", "math"]).stdout, &["add("]);
}

#[test]
fn changed_content_is_refused_and_a_changed_cache_is_mended() {
    let Some(registry) = Registry::start() else { return };
    let wasm = component("typed");
    let manifest = registry.push(&wasm);
    let project = Project::of(&format!("{}/tools/math@{manifest}", registry.host));
    project.log_in(json!({"auths": {&registry.host: {"auth": LOGIN}}}));
    let cached = format!("cache/oci/{}", digest(&wasm).trim_start_matches("sha256:"));
    assert_eq!(project.run(&["check"]).status, Some(0));
    project.0.write(&cached, component("bench"));
    assert_eq!(project.run(&["run", "w.yaml"]).json(0), 5);
    assert_eq!(project.lock(), "", "a digest needs no pin");

    project.empty_the_cache();
    registry.damage(&digest(&wasm));
    project.assert_refused(&["run", "w.yaml"], &["has been changed", &digest(&wasm)]);
    assert!(!project.0.join(&cached).exists());
}

#[test]
fn a_token_is_fetched_with_the_credentials_and_stays_with_the_registry() {
    let wasm = component("typed");
    let (_, manifest) = artifact(&wasm);
    let pinned = digest(&manifest);
    let storage = Mock::start(move |_| Reply::text(200, wasm.clone()));
    let tokens = Mock::start(|request| match request.header("authorization").strip_prefix("Basic ") {
        Some(LOGIN) => Reply::json(200, json!({"token": "t-1"})),
        _ if request.body.contains("refresh_token=r-1") => Reply::json(200, json!({"access_token": "t-1"})),
        _ => Reply::text(401, ""),
    });
    let challenge = format!("Bearer realm=\"{}/token\",service=\"reg\"", tokens.url);
    let blob = format!("{}/blob", storage.url);
    let registry = Mock::start(move |request| match request.path.as_str() {
        _ if request.header("authorization") != "Bearer t-1" => {
            Reply::text(401, "").header("www-authenticate", &challenge)
        }
        "/v2/math/manifests/latest" => Reply::text(200, manifest.clone()),
        path if path.contains("/manifests/") => Reply::text(200, format!("{manifest} ")),
        _ => Reply::text(307, "").header("location", &blob),
    });
    let host = registry.url.trim_start_matches("http://");

    let project = Project::of(&format!("{host}/math"));
    project.assert_refused(&["check"], &["token service answered 401", "docker login"]);
    let helper = format!(
        "#!/bin/sh\nread -r server\n[ \"$server\" = {host} ] && echo '{}'",
        json!({"Username": "me", "Secret": "sesame"})
    );
    project.0.write("bin/helper", helper).install("bin/docker-credential-test", "bin/helper");
    for settings in [json!({"credsStore": "test"}), json!({"auths": {host: {"identitytoken": "r-1"}}})] {
        assert_eq!(project.log_in(settings).run(&["update", "--json"]).json(0)[0]["digest"], *pinned);
    }
    assert_eq!(tokens.received()[1].path, "/token?scope=repository%3Amath%3Apull&service=reg");
    assert_eq!((storage.count(), storage.received()[0].header("authorization")), (1, ""));

    // This registry has another manifest under the pinned digest.
    project.empty_the_cache();
    project.assert_refused(&["check"], &["has been changed", &pinned, "`windlass update math`"]);
}

#[test]
fn a_faulty_reference_or_lock_is_refused_with_its_place() {
    Project::of("math:1").assert_refused(&["check"], &["both a registry and a name", "windlass.toml:2"]);
    let registry = Mock::start(|_| Reply::text(404, ""));
    let project = Project::of(&format!("{}/math:1", registry.url.trim_start_matches("http://")));
    project.0.write("windlass.lock", "[components]\na = 'sha256:../x'");
    project.assert_refused(&["check"], &["is no SHA-256 digest", "windlass.lock:2"]);
    assert_eq!(registry.count(), 0);
}
