//! Which path leads where. All but the health check are behind the login.

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::get;

use crate::failure::READ_ONLY;
use crate::health::{self, Health};
use crate::served::Served;
use crate::{discovery, distribution, git, login, modules, network_mirror, registry};

pub(crate) fn router(served: Served) -> Router {
    let served = Arc::new(served);
    let content = Router::new()
        .route("/.well-known/terraform.json", get(discovery::document))
        .route("/v2/", get(distribution::base))
        .route("/v2/{*path}", get(distribution::pull))
        .route("/providers/{hostname}/{namespace}/{type}/{file}", get(network_mirror::file))
        .route("/registry/{hostname}/{namespace}/{type}/versions", get(registry::versions))
        .route("/registry/{hostname}/{namespace}/{type}/{version}/download/{os}/{file}", get(registry::download))
        .route("/modules/{hostname}/{namespace}/{name}/{system}/versions", get(modules::versions))
        .route("/modules/{hostname}/{namespace}/{name}/{system}/{version}/{file}", get(modules::file))
        .route("/git/{*path}", get(git::refs).post(git::fetch))
        .method_not_allowed_fallback(async || READ_ONLY)
        .with_state(served.clone());
    // The login may change the path, so it has to come before the routing.
    let guarded = Router::new().fallback_service(content).layer(from_fn_with_state(served.login.clone(), login::check));
    if served.is_for_exec() {
        return guarded;
    }
    Router::new().route("/healthz", get(health::respond)).with_state(Health::new(served)).fallback_service(guarded)
}
