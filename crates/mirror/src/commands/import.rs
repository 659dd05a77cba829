//! `import`: publishes everything in a bundle.

use std::path::Path;

use model::StoreLocation;
use oci::{Access, Digest};

use super::pipeline;
use crate::context::Context;
use crate::error::{Error, Integrity, Usage};
use crate::report::Report;
use crate::sources::{Source, Store, open_bundle};

pub async fn import(
    context: &Context,
    path: &Path,
    sha256: Option<Digest>,
    to: &StoreLocation,
) -> Result<Report, Error> {
    let bundle = open_bundle(path)?;
    if let Some(expected) = sha256 {
        let found = bundle.sha256().await?;
        if found != expected {
            let damaged_parts = bundle.find_damage().await;
            return Err(Integrity::BundleChecksum { path: path.to_owned(), found, expected, damaged_parts }.into());
        }
    }
    let source = Source::Store(Store::Bundle(bundle));
    if source.contents().await?.is_some_and(|contents| contents.is_empty()) {
        return Err(Usage::EmptyBundle(path.to_owned()).into());
    }
    pipeline::run(context, Access::Pull, &source, Some(to)).await
}
