//! One Terragrunt file as one unit or stack sees it: its variables, its includes, and Terragrunt's own functions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::expression::{Budget, Evaluation, Names};
use super::file::{Argument, Body, ConfigFile};
use super::paths::{self, clean};
use super::value::{Doubt, Lazy, Partial, Value};
use super::{UNIT_FILES, functions};
use model::excerpt;
use model::{InputError, Place};

const VALUES_FILE: &str = "terragrunt.values.hcl";

/// The files and variables that a configuration can read. Every path is absolute and clean.
pub trait Machine: Send + Sync {
    /// `None` if there is no such file. The error says why it cannot be read.
    fn read(&self, path: &Path) -> Option<Result<Vec<u8>, String>>;
    /// Like [`Machine::read`]. Many units read the same file, so the result should be kept.
    fn config(&self, path: &Path) -> Option<Result<Arc<ConfigFile>, InputError>>;
    fn exists(&self, path: &Path) -> bool;
    /// The path as messages show it.
    fn shown(&self, path: &Path) -> String;
    fn variable(&self, name: &str) -> Option<String>;
}

/// The `values` that a stack gives to one of its units or stacks.
#[derive(Clone)]
pub struct Values(pub(super) Value);

/// What all the files of one unit or stack share.
struct Run {
    machine: Arc<dyn Machine>,
    folder: PathBuf,
    values: Option<Values>,
    budget: Budget,
}

pub(super) struct Scope {
    this: Weak<Scope>,
    run: Arc<Run>,
    path: PathBuf,
    pub(super) body: Arc<Body>,
    /// What `get_terragrunt_dir` returns. For an included file, that is the folder of the file that includes it.
    folder: PathBuf,
    included_by: Option<Weak<Scope>>,
    includes: Mutex<Option<Vec<Include>>>,
    /// By the argument's address. `None` while it is being evaluated.
    evaluated: Mutex<HashMap<usize, Option<Value>>>,
}

#[derive(Clone)]
struct Include {
    label: String,
    place: Place,
    /// `None` if it cannot be computed.
    path: Option<PathBuf>,
    /// Empty for the default, which is `shallow`.
    merge_strategy: String,
    is_exposed: bool,
    scope: Result<Arc<Scope>, Unread>,
}

/// Why a file that is included or read gives no configuration.
#[derive(Clone)]
enum Unread {
    Unknown(Partial),
    Invalid(InputError),
}

/// A file or a block as an object.
struct Section(Arc<Scope>, Arc<Body>);

impl Scope {
    pub(super) fn start(
        machine: Arc<dyn Machine>,
        path: &Path,
        file: &ConfigFile,
        values: Option<Values>,
    ) -> Arc<Self> {
        let folder = folder_of(path);
        Self::new(&Arc::new(Run { machine, folder, values, budget: Budget::new() }), path, file, None)
    }

    fn new(run: &Arc<Run>, path: &Path, file: &ConfigFile, included_by: Option<&Self>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            run: run.clone(),
            path: path.to_owned(),
            body: file.top.clone(),
            folder: included_by.map_or_else(|| folder_of(path), |child| child.folder.clone()),
            included_by: included_by.map(|child| child.this.clone()),
            includes: Mutex::default(),
            evaluated: Mutex::default(),
        })
    }

    pub(super) fn machine(&self) -> &dyn Machine {
        &*self.run.machine
    }

    /// The value of an argument of `body`, which is this file or one of its blocks.
    pub(super) fn argument(&self, body: &Body, name: &str) -> Option<Value> {
        let argument = body.arguments.get(name)?;
        let key = Arc::as_ptr(argument).addr();
        if let Some(known) = self.evaluated.lock().unwrap().get(&key) {
            let cycle = || Partial::error(&argument.place, format!("`{}` refers to itself", excerpt(name))).into();
            return Some(known.clone().unwrap_or_else(cycle));
        }
        self.evaluated.lock().unwrap().insert(key, None);
        let value = Evaluation::run(self, argument, Vec::new());
        self.evaluated.lock().unwrap().insert(key, Some(value.clone()));
        Some(value)
    }

    pub(super) fn section(&self, body: &Arc<Body>) -> Value {
        Value::Lazy(Arc::new(Section(self.shared(), body.clone())))
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a scope is always in an `Arc`")
    }

    /// Terragrunt allows only one level of includes.
    fn includes(&self) -> Vec<Include> {
        let mut known = self.includes.lock().unwrap();
        if known.is_some() || self.included_by.is_some() {
            return known.clone().unwrap_or_default();
        }
        // A path may call a function that asks for the includes.
        *known = Some(Vec::new());
        drop(known);
        let include = |block: &super::file::Block| {
            let (body, place) = (&block.body, block.body.place.clone());
            let value = self.argument(body, "path").unwrap_or(Value::Null);
            let path = value.text().map(|path| self.resolve(&path));
            let scope = match (&path, value) {
                (Some(path), _) => self.open(path, Some(self), &place),
                (_, Value::Unknown(partial)) => Err(Unread::Unknown(partial)),
                _ => Err(Unread::Invalid(InputError::new(place.clone(), "an `include` block must have a `path`"))),
            };
            let merge_strategy = self.argument(body, "merge_strategy").and_then(|it| it.text()).unwrap_or_default();
            let is_exposed = self.argument(body, "expose").is_some_and(|it| it.bool() != Some(false));
            Include { label: block.label.clone(), place, path, merge_strategy, is_exposed, scope }
        };
        let includes: Vec<_> = self.body.blocks("include").map(include).collect();
        *self.includes.lock().unwrap() = Some(includes.clone());
        includes
    }

    pub(super) fn included_paths(&self) -> Vec<PathBuf> {
        self.includes().into_iter().filter_map(|include| include.path).collect()
    }

    /// The includes that cannot be found. One that cannot be parsed is an error.
    pub(super) fn unread_includes(&self) -> Result<Vec<Doubt>, InputError> {
        let doubt = |Include { place, scope, .. }| match scope.err()? {
            Unread::Invalid(error) => Some(Err(error)),
            Unread::Unknown(path) => Some(Ok(path.doubt(&place, "the included file"))),
        };
        self.includes().into_iter().filter_map(doubt).collect()
    }

    /// The files whose settings are merged, ending with this one. A later one wins.
    pub(super) fn merged(&self) -> Vec<Arc<Self>> {
        let included =
            self.includes().into_iter().filter(|it| it.merge_strategy != "no_merge").filter_map(|it| it.scope.ok());
        included.chain([self.shared()]).collect()
    }

    fn open(&self, path: &Path, included_by: Option<&Self>, place: &Place) -> Result<Arc<Self>, Unread> {
        let file = self.machine().config(path).ok_or_else(|| Unread::Unknown(self.no_file(path, place)))?;
        Ok(Self::new(&self.run, path, &*file.map_err(Unread::Invalid)?, included_by))
    }

    fn no_file(&self, path: &Path, place: &Place) -> Partial {
        Partial::error(place, format!("there is no file `{}`", self.machine().shown(path)))
    }

    /// A path that one of Terragrunt's own functions or blocks is given.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        clean(&self.folder.join(path))
    }

    /// A path that one of tofu's functions is given, which is relative to the file that has the call.
    fn beside(&self, path: &str) -> PathBuf {
        clean(&folder_of(&self.path).join(path))
    }

    fn unit_file(&self, folder: &Path) -> Option<PathBuf> {
        UNIT_FILES.iter().map(|name| folder.join(name)).find(|file| self.machine().exists(file))
    }

    fn read_config(&self, path: &Path, place: &Place) -> Result<Value, Partial> {
        let path = self.unit_file(path).unwrap_or_else(|| path.to_owned());
        self.open(&path, None, place).map(|scope| scope.section(&scope.body)).map_err(Unread::into_partial)
    }

    fn read_text(&self, path: &Path, place: &Place) -> Result<String, Partial> {
        let bytes = self.machine().read(path).ok_or_else(|| self.no_file(path, place))?;
        let bytes = bytes.map_err(|reason| Partial::unknown(place, reason))?;
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    fn find_in_parents(&self, name: &str, place: &Place) -> Result<Value, Partial> {
        let candidate = |folder: &Path| match name {
            "" => self.unit_file(folder),
            _ => Some(clean(&folder.join(name.trim_start_matches('/')))).filter(|file| self.machine().exists(file)),
        };
        let name = if name.is_empty() { UNIT_FILES[1].to_owned() } else { excerpt(name) };
        let found = self.folder.ancestors().skip(1).find_map(candidate).map(|file| paths::text(&file).into());
        found.ok_or_else(|| Partial::error(place, format!("no parent folder has `{name}`")))
    }

    /// The folder of the included file that a path function refers to, or else this file's.
    fn included_folder(&self, label: Option<&str>, place: &Place) -> Result<PathBuf, Partial> {
        let includes = self.includes();
        let include = match &includes[..] {
            [] => return Ok(folder_of(&self.path)),
            [only] => Some(only),
            several => several.iter().find(|include| Some(&*include.label) == label),
        };
        let include = include.ok_or_else(|| Partial::error(place, "a path function must name one of the includes"))?;
        include.scope.clone().map(|scope| folder_of(&scope.path)).map_err(Unread::into_partial)
    }

    fn repository_root(&self, place: &Place) -> Result<&Path, Partial> {
        let root = self.folder.ancestors().find(|folder| self.machine().exists(&folder.join(".git")));
        root.ok_or_else(|| Partial::unknown(place, "the folder is not in a git repository"))
    }

    fn environment(&self, name: &str, default: Option<&str>, place: &Place) -> Result<Value, Partial> {
        let shown = excerpt(name);
        // Otherwise a configuration could put the registry's password into a source's URL.
        if name.to_ascii_uppercase().starts_with("TOFUMIRROR_") {
            return Err(Partial::unknown(place, format!("`{shown}` is one of tofumirror's own variables")));
        }
        let value = self.machine().variable(name).or(default.map(str::to_owned));
        value.map(Value::from).ok_or_else(|| Partial::unset_variable(place, &shown))
    }

    fn template_file(&self, path: &str, variables: &Value, place: &Place) -> Result<Value, Partial> {
        let path = self.beside(path);
        let (text, own) = (self.read_text(&path, place)?, Place { file: self.machine().shown(&path), line: 1 });
        let template =
            Argument::template(own, &text).ok_or_else(|| Partial::unknown(place, "its template is not valid"))?;
        Ok(Evaluation::run(self, &template, variables.object().into_iter().flat_map(Clone::clone).collect()))
    }

    /// Each flag with its `value`. An included file sees the flags of the file that includes it.
    fn features(&self) -> Value {
        let unit = self.included_by.as_ref().and_then(Weak::upgrade).unwrap_or_else(|| self.shared());
        let (mut flags, overrides) = (Vec::new(), self.machine().variable("TG_FEATURE").unwrap_or_default());
        for scope in unit.merged() {
            for block in scope.body.blocks("feature") {
                let default = scope.argument(&block.body, "default").unwrap_or(Value::Null);
                let mut settings = overrides.rsplit(',').filter_map(|pair| pair.trim().split_once('='));
                let value =
                    match (settings.find(|(name, _)| *name == block.label).map(|(_, it)| Value::from(it)), default) {
                        (None, default) => default,
                        (Some(text), Value::Bool(_)) => text.bool().map_or(text, Value::Bool),
                        (Some(text), Value::Number(_)) => text.number().map_or(text, Value::Number),
                        (Some(text), _) => text,
                    };
                flags.push((block.label.clone(), [("value".to_owned(), value)].into_iter().collect()));
            }
        }
        flags.into_iter().collect()
    }
}

impl Names for Scope {
    fn variable(&self, name: &str, place: &Place) -> Result<Value, Partial> {
        let undefined = || Partial::error(place, format!("`{}` is not defined", excerpt(name)));
        match name {
            "local" => self.body.blocks("locals").next().map(|block| self.section(&block.body)).ok_or_else(undefined),
            "include" => {
                let exposed = |Include { label, scope, .. }| {
                    (label, scope.map_or_else(|it| it.into_partial().into(), |scope| scope.section(&scope.body)))
                };
                let includes: Value = self.includes().into_iter().filter(|it| it.is_exposed).map(exposed).collect();
                Ok(includes.get("").unwrap_or(includes))
            }
            "values" => match &self.run.values {
                Some(values) => Ok(values.0.clone()),
                None => self.read_config(&self.run.folder.join(VALUES_FILE), place),
            },
            "feature" => Ok(self.features()),
            "dependency" => {
                Err(Partial::unknown(place, "a dependency's outputs are in its state, which is never read"))
            }
            _ => Err(Partial::unknown(place, format!("tofumirror does not know the variable `{}`", excerpt(name)))),
        }
    }

    fn call(&self, name: &str, arguments: &[Value], place: &Place) -> Result<Value, Partial> {
        let texts: Vec<_> = arguments.iter().map_while(Value::text).collect();
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let never = |what: &str| Err(Partial::unknown(place, format!("`{name}` {what}, which tofumirror never does")));
        let included = || self.included_folder(texts.first().copied(), place);
        let text = match (name, &texts[..], arguments) {
            ("run_cmd", ..) => return never("runs a command"),
            ("sops_decrypt_file", ..) => return never("decrypts a file"),
            _ if name.starts_with("get_aws_") => return never("calls a cloud API"),
            ("get_env", [variable, default @ ..], _) => {
                return self.environment(variable, default.first().copied(), place);
            }
            ("find_in_parent_folders", [file, fallback], _) => {
                return Ok(self.find_in_parents(file, place).unwrap_or_else(|_| (*fallback).into()));
            }
            ("find_in_parent_folders", file, _) => return self.find_in_parents(file.first().unwrap_or(&""), place),
            ("read_terragrunt_config", [path, ..], [_, default]) if !self.machine().exists(&self.resolve(path)) => {
                return Ok(default.clone());
            }
            ("read_terragrunt_config", [path, ..], _) => return self.read_config(&self.resolve(path), place),
            ("read_tfvars_file", [path], _) => {
                return functions::call("jsonencode", &[self.read_config(&self.resolve(path), place)?.opened()], place);
            }
            ("templatefile", [path], [_, variables]) => return self.template_file(path, variables, place),
            ("fileexists", [path], _) => return Ok(Value::Bool(self.machine().read(&self.beside(path)).is_some())),
            ("file", [path], _) => self.read_text(&self.beside(path), place)?,
            ("abspath", [path], _) if Path::new(path).is_absolute() => paths::text(&self.resolve(path)),
            ("basename", [path], _) => paths::basename(path).to_owned(),
            ("dirname", [path], _) => paths::dirname(path),
            ("get_terragrunt_dir", ..) => paths::text(&self.folder),
            ("get_original_terragrunt_dir", ..) => paths::text(&self.run.folder),
            ("get_parent_terragrunt_dir", ..) => paths::text(&included()?),
            ("path_relative_to_include", ..) => paths::relative(&included()?, &self.folder),
            ("path_relative_from_include", ..) => paths::relative(&self.folder, &included()?),
            ("get_repo_root", ..) => paths::text(self.repository_root(place)?),
            ("get_path_to_repo_root", ..) => paths::relative(&self.folder, self.repository_root(place)?),
            ("get_path_from_repo_root", ..) => paths::relative(self.repository_root(place)?, &self.folder),
            _ => return functions::call(name, arguments, place),
        };
        Ok(text.into())
    }

    fn budget(&self) -> &Budget {
        &self.run.budget
    }
}

impl Unread {
    fn into_partial(self) -> Partial {
        match self {
            Self::Unknown(partial) => partial.opaque(),
            Self::Invalid(error) => Partial::unknown(error.place(), "a file that it reads cannot be parsed"),
        }
    }
}

impl Lazy for Section {
    fn names(&self) -> Vec<String> {
        self.1.arguments.keys().cloned().chain(self.1.blocks.iter().map(|block| block.kind.clone())).collect()
    }

    fn get(&self, name: &str) -> Option<Value> {
        let Self(scope, body) = self;
        let own = |scope: &Scope, body: &Body| {
            let blocks: Vec<_> = body.blocks(name).collect();
            match blocks.first() {
                None => scope.argument(body, name),
                Some(_) if name == "dependency" => scope.variable(name, &body.place).err().map(Value::from),
                Some(first) if first.label.is_empty() => Some(scope.section(&first.body)),
                Some(_) => Some(blocks.iter().map(|block| (block.label.clone(), scope.section(&block.body))).collect()),
            }
        };
        if name == "locals" || !Arc::ptr_eq(body, &scope.body) {
            return own(scope, body);
        }
        // A file that is read has the settings of the files that it includes.
        let found: Vec<_> = scope.merged().iter().filter_map(|scope| own(scope, &scope.body)).collect();
        let is_deep = name == "inputs" && scope.includes().iter().any(|it| it.merge_strategy == "deep");
        match &found[..] {
            [_, _, ..] if is_deep => found.into_iter().reduce(Value::merged_deeply),
            [_, _, ..] if matches!(name, "inputs" | "generate") => {
                Some(functions::call("merge", &found, &body.place).unwrap_or_else(Value::Unknown))
            }
            _ => found.last().cloned(),
        }
    }
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}
