//! Finds the root modules under the SET arguments, and reads each with the local modules that it calls.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use model::{LockFile, Module, ModuleCall, ModuleSource, Program, Settings, SourceFile};

use super::root::{MAX_CALL_DEPTH, Root};
use super::state::State;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::files::{folder_entries, read_input};

/// Where `lock --migrate` keeps the lock file that it replaces.
pub(crate) const KEPT_TERRAFORM_LOCK: &str = ".terraform.lock.hcl.terraform";

/// The roots of `paths`, once for each program.
pub(crate) fn roots(context: &Context, paths: &[PathBuf]) -> Result<Vec<Root>, Error> {
    let (mut folders, mut seen, mut files) = (BTreeMap::new(), HashSet::new(), Vec::new());
    for path in paths {
        if path.is_dir() {
            search(context, path, &mut seen, &mut folders)?;
        } else {
            files.push(path);
        }
    }
    let mut roots = Vec::new();
    for &program in &context.config.options.programs {
        let mut reader = Reader { context, program, modules: HashMap::new() };
        roots.extend(reader.roots(&folders)?);
        for file in &files {
            roots.push(reader.alone(file)?);
        }
    }
    Ok(roots)
}

/// Like [`roots`], but a file means the root module that contains it, since a lock file covers all of that.
pub(crate) fn containing_roots(context: &Context, paths: &[PathBuf], program: Program) -> Result<Vec<Root>, Error> {
    let (mut folders, mut seen) = (BTreeMap::new(), HashSet::new());
    let (files, trees): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_file());
    for tree in trees {
        search(context, tree, &mut seen, &mut folders)?;
    }
    for file in files {
        let folder = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let real_path = canonical(folder)?;
        if seen.insert(real_path.clone()) {
            folders.insert(folder.to_owned(), real_path);
        }
    }
    Reader { context, program, modules: HashMap::new() }.roots(&folders)
}

/// Collects each folder that has a configuration or a lock file: its path as shown, and its canonical path.
fn search(
    context: &Context,
    top: &Path,
    seen: &mut HashSet<PathBuf>,
    found: &mut BTreeMap<PathBuf, PathBuf>,
) -> Result<(), Error> {
    let mut unvisited = VecDeque::from([top.to_owned()]);
    while let Some(folder) = unvisited.pop_front() {
        let real_path = canonical(&folder)?;
        // Symbolic links may lead to a folder twice, or form a cycle.
        if !seen.insert(real_path.clone()) {
            continue;
        }
        for (name, path) in folder_entries(&folder).map_err(Usage::unreadable)? {
            let path = path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned);
            if path.is_dir() {
                unvisited.extend((!name.starts_with('.')).then_some(path));
            } else if model::is_configuration_file(&name) || name == LockFile::NAME {
                found.insert(folder.clone(), real_path.clone());
            } else if model::is_configuration_file(&name.to_lowercase()) {
                context.events.warn(&format!(
                    "`{}` is not read, because tofu requires a lower-case file extension",
                    path.display()
                ));
            } else if name == Settings::NAME && context.config.options.settings.is_none() && !is_in_use(context, &path)
            {
                // It may pin signing keys, so a warning is not enough if other settings would be used instead.
                if let Some(first) = &context.config.settings_file
                    && context.config.set_paths().iter().any(|set| set == top)
                {
                    return Err(Usage::TwoSettingsFiles { first: first.clone(), second: path }.into());
                }
                context.events.warn(&format!(
                    "`{}` is ignored, because it is not at the top of a SET folder; to use it, pass `--settings`",
                    path.display()
                ));
            }
        }
    }
    Ok(())
}

fn is_in_use(context: &Context, settings: &Path) -> bool {
    context.config.settings_file.as_deref().and_then(|file| canonical(file).ok()) == canonical(settings).ok()
}

fn canonical(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize().map_err(|error| Usage::UnreadablePath { path: path.to_owned(), cause: error.into() }.into())
}

fn source_file(name: String, path: &Path) -> Result<SourceFile, Error> {
    let shown_as = path.strip_prefix(".").unwrap_or(path).display().to_string();
    Ok(SourceFile { name, shown_as, bytes: read_input(path)? })
}

fn read_lock(path: &Path) -> Result<LockFile, Error> {
    let file = source_file(String::new(), path)?;
    Ok(LockFile::parse(&file.shown_as, &file.bytes)?)
}

struct Reader<'a> {
    context: &'a Context,
    program: Program,
    /// By canonical path, so that a module is parsed once however many roots call it. `None` if it has no file.
    modules: HashMap<PathBuf, Option<Rc<Module>>>,
}

impl Reader<'_> {
    fn roots(&mut self, folders: &BTreeMap<PathBuf, PathBuf>) -> Result<Vec<Root>, Error> {
        let mut called = HashSet::new();
        for (folder, own) in folders {
            let Some(module) = self.module(folder, own)? else { continue };
            for call in module.calls.iter().chain(&module.test_calls) {
                called
                    .extend(callee(folder, call)?.map(|(_, real_path)| real_path).filter(|real_path| real_path != own));
            }
        }
        let (mut roots, mut reached) = (Vec::new(), HashSet::new());
        let (uncalled, others): (Vec<_>, Vec<_>) =
            folders.iter().partition(|(_, real_path)| !called.contains(*real_path));
        // A root may be called by an example that its own tests call. No other root reaches it, so it still counts.
        for (folder, real_path) in uncalled.into_iter().chain(others) {
            let lock = folder.join(LockFile::NAME);
            if !reached.contains(real_path) {
                roots.push(self.root(folder, real_path, &mut reached)?);
            } else if lock.is_file() && !self.context.config.options.sets.iter().any(|set| set.ends_with(&lock)) {
                self.context.events.warn(&format!(
                    "`{}` is not read, because its folder is called as a module; if that folder is also a root module, \
                     pass this file as an argument",
                    lock.display()
                ));
            }
        }
        Ok(roots)
    }

    fn root(&mut self, folder: &Path, real_path: &Path, reached: &mut HashSet<PathBuf>) -> Result<Root, Error> {
        let names = [KEPT_TERRAFORM_LOCK, LockFile::NAME].into_iter().skip(usize::from(self.program == Program::Tofu));
        let lock =
            names.map(|name| folder.join(name)).find(|file| file.is_file()).map(|file| read_lock(&file)).transpose()?;
        let mut root = self.empty_root(folder, lock, false);
        let mut seen = HashSet::from([real_path.to_owned()]);
        let mut unread = VecDeque::from([(folder.to_owned(), real_path.to_owned(), 0)]);
        while let Some((folder, real_path, depth)) = unread.pop_front() {
            let Some(module) = self.module(&folder, &real_path)? else { continue };
            root.has_configuration = true;
            if depth == 0 {
                root.state = State::read(&folder, module.backend.as_ref());
            }
            // Only the root's own tests count.
            let tests =
                if depth == 0 { (&module.test_requirements[..], &module.test_calls[..]) } else { Default::default() };
            root.requirements.extend(module.requirements.iter().chain(tests.0).cloned());
            for call in module.calls.iter().chain(tests.1) {
                match callee(&folder, call)? {
                    None => root.calls.push((call.clone(), depth + 1)),
                    Some((_, real_path)) if !seen.insert(real_path.clone()) => {}
                    Some(_) if depth == MAX_CALL_DEPTH => {
                        return Err(Usage::CallsTooDeep { place: call.place.clone(), limit: MAX_CALL_DEPTH }.into());
                    }
                    Some((folder, real_path)) => unread.push_back((folder, real_path, depth + 1)),
                }
            }
        }
        reached.extend(seen);
        Ok(root)
    }

    fn alone(&self, path: &Path) -> Result<Root, Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == Settings::NAME {
            return Err(Usage::SettingsAsSet(path.to_owned()).into());
        }
        if name.to_lowercase().contains(".lock.hcl") {
            return Ok(self.empty_root(path, Some(read_lock(path)?), false));
        }
        let module = Module::read_alone(&source_file(name.into_owned(), path)?, self.program)?;
        module.warnings.iter().for_each(|warning| self.context.events.warn(warning));
        let calls = module.calls.into_iter().chain(module.test_calls).map(|call| (call, 1)).collect();
        let requirements = [module.requirements, module.test_requirements].concat();
        Ok(Root { requirements, calls, ..self.empty_root(path, None, true) })
    }

    fn empty_root(&self, path: &Path, lock: Option<LockFile>, has_configuration: bool) -> Root {
        let (requirements, calls, modules, skipped_calls, state) = Default::default();
        Root {
            path: path.to_owned(),
            program: self.program,
            requirements,
            calls,
            lock,
            has_configuration,
            modules,
            skipped_calls,
            state,
        }
    }

    fn module(&mut self, folder: &Path, real_path: &Path) -> Result<Option<Rc<Module>>, Error> {
        if let Some(known) = self.modules.get(real_path) {
            return Ok(known.clone());
        }
        let mut entries = folder_entries(folder).map_err(Usage::unreadable)?;
        entries.retain(|(name, _)| model::is_configuration_file(name) || model::is_test_file(name));
        if folder.join("tests").is_dir() {
            let tests = folder_entries(&folder.join("tests")).map_err(Usage::unreadable)?.into_iter();
            entries.extend(
                tests.filter(|(name, _)| model::is_test_file(name)).map(|(name, path)| (format!("tests/{name}"), path)),
            );
        }
        let files = entries.into_iter().filter(|(_, path)| !path.is_dir()).map(|(name, path)| source_file(name, &path));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let module = (!files.is_empty()).then(|| Module::read(&files, self.program)).transpose()?.map(Rc::new);
        module.iter().flat_map(|module| &module.warnings).for_each(|warning| self.context.events.warn(warning));
        self.modules.insert(real_path.to_owned(), module.clone());
        Ok(module)
    }
}

/// The folder of a local module: its path as shown, and its canonical path.
fn callee(caller: &Path, call: &ModuleCall) -> Result<Option<(PathBuf, PathBuf)>, Error> {
    let ModuleSource::Local(source) = &call.source else { return Ok(None) };
    let folder = caller.join(source.trim_start_matches("./"));
    match folder.canonicalize() {
        Ok(real_path) if real_path.is_dir() => Ok(Some((folder, real_path))),
        _ => {
            Err(Usage::NoModuleFolder { place: call.place.clone(), name: call.name.clone(), path: source.clone() }
                .into())
        }
    }
}
