//! A module as one call sets it up: the values of its variables, and where `init` puts its files.

use std::sync::Arc;

use model::{Place, normalize};

use super::root_values::RootValues;
use super::working_folder::WorkingFolder;
use crate::folders::folder::Folder;
use crate::guess::Basis;
use crate::module::{Definitions, Given, ModuleCall, ModuleSource, Scope, Surroundings};
use crate::terragrunt::{File, Machine, Texts};

#[derive(Clone)]
pub(crate) struct Instance {
    pub(crate) scope: Arc<Scope>,
    location: Arc<Location>,
}

/// One call in an instance.
#[derive(Clone)]
pub(crate) struct CallSite {
    caller: Instance,
    number: usize,
    /// The name under which `init` records the callee. `None` below a test.
    key: Option<String>,
    /// The path, if the callee is a local module.
    local: Option<String>,
}

struct Location {
    working: Arc<WorkingFolder>,
    /// Only the root module has them.
    values: Option<RootValues>,
    key: Option<String>,
    /// From the working folder.
    path: Option<String>,
    /// The path of the downloaded package that the module is in, and the top of that package.
    package: Option<(Option<String>, Folder)>,
}

impl Instance {
    pub(crate) fn of_root(working: &Arc<WorkingFolder>, definitions: Arc<Definitions>) -> Self {
        let (key, path) = (Some(String::new()), Some(".".to_owned()));
        let location = Arc::new(Location {
            working: working.clone(),
            values: Some(RootValues::new(working)),
            key,
            path,
            package: None,
        });
        Self { scope: Arc::new(Scope::of_root(definitions, working.budget.clone(), Some(location.clone()))), location }
    }

    /// `source` is the one that the call has in this instance.
    pub(crate) fn call_site(&self, call: &ModuleCall, source: &ModuleSource, is_test: bool) -> CallSite {
        let own = self.location.key.as_ref().filter(|_| !is_test);
        CallSite {
            caller: self.clone(),
            number: call.number,
            key: own.map(|own| if own.is_empty() { call.name.clone() } else { format!("{own}.{}", call.name) }),
            local: if let ModuleSource::Local(path) = source { Some(path.clone()) } else { None },
        }
    }
}

impl CallSite {
    /// The instance of the module in `folder` that this call leads to.
    pub(crate) fn callee(&self, folder: &Folder, definitions: Arc<Definitions>) -> Instance {
        let Location { working, path, package, .. } = &*self.caller.location;
        let (path, package) = match (&self.local, folder.path_in_package()) {
            (None, Some(subdir)) => {
                let top = self.key.as_ref().map(|key| joined(&working.data_folder(), &format!("modules/{key}")));
                (top.as_ref().map(|top| joined(top, subdir)), folder.above(subdir).map(|files| (top, files)))
            }
            (local, _) => (path.as_ref().zip(local.as_ref()).map(|(path, local)| joined(path, local)), package.clone()),
        };
        let location =
            Arc::new(Location { working: working.clone(), values: None, key: self.key.clone(), path, package });
        Instance { scope: Arc::new(self.caller.scope.callee(self.number, definitions, location.clone())), location }
    }
}

impl Surroundings for Location {
    fn input(&self, name: &str, place: &Place) -> (Option<Given>, Option<Basis>) {
        self.values.as_ref().map(|values| values.get(name, place)).unwrap_or_default()
    }

    fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    fn workspace(&self) -> String {
        let selected = || {
            let file = self.working.folder.on_disk_at(&self.working.data_folder())?.join("environment");
            Some(self.working.mounts.text(&file)?.ok()?.trim().to_owned())
        };
        self.working.variable("TF_WORKSPACE").or_else(selected).unwrap_or_else(|| "default".to_owned())
    }

    fn file(&self, path: &str) -> File {
        let (WorkingFolder { mounts, path: root, .. }, cleaned) = (&*self.working, joined(path, ""));
        if let Some((Some(top), files)) = &self.package
            && let Some(name) = cleaned.strip_prefix(top).and_then(|rest| rest.strip_prefix('/'))
        {
            return mounts.file_in(std::slice::from_ref(root), true, files, name);
        } else if normalize(path).is_some_and(|path| path.starts_with(".terraform/")) {
            return File { shown_as: cleaned, text: Some(Err("it reads a file that `init` writes".to_owned())) };
        }
        self.working.file(path, self.path.as_deref().filter(|_| self.package.is_none()), self.package.is_some())
    }

    fn texts(&self) -> &Texts {
        self.working.mounts.texts()
    }
}

fn joined(folder: &str, path: &str) -> String {
    crate::evaluate::clean_path(&format!("{folder}/{path}"))
}
