//! Decides which of the folders under the SET arguments are root modules, and reads those.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::terragrunt::{STACK_FILE, UNIT_FILES};
use model::{LockFile, ModuleSource, Program};

use super::estate::Estate;
use super::folder::{Folder, FolderKey};
use super::mounts::Mounts;
use super::reader::Reader;
use super::root::{Root, StackScope};
use super::search::{FoundFolder, Search, is_terragrunt_file};
use super::terragrunt::UnitReader;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::Finding;

struct Found<'a> {
    path: &'a Path,
    folder: Folder,
    listing: &'a FoundFolder,
}

/// The roots of `paths`, once for each program.
pub(crate) fn roots(context: &Context, paths: &[PathBuf]) -> Result<Estate, Error> {
    // A Terragrunt file means nothing without the files beside it.
    let is_alone = |file: &Path| !file.file_name().is_some_and(|name| is_terragrunt_file(&name.to_string_lossy()));
    read(context, paths, context.config.programs(), is_alone)
}

/// Like [`roots`], but a file means the root module that contains it, since a lock file covers all of that.
pub(crate) fn containing_roots(context: &Context, paths: &[PathBuf], program: Program) -> Result<Estate, Error> {
    read(context, paths, &[program], |_| false)
}

fn read(
    context: &Context,
    paths: &[PathBuf],
    programs: &[Program],
    is_alone: fn(&Path) -> bool,
) -> Result<Estate, Error> {
    let (mut search, mut alone) = (Search::default(), Vec::new());
    let (trees, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
    trees.into_iter().try_for_each(|tree| search.add_tree(context, tree))?;
    for file in files {
        if is_alone(file) {
            alone.push(file);
        } else {
            file.metadata().map_err(|error| Usage::UnreadablePath { path: file.clone(), cause: error.into() })?;
            search.add_folder_of(file);
        }
    }
    let (reader, mut estate) = (Reader::new(&context.events), Estate::default());
    let mounts = Mounts::new(context.network.environment.clone());
    for &program in programs {
        let mut roots = roots_among(context, &search, &reader, &mounts, program);
        for file in &alone {
            roots.push(reader.alone(file, program)?);
        }
        for mut root in roots {
            root.skip_direct_calls(&context.config);
            let path = root.path.clone();
            estate.add(root, || search.patterns_for(&path));
        }
    }
    estate.check_any_readable(context)
}

fn roots_among(context: &Context, search: &Search, reader: &Reader, mounts: &Mounts, program: Program) -> Vec<Root> {
    let (mut roots, mut found) = (Vec::new(), Vec::new());
    for (path, listing) in &search.folders {
        let folder = Folder::Disk { path: path.clone(), real_path: listing.real_path.clone() };
        match &listing.error {
            Some(error) => roots.push(Root { error: Some(error.clone()), ..Root::new(path, program) }),
            None => found.push(Found { path, folder, listing }),
        }
    }
    let mut units = UnitReader::new(reader, program);
    roots.extend(terragrunt_roots(&found, &mut units, mounts));
    let mut reached: HashSet<_> = roots.iter().flat_map(|root| root.folders.iter().cloned()).collect();
    let (sources, others): (Vec<_>, Vec<_>) = found
        .iter()
        .filter(|it| !it.is_unit() && it.listing.names.iter().any(|name| name != STACK_FILE))
        .partition(|it| units.sources.contains(&it.folder.key()));
    // A folder may be a source only under some condition. The modules that it calls are no roots either way.
    reached.extend(sources.iter().flat_map(|it| reader.root(it.path, &it.folder, program).folders));
    let called: HashSet<_> = others.iter().flat_map(|it| it.callees(reader, program)).collect();
    let (uncalled, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| !called.contains(&it.folder.key()));
    let mut unread_locks = Vec::new();
    // A root may be called by an example that its own tests call. No other root reaches it, so it still counts.
    for it in uncalled.into_iter().chain(others) {
        if reached.contains(&it.folder.key()) {
            unread_locks.extend(it.unread_lock(context));
            continue;
        }
        let mut root = reader.root(it.path, &it.folder, program);
        reached.extend(root.folders.iter().cloned());
        let absolute = mounts.absolute(it.path);
        let user = units.unknown_sources.iter().find(|(_, parent)| root.lock.is_none() && absolute.starts_with(parent));
        root.unlockable = user.map(|(unit, _)| {
            format!("the folder may be the source of the unit `{unit}`; if it is a root module, pass it on its own")
        });
        roots.push(root);
    }
    context.events.warn_of(unread_locks);
    roots
}

fn terragrunt_roots(found: &[Found<'_>], units: &mut UnitReader<'_>, mounts: &Mounts) -> Vec<Root> {
    let mut stacks = Vec::new();
    for it in found.iter().filter(|it| it.listing.names.contains(STACK_FILE)) {
        let scope = StackScope { mounts: mounts.clone(), count: Arc::default() };
        stacks.push((it, units.stack(&scope, it.path, &it.folder, None)));
    }
    // What a stack copies is a template, which cannot be read without the stack's `values`.
    let templates = units.members.clone();
    let is_template = |it: &Found<'_>| templates.contains(&it.folder.key());
    let is_root = |(it, roots): &(&Found<'_>, Vec<Root>)| !is_template(it) || roots.iter().any(is_over_stack_limit);
    let mut roots: Vec<_> = stacks.into_iter().filter(is_root).flat_map(|(_, roots)| roots).collect();
    let found = found.iter().filter(|it| it.is_unit() && !is_template(it));
    let read: Vec<_> = found.map(|it| (it, units.unit(mounts, it.path, &it.folder, None))).collect();
    for (it, root) in read {
        let is_included = UNIT_FILES.iter().any(|name| units.included.contains(&mounts.absolute(it.path).join(name)));
        // A lock file shows that it is also run, unless there is nothing to run and the file is left over.
        let names = &it.listing.names;
        let has_module =
            !units.without_source.contains(it.path) || names.iter().any(|name| model::is_configuration_file(name));
        if (is_included || units.sources.contains(&it.folder.key())) && !(names.contains(LockFile::NAME) && has_module)
        {
            units.unknown_sources.retain(|(unit, _)| *unit != root.name());
        } else {
            roots.push(root);
        }
    }
    roots
}

/// A stack that contains itself is its own template, and would otherwise go unreported.
fn is_over_stack_limit(root: &Root) -> bool {
    matches!(&root.error, Some(Error::Usage(usage)) if matches!(**usage, Usage::StackTooLarge { .. }))
}

impl Found<'_> {
    fn is_unit(&self) -> bool {
        UNIT_FILES.iter().any(|name| self.listing.names.contains(*name))
    }

    fn callees(&self, reader: &Reader, program: Program) -> Vec<FolderKey> {
        let module = &reader.parse(&self.folder, program).module;
        let local = module.calls.iter().chain(&module.test_calls).filter_map(|call| match &call.source {
            ModuleSource::Local(source) => Some(self.folder.join(source)?.key()),
            _ => None,
        });
        local.filter(|key| *key != self.folder.key()).collect()
    }

    fn unread_lock(&self, context: &Context) -> Option<Finding> {
        const CAUSE: &str = "is not read, because its folder is called as a module; if that folder is also a root \
            module, pass this file as an argument";
        let lock = self.path.join(LockFile::NAME);
        let is_unread = lock.is_file() && !context.config.options.sets.iter().any(|set| set.ends_with(&lock));
        let place = lock.display().to_string();
        is_unread.then(|| Finding { cause: CAUSE.to_owned(), message: format!("`{place}` {CAUSE}"), place })
    }
}
