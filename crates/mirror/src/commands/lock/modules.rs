//! Follows the module calls until each gets the version that the new `tofumirror.lock` will give it.
//!
//! One pass is not enough: a version that is locked for one call also moves every range that allows it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use model::{LockKey, Locked, Version};

use crate::acquire::{Acquirer, Candidate, Upgrades, as_locked};
use crate::commands::asking::Asked;
use crate::context::Context;
use crate::error::Error;
use crate::project_lock::Lock;
use crate::resolve::{Chosen, Need, Purpose, Range, Resolution, ResolvedRoot, Resolver, Roots};

pub(super) struct Followed {
    pub(super) set: Resolution,
    /// The further root modules that count for `tofumirror.lock`. Their own lock files stay as they are.
    pub(super) others: Option<Resolution>,
    pub(super) modules: Modules,
}

#[derive(Default)]
pub(super) struct Modules {
    pub(super) needed: BTreeMap<LockKey, Module>,
    /// The denied versions of the modules that have moved. A range would take them again if they stayed locked.
    pub(super) denied: BTreeSet<LockKey>,
}

/// A version of a registry module, or a git ref, that some root module installs.
pub(super) struct Module {
    pub(super) block: Locked,
    pub(super) version: Version,
    /// What the old file gave one of its calls instead.
    pub(super) previous: Option<Version>,
    pub(super) roots: Roots,
    /// Whether one of them is in the set.
    pub(super) is_in_set: bool,
    /// About the newer versions that the settings refuse.
    pub(super) warnings: Vec<String>,
}

impl Followed {
    /// `old` is `None` if the run has no `tofumirror.lock`. With `is_wide`, the whole project counts for that file.
    pub(super) async fn new(
        context: &Context,
        asked: &Asked<'_>,
        mut set: Resolution,
        old: Option<&Arc<Lock>>,
        mut upgrades: Upgrades,
        is_wide: bool,
    ) -> Result<Self, Error> {
        let mut lock = old.cloned();
        loop {
            let acquirer = &asked.for_modules(lock.clone(), std::mem::take(&mut upgrades));
            Resolver::new(context, acquirer).follow_calls(&mut set).await?;
            let Some((old, so_far)) = old.zip(lock.as_ref()) else {
                return Ok(Self { set, others: None, modules: Modules::default() });
            };
            let mut others = read_others(context, &set, is_wide)?;
            if let Some(others) = &mut others {
                Resolver::new(context, &asked.for_modules(lock.clone(), Upgrades::None)).follow_calls(others).await?;
            }
            let roots = || set.roots.iter().chain(others.iter().flat_map(|it| &it.roots));
            let modules = Modules::of(context, acquirer, old, &set, roots()).await?;
            let new = modules.added_to(so_far);
            let is_settled = |need: &Need| match (need.chosen(), need.version_in(&new)) {
                (Some(chosen), Some(locked)) if matches!(need.range, Range::ModuleReleases(_)) => {
                    chosen.version == locked
                }
                (Some(chosen), _) => new.has_module(&need.address, &chosen.version),
                (None, _) => true,
            };
            // A call that was refused gets another version once the denied one is gone.
            let has_unlocked = modules.denied.iter().any(|key| so_far.entries.0.contains_key(key));
            if !has_unlocked && roots().flat_map(ResolvedRoot::modules).all(is_settled) {
                return Ok(Self { set, others, modules });
            }
            (set, lock) = (set.read_again(context)?, Some(Arc::new(new)));
        }
    }
}

/// The rest of the project if `is_wide`, and the set as the second of two programs reads it.
fn read_others(context: &Context, set: &Resolution, is_wide: bool) -> Result<Option<Resolution>, Error> {
    let config = &context.config;
    let mut others = if is_wide { Resolution::of_project(context)? } else { None };
    if others.is_none() && config.programs.as_ref().is_some_and(|programs| programs.len() > 1) {
        others = Some(Resolution::read(context, &config.set_paths, Purpose::Check)?);
    }
    if let Some(others) = &mut others {
        let id = |it: &ResolvedRoot| (estate::real_path(&it.root.path), it.root.program);
        let own: HashSet<_> = set.roots.iter().map(id).collect();
        others.roots.retain(|it| !it.root.is_counterpart && !own.contains(&id(it)));
    }
    Ok(others)
}

impl Modules {
    async fn of<'a>(
        context: &Context,
        acquirer: &Acquirer<'_>,
        old: &Lock,
        set: &Resolution,
        roots: impl Iterator<Item = &'a ResolvedRoot>,
    ) -> Result<Self, Error> {
        let mut found = BTreeMap::<_, (&Chosen, &Arc<Candidate>, Option<Version>, Roots)>::new();
        for root in roots {
            for need in root.modules() {
                let Some((chosen, located)) = need.chosen().and_then(|it| Some((it, it.located.as_ref()?))) else {
                    continue;
                };
                let new = || (chosen, located, None, Roots::new());
                let (_, _, previous, roots) =
                    found.entry(LockKey::of(&need.address, &chosen.version)).or_insert_with(new);
                *previous = previous.take().max(moved_from(old, need));
                roots.insert(root.name());
            }
        }
        let moved = found.iter().filter(|(key, (.., previous, _))| {
            previous.is_some() && key.version().is_some_and(|it| it.git().is_none())
        });
        let denied = moved.flat_map(|(key, _)| old.entries.of_address(key.address())).map(|(key, _)| key);
        let admission = &context.config.settings.admission;
        let is_denied =
            |key: &&LockKey| key.version().is_some_and(|it| admission.check_bans(key.address(), it, None).is_err());
        let denied = denied.filter(is_denied).cloned().collect();
        let in_set: HashSet<_> =
            set.needs().filter_map(|need| Some(LockKey::of(&need.address, need.version()?))).collect();
        let work =
            found.into_iter().map(async |(key, (Chosen { version, warnings, .. }, located, previous, roots))| {
                let block = as_locked(Some(acquirer), old, &acquirer.task(key.address(), version), located).await?;
                let is_in_set = in_set.contains(&key);
                Ok::<_, Error>((
                    key,
                    Module { block, version: version.clone(), previous, roots, is_in_set, warnings: warnings.clone() },
                ))
            });
        Ok(Self { needed: context.scheduler.run(work).await.into_iter().collect::<Result<_, _>>()?, denied })
    }

    pub(super) fn added_to(&self, lock: &Lock) -> Lock {
        let mut entries = lock.entries.clone();
        entries.0.retain(|key, _| !self.denied.contains(key));
        entries.0.extend(self.needed.iter().map(|(key, module)| (key.clone(), module.block.clone())));
        lock.with_entries(entries)
    }

    /// Whether a root module that was not read may get another version than `old` gave it, or be the last to need one.
    pub(super) fn concern_others(&self, old: &Lock) -> bool {
        let mut new = self.needed.iter().filter(|(key, module)| !old.has_module(key.address(), &module.version));
        !self.denied.is_empty() || new.any(|(key, _)| old.versions(key.address()).next().is_some())
    }
}

/// The version that `old` gave a call of a module, if the call now gets another.
pub(super) fn moved_from(old: &Lock, need: &Need) -> Option<Version> {
    let (now, before) = (&need.chosen()?.version, need.version_in(old)?);
    let has_moved = if now.git().is_some() { !old.has_module(&need.address, now) } else { *now != before };
    has_moved.then_some(before)
}
