//! Decides which of the folders under the SET arguments are root modules, and reads those.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{LockFile, Program};

use super::estate::Estate;
use super::reader::Reader;
use super::units::UnitReader;
use super::uses::Uses;
use crate::error::Error;
use crate::folders::folder::{Folder, FolderKey};
use crate::folders::mounts::Mounts;
use crate::folders::search::{FoundFolder, Search, is_terragrunt_file};
use crate::folders::stack_scope::{StackScope, TopStack};
use crate::module::{ModuleSource, is_configuration_file};
use crate::needs::root::Root;
use crate::options::{Options, Scope};
use crate::terragrunt::STACK_FILE;
use crate::warning::Warning;

struct Found<'a> {
    path: &'a Path,
    folder: Folder,
    listing: &'a FoundFolder,
}

/// The root modules that `paths` stand for. It fails only if one of `paths` itself cannot be used.
pub fn read(paths: &[PathBuf], scope: Scope, options: &Options) -> Result<Estate, Error> {
    let mut search = Search::default();
    let mut estate = Estate::default();
    let mut alone = Vec::new();
    let is_locking = scope == Scope::Lockable;
    let (trees, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
    for tree in &trees {
        match scope {
            Scope::Top => search.add_folder_of(&tree.join(LockFile::NAME)),
            Scope::Tree | Scope::Lockable => estate.warnings.extend(search.add_tree(tree, &options.excluded)),
        }
    }
    for file in files {
        // A Terragrunt file means nothing without the files beside it.
        if is_locking || file.file_name().is_some_and(|name| is_terragrunt_file(&name.to_string_lossy())) {
            file.metadata().map_err(|error| Error::UnreadablePath { path: file.clone(), cause: error.into() })?;
            search.add_folder_of(file);
        } else {
            alone.push(file);
        }
    }
    let reader = Reader::default();
    let mounts = Mounts::new(options.variables.clone());
    for &program in &options.programs {
        let (mut roots, uses, unread_locks) = roots_among(options, &search, &reader, &mounts, program);
        estate.warnings.extend(unread_locks);
        if is_locking {
            let excluded = search.has_excluded.then(|| uses_without_exclusions(options, &trees, &mounts, program));
            for uses in [uses].iter().chain(&excluded) {
                protect_used_folders(&mut roots, &search, uses, &mounts);
            }
        }
        for file in &alone {
            roots.push(reader.alone(file, program)?);
        }
        for mut root in roots {
            root.skip_direct_calls(&options.direct);
            let path = root.path.clone();
            estate.add(root, || search.patterns_for(&path));
        }
    }
    estate.warnings.extend(reader.take_warnings());
    Ok(estate)
}

fn readable(search: &Search) -> Vec<Found<'_>> {
    let folders = search.folders.iter().filter(|(_, listing)| listing.error.is_none());
    folders
        .map(|(path, listing)| Found {
            path,
            folder: Folder::Disk { path: path.clone(), real_path: listing.real_path.clone() },
            listing,
        })
        .collect()
}

fn roots_among(
    options: &Options,
    search: &Search,
    reader: &Reader,
    mounts: &Mounts,
    program: Program,
) -> (Vec<Root>, Uses, Vec<Warning>) {
    let unlisted = search.folders.iter().filter(|(_, listing)| listing.error.is_some());
    let mut roots: Vec<_> =
        unlisted.map(|(path, it)| Root { error: it.error.clone(), ..Root::new(path, program) }).collect();
    let found = readable(search);
    let mut units = UnitReader::new(reader, program);
    roots.extend(terragrunt_roots(options, &found, &mut units, mounts));
    let uses = units.uses;
    let mut reached: HashSet<_> = roots.iter().flat_map(|root| root.folders.iter().cloned()).collect();
    let (sources, others): (Vec<_>, Vec<_>) = found
        .iter()
        .filter(|it| !it.listing.is_unit() && it.listing.names.iter().any(|name| name != STACK_FILE))
        .partition(|it| uses.sources.contains(&it.folder.key()));
    // A folder may be a source only under some condition. The modules that it calls are no roots either way.
    reached.extend(sources.iter().flat_map(|it| reader.root(it.path, &it.folder, program).folders));
    let called: HashSet<_> = others.iter().flat_map(|it| it.callees(reader, program)).collect();
    let (uncalled, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| !called.contains(&it.folder.key()));
    let overridden = sources.iter().filter(|it| !uses.inherited_locks.contains(&it.folder.key()));
    let mut unread_locks: Vec<_> = overridden.filter_map(|it| it.unread_lock("the source of a unit")).collect();
    // A root may be called by an example that its own tests call. No other root reaches it, so it still counts.
    for it in uncalled.into_iter().chain(others) {
        if reached.contains(&it.folder.key()) {
            unread_locks.extend(it.unread_lock("called as a module"));
            continue;
        }
        let root = reader.root(it.path, &it.folder, program);
        reached.extend(root.folders.iter().cloned());
        roots.push(root);
    }
    (roots, uses, unread_locks)
}

/// An excluded unit still copies a lock file from its source.
fn uses_without_exclusions(options: &Options, trees: &[&PathBuf], mounts: &Mounts, program: Program) -> Uses {
    let reader = Reader::default();
    let mut units = UnitReader::new(&reader, program);
    terragrunt_roots(options, &readable(&Search::without_exclusions(trees)), &mut units, mounts);
    units.uses
}

fn protect_used_folders(roots: &mut [Root], search: &Search, uses: &Uses, mounts: &Mounts) {
    // Of the readable roots, only a stack's members have patterns. The search may have found their generated folders.
    for root in roots.iter_mut().filter(|root| root.unlockable.is_none() && root.patterns.is_empty()) {
        let Some(listing) = search.folders.get(&root.path).filter(|it| !it.names.contains(LockFile::NAME)) else {
            continue;
        };
        let key = FolderKey::Disk(listing.real_path.clone());
        root.unlockable = uses.reason_not_to_lock(&mounts.absolute(&root.path), &key, listing.is_unit());
    }
}

fn terragrunt_roots(options: &Options, found: &[Found<'_>], units: &mut UnitReader<'_>, mounts: &Mounts) -> Vec<Root> {
    let mut stacks = Vec::new();
    for it in found.iter().filter(|it| it.listing.names.contains(STACK_FILE)) {
        let relative = it.listing.relative.clone();
        let excluded = options.excluded.clone();
        let top = Arc::new(TopStack { path: it.path.to_owned(), relative, excluded, count: 0.into() });
        stacks.push((it, units.stack(&StackScope { mounts: mounts.clone(), top }, it.path, &it.folder, None)));
    }
    // What a stack copies is a template, which cannot be read without the stack's `values`.
    let templates = units.uses.members.clone();
    let is_template = |it: &Found<'_>| templates.contains(&it.folder.key());
    let is_root = |(it, roots): &(&Found<'_>, Vec<Root>)| !is_template(it) || roots.iter().any(is_over_stack_limit);
    let mut roots: Vec<_> = stacks.into_iter().filter(is_root).flat_map(|(_, roots)| roots).collect();
    let found = found.iter().filter(|it| it.listing.is_unit() && !is_template(it));
    let read: Vec<_> = found.map(|it| (it, units.unit(mounts, it.path, &it.folder, None))).collect();
    for (it, root) in read {
        if it.is_run(&root, &units.uses, &mounts.absolute(it.path)) {
            roots.push(root);
        } else {
            units.uses.unknown_sources.retain(|(unit, _)| *unit != root.name());
        }
    }
    roots
}

/// A stack that contains itself is its own template, and would otherwise go unreported.
fn is_over_stack_limit(root: &Root) -> bool {
    matches!(root.error, Some(Error::StackTooLarge { .. }))
}

impl Found<'_> {
    /// Whether a unit's file is more than something for other units to use.
    fn is_run(&self, unit: &Root, uses: &Uses, absolute: &Path) -> bool {
        let names = &self.listing.names;
        let has_module = !uses.without_source.contains(absolute) || names.iter().any(|it| is_configuration_file(it));
        match (uses.sources.contains(&self.folder.key()), uses.inclusion(absolute)) {
            (false, None) => true,
            // A lock file shows that it is run, unless there is nothing to run and the file is left over.
            _ if names.contains(LockFile::NAME) => has_module,
            // A file for sharing is usually above the units that include it, or is incomplete without them.
            (false, Some(false)) => has_module && unit.error.is_none() && unit.doubts.is_empty(),
            _ => false,
        }
    }

    fn callees(&self, reader: &Reader, program: Program) -> Vec<FolderKey> {
        let module = &reader.parse(&self.folder, program).module;
        let local = module.calls.iter().chain(&module.test_calls).filter_map(|call| match &call.source {
            ModuleSource::Local(source) => Some(self.folder.join(source)?.key()),
            _ => None,
        });
        local.filter(|key| *key != self.folder.key()).collect()
    }

    fn unread_lock(&self, role: &'static str) -> Option<Warning> {
        let file = self.path.join(LockFile::NAME);
        file.is_file().then_some(Warning::UnreadLock { file, role })
    }
}
