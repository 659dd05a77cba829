//! Turns Terragrunt's units and stacks into root modules.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use model::{InputError, LockFile, Place, Program};

use super::programs::for_programs;
use super::reader::{Reader, read_lock, start};
use super::uses::Uses;
use crate::error::Error;
use crate::folders::folder::Folder;
use crate::folders::mounts::Mounts;
use crate::folders::stack_scope::StackScope;
use crate::guess::Basis;
use crate::init::working_folder::WorkingFolder;
use crate::module::{Module, is_configuration_file, is_override_file};
use crate::needs::call::{Call, CallPath};
use crate::needs::root::{Root, UnreadSource};
use crate::needs::state::State;
use crate::options::Programs;
use crate::terragrunt::{ConfigFile, FromStack, Machine, Member, STACK_FILE, Source, Stack, UNIT_FILES, Unit};

const MAX_STACK_DEPTH: usize = 10;
const MAX_STACK_MEMBERS: usize = 10_000;

pub(crate) struct UnitReader<'a> {
    reader: &'a Reader,
    program: Program,
    pub(crate) uses: Uses,
}

impl<'a> UnitReader<'a> {
    pub(crate) fn new(reader: &'a Reader, program: Program) -> Self {
        Self { reader, program, uses: Uses::default() }
    }

    /// `own` has the files of the unit at `path`. It is another folder if the unit is a member of a stack.
    pub(crate) fn unit(&mut self, mounts: &Mounts, path: &Path, own: &Folder, from_stack: FromStack) -> Root {
        let mut root = Root { has_configuration: true, state: State::of_unit(path), ..Root::new(path, self.program) };
        // Generating a stack overwrites a member's lock file with that of its source.
        [own].into_iter().chain(&Folder::on_disk(path.to_owned())).for_each(|folder| read_lock(&mut root, folder));
        let name = UNIT_FILES.into_iter().find(|name| own.exists(name)).unwrap_or(UNIT_FILES[1]);
        let folder = mounts.absolute(path);
        let unit = config(mounts, path, name).and_then(|(file, config)| {
            let (unit, included) = Unit::read(Arc::new(mounts.clone()), &file, &config, from_stack, self.program);
            for file in included {
                let is_below = file.parent().is_some_and(|parent| folder.starts_with(parent));
                *self.uses.included.entry(file).or_insert(true) &= is_below;
            }
            Ok(unit?)
        });
        match unit {
            Ok(unit) => self.add_source(&mut root, mounts, own, unit),
            Err(error) => {
                root.fail(error);
                self.uses.unknown_sources.push((root.name(), "/".into()));
                self.uses.unreadable_units.push((root.name(), folder));
            }
        }
        root
    }

    fn add_source(&mut self, root: &mut Root, mounts: &Mounts, own: &Folder, mut unit: Unit) {
        root.doubts = std::mem::take(&mut unit.doubts);
        root.named_program = unit.program;
        root.guesses.extend(unit.guess.take());
        root.defines_from_environment = unit.defines_from_environment;
        root.dependencies = std::mem::take(&mut unit.dependencies);
        root.download_dir = unit.download_dir.take();
        // Before 1.0, Terragrunt ran a unit without a source in place, where it can call the folders around it.
        let is_in_place = unit.excluded_from_copy.is_empty();
        let copied = if is_in_place { own.clone() } else { own.clone().copied(&unit.excluded_from_copy, "") };
        if own.exists(LockFile::NAME) && !copied.exists(LockFile::NAME) {
            (root.lock, root.lock_source) = (None, None);
            root.unlockable = Some("`exclude_from_copy` keeps `init` from using it".to_owned());
        } else if !unit.gets_lock_file && root.lock.is_none() {
            root.unlockable = Some("`copy_terraform_lock_file` says that the unit keeps none".to_owned());
        }
        match unit.source.take() {
            None => {
                self.uses.without_source.insert(mounts.absolute(&root.path));
                self.add_working_folder(root, mounts, vec![copied], unit, &CallPath::default());
            }
            Some((Source::Local { folder, .. }, place))
                if !unit.is_source_in_catalog
                    && let Some(reason) = mounts.refusal(&mounts.absolute(&root.path), &folder, false) =>
            {
                root.fail(InputError::new(place, reason));
            }
            Some((Source::Local { text, folder }, place)) => {
                let source = if unit.is_source_in_catalog { own.join(&text) } else { mounts.folder(&folder) };
                let Some(source) = source else { return root.fail(no_source_folder(place, &text)) };
                let subdir = text.split_once("//").map_or("", |(_, subdir)| subdir);
                let layers = vec![source.copied(&unit.excluded_from_copy, subdir), copied];
                self.add_working_folder(root, mounts, layers, unit, &CallPath::default());
            }
            Some((Source::Remote { source, fixed_host }, place)) => {
                root.fixed_host = fixed_host.map(|host| (place.clone(), host));
                root.calls.push(Call::of_source("the unit's source".to_owned(), source, place));
                self.add_declared(root, mounts, &copied, &unit);
                root.unread_source =
                    Some(UnreadSource::Unit { own: copied, unit: Box::new(unit), mounts: mounts.clone() });
            }
            Some((Source::Unknown { folders, parents }, _)) => {
                let keys = folders.iter().filter_map(|folder| mounts.folder(folder)).map(|folder| folder.key());
                self.uses.sources.extend(keys.filter(|key| *key != own.key()));
                self.uses.unknown_sources.extend(parents.into_iter().map(|parent| (root.name(), parent)));
                self.add_declared(root, mounts, &copied, &unit);
            }
        }
    }

    /// `layers` are the unit's source, if it has one, and its own folder. `path` leads to a remote source.
    fn add_working_folder(
        &mut self,
        root: &mut Root,
        mounts: &Mounts,
        layers: Vec<Folder>,
        unit: Unit,
        path: &CallPath,
    ) {
        if let [source, own] = &layers[..]
            && source.parts() != own.parts()
        {
            // Terragrunt copies the source's lock file too, unless the unit has its own.
            read_lock(root, source);
            self.uses.sources.extend(source.parts());
        }
        let over_files = unit.generated.iter().filter(|it| layers.iter().any(|layer| layer.exists(&it.file.name)));
        root.doubts.extend(over_files.filter_map(|it| it.if_exists.clone()));
        let working =
            WorkingFolder::new(mounts, &root.path, Folder::working(layers, unit.generated), Some(unit.inputs));
        self.reader.add_root_module(root, &working, path);
    }

    /// Without the source, only entries of `required_providers` are certain: it may give a local name to any provider.
    fn add_declared(&mut self, root: &mut Root, mounts: &Mounts, own: &Folder, unit: &Unit) {
        let folder = Folder::working(vec![own.clone()], unit.generated.clone());
        let read = folder.files(is_configuration_file).and_then(|mut files| {
            Module::with_definitions(&files, self.program).or_else(|_| {
                // An override file may be valid only together with the source's files.
                files.retain(|file| !is_override_file(&file.name));
                Ok(Module::with_definitions(&files, self.program)?)
            })
        });
        let (module, definitions) = match read {
            Ok(read) => read,
            Err(error) => return root.fail(error),
        };
        let working = WorkingFolder::new(mounts, &root.path, folder, Some(unit.inputs.clone()));
        let instance = start(root, &working, &module, definitions);
        module.requirements.iter().filter(|it| it.is_declared).for_each(|it| root.require(it, &CallPath::default()));
        // Errors are ignored, because what it cannot find may be in the source.
        self.reader.add_calls(root, &working.folder, &module, &instance, &CallPath::default());
    }

    /// Finishes reading `root` now that its remote source is in `source`. A stack gives any number of roots.
    pub(crate) fn resume(&mut self, mut root: Root, call: &Call, source: Folder) -> Vec<Root> {
        match root.unread_source.take() {
            Some(UnreadSource::Unit { own, unit, mounts }) => {
                (root.requirements, root.calls, root.skipped_calls, root.folders, root.visits) = Default::default();
                // Those about module calls are made again, now that the source's own variables are known.
                root.guesses.retain(|guess| guess.basis == Basis::Environment);
                self.add_working_folder(&mut root, &mounts, vec![source, own], *unit, &call.path());
                vec![root]
            }
            // Its own root module reads the member for both programs.
            Some(UnreadSource::Member { .. }) if root.is_counterpart => Vec::new(),
            Some(UnreadSource::Member { member, stack }) => {
                let read = |program| {
                    UnitReader::new(self.reader, program).member(&stack, &root.path, (*member).clone(), &source)
                };
                let mut roots = match stack.mounts.programs() {
                    Programs::Each(_) => read(self.program),
                    _ => for_programs(&stack.mounts, |program| Ok::<_, Infallible>(read(program)))
                        .unwrap_or_else(|never| match never {}),
                };
                // Even an empty stack has to be mirrored.
                roots.extend(
                    roots.is_empty().then(|| Root { has_configuration: true, ..Root::new(&root.path, self.program) }),
                );
                for member in &mut roots {
                    member.guesses.extend(root.guesses.clone());
                }
                roots
            }
            None => vec![root],
        }
    }

    /// `own` has the files of the stack at `path`.
    pub(crate) fn stack(&mut self, scope: &StackScope, path: &Path, own: &Folder, from_stack: FromStack) -> Vec<Root> {
        let mounts = &scope.mounts;
        let mut whole = self.unfinished(scope, path);
        let stack = config(mounts, path, STACK_FILE).and_then(|(file, config)| {
            Ok(Stack::read(Arc::new(mounts.clone()), &file, &config, from_stack, self.program)?)
        });
        let Stack { members, doubts, guess } = match stack {
            Ok(stack) => stack,
            Err(error) => {
                self.uses.unknown_members.push((whole.name(), "/".into()));
                return vec![Root { error: Some(error), ..whole }];
            }
        };
        whole.doubts = doubts;
        let mut roots = Vec::new();
        for member in members {
            if scope.top.count.fetch_add(1, Ordering::Relaxed) >= MAX_STACK_MEMBERS || mounts.depth() >= MAX_STACK_DEPTH
            {
                whole.fail(Error::StackTooLarge { place: member.place });
                return vec![whole];
            }
            let path = path.join(&member.path);
            let place = member.place.clone();
            let mut root = self.unfinished(scope, &path);
            self.uses.members.extend(Folder::on_disk(path.clone()).map(|copy| copy.key()));
            match member.source.clone() {
                Source::Local { folder, .. }
                    if let Some(reason) = mounts.refusal(&mounts.absolute(&whole.path), &folder, false) =>
                {
                    root.fail(InputError::new(place, reason));
                }
                Source::Local { text, folder } => match mounts.folder(&folder).or_else(|| own.join(&text)) {
                    Some(source) => {
                        roots.extend(self.member(scope, &path, member, &source));
                        continue;
                    }
                    None => root.fail(no_source_folder(place, &text)),
                },
                Source::Remote { source, fixed_host } => {
                    root.fixed_host = fixed_host.map(|host| (place.clone(), host));
                    let kind = if member.is_stack { "stack" } else { "unit" };
                    root.calls.push(Call::of_source(format!("the {kind} `{}`", member.name), source, place));
                    root.unread_source = Some(UnreadSource::Member { member: Box::new(member), stack: scope.clone() });
                }
                Source::Unknown { folders, parents } => {
                    self.uses.unknown_members.extend(parents.into_iter().map(|parent| (whole.name(), parent)));
                    self.uses
                        .members
                        .extend(folders.iter().filter_map(|folder| mounts.folder(folder)).map(|it| it.key()));
                    root.has_configuration = false;
                    if root.lock.is_none() {
                        continue;
                    }
                }
            }
            roots.push(root);
        }
        roots.retain(|root| !scope.top.excludes(&root.path));
        roots.extend((!whole.doubts.is_empty() || (guess.is_some() && roots.is_empty())).then_some(whole));
        for root in &mut roots {
            root.guesses.extend(guess.clone());
        }
        roots
    }

    fn member(&mut self, scope: &StackScope, path: &Path, member: Member, source: &Folder) -> Vec<Root> {
        self.uses.members.insert(source.key());
        let scope = StackScope { mounts: scope.mounts.with(path, source.clone()), top: scope.top.clone() };
        let files = if member.is_stack { &[STACK_FILE][..] } else { &UNIT_FILES[..] };
        if !files.iter().any(|name| source.exists(name)) {
            let error = Error::NotInSource { place: member.place, file: files[files.len() - 1] };
            return vec![Root { error: Some(error), ..self.unfinished(&scope, path) }];
        } else if member.is_stack {
            return self.stack(&scope, path, source, member.from_stack);
        }
        let mut unit = Root {
            patterns: scope.top.patterns_for(path),
            ..self.unit(&scope.mounts, path, source, member.from_stack)
        };
        let unlockable = match (source, source.exists(LockFile::NAME)) {
            (Folder::Disk { path, .. }, true) => {
                unit.lock_folder.clone_from(path);
                None
            }
            (_, true) => {
                Some("Terragrunt would overwrite it with the one in the unit's source, so lock the unit there")
            }
            _ if path.is_dir() => None,
            _ => Some("the unit's folder does not exist until you run `terragrunt stack generate`"),
        };
        vec![Root { unlockable: unit.unlockable.clone().or(unlockable.map(str::to_owned)), ..unit }]
    }

    /// Stands for a stack or a member as long as that has not been read.
    fn unfinished(&self, scope: &StackScope, path: &Path) -> Root {
        let unlockable = Some("its stack could not be read completely".to_owned());
        let patterns = scope.top.patterns_for(path);
        let mut root = Root { has_configuration: true, unlockable, patterns, ..Root::new(path, self.program) };
        if let Some(folder) = Folder::on_disk(path.to_owned()) {
            read_lock(&mut root, &folder);
        }
        root
    }
}

/// The absolute path and the content of a Terragrunt file in the folder `path`.
fn config(mounts: &Mounts, path: &Path, name: &str) -> Result<(PathBuf, Arc<ConfigFile>), Error> {
    let file = mounts.absolute(path).join(name);
    let absent =
        || Error::UnreadablePath { path: path.join(name), cause: Arc::new(std::io::ErrorKind::NotFound.into()) };
    let config = mounts.config(&file).ok_or_else(absent)??;
    Ok((file, config))
}

/// The text may be a URL without its scheme, with a token from `get_env` as its user name.
fn no_source_folder(place: Place, text: &str) -> Error {
    let path = text.rsplit_once('@').map_or_else(|| text.to_owned(), |(_, rest)| format!("…@{rest}"));
    Error::NoSourceFolder { place, path }
}
