//! Turns Terragrunt's units and stacks into root modules.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use model::terragrunt::{
    ConfigFile, GeneratedFile, Machine, Member, STACK_FILE, Source, Stack, UNIT_FILES, Unit, Values,
};
use model::{Module, ModuleCall, ModuleSource, Place, Program};

use super::folder::{Folder, FolderKey};
use super::mounts::Mounts;
use super::reader::{Reader, read_lock};
use super::root::{Call, Root, StackScope, UnreadSource};
use super::state::State;
use crate::error::{Error, Usage};

const MAX_STACK_DEPTH: usize = 10;
const MAX_STACK_MEMBERS: usize = 10_000;

/// Reads units and stacks, and remembers which folders and files they use, since those are no root modules.
pub(super) struct UnitReader<'a> {
    reader: &'a Reader,
    program: Program,
    /// The files that units include, as absolute paths.
    pub(super) included: HashSet<PathBuf>,
    /// The folders that are, or may be, the source of a unit.
    pub(super) sources: HashSet<FolderKey>,
    /// The units that name no source.
    pub(super) without_source: HashSet<PathBuf>,
    /// The folders that stacks copy their members from, and to.
    pub(super) members: HashSet<FolderKey>,
    /// For each unit whose source is not known, its name and a folder that the source may be below.
    pub(super) unknown_sources: Vec<(String, PathBuf)>,
}

impl<'a> UnitReader<'a> {
    pub(super) fn new(reader: &'a Reader, program: Program) -> Self {
        let (included, sources, without_source, members, unknown_sources) = Default::default();
        Self { reader, program, included, sources, without_source, members, unknown_sources }
    }

    /// `own` has the files of the unit at `path`. It is another folder if the unit is a member of a stack.
    pub(super) fn unit(&mut self, mounts: &Mounts, path: &Path, own: &Folder, values: Option<Values>) -> Root {
        let mut root = Root { has_configuration: true, state: State::of_unit(path), ..Root::new(path, self.program) };
        Folder::on_disk(path.to_owned()).iter().chain([own]).for_each(|folder| read_lock(&mut root, folder));
        let name = UNIT_FILES.into_iter().find(|name| own.exists(name)).unwrap_or(UNIT_FILES[1]);
        let unit = config(mounts, path, name).and_then(|(file, config)| {
            let (unit, included) = Unit::read(Arc::new(mounts.clone()), &file, &config, values, self.program);
            self.included.extend(included);
            Ok(unit?)
        });
        match unit {
            Ok(unit) => self.add_source(&mut root, mounts, own, unit),
            Err(error) => {
                root.fail(error);
                self.unknown_sources.push((root.name(), "/".into()));
            }
        }
        root
    }

    fn add_source(&mut self, root: &mut Root, mounts: &Mounts, own: &Folder, unit: Unit) {
        let Unit { source, is_source_in_catalog, generated, doubts } = unit;
        root.doubts = doubts;
        match source {
            None => {
                self.without_source.insert(root.path.clone());
                self.add_working_folder(root, None, own.clone(), generated);
            }
            Some((Source::Local { text, folder }, place)) => {
                match if is_source_in_catalog { own.join(&text) } else { mounts.folder(&folder) } {
                    Some(source) => self.add_working_folder(root, Some(source), own.clone(), generated),
                    None => root.fail(Usage::NoSourceFolder { place, path: text }),
                }
            }
            Some((Source::Remote { source, fixed_host }, place)) => {
                root.fixed_host = fixed_host.map(|host| (place.clone(), host));
                root.calls.push(source_call("the unit's source".to_owned(), source, place));
                self.add_declared(root, own, &generated);
                root.unread_source = Some(UnreadSource::Unit { own: own.clone(), generated });
            }
            Some((Source::Unknown { folders, parents }, _)) => {
                self.sources
                    .extend(folders.iter().filter_map(|folder| mounts.folder(folder)).map(|folder| folder.key()));
                self.unknown_sources.extend(parents.into_iter().map(|parent| (root.name(), parent)));
                self.add_declared(root, own, &generated);
            }
        }
    }

    fn add_working_folder(
        &mut self,
        root: &mut Root,
        source: Option<Folder>,
        own: Folder,
        generated: Vec<GeneratedFile>,
    ) {
        if let Some(source) = source.as_ref().filter(|source| source.key() != own.key()) {
            // Terragrunt copies the source's lock file too, unless the unit has its own.
            read_lock(root, source);
            self.sources.insert(source.key());
        }
        let folder = Folder::working(source.into_iter().chain([own]).collect(), generated);
        root.has_configuration = self.reader.parse(&folder, self.program).has_files;
        self.reader.add(root, &folder, 0).into_iter().for_each(|error| root.fail(error));
    }

    /// Without the source, only entries of `required_providers` are certain: it may give a local name to any provider.
    fn add_declared(&mut self, root: &mut Root, own: &Folder, generated: &[GeneratedFile]) {
        let read = Folder::working(vec![own.clone()], generated.to_vec()).source_files().and_then(|mut files| {
            Module::read(&files, self.program).or_else(|_| {
                // An override file may be valid only together with the source's files.
                files.retain(|file| !file.name.contains("override."));
                Ok(Module::read(&files, self.program)?)
            })
        });
        let module = match read {
            Ok(module) => module,
            Err(error) => return root.fail(error),
        };
        root.requirements.extend(module.requirements.into_iter().filter(|requirement| requirement.is_declared));
        for call in module.calls {
            match &call.source {
                ModuleSource::Local(path) => root.folders.extend(own.join(path).map(|folder| folder.key())),
                _ => root.calls.push(Call { call, depth: 1 }),
            }
        }
    }

    /// Finishes reading `root` now that its remote source is in `source`. A stack gives any number of roots.
    pub(super) fn resume(&mut self, mut root: Root, source: Folder) -> Vec<Root> {
        match root.unread_source.take() {
            Some(UnreadSource::Unit { own, generated }) => {
                (root.requirements, root.calls, root.skipped_calls, root.folders) = Default::default();
                self.add_working_folder(&mut root, Some(source), own, generated);
                vec![root]
            }
            Some(UnreadSource::Member { member, stack }) => {
                let mut roots = self.member(&stack, &root.path, *member, &source);
                // Even an empty stack has to be mirrored.
                roots.extend(
                    roots.is_empty().then(|| Root { has_configuration: true, ..Root::new(&root.path, self.program) }),
                );
                for it in &mut roots {
                    it.modules.extend(root.modules.clone());
                }
                roots
            }
            None => vec![root],
        }
    }

    /// `own` has the files of the stack at `path`.
    pub(super) fn stack(&mut self, scope: &StackScope, path: &Path, own: &Folder, values: Option<Values>) -> Vec<Root> {
        let (mounts, mut whole) = (&scope.mounts, self.unfinished(path));
        let stack = config(mounts, path, STACK_FILE).and_then(|(file, config)| {
            Ok(Stack::read(Arc::new(mounts.clone()), &file, &config, values, self.program)?)
        });
        let Stack { members, doubts } = match stack {
            Ok(stack) => stack,
            Err(error) => return vec![Root { error: Some(error), ..whole }],
        };
        whole.doubts = doubts;
        let mut roots = Vec::new();
        for member in members {
            if scope.count.fetch_add(1, Ordering::Relaxed) >= MAX_STACK_MEMBERS || mounts.depth() >= MAX_STACK_DEPTH {
                whole.fail(Usage::StackTooLarge { place: member.place });
                return vec![whole];
            }
            let (path, place) = (path.join(&member.path), member.place.clone());
            let mut root = self.unfinished(&path);
            self.members.extend(Folder::on_disk(path.clone()).map(|copy| copy.key()));
            match member.source.clone() {
                Source::Local { text, folder } => match mounts.folder(&folder).or_else(|| own.join(&text)) {
                    Some(source) => {
                        roots.extend(self.member(scope, &path, member, &source));
                        continue;
                    }
                    None => root.fail(Usage::NoSourceFolder { place, path: text }),
                },
                Source::Remote { source, fixed_host } => {
                    root.fixed_host = fixed_host.map(|host| (place.clone(), host));
                    let kind = if member.is_stack { "stack" } else { "unit" };
                    root.calls.push(source_call(format!("the {kind} `{}`", member.name), source, place));
                    root.unread_source = Some(UnreadSource::Member { member: Box::new(member), stack: scope.clone() });
                }
                Source::Unknown { folders, .. } => {
                    self.members.extend(folders.iter().filter_map(|folder| mounts.folder(folder)).map(|it| it.key()));
                    continue;
                }
            }
            roots.push(root);
        }
        roots.extend((!whole.doubts.is_empty()).then_some(whole));
        roots
    }

    fn member(&mut self, scope: &StackScope, path: &Path, member: Member, source: &Folder) -> Vec<Root> {
        self.members.insert(source.key());
        let (scope, files) = (
            StackScope { mounts: scope.mounts.with(path, source.clone()), count: scope.count.clone() },
            if member.is_stack { &[STACK_FILE][..] } else { &UNIT_FILES[..] },
        );
        if !files.iter().any(|name| source.exists(name)) {
            let error = Usage::NotInSource { place: member.place, file: files[files.len() - 1] }.into();
            return vec![Root { error: Some(error), ..self.unfinished(path) }];
        } else if member.is_stack {
            return self.stack(&scope, path, source, member.values);
        }
        let unit = self.unit(&scope.mounts, path, source, member.values);
        let absent = "the unit's folder does not exist until you run `terragrunt stack generate`";
        vec![Root { unlockable: (!path.is_dir()).then(|| absent.to_owned()), ..unit }]
    }

    /// Stands for a stack or a member as long as that has not been read.
    fn unfinished(&self, path: &Path) -> Root {
        let unlockable = Some("its stack could not be read completely".to_owned());
        let mut root = Root { has_configuration: true, unlockable, ..Root::new(path, self.program) };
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
        || Usage::UnreadablePath { path: path.join(name), cause: Arc::new(std::io::ErrorKind::NotFound.into()) };
    let config = mounts.config(&file).ok_or_else(absent)??;
    Ok((file, config))
}

fn source_call(name: String, source: ModuleSource, place: Place) -> Call {
    Call { call: ModuleCall { name, source, place }, depth: 0 }
}
