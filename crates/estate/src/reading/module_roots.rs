//! Decides which folders are root modules without Terragrunt, and reads those.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use model::{Place, Program};

use super::found::Found;
use super::reader::Reader;
use super::uses::Uses;
use crate::folders::folder::{Folder, FolderKey};
use crate::folders::mounts::Mounts;
use crate::folders::search::{DEFAULT_TEST_FOLDER, Search, is_terraform_stack_file, shown};
use crate::module::{ModuleSource, is_automatic_variables_file};
use crate::needs::call::{Call, Unfollowed};
use crate::needs::root::Root;
use crate::terragrunt::STACK_FILE;

type Reading<'a> = (&'a Reader, &'a Mounts, Program);

/// The root modules that are not Terragrunt's: each folder that nothing else uses, or that shows signs of being run too.
pub(super) fn module_roots(
    found: &[Found<'_>],
    units: &[Root],
    uses: &Uses,
    (reader, mounts, program): Reading<'_>,
) -> Vec<Root> {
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
    let called: HashSet<_> = others.iter().flat_map(|it| callees(it, reader, program)).collect();
    let (uncalled, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| !called.contains(&it.folder.key()));
    let in_units = users.keys().cloned().collect::<HashSet<_>>();
    let is_run_too = |it: &Found<'_>| {
        has_own_lock(it) || (!in_units.contains(&it.folder.key()) && looks_like_root(it, reader, program))
    };
    let mut read = Vec::new();
    // A root may be called by an example that its own tests call. No other root reaches it, so it still counts.
    for it in uncalled.into_iter().chain(others) {
        if !users.contains_key(&it.folder.key()) || is_run_too(it) {
            let mut root = reader.root(mounts, it.path, &it.folder, program);
            root.folders.remove(&it.folder.key());
            root.folders.iter().for_each(|key| *users.entry(key.clone()).or_default() += 1);
            root.skipped_calls.extend(terraform_stack(it));
            read.push((it, root));
        }
    }
    // A call with a computed source shows only now where it leads.
    let keep = |(it, root): (&Found<'_>, Root)| {
        let is_used = users.get(&it.folder.key()).is_some_and(|count| *count > 0);
        if is_used && !is_run_too(it) {
            root.folders.iter().for_each(|key| *users.entry(key.clone()).or_insert(1) -= 1);
            return None;
        }
        Some(Root { is_also_module: is_used, ..root })
    };
    read.into_iter().filter_map(keep).collect()
}

/// Each folder of tests belongs to the module above it. Without one, Terraform initialises the tests alone.
pub(super) fn add_tests(roots: &mut Vec<Root>, search: &Search, (reader, mounts, program): Reading<'_>) {
    let mut positions: HashMap<_, _> = roots.iter().enumerate().map(|(at, root)| (root.path.clone(), at)).collect();
    for (path, found) in &search.test_folders {
        if let Some((module, _)) = search.module_around(path) {
            let relative = shown(path.strip_prefix(module).unwrap_or(path)).replace(std::path::MAIN_SEPARATOR, "/");
            let root = positions.get(module).map(|at| &mut roots[*at]);
            // The tests of a module that is called are its own.
            let is_called = |root: &Root| {
                search.folders.contains_key(path) && root.folders.contains(&FolderKey::Disk(found.real_path.clone()))
            };
            root.into_iter().filter(|root| !is_called(root)).for_each(|root| reader.note_other_tests(root, &relative));
        } else if program == Program::Terraform && !search.folders.contains_key(path) {
            let is_default = found.relative.as_ref().is_some_and(|it| it.path.ends_with(DEFAULT_TEST_FOLDER));
            let top = path.parent().filter(|_| is_default).unwrap_or(path);
            let top = if top == Path::new("") { Path::new(".") } else { top };
            if let Some(folder) = Folder::on_disk(top.to_owned()).filter(|_| !positions.contains_key(top)) {
                positions.insert(top.to_owned(), roots.len());
                roots.push(reader.root(mounts, top, &folder, program));
            }
        }
    }
}

fn callees(found: &Found<'_>, reader: &Reader, program: Program) -> Vec<FolderKey> {
    let module = &reader.parser.root_module(&found.folder, program, DEFAULT_TEST_FOLDER).module;
    let local = module.calls.iter().chain(&module.test_calls).filter_map(|call| match &call.source {
        ModuleSource::Local(source) => Some(found.folder.join(source)?.key()),
        _ => None,
    });
    local.filter(|key| *key != found.folder.key()).collect()
}

/// Whether a module has what only a root module has a use for: a backend, or values for variables that its calls may use.
fn looks_like_root(found: &Found<'_>, reader: &Reader, program: Program) -> bool {
    let module = &reader.parser.module(&found.folder, program).module;
    let has_values = || found.folder.files(is_automatic_variables_file).is_ok_and(|files| !files.is_empty());
    module.backend.is_some() || (!module.calls.is_empty() && has_values())
}

/// Stands for the components of a Terraform Stack, if the folder has one.
fn terraform_stack(found: &Found<'_>) -> Option<(Call, Unfollowed)> {
    let name = found.listing.names.iter().find(|name| is_terraform_stack_file(name))?;
    let source = ModuleSource::Unsupported { reason: "it is a Terraform Stack", location: None };
    let place = Place { file: found.folder.shown(name), line: 1 };
    Some((Call::of_source("the stack".to_owned(), source, place), Unfollowed::TerraformStack))
}
