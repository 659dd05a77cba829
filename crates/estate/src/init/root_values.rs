//! Where the values of a root module's variables come from, and whether another run of `init` may have others.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use model::{Place, excerpt};

use super::arguments::Arguments;
use super::working_folder::WorkingFolder;
use crate::error::Error;
use crate::evaluate::{PLACEHOLDER, Partial, Value};
use crate::folders::search::shown;
use crate::guess::Basis;
use crate::module::{Given, SourceFile, VariablesFile, is_automatic_variables_file};
use crate::options::Assignment;
use crate::terragrunt::{File, Machine, Texts};

pub(super) struct RootValues {
    working: Arc<WorkingFolder>,
    /// A later one wins.
    layers: OnceLock<Vec<Layer>>,
}

/// A file or an argument of `init` that gives values to variables.
struct Layer {
    values: Values,
    origin: Origin,
    /// That of a file on disk.
    real_path: Option<PathBuf>,
}

enum Values {
    One(String, Value),
    File(Arc<VariablesFile>),
    /// Terragrunt writes the inputs that are null into a file, and passes the others as environment variables.
    NullInputs,
    /// It may set any variable. This says why it cannot be read.
    Unknown(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// The user gave it to tofumirror itself.
    Passed,
    Environment,
    AutomaticFile,
    Unit,
}

impl RootValues {
    pub(super) fn new(working: &Arc<WorkingFolder>) -> Self {
        Self { working: working.clone(), layers: OnceLock::new() }
    }

    /// The value of a variable, unless that is its default. The basis makes either one a guess.
    pub(super) fn get(&self, name: &str, place: &Place) -> (Option<Given>, Option<Basis>) {
        let mut all = self.all(name, place);
        let (first, variable) = (all.next(), excerpt(name));
        let depends_on_environment = || self.working.inputs.as_ref().is_some_and(|it| it.depends_on_environment(name));
        let basis = match (self.unused_file(name), &first) {
            (Some(file), _) => Some(Basis::UnusedFile { variable, file }),
            (None, None) => Some(Basis::Default(variable)),
            (None, Some((_, Origin::AutomaticFile))) => Some(Basis::AutomaticFile(variable)),
            (None, Some((_, Origin::Environment))) => Some(Basis::Environment),
            (None, Some((_, Origin::Unit))) => depends_on_environment().then_some(Basis::Environment),
            (None, Some((own, Origin::Passed))) => {
                all.any(|(other, _)| !own.is_surely(&other)).then_some(Basis::TwoValues(variable))
            }
        };
        (first.map(|(given, _)| given), basis)
    }

    /// Each value that the variable is given, in tofu's order from the one that wins.
    fn all(&self, name: &str, place: &Place) -> impl Iterator<Item = (Given, Origin)> {
        let WorkingFolder { mounts, inputs, budget, .. } = &*self.working;
        let in_layer = move |layer: &Layer| {
            let given = match &layer.values {
                Values::One(own, value) => (own == name).then(|| Given::Text(value.clone()))?,
                Values::File(file) => Given::Value(file.value(name, budget)?),
                Values::NullInputs => {
                    Given::Value(inputs.as_ref()?.input(name).filter(|it| matches!(it, Value::Null))?)
                }
                Values::Unknown(reason) => Given::Value(Partial::unknown(place, reason.clone()).into()),
            };
            Some((given, layer.origin))
        };
        let (key, from_unit) = (format!("TF_VAR_{name}"), |value| (Given::Text(value), Origin::Unit));
        let own = mounts.variable(&key).map(|text| (Given::Text(text.into()), Origin::Environment));
        (mounts.assignments().values(name, budget).map(|given| (given, Origin::Passed)))
            .chain(self.layers().iter().rev().filter_map(in_layer))
            .chain(inputs.iter().filter_map(move |inputs| inputs.variable(&key)).map(from_unit))
            .chain(own)
            .chain(inputs.iter().filter_map(move |inputs| inputs.input(name)).map(from_unit))
    }

    /// A file that sets the variable, and that another run may pass to `init`.
    fn unused_file(&self, name: &str) -> Option<String> {
        let WorkingFolder { mounts, path, .. } = &*self.working;
        let is_used = |real: PathBuf| {
            mounts.assignments().has_file(&real) || self.layers().iter().any(|it| it.real_path.as_ref() == Some(&real))
        };
        let root = path.canonicalize().unwrap_or_else(|_| path.clone());
        let mut files = mounts.optional_files().setting(&root, name);
        files.find(|file| !file.canonicalize().is_ok_and(is_used)).map(|file| shown(file))
    }

    fn layers(&self) -> &[Layer] {
        self.layers.get_or_init(|| {
            let mut layers = self.automatic_files().unwrap_or_else(|error| vec![Layer::unreadable(&error)]);
            let from_environment = Arguments::in_environment(|name| self.working.variable(name)).assignments;
            layers.extend(from_environment.into_iter().map(|it| self.argument(it, Origin::Environment)));
            match self.working.arguments_of_unit() {
                Ok(arguments) => {
                    layers.extend(arguments.assignments.into_iter().map(|it| self.argument(it, Origin::Unit)));
                }
                Err(unknown) => layers.push(Layer::unknown(unknown.causes[0].reason.clone())),
            }
            layers
        })
    }

    fn automatic_files(&self) -> Result<Vec<Layer>, Error> {
        let mut files = self.working.folder.files(is_automatic_variables_file)?;
        files.retain(|file| !self.working.is_left_out(&file.name));
        let is_first = |file: &SourceFile| file.name.starts_with("terraform.tfvars");
        files.sort_by_key(|file| !is_first(file));
        let layer = |file: &SourceFile| self.file(&file.shown_as, &Texts::decode(&file.bytes), Origin::AutomaticFile);
        let mut layers: Vec<_> = files.iter().map(layer).collect();
        layers.insert(files.partition_point(is_first), Layer::of(Values::NullInputs, Origin::Unit));
        Ok(layers)
    }

    fn argument(&self, assignment: Assignment, origin: Origin) -> Layer {
        const UNKNOWN: &str = "one of the unit's `extra_arguments` is unknown";
        match assignment {
            Assignment::Variable { name, .. } if name.contains(PLACEHOLDER) => Layer::unknown(UNKNOWN.to_owned()),
            Assignment::Variable { name, value } if value.contains(PLACEHOLDER) => {
                let place = Place { file: shown(&self.working.path), line: 1 };
                Layer::of(Values::One(name, Partial::unknown(&place, UNKNOWN).into()), origin)
            }
            Assignment::Variable { name, value } => Layer::of(Values::One(name, value.into()), origin),
            Assignment::File(path) => self.named_file(&path, origin),
        }
    }

    fn named_file(&self, path: &Path, origin: Origin) -> Layer {
        let (WorkingFolder { folder, mounts, .. }, name) = (&*self.working, path.to_string_lossy());
        let on_disk = if path.is_absolute() { Some(path.to_owned()) } else { folder.on_disk_at(&name) };
        let real_path = on_disk.and_then(|path| path.canonicalize().ok());
        // The user's own environment may name any file, whereas a unit may name only those that its functions can read.
        let own = Arguments::in_environment(|name| mounts.variable(name)).assignments;
        let file = match real_path.as_ref().filter(|_| own.contains(&Assignment::File(path.to_owned()))) {
            Some(real) => File { shown_as: shown(path), text: mounts.text(real) },
            None => self.working.file(&name, None, false),
        };
        // Nothing shows which part of a generated file comes from the environment.
        let origin = if folder.generated(&name).is_some() { Origin::Environment } else { origin };
        match file {
            File { shown_as, text: Some(Ok(text)) } => Layer { real_path, ..self.file(&shown_as, &text, origin) },
            File { text: Some(Err(reason)), .. } => Layer::unknown(reason),
            File { shown_as, text: None } => Layer::unknown(format!("there is no file `{shown_as}`")),
        }
    }

    fn file(&self, shown_as: &str, text: &Arc<str>, origin: Origin) -> Layer {
        match VariablesFile::shared(self.working.mounts.texts(), shown_as, text) {
            Ok(file) => Layer::of(Values::File(file), origin),
            Err(error) => Layer::unreadable(&error.into()),
        }
    }
}

impl Layer {
    fn of(values: Values, origin: Origin) -> Self {
        Self { values, origin, real_path: None }
    }

    fn unknown(reason: String) -> Self {
        Self::of(Values::Unknown(reason), Origin::Environment)
    }

    fn unreadable(error: &Error) -> Self {
        Self::unknown(format!("a file of variables cannot be read ({error})"))
    }
}
