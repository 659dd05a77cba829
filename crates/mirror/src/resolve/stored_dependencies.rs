//! What the modules in a store need of its other contents, for a copy that has no root modules to tell.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use estate::ModuleSource;
use git::{Files, Pool, Reading};
use model::{Address, Platform, Program, Version};

use super::dependencies::VersionId;
use super::module_files;
use super::range::Range;
use super::selection::{Selected, Selection};
use crate::acquire::{Acquirer, locate};
use crate::context::Context;
use crate::error::Error;

/// `stored` is all that the store has, including what was refused and so is not selected.
pub(crate) async fn add_stored_dependencies(
    context: &Context,
    acquirer: &Acquirer<'_>,
    selection: &mut Selection,
    stored: &[VersionId],
) {
    if stored.is_empty() {
        return;
    }
    let selected: HashSet<_> = selection.versions.iter().map(Selected::id).collect();
    let (mut by_address, mut by_commit) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for id @ (address, version) in stored {
        by_address.entry(address).or_default().push(version);
        by_commit.entry(version.git().map(|it| it.git_ref().name())).or_default().push(id);
    }
    let is_selected = |address: &Address, version: &Version| selected.contains(&(address.clone(), version.clone()));
    let pool = &Pool::default();
    let modules = selection.versions.iter_mut().filter(|it| it.task.address().is_module());
    let work = modules.map(async |module| {
        // Publishing reports a module that cannot be read.
        let (ranges, commits) = Box::pin(read(acquirer, pool, module)).await.unwrap_or_default();
        for (address, range) in ranges {
            let allowed: Vec<_> =
                by_address.get(&address).into_iter().flatten().filter(|it| range.allows(it)).collect();
            if !allowed.is_empty() {
                let versions = allowed.into_iter().filter(|it| is_selected(&address, it)).map(|it| (*it).clone());
                module.dependencies.add(&address, Some(&range), versions);
            }
        }
        // A submodule's ref is its commit's ID. Its URL may be relative, so any repository with that commit counts.
        for (address, version) in commits.iter().filter_map(|commit| by_commit.get(&Some(commit))).flatten() {
            module.dependencies.add(address, None, is_selected(address, version).then(|| version.clone()));
        }
    });
    context.scheduler.run(work).await;
}

/// What a module that the destination lacks requires and calls, and the commits of its submodules.
async fn read(
    acquirer: &Acquirer<'_>,
    pool: &Pool,
    module: &mut Selected,
) -> Result<(Vec<(Address, Range)>, Vec<String>), Error> {
    let task = &module.task;
    if acquirer.published_before(task).await?.is_some() {
        return Ok(Default::default());
    }
    let stored = module.located.insert(Arc::new(locate(acquirer, task, None).await?)).packed();
    let (package, commits) = if task.address().is_git() {
        let files = Arc::new(Files::open(pool, acquirer.nearest_commit(task, stored).await?, Reading::Parts).await?);
        let commits = files.submodules().into_values().collect();
        // Nothing moves to a tag or a commit, and a repository may have hundreds of those with hundreds of modules each.
        if task.version.git_branch().is_none() {
            return Ok((Vec::new(), commits));
        }
        (Arc::new(module_files::of_commit(task.label(&Platform::ANY), &files).await?.0), commits)
    } else {
        (module_files::of_zip(acquirer, task, stored).await?, Vec::new())
    };
    let (requirements, sources) = module_files::read(move || estate::needs_of(&package)).await;
    // An address without a hostname may be mirrored for either program.
    let hosts = |own: &model::Hostname| {
        let other = (*own == Program::Tofu.registry()).then(|| Program::Terraform.registry());
        [own.clone()].into_iter().chain(other)
    };
    let mut ranges = Vec::new();
    for it in &requirements {
        let range = Range::Releases(it.alternatives.first().cloned().unwrap_or_default());
        ranges.extend(hosts(it.address.hostname()).map(|host| (it.address.with_hostname(host).into(), range.clone())));
    }
    for source in sources {
        match source {
            ModuleSource::Registry { address, constraints, .. } => {
                let range = Range::ModuleReleases(constraints);
                ranges
                    .extend(hosts(address.hostname()).map(|host| (address.with_hostname(host).into(), range.clone())));
            }
            ModuleSource::Git(source) => ranges.push((source.address.clone().into(), Range::Ref(source))),
            _ => {}
        }
    }
    Ok((ranges, commits))
}
