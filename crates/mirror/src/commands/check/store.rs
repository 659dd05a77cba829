//! `check` against a store: asks for each need whether it can be installed. Metadata is nearly always enough for that.

use std::collections::HashSet;

use logins::Side;
use model::StoreLocation;
use oci::Access;

use super::report::{migration_warning, report};
use crate::acquire::Acquirer;
use crate::commands::consult::server_for_modules;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::Error;
use crate::installable::{Judge, warn_of_unmirrored_hashes};
use crate::report::Report;
use crate::resolve::{Purpose, Resolution, Resolver};
use crate::sources::Source;

pub async fn check_store(context: &Context, from: &StoreLocation) -> Result<Report, Error> {
    let (config, mut resolution) =
        (&context.config, Resolution::read(context, &context.config.set_paths, Purpose::Check)?);
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let server = server_for_modules(context, from, &resolution).await;
    let of_modules = &Acquirer::new(context, &cache, server.as_ref().unwrap_or(&source), None);
    Resolver::new(context, of_modules).follow_calls(&mut resolution).await?;
    let needs = resolution.roots.iter_mut().flat_map(|root| &mut root.needs);
    Resolver::new(context, acquirer).choose(needs, false).await;

    let (of_providers, of_modules) = (&Judge::new(acquirer), &Judge::new(of_modules));
    let needs = resolution.roots.iter().flat_map(|root| {
        let mut seen = HashSet::new();
        let mirrored = root.needs.iter().filter(|need| need.is_mirrored());
        let distinct =
            mirrored.filter(move |need| seen.insert((&need.address, need.version(), need.error().is_some())));
        distinct.map(move |need| (root, need))
    });
    let work = needs.map(async |(root, need)| {
        let mut item = if need.is_provider() { of_providers } else { of_modules }.item(root, need).await;
        item.warnings.splice(..0, migration_warning(config, root, need));
        (need, item)
    });
    let judged = context.scheduler.run_as(source.load(), work).await;
    // Any other source is asked only about the platforms that are checked.
    let locked =
        judged.iter().filter(|_| source.store().is_some()).filter_map(|(need, item)| Some((need.lock_entry()?, item)));
    warn_of_unmirrored_hashes(&context.events, locked);
    let items = judged.into_iter().map(|(_, item)| item).collect();
    report(context, &resolution, items)
}
