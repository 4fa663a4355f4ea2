//! Exports `tracing` spans over OTLP: one for each stay of an instance on a host, and one for each call within it.

mod variables;

use std::collections::HashMap;
use std::io::Write;

use opentelemetry::Key;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Subscriber;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;
use windlass_platform::tls;

use self::variables::Variables;

/// An exporter. Dropping it sends what is left.
#[derive(Debug)]
pub struct Telemetry(SdkTracerProvider);

impl Telemetry {
    /// An exporter to where the standard `OTEL_*` variables say, as protobuf over HTTP; none if they ask for none, or
    /// turn it off. Call it outside async code.
    ///
    /// A variable that it cannot follow gets a warning on standard error, since no subscriber is set up yet.
    ///
    /// # Errors
    /// If the exporter cannot be made.
    pub fn from_env() -> Result<Option<Self>, String> {
        let mut variables = Variables::new(|name| std::env::var(name).ok());
        let export = variables.export();
        for warning in variables.warnings {
            drop(writeln!(std::io::stderr(), "warning: {warning}"));
        }
        let Some(export) = export else { return Ok(None) };
        let client = reqwest::blocking::Client::builder()
            .tls_backend_preconfigured(tls::client_config(tls::system_authorities()))
            .timeout(export.timeout);
        let client = client.build().map_err(|error| error.to_string())?;
        let exporter = SpanExporter::builder().with_http().with_http_client(client).with_timeout(export.timeout);
        let exporter = exporter.build().map_err(|error| error.to_string())?;
        Ok(Some(Self(SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build())))
    }

    /// The layer to add to a subscriber.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        windlass_engine::link_spans_with(join_trace);
        tracing_opentelemetry::layer().with_tracer(self.0.tracer("windlass"))
    }
}

fn join_trace(span: &tracing::Span, traceparent: &str) {
    let headers = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
    // It fails only for a span that nothing records.
    span.set_parent(TraceContextPropagator::new().extract(&headers)).ok();
}

/// The service is `windlass`, unless `OTEL_SERVICE_NAME` or `OTEL_RESOURCE_ATTRIBUTES` names it.
fn resource() -> Resource {
    let by_variable = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
    let by_attribute = || EnvResourceDetector::new().detect().get(&Key::new("service.name"));
    let name = by_variable.map(Into::into).or_else(by_attribute).unwrap_or("windlass".into());
    Resource::builder().with_service_name(name).build()
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        drop(self.0.shutdown());
    }
}
