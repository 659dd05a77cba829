//! The provider network mirror protocol, which has no signatures.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use mirror::CatalogPackage;
use model::Version;
use oci::Digest;
use serde_json::{Map, json};

use crate::blob;
use crate::failure::{Failure, NO_SUCH_BLOB, NO_SUCH_MANIFEST};
use crate::login::Pass;
use crate::served::{Served, provider};

pub(crate) async fn file(
    Extension(served): Extension<Arc<Served>>,
    Path([hostname, namespace, type_name, file]): Path<[String; 4]>,
    Extension(pass): Extension<Pass>,
    request: (Method, HeaderMap),
) -> Result<Response, Failure> {
    let provider = &provider(&[hostname, namespace, type_name])?;
    let address = provider.clone().into();
    match file.rsplit_once('.') {
        Some(("index", "json")) => {
            let versions: Map<_, _> =
                served.provider_versions(provider).await?.into_iter().map(|it| (it, json!({}))).collect();
            Ok(Json(json!({ "versions": versions })).into_response())
        }
        Some((version, "json")) => {
            let version: Version = version.parse().map_err(|_| NO_SUCH_MANIFEST)?;
            let packages = served.catalog.packages(&address, &version).await?.ok_or(NO_SUCH_MANIFEST)?;
            served.make_way(provider, &version).await;
            let archive = |CatalogPackage { platform, digest, hashes, .. }| {
                (platform.to_string(), json!({ "hashes": hashes, "url": pass.link(&format!("{}.zip", digest.hex())) }))
            };
            Ok(Json(json!({ "archives": packages.into_iter().map(archive).collect::<Map<_, _>>() })).into_response())
        }
        // The name is the digest, so a download does not have to read a manifest.
        Some((hex, "zip")) => {
            blob::respond(&served, &address, Digest::from_hex(hex).ok_or(NO_SUCH_BLOB)?, "application/zip", request)
                .await
        }
        _ => Err(NO_SUCH_BLOB),
    }
}
