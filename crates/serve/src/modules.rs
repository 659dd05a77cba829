//! The module registry protocol.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use model::{Address, Hostname, ModuleAddress, Version};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::failure::{Failure, NO_SUCH_BLOB, NO_SUCH_MANIFEST, NO_SUCH_NAME};
use crate::login::Pass;
use crate::served::Served;
use crate::{blob, relay};

/// In place of a hostname, for Terragrunt's `tfr:///`. The name of a module registry always has a dot.
pub(crate) const DEFAULT_HOST: &str = "default";
const PACKAGE: &str = "package.zip";

/// The query that our `host` blocks have. tofu drops it, and Terragrunt's provider cache passes it on.
#[derive(Deserialize)]
pub(crate) struct Proxied {
    /// The server's URL as the client knows it. A relative link would lead to that cache, which refuses downloads.
    server: Option<String>,
}

pub(crate) async fn versions(
    Extension(served): Extension<Arc<Served>>,
    Path(name): Path<[String; 4]>,
) -> Result<Response, Failure> {
    let address = module(&served, name, None).await?;
    if let Some(response) = relay::respond(&served, &address, &["versions"]).await? {
        return Ok(response);
    }
    let versions: Vec<_> = served.versions(&address).await?.iter().map(|it| json!({ "version": it })).collect();
    Ok(Json(json!({ "modules": [{ "versions": versions }] })).into_response())
}

pub(crate) async fn file(
    Extension(served): Extension<Arc<Served>>,
    Path([hostname, namespace, name, system, written, file]): Path<[String; 6]>,
    Query(Proxied { server }): Query<Proxied>,
    Extension(pass): Extension<Pass>,
    request: (Method, HeaderMap),
) -> Result<Response, Failure> {
    let version = Version::parse_module(&written).map_err(|_| NO_SUCH_MANIFEST)?;
    let address = module(&served, [hostname, namespace, name, system], Some(&version)).await?;
    if let Some(response) = relay::respond(&served, &address, &[&written, &file]).await? {
        return Ok(response);
    }
    let package =
        served.catalog.packages(&address, &version).await?.ok_or(NO_SUCH_MANIFEST)?.pop().ok_or(NO_SUCH_BLOB)?;
    match file.as_str() {
        // Both programs read the location from this header.
        "download" => {
            let subdir = package.subdir.map(|subdir| format!("//{subdir}")).unwrap_or_default();
            let server = server.and_then(|url| Url::parse(&url).ok());
            let server = server.filter(|url| matches!(url.scheme(), "https" | "http"));
            let folder = server.map_or_else(|| ".".to_owned(), |server| pass.folder_on(&server));
            let location = format!("{folder}/{PACKAGE}{subdir}{}", pass.query_for(PACKAGE));
            Ok((StatusCode::NO_CONTENT, [("x-terraform-get", location)]).into_response())
        }
        PACKAGE => blob::respond(&served, &address, package.digest, "application/zip", request).await,
        _ => Err(NO_SUCH_BLOB),
    }
}

async fn module(
    served: &Served,
    [hostname, namespace, name, system]: [String; 4],
    version: Option<&Version>,
) -> Result<Address, Failure> {
    let name = format!("{namespace}/{name}/{}", system.to_lowercase());
    let module = match Hostname::from_ascii(&hostname) {
        _ if name.matches('/').count() != 2 => None,
        _ if hostname == DEFAULT_HOST => served.catalog.default_module(&name, version).await,
        hostname => hostname.ok().and_then(|hostname| ModuleAddress::parse(&name, &hostname).ok()),
    };
    module.map(Address::from).ok_or(NO_SUCH_NAME)
}
