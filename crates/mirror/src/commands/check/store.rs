//! `check --from`: compares root modules with a mirror. No provider package is downloaded.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use model::{Address, Platforms, Program, StoreLocation, Version};
use oci::{Access, Memo};

use super::verdict::{self, check_schemes, judge};
use crate::acquire::{Acquirer, Candidate, Task};
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Missing, Remedy};
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Dependency, Resolver, Root, dependencies, roots};
use crate::sources::{Offer, Source};
use crate::text::listed;
use crate::trust::Locked;

struct Checker<'a> {
    acquirer: &'a Acquirer<'a>,
    resolver: &'a Resolver<'a>,
    mirrored: Memo<(Address, Version), Result<Arc<Candidate>, Error>>,
}

pub async fn check_store(context: &Context, paths: &[PathBuf], from: &StoreLocation) -> Result<Report, Error> {
    let mut roots = roots(context, paths)?;
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Pull));
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let resolver = &Resolver::new(context, acquirer);
    if context.config.follows_modules() {
        resolver.follow_calls(&mut roots).await;
    }
    let (mut items, mut providers) = (Vec::new(), Vec::new());
    for root in &roots {
        providers.extend(dependencies(root)?.into_iter().map(|dependency| (root, dependency)));
        root.skipped_calls.iter().for_each(|warning| context.events.warn(warning));
        items.extend(module_items(root));
    }
    let checker = Checker { acquirer, resolver, mirrored: Memo::default() };
    items
        .extend(context.scheduler.run(providers.iter().map(|(root, dependency)| checker.item(root, dependency))).await);
    verdict::report(context, &roots, items)
}

fn module_items(root: &Root) -> impl Iterator<Item = Item> {
    let mut seen = HashSet::new();
    let modules = root.modules.iter().filter(move |it| seen.insert((&it.address, &it.version, it.outcome.is_ok())));
    modules.map(|module| {
        let outcome =
            module.outcome.clone().map(|_| Vec::new()).map_err(|error| error.with_remedy(Remedy::PublishModules));
        judge(root.item(module.address.clone(), module.version.clone(), Status::Ok), outcome)
    })
}

impl Checker<'_> {
    async fn item(&self, root: &Root, dependency: &Dependency) -> Item {
        let item = verdict::item(root, dependency);
        let version = match async { self.resolver.version_for(dependency, dependency.fixed()?).await }.await {
            Ok(version) => version,
            Err(error) => return judge(item, Err(error)),
        };
        let task = self.acquirer.task(&item.address, &version);
        let item = Item { version: Some(version.clone()), ..item };
        match self.mirrored.get((item.address.clone(), version), self.read(&task)).await {
            Ok(mirrored) => {
                let item = mirrored.release.describe(item).with_placement(mirrored.found.placement(&task));
                judge(item, self.check(&task, &mirrored, dependency))
            }
            Err(error) => judge(item, Err(error.with_remedy(dependency.remedy(Some(&task.version))))),
        }
    }

    async fn read(&self, task: &Task) -> Result<Arc<Candidate>, Error> {
        let candidate = self.acquirer.candidate(task, &task.platforms).await?;
        // A filesystem mirror need not list any hashes, and its zips can be read without a download.
        if candidate.found.offer().is_some_and(Offer::is_local) {
            return self.acquirer.download_all(task, candidate).await.map(Arc::new);
        }
        Ok(Arc::new(candidate))
    }

    fn check(&self, task: &Task, mirrored: &Candidate, dependency: &Dependency) -> Result<Vec<String>, Error> {
        let Candidate { found, release, .. } = mirrored;
        found.check_complete()?;
        let warnings = found.check_platforms(task, release).map_err(|error| error.with_remedy(Remedy::AddPlatform))?;
        let Some(lock) = dependency.lock_entry().map(Locked).filter(|lock| lock.has_zh() || lock.has_h1()) else {
            return Ok(warnings);
        };
        lock.check_list(release)?;
        // From a network or filesystem mirror, which is all that Terraform can use, a hash of either scheme is enough.
        let needs_zh = dependency.program == Program::Tofu && self.acquirer.source.store().is_some();
        check_schemes(lock, needs_zh)?;
        Ok([warnings, check_hashes(task, mirrored, lock, needs_zh)?].concat())
    }
}

/// Checks that the lock entry has the hashes of each package. Returns warnings.
fn check_hashes(task: &Task, mirrored: &Candidate, lock: Locked<'_>, needs_zh: bool) -> Result<Vec<String>, Error> {
    let [mut no_zh, mut no_h1, mut unlisted] = [const { BTreeSet::new() }; 3];
    let mut is_confirmed = false;
    for (platform, package) in mirrored.found.metadata().into_iter().filter(|(it, _)| task.platforms.contains(it)) {
        // `None` means that the mirror does not say.
        let has_zh = package.digest.map(|digest| lock.has_zip(digest));
        let has_h1 = package.h1().next().map(|_| package.h1().any(|hash| lock.0.hashes.contains(hash)));
        is_confirmed |= has_zh == Some(true) || has_h1 == Some(true);
        match (has_zh, has_h1) {
            (None, None) => unlisted.insert(platform),
            (Some(false), _) if needs_zh || has_h1 != Some(true) => no_zh.insert(platform),
            (_, Some(false)) => no_h1.insert(platform),
            _ => false,
        };
    }
    let missing = |scheme, platforms| Missing::Hashes { lock: lock.place(), scheme, platforms };
    if !no_zh.is_empty() {
        return Err(missing("zh", no_zh).into());
    }
    let mut warnings = Vec::new();
    if !no_h1.is_empty() {
        // Once a `zh:` hash matches, tofu adds its own platform's `h1:` hash, unless the lock file is read-only.
        if task.platforms != Platforms::All || !lock.has_zh() {
            return Err(missing("h1", no_h1).into());
        }
        if !is_confirmed {
            return Err(Missing::ComparableHash { lock: lock.place() }.into());
        }
        warnings.push(format!("{}; run `tofumirror lock` on this root module", missing("h1", no_h1)));
    }
    if !unlisted.is_empty() {
        warnings.push(format!(
            "the mirror lists no hash for {}, so the lock file was not compared; `tofumirror verify` downloads the packages",
            listed(unlisted)
        ));
    }
    Ok(warnings)
}
