//! Remote service discovery, by which Terragrunt finds the modules of `tfr:///` sources, and Renovate a registry.

use std::sync::Arc;

use axum::extract::Path;
use axum::{Extension, Json};
use model::Hostname;
use serde_json::{Value, json};

use crate::failure::{Failure, NO_SUCH_NAME};
use crate::login::Pass;
use crate::modules::DEFAULT_HOST;
use crate::served::Served;

pub(crate) async fn document(
    Extension(served): Extension<Arc<Served>>,
    Extension(Pass { prefix, .. }): Extension<Pass>,
) -> Json<Value> {
    Json(json!({
        "modules.v1": format!("{prefix}/modules/{DEFAULT_HOST}/"),
        "providers.v1": format!("{prefix}/registry/{}/", served.catalog.default_host().ascii()),
    }))
}

/// The services of one origin registry, for a client that is given a URL with a path, as Renovate is.
pub(crate) async fn of_host(Path(hostname): Path<String>) -> Result<Json<Value>, Failure> {
    let hostname = Hostname::from_ascii(&hostname).map_err(|_| NO_SUCH_NAME)?;
    let service = |route: &str| format!("../../{route}/{}/", hostname.ascii());
    Ok(Json(json!({ "modules.v1": service("modules"), "providers.v1": service("registry") })))
}
