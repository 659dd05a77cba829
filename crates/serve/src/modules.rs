//! The module registry protocol, so that modules install with their sources unchanged.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use model::Version;
use serde_json::json;

use crate::blob;
use crate::failure::{Failure, NO_SUCH_BLOB, NO_SUCH_MANIFEST, NO_SUCH_NAME};
use crate::served::{Served, address};

const PACKAGE: &str = "package.zip";

pub(crate) async fn versions(
    State(served): State<Arc<Served>>,
    Path([hostname, namespace, name, system]): Path<[String; 4]>,
) -> Result<Response, Failure> {
    let versions =
        served.catalog.versions(&address(&format!("{hostname}/modules/{namespace}/{name}/{system}"))?).await?;
    if versions.is_empty() {
        return Err(NO_SUCH_NAME);
    }
    let versions: Vec<_> = versions.iter().map(|version| json!({ "version": version.to_string() })).collect();
    Ok(Json(json!({ "modules": [{ "versions": versions }] })).into_response())
}

pub(crate) async fn file(
    State(served): State<Arc<Served>>,
    Path([hostname, namespace, name, system, version, file]): Path<[String; 6]>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let address = address(&format!("{hostname}/modules/{namespace}/{name}/{system}"))?;
    let source = served.catalog.repository(&address)?;
    let version = Version::parse_module(&version).map_err(|_| NO_SUCH_MANIFEST)?;
    let package =
        served.catalog.packages(&address, &version).await?.ok_or(NO_SUCH_MANIFEST)?.pop().ok_or(NO_SUCH_BLOB)?;
    match file.as_str() {
        // Both programs read the location from this header.
        "download" => {
            let subdir = package.subdir.map(|subdir| format!("//{subdir}")).unwrap_or_default();
            Ok((StatusCode::NO_CONTENT, [("x-terraform-get", format!("./{PACKAGE}{subdir}"))]).into_response())
        }
        PACKAGE => blob::respond(&served, &*source, package.digest, "application/zip", &headers).await,
        _ => Err(NO_SUCH_BLOB),
    }
}
