//! `release`: publishes a team's own provider or module from a folder.

use std::path::Path;

use model::{ModuleAddress, ProviderAddress, StoreLocation, Version};
use oci::Access;

use super::pipeline;
use crate::context::Context;
use crate::error::Error;
use crate::report::Report;
use crate::sources::{ModuleFolder, ReleaseFolder, Source};

pub async fn release_provider(
    context: &Context,
    address: &ProviderAddress,
    folder: &Path,
    key: Option<&Path>,
    to: &StoreLocation,
) -> Result<Report, Error> {
    let source = Source::Upstream(Box::new(ReleaseFolder::open(address, folder, key)?));
    pipeline::run(context, Access::Pull, &source, Some(to)).await
}

pub async fn release_module(
    context: &Context,
    address: &ModuleAddress,
    version: &Version,
    folder: &Path,
    to: &StoreLocation,
) -> Result<Report, Error> {
    let source = Source::Upstream(Box::new(ModuleFolder::open(address, version, folder)?));
    pipeline::run(context, Access::Pull, &source, Some(to)).await
}
