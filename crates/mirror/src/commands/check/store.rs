//! `check` against a store: asks for each need whether it can be installed. Metadata is nearly always enough for that.

use std::collections::HashSet;
use std::path::PathBuf;

use logins::Side;
use model::StoreLocation;
use oci::Access;

use super::report::{migration_warning, report};
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::Error;
use crate::installable::Judge;
use crate::report::Report;
use crate::resolve::{Purpose, Resolution, Resolver};
use crate::sources::Source;

pub async fn check_store(context: &Context, paths: &[PathBuf], from: &StoreLocation) -> Result<Report, Error> {
    let (config, mut resolution) = (&context.config, Resolution::read(context, paths, Purpose::Check)?);
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    Resolver::new(context, acquirer).resolve(&mut resolution).await?;

    let judge = &Judge::new(acquirer);
    let needs = resolution.roots.iter().flat_map(|root| {
        let mut seen = HashSet::new();
        let mirrored = root.needs.iter().filter(|need| need.is_mirrored());
        let distinct =
            mirrored.filter(move |need| seen.insert((&need.address, need.version(), need.error().is_some())));
        distinct.map(move |need| (root, need))
    });
    let work = needs.map(async |(root, need)| {
        let mut item = judge.item(root, need).await;
        item.warnings.splice(..0, migration_warning(config, root, need));
        item
    });
    let items = context.scheduler.run(work).await;
    report(context, &resolution, items)
}
