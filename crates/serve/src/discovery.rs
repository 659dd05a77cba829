//! Remote service discovery, by which Terragrunt finds the modules of `tfr:///` sources.

use std::sync::Arc;

use axum::{Extension, Json};
use serde_json::{Value, json};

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
