//! The `.tfvars` files that `init` reads only if it is told to: those that the user passed, and all the others.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::files::{folder_entries, read_input};
use super::search::{Search, shown};
use crate::error::Error;
use crate::evaluate::{Budget, Value};
use crate::module::{Given, VariablesFile, is_automatic_variables_file, is_variables_file};
use crate::options::Assignment;

/// The values that the user gave to tofumirror itself.
#[derive(Default)]
pub(crate) struct Assignments(Vec<Assigned>);

enum Assigned {
    Variable(String, String),
    File { real_path: PathBuf, file: VariablesFile },
}

/// The files that the search found. Most runs never ask what is in them.
#[derive(Default)]
pub(crate) struct OptionalFiles {
    /// Each with the real path of the nearest folder at or above it that has a configuration, or else an empty one.
    files: Vec<(PathBuf, PathBuf)>,
    index: OnceLock<Index>,
}

/// By that folder and a variable's name. A file that cannot be read has no name, since it may set any.
type Index = HashMap<(PathBuf, Option<String>), Vec<PathBuf>>;

impl Assignments {
    pub(crate) fn read(assignments: &[Assignment]) -> Result<Self, Error> {
        let read = |assignment: &Assignment| match assignment {
            Assignment::Variable { name, value } => Ok(Assigned::Variable(name.clone(), value.clone())),
            Assignment::File(path) => {
                Ok(Assigned::File { file: read_file(path)?, real_path: path.canonicalize().unwrap_or_default() })
            }
        };
        assignments.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// The one that wins comes first.
    pub(crate) fn values(&self, wanted: &str, budget: &Budget) -> impl Iterator<Item = Given> {
        self.0.iter().rev().filter_map(move |assigned| match assigned {
            Assigned::Variable(name, text) => (name == wanted).then(|| Given::Text(Value::from(text.as_str()))),
            Assigned::File { file, .. } => file.value(wanted, budget).map(Given::Value),
        })
    }

    pub(crate) fn has_file(&self, wanted: &Path) -> bool {
        self.0.iter().any(|assigned| matches!(assigned, Assigned::File { real_path, .. } if real_path == wanted))
    }
}

impl OptionalFiles {
    pub(crate) fn of(search: &Search, passed: &[Assignment]) -> Self {
        let with_owner = |file: &PathBuf| {
            let owner = search.module_around(file);
            let is_automatic = is_automatic_variables_file(&file.file_name()?.to_string_lossy());
            let is_read = is_automatic
                && owner.is_some_and(|(folder, _)| shown(folder) == shown(file.parent().unwrap_or(folder)));
            (!is_read).then(|| (file.clone(), owner.map(|(_, found)| found.real_path.clone()).unwrap_or_default()))
        };
        // The files for other environments are usually beside the one that was passed.
        let beside = |assignment: &Assignment| match assignment {
            Assignment::File(file) => folder_entries(&file.with_file_name(".")).unwrap_or_default(),
            Assignment::Variable { .. } => Vec::new(),
        };
        let beside = passed
            .iter()
            .flat_map(beside)
            .filter(|(name, _)| is_variables_file(name) && !is_automatic_variables_file(name));
        let files =
            search.variables_files.iter().filter_map(with_owner).chain(beside.map(|(_, path)| (path, PathBuf::new())));
        Self { files: files.collect(), index: OnceLock::new() }
    }

    /// Those that may set a variable of the root module with this real path. Another root module's files do not count.
    pub(crate) fn setting<'a>(&'a self, root: &'a Path, name: &'a str) -> impl Iterator<Item = &'a PathBuf> {
        let index = self.index.get_or_init(|| {
            let mut index = Index::new();
            for (path, owner) in &self.files {
                let names =
                    read_file(path).map_or_else(|_| vec![None], |file| file.names().cloned().map(Some).collect());
                for name in names {
                    index.entry((owner.clone(), name)).or_default().push(path.clone());
                }
            }
            index
        });
        let owners = root.ancestors().chain([Path::new("")]);
        let keys = owners.flat_map(move |owner| [Some(name.to_owned()), None].map(|name| (owner.to_owned(), name)));
        keys.filter_map(|key| index.get(&key)).flatten()
    }
}

fn read_file(path: &Path) -> Result<VariablesFile, Error> {
    Ok(VariablesFile::parse(&shown(path), &read_input(path)?)?)
}
