//! Every route, and who may use it.

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, delete, get, post, put};

use crate::problem::ApiError;
use crate::roles::Need::{
    self, AnyToken, Broadcast, Deploy, ManageTokens, Operate, Operator, Read, ReadOrStart, Start, Work,
};
use crate::{
    Service, access, actions, callbacks, catalog, console, events, instances, metrics, openapi, operations, requests,
    sign_in, streams, tenants, tokens, webhooks, workers,
};

type Shared = Arc<Service>;

impl Need {
    fn to(self, handler: MethodRouter<Shared>) -> MethodRouter<Shared> {
        handler.route_layer(from_fn_with_state(self, access::authorize))
    }
}

async fn wrong_method() -> ApiError {
    ApiError::new(405, "this route does not take that method")
}

fn with_a_token() -> Router<Shared> {
    Router::new()
        .route("/v1/workflows", Read.to(get(catalog::workflows)))
        .route("/v1/workflows/{name}", Read.to(get(catalog::workflow)))
        .route("/v1/workflows/{name}", Deploy.to(delete(catalog::undeploy)))
        .route("/v1/workflows/{name}/instances", Start.to(post(instances::start)))
        .route("/v1/workflows/{name}/events", Start.to(post(events::send_or_start)))
        .route("/v1/components", Read.to(get(catalog::components)))
        .route("/v1/plugins", Read.to(get(tenants::plugins)))
        .route("/v1/plugins/{name}", Deploy.to(put(tenants::install_plugin).delete(tenants::remove_plugin)))
        .route("/v1/inspect", Deploy.to(post(tenants::inspect)))
        .route("/v1/usage", Read.to(get(tenants::usage)))
        .route("/v1/tenants", Operator.to(get(tenants::list)))
        .route("/v1/tenants/{name}", Operator.to(get(tenants::show).delete(tenants::delete)))
        .route("/v1/tenants/{name}", Operator.to(post(tenants::create).put(tenants::change)))
        .route("/v1/tenants/{name}/usage", Operator.to(get(tenants::usage_of)))
        .route("/v1/deployments", Read.to(get(catalog::deployments)))
        .route("/v1/deployments", Deploy.to(post(catalog::deploy)))
        .route("/v1/rollback", Deploy.to(post(catalog::roll_back)))
        .route("/v1/schedules", Read.to(get(catalog::schedules)))
        .route("/v1/instances", Read.to(get(actions::list)))
        .route("/v1/instances/{id}", ReadOrStart.to(get(instances::show)))
        .route("/v1/instances/{id}", Operate.to(delete(actions::purge)))
        .route("/v1/instances/{id}/history", Read.to(get(instances::history)))
        .route("/v1/instances/{id}/stream", ReadOrStart.to(get(streams::progress)))
        .route("/v1/instances/{id}/definition", Read.to(get(instances::definition)))
        .route("/v1/instances/{id}/inbox", Read.to(get(instances::inbox)))
        .route("/v1/instances/{id}/queries/{name}", ReadOrStart.to(get(instances::query)))
        .route("/v1/instances/{id}/requests", Start.to(post(requests::ask)))
        .route("/v1/instances/{id}/rerun", Operate.to(post(instances::rerun)))
        .route("/v1/instances/{id}/events", Start.to(post(events::send)))
        .route("/v1/instances/{id}/{action}", Operate.to(post(actions::act)))
        .route("/v1/actions/{action}", Operate.to(post(actions::act_on_selection)))
        .route("/v1/counts", Read.to(get(instances::counts)))
        .route("/v1/events", Broadcast.to(post(events::broadcast)))
        .route("/v1/lifecycle", Read.to(get(events::lifecycle)))
        .route("/v1/workers/{id}", Work.to(post(workers::connect)))
        .route("/v1/workers/{id}/reports", Work.to(post(workers::report)))
        .route("/v1/access", AnyToken.to(get(operations::access)))
        .route("/v1/tokens", ManageTokens.to(get(tokens::list).post(tokens::create)))
        .route("/v1/tokens/{id}", ManageTokens.to(delete(tokens::revoke)))
        .route("/v1/sign-in-links", AnyToken.to(post(sign_in::create_link)))
        .route("/v1/sign-out", AnyToken.to(post(sign_in::sign_out)))
        .route("/v1/hosts", Operator.to(get(operations::hosts)))
        .route("/v1/load", Operator.to(get(operations::load)))
        .route("/v1/compact", Operator.to(post(operations::compact)))
        .route("/v1/export", Operator.to(get(operations::export)))
        .route("/v1/openapi.json", Read.to(get(openapi::document)))
        .route("/metrics", Operator.to(get(metrics::scrape)))
        .method_not_allowed_fallback(wrong_method)
        .fallback(|| async { ApiError::new(404, "there is no such route; /v1/openapi.json lists them") })
}

/// A signature, or a secret in the path, stands for the token.
fn from_outside() -> Router<Shared> {
    Router::new()
        .route("/hooks/{hook}", post(webhooks::receive))
        .route("/hooks/{tenant}/{hook}", post(webhooks::receive))
        .route("/callbacks/{address}/{secret}", get(callbacks::show).post(callbacks::deliver))
        .method_not_allowed_fallback(wrong_method)
}

pub(crate) fn all(service: Shared) -> Router {
    with_a_token()
        .layer(from_fn_with_state(service.clone(), access::identify))
        .merge(from_outside().route_layer(from_fn_with_state(service.clone(), access::admit_stranger)))
        .route("/v1/sign-in", post(sign_in::sign_in).fallback(wrong_method))
        .route("/healthz", get(operations::health))
        .merge(console::routes())
        .with_state(service)
}
