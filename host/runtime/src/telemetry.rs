//! Exports `tracing` spans over OTLP: one for each stay of an instance on a host, and one for each call within it.

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

/// An exporter. Dropping it sends what is left.
#[derive(Debug)]
pub struct Telemetry(SdkTracerProvider);

impl Telemetry {
    /// An exporter to where the standard `OTEL_EXPORTER_OTLP_*` variables say, as protobuf over HTTP; none if they name
    /// no endpoint. Call it outside async code.
    ///
    /// # Errors
    /// If the variables are not valid.
    pub fn from_env() -> Result<Option<Self>, String> {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            return Ok(None);
        }
        let client = reqwest::blocking::Client::builder()
            .tls_backend_preconfigured(crate::tls::client_config(crate::tls::system_authorities()))
            .timeout(std::time::Duration::from_secs(10));
        let client = client.build().map_err(|error| error.to_string())?;
        let exporter =
            SpanExporter::builder().with_http().with_http_client(client).build().map_err(|error| error.to_string())?;
        let resource = if is_set("OTEL_SERVICE_NAME") {
            Resource::builder()
        } else {
            Resource::builder().with_service_name("windlass")
        };
        Ok(Some(Self(
            SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build(),
        )))
    }

    /// The layer to add to a subscriber.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer().with_tracer(self.0.tracer("windlass"))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        drop(self.0.shutdown());
    }
}
