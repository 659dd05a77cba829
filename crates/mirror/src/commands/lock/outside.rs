//! The root modules of the project that are not in the set, but are bound by `tofumirror.lock` all the same.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use model::LockKey;

use super::file;
use crate::acquire::Upgrades;
use crate::commands::asking::Asked;
use crate::config::Config;
use crate::context::Context;
use crate::error::Error;
use crate::project_lock::Lock;
use crate::resolve::{Need, Resolution, ResolvedRoot, Resolver};
use crate::text::listed_up_to;
use crate::warning::{Advice, Warning};

/// Takes into the set each of `others` whose own lock file has to follow a module that moves. Returns their names.
pub(super) fn adopt(
    config: &Config,
    set: &mut Resolution,
    others: &mut Resolution,
    is_moved: impl Fn(&ResolvedRoot) -> bool,
) -> Result<HashSet<String>, Error> {
    let lock_file = |it: &ResolvedRoot| file::real_path_of(&it.root);
    let is_writable = |it: &&ResolvedRoot| {
        it.root.lock.is_some() && !it.root.has_failed_call && !it.providers().any(Need::needs_migration)
    };
    let files: HashSet<_> = others.roots.iter().filter(|it| is_moved(it)).filter(is_writable).map(lock_file).collect();
    if files.is_empty() {
        return Ok(HashSet::new());
    }
    // With two programs, `others` has a root module twice, and has those of the set too.
    let mut seen: HashSet<_> = set.roots.iter().map(|it| estate::real_path(&it.root.path)).collect();
    let follows = |it: &mut ResolvedRoot| {
        is_writable(&&*it) && files.contains(&lock_file(it)) && seen.insert(estate::real_path(&it.root.path))
    };
    let mut names = HashSet::new();
    for root in others.roots.extract_if(.., follows) {
        names.insert(root.name());
        set.roots.push(root.for_purpose(config, set.purpose())?);
    }
    Ok(names)
}

/// For those that the run leaves unfinished.
pub(super) fn warn_of_others(context: &Context, others: &Resolution, is_moved: impl Fn(&ResolvedRoot) -> bool) {
    let unread = others.roots.iter().map(|it| &it.root).filter(|root| root.has_failed_call).chain(&others.unreadable);
    let unwritten = others.roots.iter().filter(|it| it.root.lock.is_some() && !it.root.has_failed_call && is_moved(it));
    warn_of_roots(context, "`tofumirror.lock` may lack the modules of", unread.map(estate::Root::name).collect());
    let moves = "a module also moves in root modules whose own lock files this run does not write:";
    warn_of_roots(context, moves, unwritten.map(ResolvedRoot::name).collect());
}

fn warn_of_roots(context: &Context, text: &str, names: BTreeSet<String>) {
    if !names.is_empty() {
        let names = listed_up_to(3, names.into_iter().map(|name| format!("`{name}`")));
        context.events.warn(Warning::new(format!("{text} {names}"), Advice::LockFromTop));
    }
}

/// The blocks of `lock` that the root modules in hidden or excluded `folders` need. The error says why that is not known.
pub(super) async fn needed_in(
    context: &Context,
    asked: &Asked<'_>,
    folders: Vec<PathBuf>,
    lock: Arc<Lock>,
) -> Result<BTreeSet<LockKey>, String> {
    let unread = |error: Error| format!("a hidden or excluded folder could not be read: {error}");
    let mut found = Resolution::of_unsearched(context, folders).map_err(unread)?;
    let key = |need: &Need| {
        if need.is_provider() {
            return Some(LockKey::of_address(&need.address));
        }
        Some(LockKey::of(&need.address, &need.version_in(&lock)?))
    };
    // Any other cannot be initialised as it is, and its calls may lead to hosts that the user has meant to leave out.
    found.roots.retain(|it| it.modules().all(|need| !need.is_mirrored() || key(need).is_some()));
    let acquirer = asked.for_modules(Some(lock.clone()), Upgrades::None);
    Resolver::new(context, &acquirer).follow_calls(&mut found).await.map_err(unread)?;
    match found.roots.iter().find(|it| it.root.has_failed_call) {
        Some(failed) => Err(format!("`{}` could not be read in full", failed.name())),
        None => Ok(found.needs().filter_map(key).collect()),
    }
}
