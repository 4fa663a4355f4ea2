//! The standard `OTEL_*` variables.

use windlass_test_support::{Folder, Mock, Process, Reply};

use crate::observing::{Observing, assert_mentions};

struct Traced {
    /// All that the collector got.
    spans: String,
    stderr: String,
}

/// Runs a workflow with a collector as the endpoint, and these variables.
fn run_with(variables: &[(&str, &str)]) -> Traced {
    let folder = Folder::new();
    let collector = Mock::start(|_| Reply::text(200, ""));
    let mut command = folder.workflow("traced", "  - it: {set: {}}").command(&["run", "traced.yaml", "--quiet"]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).envs(variables.iter().copied());
    let finished = Process::spawn(&mut command).finish();
    finished.json(0);
    Traced { spans: collector.received().into_iter().map(|export| export.body).collect(), stderr: finished.stderr }
}

#[test]
fn nothing_is_exported_when_it_is_turned_off() {
    let switches = [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_EXPORTER", "None"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("OTEL_TRACES_SAMPLER", "ALWAYS_OFF"),
    ];
    for switch in switches {
        let traced = run_with(&[switch]);
        assert_eq!((&*traced.spans, &*traced.stderr), ("", ""), "{switch:?}");
    }
}

#[test]
fn what_is_supported_exports_without_a_word() {
    let settings = [
        ("OTEL_SDK_DISABLED", "False"),
        ("OTEL_SDK_DISABLED", ""),
        ("OTEL_TRACES_EXPORTER", "OTLP"),
        ("OTEL_TRACES_EXPORTER", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        ("OTEL_METRICS_EXPORTER", "none"),
    ];
    for setting in settings {
        let traced = run_with(&[setting]);
        assert!(traced.spans.contains("test.traced") && traced.stderr.is_empty(), "{setting:?}: {}", traced.stderr);
    }
}

#[test]
fn what_is_not_supported_is_named() {
    let settings = [
        ("OTEL_SDK_DISABLED", "1", true),
        ("OTEL_TRACES_EXPORTER", "zipkin", false),
        ("OTEL_TRACES_EXPORTER", "console", false),
        ("OTEL_TRACES_EXPORTER", "console, otlp", true),
        ("OTEL_TRACES_EXPORTER", "carrier-pigeon", true),
        ("OTEL_TRACES_SAMPLER", "xray", true),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", true),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", true),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip", true),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s", true),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca.pem", true),
        ("OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY", "key.pem", true),
        ("OTEL_CONFIG_FILE", "otel.yaml", true),
    ];
    for (name, value, is_exported) in settings {
        let traced = run_with(&[(name, value)]);
        assert_mentions(traced.stderr, &[&format!("warning: {name} ")]);
        assert_eq!(traced.spans.contains("test.traced"), is_exported, "{name}={value}");
    }
}

#[test]
fn an_endpoint_that_is_no_url_is_not_repeated() {
    let traced = run_with(&[("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://me:hunter2@no host")]);
    assert_mentions(&traced.stderr, &["warning: OTEL_EXPORTER_OTLP_TRACES_ENDPOINT "]);
    assert!(traced.spans.is_empty() && !traced.stderr.contains("hunter2"), "{}", traced.stderr);
}

#[test]
fn a_resource_attribute_can_name_the_service() {
    assert_mentions(run_with(&[("OTEL_RESOURCE_ATTRIBUTES", "service.name=the-shop")]).spans, &["the-shop"]);
}
