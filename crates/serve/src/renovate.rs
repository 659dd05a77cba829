//! What Renovate needs of the provider registry protocol to update a lock file, and tofu does not.

use axum::http::HeaderMap;
use axum::http::header::{HOST, USER_AGENT};
use futures::stream::{self, StreamExt, TryStreamExt};
use model::{ProviderAddress, Version};
use serde_json::{Value, json};
use url::Url;

use crate::failure::Failure;
use crate::served::Served;

const PARALLEL_VERSIONS: usize = 16;

pub(crate) fn is_client(request: &HeaderMap) -> bool {
    request
        .get(USER_AGENT)
        .and_then(|agent| agent.to_str().ok())
        .is_some_and(|it| it.to_lowercase().contains("renovate"))
}

/// Each version with its platforms, which costs the store a read of each. One that the settings refuse is left out.
pub(crate) async fn versions(served: &Served, provider: &ProviderAddress) -> Result<Vec<Value>, Failure> {
    let address = &provider.clone().into();
    let describe = |version: Version| async move {
        let packages = match served.catalog.packages(address, &version).await {
            Err(error) if error.is_integrity() => None,
            packages => packages?,
        };
        let platforms =
            packages.iter().flatten().map(|it| json!({ "os": it.platform.os(), "arch": it.platform.arch() }));
        let platforms: Vec<_> = platforms.collect();
        Ok((!platforms.is_empty()).then(|| json!({ "version": version.to_string(), "platforms": platforms })))
    };
    let described = stream::iter(served.catalog.versions(address).await?).map(describe).buffered(PARALLEL_VERSIONS);
    described.try_filter_map(|entry| async { Ok(entry) }).try_collect().await
}

/// The server's URL as the client has it, since Renovate follows no relative link.
pub(crate) fn server_url(request: &HeaderMap, has_tls: bool) -> Option<Url> {
    // Each proxy may add a value, and the first is the client's.
    let header = |name: &str| Some(request.get(name)?.to_str().ok()?.split(',').next()?.trim());
    let scheme = if has_tls || header("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let mut url = Url::parse(&format!("{scheme}://{}", header("x-forwarded-host").or(header(HOST.as_str()))?)).ok()?;
    url.set_path(header("x-forwarded-prefix").unwrap_or_default());
    Some(url)
}
