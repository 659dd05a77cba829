//! Decides which of the folders under the SET arguments are root modules, and reads those.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{LockFile, Place, Program};

use super::estate::Estate;
use super::reader::{Reader, read_lock};
use super::units::UnitReader;
use super::uses::Uses;
use crate::error::Error;
use crate::folders::folder::{Folder, FolderKey};
use crate::folders::mounts::Mounts;
use crate::folders::search::{
    DEFAULT_TEST_FOLDER, FoundFolder, Search, is_terraform_stack_file, is_terragrunt_file, shown,
};
use crate::folders::stack_scope::{StackScope, TopStack};
use crate::module::ModuleSource;
use crate::needs::call::{Call, Unfollowed};
use crate::needs::root::Root;
use crate::options::{Options, Scope};
use crate::terragrunt::{FromStack, STACK_FILE};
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
    let mounts = Mounts::new(options, &trees, &search)?;
    for &program in &options.programs {
        let (mut roots, uses, warnings) = roots_among(options, &search, &reader, &mounts, program);
        estate.warnings.extend(warnings);
        if is_locking {
            let excluded = search.has_excluded.then(|| uses_without_exclusions(options, &trees, &mounts, program));
            for uses in [uses].iter().chain(&excluded) {
                protect_used_folders(&mut roots, &search, uses, &mounts);
            }
        }
        for file in &alone {
            roots.push(reader.alone(&mounts, file, program)?);
        }
        for mut root in roots {
            root.skip_direct_calls(&options.direct);
            let path = root.path.clone();
            estate.add(root, || search.patterns_for(&path));
        }
    }
    estate.warnings.extend(reader.take_warnings());
    estate.broken_links = search.broken_links;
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
    let (unit_roots, warnings) = terragrunt_roots(options, &found, &mut units, mounts);
    roots.extend(unit_roots);
    roots.extend(module_roots(&found, &roots, &units.uses, (reader, mounts, program)));
    add_tests(&mut roots, search, (reader, mounts, program));
    // Every lock file keeps its versions, even one that Terragrunt does not use.
    let used: HashSet<_> = roots.iter().filter_map(|root| root.lock_source.clone()).collect();
    let failed: HashSet<_> = roots.iter().filter(|root| root.error.is_some()).map(|root| root.path.clone()).collect();
    for it in
        found.iter().filter(|it| it.listing.has_lock() && !used.contains(&it.folder.key()) && !failed.contains(it.path))
    {
        let mut root = Root { unlockable: Some("no unit uses it".to_owned()), ..Root::new(it.path, program) };
        read_lock(&mut root, &it.folder);
        roots.extend((root.lock.is_some() || root.error.is_some()).then_some(root));
    }
    (roots, units.uses, warnings)
}

type Reading<'a> = (&'a Reader, &'a Mounts, Program);

/// The root modules that are not Terragrunt's: each folder that nothing else uses, or that has a lock file of its own.
fn module_roots(found: &[Found<'_>], units: &[Root], uses: &Uses, (reader, mounts, program): Reading<'_>) -> Vec<Root> {
    let inherited: HashSet<_> = units.iter().filter_map(|unit| unit.lock_source.as_ref()).collect();
    let has_own_lock = |it: &Found<'_>| it.listing.has_lock() && !inherited.contains(&it.folder.key());
    let (sources, others): (Vec<_>, Vec<_>) = found
        .iter()
        .filter(|it| !it.listing.is_unit() && it.listing.names.iter().any(|name| name != STACK_FILE))
        .partition(|it| uses.sources.contains(&it.folder.key()) && !has_own_lock(it));
    // How many roots reach each folder, other than the folder's own.
    let mut users = HashMap::<FolderKey, usize>::new();
    // A folder may be a source only under some condition. The modules that it calls are no roots either way.
    let of_sources = sources.iter().flat_map(|it| reader.root(mounts, it.path, &it.folder, program).folders);
    let of_units = units.iter().flat_map(|unit| &unit.folders).chain(&uses.sources).cloned();
    users.extend(of_units.chain(of_sources).map(|key| (key, 1)));
    let called: HashSet<_> = others.iter().flat_map(|it| it.callees(reader, program)).collect();
    let (uncalled, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| !called.contains(&it.folder.key()));
    let mut read = Vec::new();
    // A root may be called by an example that its own tests call. No other root reaches it, so it still counts.
    for it in uncalled.into_iter().chain(others) {
        if has_own_lock(it) || !users.contains_key(&it.folder.key()) {
            let mut root = reader.root(mounts, it.path, &it.folder, program);
            root.folders.remove(&it.folder.key());
            root.folders.iter().for_each(|key| *users.entry(key.clone()).or_default() += 1);
            root.skipped_calls.extend(it.terraform_stack());
            read.push((it, root));
        }
    }
    // A call with a computed source shows only now where it leads.
    let keep = |(it, root): (&Found<'_>, Root)| {
        let is_used = users.get(&it.folder.key()).is_some_and(|count| *count > 0);
        if is_used && !has_own_lock(it) {
            root.folders.iter().for_each(|key| *users.entry(key.clone()).or_insert(1) -= 1);
            return None;
        }
        Some(Root { is_also_module: is_used, ..root })
    };
    read.into_iter().filter_map(keep).collect()
}

/// Each folder of tests belongs to the module above it. Without one, Terraform initialises the tests alone.
fn add_tests(roots: &mut Vec<Root>, search: &Search, (reader, mounts, program): Reading<'_>) {
    let mut positions: HashMap<_, _> = roots.iter().enumerate().map(|(at, root)| (root.path.clone(), at)).collect();
    for (path, found) in &search.test_folders {
        if let Some((module, _)) = search.module_around(path) {
            let relative = shown(path.strip_prefix(module).unwrap_or(path)).replace(std::path::MAIN_SEPARATOR, "/");
            positions.get(module).into_iter().for_each(|at| reader.note_other_tests(&mut roots[*at], &relative));
        } else if program == Program::Terraform {
            let is_default = found.relative.as_ref().is_some_and(|it| it.ends_with(DEFAULT_TEST_FOLDER));
            let top = path.parent().filter(|_| is_default).unwrap_or(path);
            let top = if top == Path::new("") { Path::new(".") } else { top };
            if let Some(folder) = Folder::on_disk(top.to_owned()).filter(|_| !positions.contains_key(top)) {
                positions.insert(top.to_owned(), roots.len());
                roots.push(reader.root(mounts, top, &folder, program));
            }
        }
    }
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
        let Some(listing) = search.folders.get(&root.path).filter(|it| !it.has_lock()) else {
            continue;
        };
        let key = FolderKey::Disk(listing.real_path.clone());
        root.unlockable = uses.reason_not_to_lock(&mounts.absolute(&root.path), &key, listing.is_unit());
    }
}

fn terragrunt_roots(
    options: &Options,
    found: &[Found<'_>],
    units: &mut UnitReader<'_>,
    mounts: &Mounts,
) -> (Vec<Root>, Vec<Warning>) {
    let mut stacks = Vec::new();
    for it in found.iter().filter(|it| it.listing.names.contains(STACK_FILE)) {
        let relative = it.listing.relative.clone();
        let excluded = options.excluded.clone();
        let top = Arc::new(TopStack { path: it.path.to_owned(), relative, excluded, count: 0.into() });
        stacks.push((
            it,
            units.stack(&StackScope { mounts: mounts.clone(), top }, it.path, &it.folder, FromStack::default()),
        ));
    }
    // What a stack copies is a template, which cannot be read without the stack's `values`.
    let templates = units.uses.members.clone();
    let is_template = |it: &Found<'_>| templates.contains(&it.folder.key());
    let is_root = |(it, roots): &(&Found<'_>, Vec<Root>)| !is_template(it) || roots.iter().any(is_over_stack_limit);
    let mut roots: Vec<_> = stacks.into_iter().filter(is_root).flat_map(|(_, roots)| roots).collect();
    let found = found.iter().filter(|it| it.listing.is_unit() && !is_template(it));
    let read: Vec<_> = found.map(|it| (it, units.unit(mounts, it.path, &it.folder, FromStack::default()))).collect();
    let mut warnings = Vec::new();
    for (it, root) in read {
        match it.role(&root, &units.uses, &mounts.absolute(it.path)) {
            UnitRole::Run => roots.push(root),
            role => {
                units.uses.unknown_sources.retain(|(unit, _)| *unit != root.name());
                if let UnitRole::Unclear(role) = role {
                    warnings.push(Warning::UnitNotRun { folder: it.path.to_owned(), role });
                }
            }
        }
    }
    (roots, warnings)
}

enum UnitRole {
    Run,
    /// Its file is there for other units to include.
    Shared,
    /// It is taken to be only for others to use, for this reason.
    Unclear(&'static str),
}

/// A stack that contains itself is its own template, and would otherwise go unreported.
fn is_over_stack_limit(root: &Root) -> bool {
    matches!(root.error, Some(Error::StackTooLarge { .. }))
}

impl Found<'_> {
    fn role(&self, unit: &Root, uses: &Uses, absolute: &Path) -> UnitRole {
        let has_module = !uses.without_source.contains(absolute) || self.listing.has_module();
        let is_complete = unit.error.is_none() && unit.doubts.is_empty();
        match (uses.sources.contains(&self.folder.key()), uses.inclusion(absolute)) {
            (false, None) => UnitRole::Run,
            _ if !has_module => UnitRole::Shared,
            // A lock file shows that it is run.
            _ if self.listing.has_lock() => UnitRole::Run,
            // A file for sharing is usually above the units that include it, or is incomplete without them.
            (false, Some(true)) if !self.listing.has_module() => UnitRole::Shared,
            (_, Some(true)) => UnitRole::Unclear("the units below it include its file"),
            _ if is_complete => UnitRole::Run,
            (true, _) => UnitRole::Unclear("it is another unit's source, and cannot be evaluated on its own"),
            (false, _) => UnitRole::Unclear("other units include its file, which cannot be evaluated on its own"),
        }
    }

    fn callees(&self, reader: &Reader, program: Program) -> Vec<FolderKey> {
        let module = &reader.parser.root_module(&self.folder, program, DEFAULT_TEST_FOLDER).module;
        let local = module.calls.iter().chain(&module.test_calls).filter_map(|call| match &call.source {
            ModuleSource::Local(source) => Some(self.folder.join(source)?.key()),
            _ => None,
        });
        local.filter(|key| *key != self.folder.key()).collect()
    }

    /// Stands for the components of a Terraform Stack, if the folder has one.
    fn terraform_stack(&self) -> Option<(Call, Unfollowed)> {
        let name = self.listing.names.iter().find(|name| is_terraform_stack_file(name))?;
        let source = ModuleSource::Unsupported { reason: "it is a Terraform Stack", location: None };
        let place = Place { file: self.folder.shown(name), line: 1 };
        Some((Call::of_source("the stack".to_owned(), source, place), Unfollowed::TerraformStack))
    }
}
