//! Works out all the lock files of a run, before any is written.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::group::groups;
use super::lockable::Lockable;
use super::modules::{Followed, moved_from};
use super::options::LockOptions;
use super::outside::{adopt, needed_in, warn_of_others};
use super::project::{ProjectFile, Unneeded, doubt_about, is_projects, unused};
use super::releases::Releases;
use super::roots::{Locker, RootFile};
use super::signers::Signers;
use crate::acquire::Upgrades;
use crate::commands::asking::Asked;
use crate::commands::names::check_name;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Unusable, Usage};
use crate::project_lock::Lock;
use crate::report::{Item, Status};
use crate::resolve::{Need, Resolution, ResolvedRoot, Resolver, unread_modules};
use crate::scheduler::Load;

pub(super) struct Plan {
    pub(super) roots: Vec<RootFile>,
    pub(super) project: Option<ProjectFile>,
    /// Those that belong to no lock file.
    pub(super) failures: Vec<Item>,
    /// A root module that fails with the new version of a module. That version is then locked for none.
    pub(super) broken_by_move: Option<String>,
    /// Whether the changes to `tofumirror.lock` may matter to root modules that were not read.
    pub(super) affects_others: bool,
    /// Whether a root module was set aside or calls a module, so that a run without items is no mistake.
    pub(super) has_other_roots: bool,
}

impl Plan {
    /// `old` is `None` if the run has no `tofumirror.lock`. With `is_wide`, the whole project counts for that file.
    pub(super) async fn new(
        context: &Context,
        asked: &Asked<'_>,
        set: Resolution,
        old: Option<&Arc<Lock>>,
        options: &LockOptions,
        is_wide: bool,
    ) -> Result<Self, Error> {
        let (Context { config, events, scheduler, .. }, purpose) = (context, set.purpose());
        let Followed { mut set, mut others, modules } =
            Followed::new(context, asked, set, old, options.upgrades.clone(), is_wide).await?;
        check_names(context, &set, &options.upgrades)?;
        let doubt = [&set].into_iter().chain(&others).find_map(doubt_about);
        let is_moved =
            |root: &ResolvedRoot| old.is_some_and(|old| root.modules().any(|it| moved_from(old, it).is_some()));
        let adopted = match &mut others {
            Some(others) if !options.migrate => adopt(config, &mut set, others, is_moved)?,
            _ => HashSet::new(),
        };
        let acquirer = &asked.for_providers(old.cloned(), &set);
        let unsearched = [&mut set].into_iter().chain(&mut others).flat_map(|it| it.unsearched.drain(..)).collect();
        let moved: HashSet<_> = set.roots.iter().filter(|it| is_moved(it)).map(ResolvedRoot::name).collect();

        let Lockable { roots, mut failures, mut skipped } = Lockable::of(context, set, options.migrate);
        let has_other_roots = !skipped.is_empty() || roots.iter().any(|root| root.modules().next().is_some());
        let effect = "keeps its lock entries, but may be missing providers and constraints";
        events.warn_of(roots.iter().filter_map(|root| unread_modules(context, root, effect)));
        // Root modules that share a lock file need one version that suits them all.
        let mut groups = groups(config, purpose, roots, options.remove_unused)?;
        for root in groups.iter_mut().map(|group| &mut group.root) {
            // The new version of a module may need a newer provider.
            let (is_forced, is_in_set) = (moved.contains(&root.name()), !adopted.contains(&root.name()));
            let moves = |need: &&mut Need| {
                (is_in_set && options.upgrades.cover(&need.address)) || (is_forced && is_outgrown(need))
            };
            root.needs.iter_mut().filter(moves).for_each(Need::unlock);
        }
        let mut unwritten: Vec<_> = skipped.iter_mut().chain(others.iter_mut().flat_map(|it| &mut it.roots)).collect();
        unwritten.retain(|_| old.is_some());
        let roots = groups.iter_mut().map(|group| &mut group.root).chain(unwritten.iter_mut().map(|it| &mut **it));
        let providers = roots.flat_map(|root| &mut root.needs).filter(|need| need.is_provider());
        Resolver::new(context, acquirer).choose(providers, false).await;
        for need in groups.iter_mut().flat_map(|group| &mut group.root.needs).filter(|_| asked.source.is_origin()) {
            need.avoid_downgrade(&config.settings.admission);
        }

        let releases = &Releases::new(acquirer, &asked.cache, options);
        let locker = Locker { context, releases, options };
        // Many root modules would wait for the same few versions.
        let needs = groups.iter().flat_map(|group| group.root.providers()).filter(|need| need.is_mirrored());
        let versions: BTreeSet<_> = needs.filter_map(|need| Some((&need.address, &need.chosen()?.version))).collect();
        let lookups = versions.into_iter().map(|(address, version)| releases.candidate(address, version));
        scheduler.run(lookups.filter(|_| asked.source.store().is_some())).await;
        let files = groups.iter().map(|group| locker.file(group, is_moved(&group.root)));
        let roots = scheduler.run_as(Load::Transfer, files).await;
        let mut plan = Self {
            roots,
            project: None,
            failures: Vec::new(),
            broken_by_move: None,
            affects_others: false,
            has_other_roots,
        };
        if let Some(old) = old {
            let all = groups.iter().map(|group| &group.root).chain(unwritten.iter().map(|it| &**it));
            let mut signers = Signers::of(context, releases, old, all).await;
            failures.extend(other_signers(releases, &skipped).await);
            let items = || failures.iter().chain(plan.roots.iter().flat_map(|file| &file.items));
            let failed: BTreeSet<_> = items().filter(|it| it.status.is_failure()).map(|it| it.root.clone()).collect();
            if failed.is_empty() {
                signers.accept(options)?;
            }
            let outside = others.iter().flat_map(|it| &it.roots);
            let broken_outside = outside.filter(|it| is_moved(it) && it.root.has_failed_call).map(ResolvedRoot::name);
            if is_wide && let Some(others) = &others {
                warn_of_others(context, others, is_moved);
            }
            plan.broken_by_move =
                failed.iter().flatten().find(|it| moved.contains(*it)).cloned().or(broken_outside.min());
            plan.affects_others = modules.concern_others(old) || signers.may_break_others(old);
            let unneeded = match doubt.filter(|_| !options.remove_unused) {
                _ if !failed.is_empty() || !reads_everything(config, is_wide) => Unneeded::Kept,
                Some(doubt) => Unneeded::Doubtful(doubt),
                None if unused(old, &modules, &signers).is_empty() => Unneeded::Kept,
                None => match needed_in(context, asked, unsearched, modules.added_to(old).into()).await {
                    Ok(needed) => Unneeded::Removed(needed),
                    Err(_) if options.remove_unused => Unneeded::Removed(BTreeSet::new()),
                    Err(doubt) => Unneeded::Doubtful(doubt),
                },
            };
            plan.project = Some(ProjectFile::plan(context, old, modules, &signers, &unneeded));
        }
        Ok(Self { failures, ..plan })
    }
}

/// Whether the set leaves out a part of the project that `tofumirror.lock` is for.
pub(super) fn is_partial(config: &Config) -> bool {
    is_projects(config) && config.project.as_ref().is_some_and(|project| !project.is_within(&config.set_paths))
}

/// Whether the run reads every root module as a run without flags at the top of the project would.
fn reads_everything(config: &Config, is_wide: bool) -> bool {
    let own_settings = config.project.as_ref().map(|it| estate::real_path(&it.file));
    is_projects(config)
        && (is_wide || !is_partial(config))
        && own_settings == config.settings_file.as_deref().map(estate::real_path)
        && config.excluded.for_sets.is_empty()
        && config.assignments.is_empty()
        && config.programs == config.settings.programs
}

fn check_names(context: &Context, set: &Resolution, upgrades: &Upgrades) -> Result<(), Error> {
    let Upgrades::Named(names) = upgrades else { return Ok(()) };
    let needed: BTreeSet<_> = set.needs().map(|need| &need.address).collect();
    let unknown = names.iter().try_for_each(|name| check_name(&context.config, name, &needed));
    // The name may be needed by something that could not be read, which the run then reports.
    if set.unreadable.is_empty() && set.roots.iter().all(|it| !it.root.has_failed_call) {
        unknown?;
    }
    match needed.iter().find(|it| it.is_module() && upgrades.cover(it) && context.config.lock_file.is_none()) {
        Some(module) => Err(Usage::ModuleWithoutProject((*module).clone()).into()),
        None => Ok(()),
    }
}

fn is_outgrown(need: &Need) -> bool {
    matches!(need.error(), Some(Error::Unusable(error)) if matches!(**error, Unusable::LockedOutsideConstraints { .. }))
}

/// A conflict counts even in a root module whose own lock file is not written.
async fn other_signers(releases: &Releases<'_>, roots: &[ResolvedRoot]) -> Vec<Item> {
    let mut items = Vec::new();
    for root in roots {
        for (need, chosen) in root.providers().filter_map(|need| Some((need, need.chosen()?))) {
            let conflict =
                releases.candidate(&need.address, &chosen.version).await.err().filter(Error::is_lock_conflict);
            items.extend(conflict.map(|error| root.item(need, Status::Failed).with_error(error)));
        }
    }
    items
}
