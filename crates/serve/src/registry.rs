//! The provider registry protocol, with which a client checks the publisher's signature itself.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, USER_AGENT};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use mirror::ProviderRelease;
use model::{Platform, Program, ProviderAddress, Version};
use oci::Digest;
use serde_json::json;

use crate::failure::{Failure, NO_SUCH_BLOB, NO_SUCH_MANIFEST};
use crate::login::Pass;
use crate::served::{Served, provider};
use crate::{blob, relay, renovate};

const CHECKSUMS: &str = "SHA256SUMS";
const SIGNATURE: &str = "SHA256SUMS.sig";

pub(crate) async fn versions(
    Extension(served): Extension<Arc<Served>>,
    Path(name): Path<[String; 3]>,
    request: HeaderMap,
) -> Result<Response, Failure> {
    let provider = provider(&name)?;
    if let Some(response) = relay::respond(&served, &provider.clone().into(), &["versions"]).await? {
        return Ok(response);
    }
    let mut versions: Vec<_> =
        served.provider_versions(&provider).await?.iter().map(|it| json!({ "version": it })).collect();
    if renovate::is_client(&request) {
        versions = renovate::versions(&served, &provider).await?;
    }
    Ok(Json(json!({ "versions": versions })).into_response())
}

/// `file` is the architecture, or one of the files that the reply for that links to.
pub(crate) async fn download(
    Extension(served): Extension<Arc<Served>>,
    Path([hostname, namespace, type_name, version, os, file]): Path<[String; 6]>,
    Extension(pass): Extension<Pass>,
    request: (Method, HeaderMap),
) -> Result<Response, Failure> {
    let provider = &provider(&[hostname, namespace, type_name])?;
    if let Some(response) =
        relay::respond(&served, &provider.clone().into(), &[&version, "download", &os, &file]).await?
    {
        return Ok(response);
    }
    let served = served.for_version(provider, &version);
    let server = renovate::is_client(&request.1).then(|| renovate::server_url(&request.1, served.has_tls)).flatten();
    let link = |file: &str| match &server {
        Some(server) => format!("{}/{file}{}", pass.folder_on(server), pass.query_for(file)),
        None => format!("{}{}", served.init_prefix, pass.link(file)),
    };
    let version: Version = version.parse().map_err(|_| NO_SUCH_MANIFEST)?;
    let release = async |platform| served.catalog.provider(provider, &version, platform).await?.ok_or(NO_SUCH_MANIFEST);
    if let Some(digest) = file.strip_suffix(".zip").and_then(Digest::from_hex) {
        return blob::respond(&served, &provider.clone().into(), digest, "application/zip", request).await;
    } else if file == CHECKSUMS {
        return Ok(release(None).await?.checksums.into_response());
    } else if file == SIGNATURE {
        return Ok(release(None).await?.signature.unwrap_or_default().0.into_response());
    }
    let platform = Platform::new(&os, &file).map_err(|_| NO_SUCH_BLOB)?;
    let ProviderRelease { packages, signature, .. } = release(Some(&platform)).await?;
    if signature.is_none() && !accepts_unsigned(provider, &request.1) {
        // The client then tries its next installation method.
        return Err(NO_SUCH_BLOB);
    }
    served.make_way(provider, &version).await;
    let (filename, digest) = &packages[&platform];
    let keys: Vec<_> = signature.iter().map(|(_, key)| json!({ "ascii_armor": key })).collect();
    let reply = json!({
        "os": platform.os(),
        "arch": platform.arch(),
        "filename": filename,
        "shasum": digest.hex(),
        "download_url": link(&format!("{}.zip", digest.hex())),
        "shasums_url": link(CHECKSUMS),
        "shasums_signature_url": link(SIGNATURE),
        "signing_keys": { "gpg_public_keys": keys },
    });
    // The links depend on the request's headers, so a proxy must not give them to another client.
    Ok(([(CACHE_CONTROL, "no-store")], Json(reply)).into_response())
}

/// tofu accepts a release without a key only from its own registry, and Terraform never does.
///
/// Terragrunt's provider cache does, and would not try another method.
fn accepts_unsigned(provider: &ProviderAddress, request: &HeaderMap) -> bool {
    let agent = request.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let is_from_own_registry = *provider.hostname() == Program::Tofu.registry();
    !agent.contains("Terraform/") && (is_from_own_registry || !agent.contains("OpenTofu/"))
}
