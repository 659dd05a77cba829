//! The pull side of the OCI distribution API, for tofu's `oci_mirror` and `oci://` sources.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::header::{CONTENT_TYPE, LINK};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use mirror::Catalog;
use model::Address;
use oci::{Annotations, Digest, Manifest};
use oci_spec::distribution::TagListBuilder;
use serde::Deserialize;
use serde_json::json;

use crate::blob;
use crate::failure::{Failure, NO_SUCH_BLOB, NO_SUCH_MANIFEST, NO_SUCH_NAME};
use crate::served::{Served, address};

#[derive(Deserialize)]
pub(crate) struct Page {
    n: Option<usize>,
    last: Option<String>,
}

pub(crate) async fn base() -> impl IntoResponse {
    ([("docker-distribution-api-version", "registry/2.0")], Json(json!({})))
}

pub(crate) async fn pull(
    Extension(served): Extension<Arc<Served>>,
    Path(path): Path<String>,
    Query(page): Query<Page>,
    request: (Method, HeaderMap),
) -> Result<Response, Failure> {
    let [reference, kind, name] = path.rsplitn(3, '/').collect::<Vec<_>>()[..] else { return Err(NO_SUCH_NAME) };
    let address = address(name)?;
    match (kind, reference) {
        ("tags", "list") => tags(served.catalog.tags(&address).await?, &address.repository(), &page),
        ("manifests", _) => manifest(&served.catalog, &address, reference).await,
        ("blobs", _) => {
            blob::respond(
                &served,
                &address,
                reference.parse().map_err(|_| NO_SUCH_BLOB)?,
                "application/octet-stream",
                request,
            )
            .await
        }
        ("referrers", _) => {
            // After a 404, a client uses the fallback tag that a store without this API has.
            let listed = served
                .catalog
                .referrers(&address, reference.parse().map_err(|_| NO_SUCH_MANIFEST)?)
                .await?
                .ok_or(NO_SUCH_MANIFEST)?;
            Ok(([(CONTENT_TYPE, oci::INDEX)], Manifest::index(None, listed, Annotations::new())?.bytes().clone())
                .into_response())
        }
        _ => Err(NO_SUCH_NAME),
    }
}

fn tags(mut tags: Vec<String>, name: &str, page: &Page) -> Result<Response, Failure> {
    if tags.is_empty() {
        return Err(NO_SUCH_NAME);
    }
    tags.sort();
    tags.retain(|tag| page.last.as_ref().is_none_or(|last| tag > last));
    let more = page.n.filter(|count| *count < tags.len()).inspect(|count| tags.truncate(*count));
    let link = more
        .zip(tags.last())
        .map(|(count, last)| [(LINK, format!("</v2/{name}/tags/list?n={count}&last={last}>; rel=\"next\""))]);
    let list = TagListBuilder::default().name(name).tags(tags).build().expect("every required field is set");
    Ok((link, Json(list)).into_response())
}

async fn manifest(catalog: &Catalog, address: &Address, reference: &str) -> Result<Response, Failure> {
    let is_tag = !reference.starts_with('.')
        && reference.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if reference.parse::<Digest>().is_err() && (!is_tag || reference.is_empty()) {
        return Err(NO_SUCH_MANIFEST);
    }
    let manifest = catalog.manifest(address, reference).await?.ok_or(NO_SUCH_MANIFEST)?;
    let headers =
        [("content-type", manifest.media_type().to_owned()), ("docker-content-digest", manifest.digest().to_string())];
    Ok((headers, manifest.bytes().clone()).into_response())
}
