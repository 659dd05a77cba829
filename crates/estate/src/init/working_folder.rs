//! The folder that `init` runs in, with the arguments and the environment that it gets there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{Hostname, normalize};

use super::arguments::Arguments;
use crate::evaluate::{Budget, Partial};
use crate::folders::files::real_path;
use crate::folders::folder::Folder;
use crate::folders::mounts::Mounts;
use crate::folders::search::DEFAULT_TEST_FOLDER;
use crate::module::CloudHost;
use crate::terragrunt::{File, Inputs, Machine};

/// How many bytes of values the modules of one root module may compute.
const MAX_WORK: usize = 64 << 20;

pub(crate) struct WorkingFolder {
    pub(crate) folder: Folder,
    pub(super) mounts: Mounts,
    /// The root module's or the unit's own folder, as an absolute path.
    pub(super) path: PathBuf,
    /// What Terragrunt passes.
    pub(super) inputs: Option<Arc<Inputs>>,
    pub(super) budget: Arc<Budget>,
}

impl WorkingFolder {
    pub(crate) fn new(mounts: &Mounts, path: &Path, folder: Folder, inputs: Option<Arc<Inputs>>) -> Arc<Self> {
        let budget = inputs.as_ref().map_or_else(|| Arc::new(Budget::new(MAX_WORK)), |inputs| inputs.budget());
        let (path, mounts) = (mounts.absolute(path), mounts.clone());
        Arc::new(Self { folder, mounts, path, inputs, budget })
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
    ///
    /// `module` is the folder of the local module that asks, if that is not the root module.
    pub(super) fn file(&self, path: &str, module: Option<&str>, is_remote: bool) -> File {
        // A module or a source outside the checkout may still read its own files.
        let readers = [Some(self.path.clone()), self.folder.on_disk_at(module.unwrap_or(".")).map(|it| real_path(&it))];
        let readers: Vec<_> = readers.into_iter().flatten().collect();
        let is_remote = is_remote || self.folder.path_in_package().is_some();
        if Path::new(path).is_absolute() {
            return self.mounts.file_at(&readers, is_remote, Path::new(path));
        }
        self.mounts.file_in(&readers, is_remote, &self.folder, path)
    }

    /// Where `init` keeps the modules that it downloads, and the name of the workspace.
    pub(super) fn data_folder(&self) -> String {
        self.variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".to_owned())
    }

    /// Whether Terragrunt leaves out a file that is directly in the unit's folder or in its source on disk.
    pub(super) fn is_left_out(&self, name: &str) -> bool {
        let is_copied = |inputs: &Arc<Inputs>| inputs.copies_hidden_file(name);
        name.starts_with('.') && self.folder.on_disk_at(name).is_some() && !self.inputs.as_ref().is_none_or(is_copied)
    }

    pub(super) fn arguments_of_unit(&self) -> Result<Arguments, Partial> {
        Ok(Arguments::parse(self.inputs.as_ref().map(|inputs| inputs.arguments()).transpose()?.unwrap_or_default()))
    }
}
