//! `check` against a store: asks for each need whether it can be installed. Metadata is nearly always enough for that.

use std::collections::HashSet;
use std::path::PathBuf;

use logins::Side;
use model::{Hostname, StoreLocation};
use oci::Access;

use super::report::{migration_warning, report};
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::config::Config;
use crate::context::Context;
use crate::error::Error;
use crate::event::Finding;
use crate::installable::Judge;
use crate::report::Report;
use crate::resolve::{Purpose, Resolution, ResolvedRoot, Resolver};
use crate::sources::{Source, Store};

pub async fn check_store(context: &Context, paths: &[PathBuf], from: &StoreLocation) -> Result<Report, Error> {
    let (config, mut resolution) = (&context.config, Resolution::read(context, paths, Purpose::Check)?);
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    Resolver::new(context, acquirer).resolve(&mut resolution).await?;
    if source.store().is_some_and(Store::is_registry) {
        context.events.warn_of(resolution.roots.iter().flat_map(|root| unnamed_hosts(config, root)));
    }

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

/// A registry has no catalog, so `exec` can redirect only the hosts that a root module or the settings name.
fn unnamed_hosts(config: &Config, root: &ResolvedRoot) -> Vec<Finding> {
    let is_named = |host: &Hostname| root.named_hosts.contains(host) || config.named_hosts().any(|it| it == *host);
    let finding = |host| {
        let cause = format!(
            "only a remote module names the registry `{host}`, so `exec` and `config` do not redirect it; add \
             `hosts = [\"{host}\"]` to `tofumirror.hcl`"
        );
        Finding { message: format!("{}: {cause}", root.name()).into(), cause, place: root.name() }
    };
    let hosts = root.modules().filter(|need| need.is_mirrored()).map(|need| need.address.hostname());
    hosts.filter(|host| !is_named(host)).map(finding).collect()
}
