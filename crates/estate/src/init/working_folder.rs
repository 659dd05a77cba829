//! The folder that `init` runs in, and where the values of its root module's variables come from.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use model::{Hostname, Place, excerpt, normalize};

use super::arguments::Arguments;
use crate::error::Error;
use crate::evaluate::{Budget, PLACEHOLDER, Partial, Value};
use crate::folders::folder::Folder;
use crate::folders::mounts::Mounts;
use crate::folders::search::{DEFAULT_TEST_FOLDER, shown};
use crate::folders::variables_files::read_file;
use crate::guess::Basis;
use crate::module::{CloudHost, Given, SourceFile, VariablesFile, is_automatic_variables_file};
use crate::options::Assignment;
use crate::terragrunt::{File, Inputs, Machine};

/// How many bytes of values the modules of one root module may compute.
const MAX_WORK: usize = 64 << 20;

pub(crate) struct WorkingFolder {
    pub(crate) folder: Folder,
    pub(super) mounts: Mounts,
    /// The root module's or the unit's own folder, as an absolute path.
    pub(super) path: PathBuf,
    /// What Terragrunt passes.
    inputs: Option<Arc<Inputs>>,
    pub(super) budget: Arc<Budget>,
    layers: OnceLock<Vec<Layer>>,
}

/// A file or an argument that gives values to variables.
struct Layer {
    values: Values,
    is_from_environment: bool,
    /// That of a file on disk.
    real_path: Option<PathBuf>,
}

enum Values {
    One(String, Value),
    File(VariablesFile),
    /// Terragrunt writes the inputs that are null into a file, and passes the others as environment variables.
    NullInputs,
    /// It may set any variable. This says why it cannot be read.
    Unknown(String),
}

impl WorkingFolder {
    pub(crate) fn new(mounts: &Mounts, path: &Path, folder: Folder, inputs: Option<Arc<Inputs>>) -> Arc<Self> {
        let budget = inputs.as_ref().map_or_else(|| Arc::new(Budget::new(MAX_WORK)), |inputs| inputs.budget());
        let (path, mounts) = (mounts.absolute(path), mounts.clone());
        Arc::new(Self { folder, mounts, path, inputs, budget, layers: OnceLock::new() })
    }

    /// An environment variable as `init` sees it.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let from_unit = self.inputs.as_ref().and_then(|inputs| inputs.variable(name)?.text());
        from_unit.or_else(|| self.mounts.variable(name)).filter(|value| !value.is_empty())
    }

    pub(crate) fn cloud_hostname(&self, host: &CloudHost) -> Option<Hostname> {
        match host {
            CloudHost::Named(hostname) => Some(hostname.clone()),
            CloudHost::Unnamed => {
                self.variable("TF_CLOUD_HOSTNAME").as_deref().unwrap_or(CloudHost::DEFAULT).parse().ok()
            }
        }
    }

    /// A path from the working folder.
    pub(crate) fn test_folder(&self) -> String {
        let from_unit = self.arguments_of_unit().ok().and_then(|arguments| arguments.test_folder);
        let named = from_unit.or_else(|| Arguments::in_environment(|name| self.variable(name)).test_folder);
        named.map_or_else(|| DEFAULT_TEST_FOLDER.to_owned(), |path| normalize(&path).unwrap_or(path))
    }

    /// The file at a path that is absolute or starts at the working folder.
    pub(super) fn file(&self, path: &str, is_remote: bool) -> File {
        let is_remote = is_remote || self.folder.path_in_package().is_some();
        if Path::new(path).is_absolute() {
            return self.mounts.file_at(&self.path, is_remote, Path::new(path));
        }
        self.mounts.file_in(&self.path, is_remote, &self.folder, path)
    }

    /// The value of a variable, unless that is its default. The basis makes either one a guess.
    pub(super) fn input(&self, name: &str, place: &Place) -> (Option<Given>, Option<Basis>) {
        let in_layer = |layer: &Layer| {
            let given = match &layer.values {
                Values::One(own, value) => (own == name).then(|| Given::Text(value.clone()))?,
                Values::File(file) => Given::Value(file.value(name, &self.budget)?),
                Values::NullInputs => {
                    Given::Value(self.inputs.as_ref()?.input(name).filter(|it| matches!(it, Value::Null))?)
                }
                Values::Unknown(reason) => Given::Value(Partial::unknown(place, reason.clone()).into()),
            };
            Some((given, layer.is_from_environment))
        };
        let (key, inputs) = (format!("TF_VAR_{name}"), self.inputs.as_deref());
        let from_unit = |value| (Given::Text(value), false);
        // In tofu's order, from the source that outranks all others.
        let found = (self.mounts.assignments().value(name, &self.budget).map(|given| (given, false)))
            .or_else(|| self.layers().iter().rev().find_map(in_layer))
            .or_else(|| inputs?.variable(&key).map(from_unit))
            .or_else(|| self.mounts.variable(&key).map(|text| (Given::Text(text.into()), true)))
            .or_else(|| inputs?.input(name).map(from_unit));
        let basis = match (self.unused_file(name), &found) {
            (Some(file), _) => Some(Basis::UnusedFile { variable: excerpt(name), file }),
            (None, None) => Some(Basis::Default(excerpt(name))),
            (None, Some((_, is_from_environment))) => (*is_from_environment
                || inputs.is_some_and(|it| it.depends_on_environment(name)))
            .then_some(Basis::Environment),
        };
        (found.map(|(given, _)| given), basis)
    }

    /// A file that sets the variable, and that another run may pass to `init`.
    fn unused_file(&self, name: &str) -> Option<String> {
        let is_used = |real: PathBuf| {
            self.mounts.assignments().has_file(&real)
                || self.layers().iter().any(|it| it.real_path.as_ref() == Some(&real))
        };
        let root = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let mut files = self.mounts.optional_files().setting(&root, name);
        files.find(|file| !file.canonicalize().is_ok_and(is_used)).map(|file| shown(file))
    }

    /// A later one wins.
    fn layers(&self) -> &[Layer] {
        self.layers.get_or_init(|| {
            let mut layers =
                self.automatic_files().unwrap_or_else(|error| vec![Layer::of_file(Err(error), None, false)]);
            let from_environment = Arguments::in_environment(|name| self.variable(name)).assignments.into_iter();
            layers.extend(from_environment.map(|assignment| self.layer(assignment, true)));
            match self.arguments_of_unit() {
                Ok(arguments) => layers.extend(arguments.assignments.into_iter().map(|it| self.layer(it, false))),
                Err(unknown) => layers.push(Layer::of(Values::Unknown(unknown.causes[0].reason.clone()), false)),
            }
            layers
        })
    }

    fn automatic_files(&self) -> Result<Vec<Layer>, Error> {
        let mut files = self.folder.files(is_automatic_variables_file)?;
        let is_first = |file: &SourceFile| file.name.starts_with("terraform.tfvars");
        files.sort_by_key(|file| !is_first(file));
        let layers = files.iter().map(|file| {
            let parsed = VariablesFile::parse(&file.shown_as, &file.bytes).map_err(Error::from);
            // Nothing shows which part of a generated file comes from the environment.
            Layer::of_file(parsed, None, self.folder.generated(&file.name).is_some())
        });
        let mut layers: Vec<_> = layers.collect();
        layers.insert(files.partition_point(is_first), Layer::of(Values::NullInputs, false));
        Ok(layers)
    }

    fn layer(&self, assignment: Assignment, is_from_environment: bool) -> Layer {
        let path = match assignment {
            Assignment::Variable { name, value } if value.contains(PLACEHOLDER) || name.contains(PLACEHOLDER) => {
                let reason = "one of the unit's `extra_arguments` is unknown";
                let place = Place { file: shown(&self.path), line: 1 };
                let one = Values::One(name.clone(), Partial::unknown(&place, reason).into());
                return Layer::of(
                    if name.contains(PLACEHOLDER) { Values::Unknown(reason.to_owned()) } else { one },
                    false,
                );
            }
            Assignment::Variable { name, value } => {
                return Layer::of(Values::One(name, value.into()), is_from_environment);
            }
            Assignment::File(path) => path,
        };
        let name = path.to_string_lossy();
        let on_disk = if path.is_absolute() { Some(path.clone()) } else { self.folder.on_disk_at(&name) };
        let real_path = on_disk.and_then(|path| path.canonicalize().ok());
        // The user's own environment may name any file, whereas a unit may name only those that its functions can read.
        let is_users_own = || {
            let own = Arguments::in_environment(|name| self.mounts.variable(name)).assignments;
            own.contains(&Assignment::File(path.clone()))
        };
        if let Some(real) = real_path.as_ref().filter(|_| is_users_own()) {
            return Layer::of_file(read_file(real), real_path.clone(), true);
        }
        let is_from_environment = is_from_environment || self.folder.generated(&name).is_some();
        match self.file(&name, false) {
            File { shown_as, text: Some(Ok(text)) } => Layer::of_file(
                VariablesFile::parse(&shown_as, text.as_bytes()).map_err(Error::from),
                real_path,
                is_from_environment,
            ),
            File { text: Some(Err(reason)), .. } => Layer::of(Values::Unknown(reason), false),
            File { shown_as, text: None } => {
                Layer::of(Values::Unknown(format!("there is no file `{shown_as}`")), false)
            }
        }
    }

    fn arguments_of_unit(&self) -> Result<Arguments, Partial> {
        Ok(Arguments::parse(self.inputs.as_ref().map(|inputs| inputs.arguments()).transpose()?.unwrap_or_default()))
    }
}

impl Layer {
    fn of(values: Values, is_from_environment: bool) -> Self {
        Self { values, is_from_environment, real_path: None }
    }

    fn of_file(file: Result<VariablesFile, Error>, real_path: Option<PathBuf>, is_from_environment: bool) -> Self {
        let unknown = |error| Values::Unknown(format!("a file of variables cannot be read ({error})"));
        Self { values: file.map_or_else(unknown, Values::File), is_from_environment, real_path }
    }
}
