//! One Terragrunt file as one unit or stack sees it: its variables and its includes.

mod own_functions;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use model::{InputError, Place, excerpt};

use super::UNIT_FILES;
use super::file::{Body, ConfigFile};
use super::paths::clean;
use crate::evaluate::{Budget, Doubt, Evaluation, Lazy, Names, Outcome, Partial, Value, functions};

/// How many bytes of values one unit may compute.
const MAX_WORK: usize = 64 << 20;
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
        Self::new(&Arc::new(Run { machine, folder, values, budget: Budget::new(MAX_WORK) }), path, file, None)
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
            let body = &block.body;
            let place = block.body.place.clone();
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

    fn unit_file(&self, folder: &Path) -> Option<PathBuf> {
        UNIT_FILES.iter().map(|name| folder.join(name)).find(|file| self.machine().exists(file))
    }

    fn read_config(&self, path: &Path, place: &Place) -> Result<Value, Partial> {
        let path = self.unit_file(path).unwrap_or_else(|| path.to_owned());
        self.open(&path, None, place).map(|scope| scope.section(&scope.body)).map_err(Unread::into_partial)
    }

    /// Each flag with its `value`. An included file sees the flags of the file that includes it.
    fn features(&self) -> Value {
        let unit = self.included_by.as_ref().and_then(Weak::upgrade).unwrap_or_else(|| self.shared());
        let mut flags = Vec::new();
        let overrides = self.machine().variable("TG_FEATURE").unwrap_or_default();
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

    fn call(&self, name: &str, arguments: &[Value], place: &Place) -> Option<Outcome> {
        self.function(name, arguments, place)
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
            [_, _, ..] if is_deep => found.into_iter().reduce(merged_deeply),
            [_, _, ..] if matches!(name, "inputs" | "generate") => {
                Some(functions::call("merge", &found, &body.place, scope.budget()).unwrap_or_else(Value::Unknown))
            }
            _ => found.last().cloned(),
        }
    }
}

/// Terragrunt's deep merge: objects are merged, lists are joined, and otherwise the later value wins.
fn merged_deeply(earlier: Value, later: Value) -> Value {
    match (earlier, later) {
        (Value::Object(earlier, _), Value::Object(later, _)) => {
            let merge = |(name, value): (&String, &Value)| {
                let both = earlier.get(name).into_iter().chain([value]).cloned();
                Some((name.clone(), both.reduce(merged_deeply)?))
            };
            (*earlier).clone().into_iter().chain(later.iter().filter_map(merge)).collect()
        }
        (Value::List(earlier, _) | Value::Set(earlier), Value::List(later, _) | Value::Set(later)) => {
            earlier.iter().chain(&*later).cloned().collect()
        }
        (Value::Unknown(earlier), Value::Object(..) | Value::List(..) | Value::Set(_)) => earlier.opaque().into(),
        (_, later) => later,
    }
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}
