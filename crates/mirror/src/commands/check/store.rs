//! `check --from`: compares root modules with a mirror. Its metadata is nearly always enough for that.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use model::{Address, Hostname, Modules, Program, StoreLocation, Version};
use oci::{Access, Memo};

use super::hashes::LockCheck;
use super::verdict::{self, judge, mirrored_dependencies};
use crate::acquire::{Acquirer, Candidate, Task};
use crate::commands::pipeline;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Remedy};
use crate::event::Finding;
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Chosen, Dependency, Resolver, Root, roots};
use crate::sources::{Offered, Source, Store};
use crate::trust::Locked;

struct Checker<'a> {
    config: &'a Config,
    acquirer: &'a Acquirer<'a>,
    resolver: &'a Resolver<'a>,
    mirrored: Memo<(Address, Version, bool), Result<Arc<Candidate>, Error>>,
}

pub async fn check_store(context: &Context, paths: &[PathBuf], from: &StoreLocation) -> Result<Report, Error> {
    let mut estate = roots(context, paths)?;
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Pull));
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let resolver = &Resolver::new(context, acquirer);
    if context.config.follows_modules() {
        let named: HashMap<_, HashSet<_>> = estate
            .roots
            .iter()
            .map(|root| ((root.path.clone(), root.program), root.hosts().cloned().collect()))
            .collect();
        estate = resolver.follow_calls(estate, context.config.modules() == Modules::All).await;
        let in_registry = estate.roots.iter().filter(|_| source.store().is_some_and(Store::is_registry));
        context.events.warn_of(
            in_registry
                .flat_map(|root| unnamed_hosts(&context.config, root, named.get(&(root.path.clone(), root.program)))),
        );
    }
    let (mut items, mut providers) = (Vec::new(), Vec::new());
    for root in &estate.roots {
        providers
            .extend(mirrored_dependencies(&context.config, root)?.into_iter().map(|dependency| (root, dependency)));
        items.extend(module_items(root));
    }
    let checker = Checker { config: &context.config, acquirer, resolver, mirrored: Memo::default() };
    items
        .extend(context.scheduler.run(providers.iter().map(|(root, dependency)| checker.item(root, dependency))).await);
    verdict::report(context, &estate, items)
}

/// A registry has no catalog, so `exec` can redirect only the hosts that a root module or the settings name.
fn unnamed_hosts(config: &Config, root: &Root, named: Option<&HashSet<Hostname>>) -> Vec<Finding> {
    let is_named = |host: &Hostname| {
        host.is_public()
            || named.is_some_and(|it| it.contains(host))
            || config.settings.named_hosts().any(|it| it == host)
    };
    let finding = |host| {
        let cause = format!(
            "only a remote module names the registry `{host}`, so `exec` and `config` do not redirect it; add \
             `hosts = [\"{host}\"]` to `tofumirror.hcl`"
        );
        Finding { message: format!("{}: {cause}", root.name()), cause, place: root.name() }
    };
    root.modules.iter().map(|module| module.address.hostname()).filter(|host| !is_named(host)).map(finding).collect()
}

fn module_items(root: &Root) -> impl Iterator<Item = Item> {
    let mut seen = HashSet::new();
    let modules = root.modules.iter().filter(move |it| seen.insert((&it.address, &it.version, it.outcome.is_ok())));
    modules.map(|module| {
        let remedy = Remedy::for_module(&module.address);
        let outcome =
            module.outcome.clone().map(|_| module.warnings.clone()).map_err(|error| error.with_remedy(remedy));
        judge(root.item(module.address.clone(), module.version.clone(), Status::Ok), outcome)
    })
}

impl Checker<'_> {
    async fn item(&self, root: &Root, dependency: &Dependency) -> Item {
        let item = verdict::item(self.config, root, dependency);
        let fixed = match dependency.fixed() {
            Ok(fixed) => fixed,
            Err(error) => return item.with_error(error),
        };
        let Chosen { version, warnings } = match self.resolver.version_for(dependency, fixed.clone()).await {
            Ok(chosen) => chosen,
            Err(error) => return judge(Item { version: fixed, ..item }, Err(error)),
        };
        let task = self.acquirer.task(&dependency.address.clone().into(), &version);
        let item = Item { version: Some(version), ..item }.with_warnings(warnings.iter().map(|it| still_mirrored(it)));
        let lock = dependency.lock_entry().map(Locked).filter(|lock| lock.has_zh() || lock.has_h1());
        let lock = lock.map(|lock| LockCheck {
            lock,
            lock_for: item.lock_for,
            needs_zh: dependency.program == Program::Tofu && self.acquirer.source.store().is_some(),
            needs_h1: self.config.platforms(&dependency.address).is_some(),
        });
        match self.read(&task, lock).await {
            Ok((mirrored, is_unpacked)) => {
                // tofu can check a folder only by its `h1:` hash.
                let lock = lock.map(|lock| LockCheck { needs_h1: lock.needs_h1 || is_unpacked, ..lock });
                let item = mirrored.release.describe(item).with_placement(mirrored.found.placement(&task));
                judge(item, check(&task, &mirrored, lock))
            }
            Err(error) => judge(item, Err(error.with_remedy(dependency.remedy(Some(&task.version))))),
        }
    }

    /// Reads the zips too if they are local, or if the mirror's JSON is not enough to judge the lock entry.
    ///
    /// Also returns whether any package is an unpacked folder.
    async fn read(&self, task: &Task, lock: Option<LockCheck<'_>>) -> Result<(Arc<Candidate>, bool), Error> {
        let key = |with_zips| (task.address(), task.version.clone(), with_zips);
        let list = async { self.acquirer.candidate(task, &task.platforms).await.map(Arc::new) };
        let listed = self.mirrored.get(key(false), list).await?;
        let is_enough = || lock.is_none_or(|lock| lock.can_judge(&listed.found.metadata()));
        if listed.found.offer().is_none_or(|offer| !offer.is_local() && is_enough()) {
            return Ok((listed, false));
        }
        let download = async { self.acquirer.download_all(task, (*listed).clone()).await.map(Arc::new) };
        let is_unpacked = listed.found.offer().is_some_and(|offer| offer.packages.values().any(Offered::is_unpacked));
        Ok((self.mirrored.get(key(true), download).await?, is_unpacked))
    }
}

/// Only `exec` and `serve` can hide a version.
fn still_mirrored(skipped: &str) -> String {
    format!(
        "{skipped}; a client that reads the store itself is still offered that, until you run `tofumirror prune --denied`"
    )
}

fn check(task: &Task, mirrored: &Candidate, lock: Option<LockCheck<'_>>) -> Result<Vec<String>, Error> {
    let Candidate { found, release, .. } = mirrored;
    found.check_complete()?;
    let warnings = found.check_platforms(task, release).map_err(|error| error.with_remedy(Remedy::AddPlatform))?;
    let Some(lock) = lock else { return Ok(warnings) };
    lock.lock.check_list(release)?;
    let mut packages = found.metadata();
    packages.retain(|platform, _| task.platforms.contains(platform));
    Ok([warnings, lock.check(&packages)?].concat())
}
