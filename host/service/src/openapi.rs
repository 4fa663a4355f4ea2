//! The OpenAPI document: the fixed routes, and one for each of the caller's workflows.

use std::sync::LazyLock;

use axum::Json;
use serde_json::{Value, json};

use crate::access::Caller;
use crate::problem::ApiResult;

const START_ROUTE: &str = "/v1/workflows/{name}/instances";

static FIXED: LazyLock<Value> = LazyLock::new(|| {
    let document =
        windlass_core::load::parse_data("openapi.yaml", include_str!("openapi.yaml")).expect("a test loads it");
    json!(document)
});

/// Makes the references within a schema lead to where it stands in the document.
fn rebase(schema: &mut Value, base: &str) {
    match schema {
        Value::Object(members) if members.get("$id").is_some_and(Value::is_string) => {}
        Value::Object(members) => {
            for (name, member) in members {
                match member.as_str().and_then(|target| target.strip_prefix('#')) {
                    Some(pointer) if name == "$ref" && (pointer.is_empty() || pointer.starts_with('/')) => {
                        *member = format!("{base}{pointer}").into()
                    }
                    _ => rebase(member, base),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, base)),
        _ => {}
    }
}

pub(crate) async fn document(caller: Caller) -> ApiResult<Json<Value>> {
    let mut document = FIXED.clone();
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    let workflows: Vec<_> = caller.tenant.workflows().await?.into_iter().filter(|workflow| workflow.latest).collect();
    for workflow in &workflows {
        let label = format!("{}.{}", workflow.namespace, workflow.name);
        let (base, mut schema) = (
            format!("#/components/schemas/{label}"),
            workflow.input_schema.as_ref().map_or(json!({}), |schema| json!(schema)),
        );
        rebase(&mut schema, &base);
        document["components"]["schemas"][&label] = schema;

        let mut start = FIXED["paths"][START_ROUTE]["post"].clone();
        start["operationId"] = format!("start-{}-{}", workflow.namespace, workflow.name).into();
        start["summary"] = workflow.title.clone().unwrap_or_else(|| format!("Start {label}")).into();
        workflow.summary.iter().for_each(|summary| start["description"] = summary.as_str().into());
        start["requestBody"]["content"]["application/json"]["schema"] = json!({ "$ref": base });
        start["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|parameters| parameters.retain(|parameter| parameter["in"] != "path"));
        let is_unique = workflows.iter().filter(|other| other.name == workflow.name).count() == 1;
        document["paths"][START_ROUTE.replace("{name}", if is_unique { &workflow.name } else { &label })] =
            json!({ "post": start });
    }
    Ok(Json(document))
}
