//! From the SET arguments to the root modules of every kind.

use std::collections::HashSet;
use std::path::PathBuf;

use model::{LockFile, Program};

use super::estate::Estate;
use super::found::readable;
use super::module_roots::{add_tests, module_roots};
use super::programs::for_programs;
use super::reader::{Reader, read_lock};
use super::unit_roots::terragrunt_roots;
use super::units::UnitReader;
use super::uses::Uses;
use crate::error::Error;
use crate::folders::folder::FolderKey;
use crate::folders::mounts::Mounts;
use crate::folders::search::{Search, is_terragrunt_file};
use crate::needs::root::Root;
use crate::options::{Options, Scope};
use crate::warning::Warning;

/// The root modules that `paths` stand for. It fails only if one of `paths` itself cannot be used.
pub fn read(paths: &[PathBuf], scope: Scope, options: &Options) -> Result<Estate, Error> {
    let mut search = Search::default();
    let mut estate = Estate::default();
    let mut alone = Vec::new();
    let is_locking = scope == Scope::Lockable;
    let (trees, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
    for tree in &trees {
        match scope {
            Scope::Top | Scope::Module => search.add_folder_of(&tree.join(LockFile::NAME)),
            Scope::Tree | Scope::Lockable => estate.warnings.extend(search.add_tree(tree, &options.excluded)),
        }
    }
    if scope == Scope::Module {
        search.folders.values_mut().for_each(|folder| folder.names.retain(|name| !is_terragrunt_file(name)));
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
    let roots = for_programs(&mounts, |program| {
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
        Ok::<_, Error>(roots)
    })?;
    for mut root in roots {
        root.skip_direct_calls(&options.direct);
        let path = root.path.clone();
        estate.add(root, || search.patterns_for(&path));
    }
    estate.warnings.extend(reader.take_warnings());
    (estate.broken_links, estate.unsearched) = (search.broken_links, Vec::from_iter(search.unsearched));
    Ok(estate)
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
