//! Which path leads where. All but the health check are behind the login.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{from_fn_with_state, map_request_with_state};
use axum::routing::get;
use mirror::CurrentCatalog;

use crate::failure::READ_ONLY;
use crate::health::{self, Health};
use crate::login::Login;
use crate::served::Served;
use crate::{discovery, distribution, git, login, modules, network_mirror, registry};

/// The routes of `serve`.
pub(crate) fn router(served: Served, login: Arc<Login>) -> Router {
    let (current, served) = (Arc::new(CurrentCatalog::new(served.catalog.clone())), Arc::new(served));
    let content = guarded(login.clone()).layer(map_request_with_state((current, served.clone()), with_served));
    Router::new()
        .route("/healthz", get(health::respond))
        .with_state(Health::new(served, login))
        .fallback_service(content)
}

async fn with_served(
    State((current, served)): State<(Arc<CurrentCatalog>, Arc<Served>)>,
    mut request: Request,
) -> Request {
    request.extensions_mut().insert(Arc::new(Served { catalog: current.get(), ..(*served).clone() }));
    request
}

/// Each request must have been given its [`Served`].
pub(crate) fn guarded(login: Arc<Login>) -> Router {
    let content = Router::new()
        .route("/.well-known/terraform.json", get(discovery::document))
        .route("/v2/", get(distribution::base))
        .route("/v2/{*path}", get(distribution::pull))
        .route("/providers/{hostname}/{namespace}/{type}/{file}", get(network_mirror::file))
        .route("/registry/{hostname}/.well-known/terraform.json", get(discovery::of_host))
        .route("/registry/{hostname}/{namespace}/{type}/versions", get(registry::versions))
        .route("/registry/{hostname}/{namespace}/{type}/{version}/download/{os}/{file}", get(registry::download))
        .route("/modules/{hostname}/{namespace}/{name}/{system}/versions", get(modules::versions))
        .route("/modules/{hostname}/{namespace}/{name}/{system}/{version}/{file}", get(modules::file))
        .route("/git/{*path}", get(git::refs).post(git::fetch))
        .method_not_allowed_fallback(async || READ_ONLY);
    // The login may change the path, so it has to come before the routing.
    Router::new().fallback_service(content).layer(from_fn_with_state(login, login::check))
}
