//! The `OTEL_*` variables that the OpenTelemetry libraries leave to their user, read as the specification says: an empty
//! one is unset, names ignore case, and a value that cannot be followed gets a warning.

use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// What a timeout of 0 stands for.
const NO_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);
/// The specification's other exporters. Whoever names only these has not asked for OTLP.
const OTHER_EXPORTERS: [&str; 5] = ["zipkin", "jaeger", "console", "logging", "otlp/stdout"];
/// The SDK reads the sampler itself, and silently takes any other for one that keeps every span.
const SAMPLERS: [&str; 5] =
    ["always_on", "traceidratio", "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio"];

/// How spans are to be exported.
#[derive(Debug, PartialEq)]
pub(super) struct Export {
    pub timeout: Duration,
}

/// A variable that is set. Warnings never quote its value, which may hold a password.
struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn is(&self, value: &str) -> bool {
        self.value.eq_ignore_ascii_case(value)
    }
}

pub(super) struct Variables<F> {
    lookup: F,
    pub warnings: Vec<String>,
}

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    pub fn new(lookup: F) -> Self {
        Self { lookup, warnings: Vec::new() }
    }

    /// Nothing if spans are not to be exported.
    pub fn export(&mut self) -> Option<Export> {
        if self.is_disabled() || !self.wants_otlp() || !self.has_usable_endpoint() || !self.samples_any() {
            return None;
        }
        self.warn_of_unsupported();
        Some(Export { timeout: self.timeout() })
    }

    fn get(&self, name: &str) -> Option<Variable> {
        let value = (self.lookup)(name)?.trim().to_owned();
        (!value.is_empty()).then(|| Variable { name: name.into(), value })
    }

    /// An option of the exporter, where the one for traces wins.
    fn option(&self, option: &str) -> Option<Variable> {
        let for_traces = self.get(&format!("OTEL_EXPORTER_OTLP_TRACES_{option}"));
        for_traces.or_else(|| self.get(&format!("OTEL_EXPORTER_OTLP_{option}")))
    }

    fn warn(&mut self, variable: &Variable, text: &str) {
        self.warnings.push(format!("{} {text}", variable.name));
    }

    fn is_disabled(&mut self) -> bool {
        let Some(switch) = self.get("OTEL_SDK_DISABLED") else { return false };
        if !switch.is("true") && !switch.is("false") {
            self.warn(&switch, "is neither `true` nor `false`, and counts as `false`");
        }
        switch.is("true")
    }

    fn wants_otlp(&mut self) -> bool {
        let has_endpoint = self.option("ENDPOINT").is_some();
        let Some(exporters) = self.get("OTEL_TRACES_EXPORTER") else { return has_endpoint };
        let list = exporters.value.to_ascii_lowercase();
        let names: Vec<_> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        if names.contains(&"none") {
            return false;
        }
        if names.iter().any(|name| *name != "otlp") {
            self.warn(&exporters, "names an exporter that windlass does not have; it takes `otlp` or `none`");
        }
        let wants_another = names.iter().any(|name| OTHER_EXPORTERS.contains(name));
        names.contains(&"otlp") || (has_endpoint && !wants_another)
    }

    fn has_usable_endpoint(&mut self) -> bool {
        let Some(endpoint) = self.option("ENDPOINT") else { return true };
        let is_usable =
            endpoint.value.parse().is_ok_and(|uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https")));
        if !is_usable {
            self.warn(&endpoint, "is no URL such as `http://collector:4318`, so no spans are exported");
        }
        is_usable
    }

    fn samples_any(&mut self) -> bool {
        let Some(sampler) = self.get("OTEL_TRACES_SAMPLER") else { return true };
        if sampler.is("always_off") {
            return false;
        }
        if !SAMPLERS.contains(&&*sampler.value) {
            self.warn(&sampler, &format!("is ignored: it takes `always_off`, `{}`", SAMPLERS.join("`, `")));
        }
        true
    }

    fn warn_of_unsupported(&mut self) {
        let no_client_certificate = "windlass shows the collector no certificate";
        let no_file = "windlass reads only variables";
        let unsupported = [
            (self.option("PROTOCOL").filter(|protocol| !protocol.is("http/protobuf")), "spans go as `http/protobuf`"),
            (self.option("COMPRESSION").filter(|method| !method.is("none")), "spans go uncompressed"),
            (self.option("CERTIFICATE"), "windlass trusts the system's authorities, or those in SSL_CERT_FILE"),
            (self.option("CLIENT_CERTIFICATE"), no_client_certificate),
            (self.option("CLIENT_KEY"), no_client_certificate),
            (self.get("OTEL_CONFIG_FILE"), no_file),
            (self.get("OTEL_EXPERIMENTAL_CONFIG_FILE"), no_file),
        ];
        for (variable, instead) in unsupported {
            if let Some(variable) = variable {
                self.warn(&variable, &format!("is ignored: {instead}"));
            }
        }
    }

    fn timeout(&mut self) -> Duration {
        let Some(timeout) = self.option("TIMEOUT") else { return DEFAULT_TIMEOUT };
        match timeout.value.parse::<u32>() {
            Ok(0) => NO_TIMEOUT,
            Ok(milliseconds) => Duration::from_millis(milliseconds.into()),
            Err(_) => {
                self.warn(&timeout, "is ignored: it is no number of milliseconds");
                DEFAULT_TIMEOUT
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn export(set: &[(&str, &str)]) -> Option<Export> {
        Variables::new(|name| set.iter().find(|(given, _)| *given == name).map(|(_, value)| (*value).into())).export()
    }

    #[test]
    fn the_default_endpoint_is_used_only_if_otlp_is_asked_for() {
        assert_eq!(export(&[]), None);
        assert_eq!(export(&[("OTEL_TRACES_EXPORTER", "mystery")]), None);
        assert_eq!(export(&[("OTEL_TRACES_EXPORTER", "otlp")]), Some(Export { timeout: DEFAULT_TIMEOUT }));
    }

    #[test]
    fn the_timeout_for_traces_wins() {
        let set = [
            ("OTEL_TRACES_EXPORTER", "otlp"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "1"),
            ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "30000"),
        ];
        assert_eq!(export(&set), Some(Export { timeout: Duration::from_secs(30) }));
    }
}
