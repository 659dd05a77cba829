//! One Terragrunt file as one unit or stack sees it: its variables and its includes.

mod own_functions;
mod section;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use model::{InputError, Place, excerpt};

use self::section::Section;
use super::file::{Body, ConfigFile};
use super::paths::clean;
use super::{STACK_FILE, UNIT_FILES};
use crate::evaluate::files::{File, Texts};
use crate::evaluate::{Budget, Doubt, Evaluation, Names, Outcome, Partial, Value};

/// How many bytes of values one unit may compute.
const MAX_WORK: usize = 64 << 20;
const VALUES_FILE: &str = "terragrunt.values.hcl";

/// The files and variables that a configuration can read. Every path is absolute and clean.
pub trait Machine: Send + Sync {
    /// A file that a function of the unit or stack in `folder` reads.
    fn file(&self, folder: &Path, path: &Path) -> File;
    /// Why the unit or stack in `folder` may not read this file, in a function or else in an `include` block.
    fn refusal(&self, folder: &Path, path: &Path, is_function: bool) -> Option<String>;
    fn texts(&self) -> &Texts;
    /// `None` if there is no such file. Many units read the same file, so the result should be kept.
    fn config(&self, path: &Path) -> Option<Result<Arc<ConfigFile>, InputError>>;
    fn exists(&self, path: &Path) -> bool;
    /// The path as messages show it.
    fn shown(&self, path: &Path) -> String;
    fn variable(&self, name: &str) -> Option<String>;
}

/// What a stack gives to one of its units or stacks.
#[derive(Clone, Default)]
pub struct FromStack {
    pub(super) values: Option<Value>,
    /// The same with [`Environment::Hidden`], if the stack has read the environment.
    pub(super) hidden_values: Option<Value>,
    /// The stack, the position of the block's file in [`Scope::merged`], and the block.
    pub(super) autoinclude: Option<(Arc<Scope>, usize, Arc<Body>)>,
}

/// What still has a value when the environment is hidden is the same in every environment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Environment {
    Known,
    Hidden,
}

/// What all the files of one unit or stack share.
struct Run {
    machine: Arc<dyn Machine>,
    /// The unit's or the stack's own file, and its folder.
    path: PathBuf,
    folder: PathBuf,
    from_stack: FromStack,
    budget: Arc<Budget>,
    environment: Environment,
    has_read_environment: Arc<AtomicBool>,
}

/// A file or an `autoinclude` block whose settings are merged into a unit or stack.
#[derive(Clone)]
pub(super) struct Layer {
    pub(super) scope: Arc<Scope>,
    pub(super) body: Arc<Body>,
    /// Whether the later layers are merged into it deeply.
    pub(super) is_deep: bool,
    /// An included file refers only weakly to the file that includes it.
    _stack: Option<Arc<Scope>>,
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
    autoinclude: OnceLock<Option<Result<Layer, InputError>>>,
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

impl Layer {
    fn of_file(scope: Arc<Scope>, is_deep: bool) -> Self {
        Self { body: scope.body.clone(), scope, is_deep, _stack: None }
    }

    pub(super) fn argument(&self, name: &str) -> Option<Value> {
        self.scope.argument(&self.body, name)
    }

    /// An argument of its `terraform` block, unless it is null.
    pub(super) fn setting(&self, name: &str) -> Option<(Value, Place)> {
        let body = &self.body.blocks("terraform").next()?.body;
        let value = self.scope.argument(body, name).filter(|value| !matches!(value, Value::Null))?;
        Some((value, body.arguments[name].place.clone()))
    }
}

impl Scope {
    pub(super) fn start(machine: Arc<dyn Machine>, path: &Path, file: &ConfigFile, from_stack: FromStack) -> Arc<Self> {
        let run = Run {
            machine,
            path: path.to_owned(),
            folder: folder_of(path),
            has_read_environment: Arc::new(from_stack.hidden_values.is_some().into()),
            from_stack,
            budget: Arc::new(Budget::new(MAX_WORK)),
            environment: Environment::Known,
        };
        Self::new(&Arc::new(run), path, &file.top, None)
    }

    /// The same unit or stack with nothing evaluated yet, and with the budget and the environment of `user`.
    fn again(&self, user: &Run, environment: Environment) -> Arc<Self> {
        let Run { machine, path, folder, from_stack, .. } = &*self.run;
        user.has_read_environment.fetch_or(from_stack.hidden_values.is_some(), Ordering::Relaxed);
        let run = Run {
            machine: machine.clone(),
            path: path.clone(),
            folder: folder.clone(),
            from_stack: from_stack.clone(),
            budget: user.budget.clone(),
            environment,
            has_read_environment: user.has_read_environment.clone(),
        };
        Self::new(&Arc::new(run), path, &self.body, None)
    }

    /// The same unit or stack with [`Environment::Hidden`]. `None` if nothing so far has depended on the environment.
    pub(super) fn without_environment(&self) -> Option<Arc<Self>> {
        self.run.has_read_environment.load(Ordering::Relaxed).then(|| self.again(&self.run, Environment::Hidden))
    }

    /// Call this before using a value that another environment may set differently. It fails if that is hidden.
    pub(super) fn use_environment(&self, place: &Place) -> Result<(), Partial> {
        self.run.has_read_environment.store(true, Ordering::Relaxed);
        match self.run.environment {
            Environment::Known => Ok(()),
            Environment::Hidden => Err(Partial::unknown(place, "it depends on the environment")),
        }
    }

    pub(super) fn shared_budget(&self) -> Arc<Budget> {
        self.run.budget.clone()
    }

    fn new(run: &Arc<Run>, path: &Path, body: &Arc<Body>, included_by: Option<&Self>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            run: run.clone(),
            path: path.to_owned(),
            body: body.clone(),
            folder: included_by.map_or_else(|| folder_of(path), |child| child.folder.clone()),
            included_by: included_by.map(|child| child.this.clone()),
            includes: Mutex::default(),
            autoinclude: OnceLock::new(),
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
        self.autoinclude().transpose()?;
        self.includes().into_iter().filter_map(doubt).collect()
    }

    /// The included files, this one, and then its `autoinclude`. A later one wins.
    pub(super) fn merged(&self) -> Vec<Layer> {
        let included = self.includes().into_iter().filter(|it| it.merge_strategy != "no_merge");
        let included = included.filter_map(|it| Some(Layer::of_file(it.scope.ok()?, it.merge_strategy == "deep")));
        included.chain([Layer::of_file(self.shared(), false)]).chain(self.autoinclude().and_then(Result::ok)).collect()
    }

    /// The block in the stack, or else the file that an earlier `terragrunt stack generate` made of one.
    fn autoinclude(&self) -> Option<Result<Layer, InputError>> {
        let find = || {
            let name = self.path.file_name().filter(|_| self.included_by.is_none())?;
            let in_stack = self.run.from_stack.autoinclude.as_ref().filter(|_| self.path == self.run.path);
            if let Some((stack, position, body)) = in_stack {
                // The members of a stack are read on several threads, so each evaluates the stack's locals itself.
                let stack = stack.again(&self.run, self.run.environment);
                let scope = stack.merged().get(*position).map_or_else(|| stack.clone(), |layer| layer.scope.clone());
                return Some(Ok(Layer { scope, body: body.clone(), is_deep: false, _stack: Some(stack) }));
            }
            let path = match name.to_str()? {
                STACK_FILE => self.folder.join("terragrunt.autoinclude.stack.hcl"),
                name if UNIT_FILES.contains(&name) => self.folder.join("terragrunt.autoinclude.hcl"),
                _ => return None,
            };
            let file = self.machine().config(&path)?;
            Some(file.map(|file| Layer::of_file(Self::new(&self.run, &path, &file.top, None), false)))
        };
        self.autoinclude.get_or_init(find).clone()
    }

    /// The known patterns of `include_in_copy` or `exclude_from_copy`, and why there may be others.
    ///
    /// Unless the merge is deep, Terragrunt takes them from the first `terraform` block, even if that has none.
    pub(super) fn copy_patterns(&self, name: &str) -> (Vec<String>, Option<Doubt>) {
        let (mut all, mut doubt) = (Vec::new(), None);
        for layer in self.merged().iter().filter(|layer| layer.body.blocks("terraform").next().is_some()) {
            if let Some((patterns, place)) = layer.setting(name) {
                doubt = doubt.or(patterns.first_unknown().map(|it| it.doubt(&place, format!("`{name}`"))));
                all.extend(patterns.elements().into_iter().flatten().filter_map(Value::text));
            }
            if !layer.is_deep {
                break;
            }
        }
        (all, doubt)
    }

    /// An argument that is merged member by member, such as `inputs`.
    pub(super) fn merged_argument(&self, name: &str) -> Option<Value> {
        self.section(&self.body).get(name)
    }

    fn open(&self, path: &Path, included_by: Option<&Self>, place: &Place) -> Result<Arc<Self>, Unread> {
        if let Some(reason) = self.machine().refusal(&self.run.folder, path, included_by.is_none()) {
            return Err(Unread::Unknown(Partial::unknown(place, reason)));
        }
        let no_file = || Unread::Unknown(Partial::no_file(place, &self.machine().shown(path)));
        let file = self.machine().config(path).ok_or_else(no_file)?;
        Ok(Self::new(&self.run, path, &file.map_err(Unread::Invalid)?.top, included_by))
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
    fn features(&self, place: &Place) -> Outcome {
        self.use_environment(place)?;
        let unit = self.included_by.as_ref().and_then(Weak::upgrade).unwrap_or_else(|| self.shared());
        let mut flags = Vec::new();
        let overrides = self.machine().variable("TG_FEATURE").unwrap_or_default();
        for Layer { scope, body, .. } in unit.merged() {
            for block in body.blocks("feature") {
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
        Ok(flags.into_iter().collect())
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
            "values" => match (&self.run.from_stack, self.run.environment) {
                (FromStack { hidden_values: Some(values), .. }, Environment::Hidden)
                | (FromStack { values: Some(values), .. }, _) => Ok(values.clone()),
                _ => self.read_config(&self.run.folder.join(VALUES_FILE), place),
            },
            "feature" => self.features(place),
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

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}
