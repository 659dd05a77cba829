//! One release of a team's own module, in a folder.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use estate::read_input;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use model::{Address, ModuleAddress, Platforms, ProviderAddress, Version};
use package::Contents;

use super::upstream::{Files, Offer, Upstream, Versions};
use crate::error::{Error, Missing, ReleaseFault, Usage};
use crate::text::listed_up_to;

const IGNORE_FILE: &str = ".terraformignore";

pub(crate) struct ModuleFolder {
    address: ModuleAddress,
    version: Version,
    folder: PathBuf,
    contents: Arc<Contents>,
}

impl ModuleFolder {
    /// Lists the files, and checks that they can be packed.
    pub(crate) fn open(address: &ModuleAddress, version: &Version, folder: &Path) -> Result<Self, Error> {
        let ignored = ignore_patterns(&folder.join(IGNORE_FILE))?;
        let private = RefCell::new(BTreeSet::new());
        let leave_out = |path: &Path, is_folder: bool| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            // State contains secrets, so no pattern can include it.
            let state = name.ends_with(".tfstate") || name.contains(".tfstate.");
            if state || [".git", ".terraform", ".tofumirror"].contains(&&*name) {
                return true;
            }
            match ignored.matched(path, is_folder) {
                Match::None if !is_folder && may_have_secrets(&name) => {
                    private.borrow_mut().insert(format!("`{}`", path.display()));
                    true
                }
                matched => matched.is_ignore(),
            }
        };
        let unusable =
            |error: package::Error| Usage::ModuleFolder { folder: folder.to_owned(), reason: error.to_string() };
        let mut contents = Contents::of_folder(folder, &leave_out).map_err(unusable)?;
        if let Some(names) = Some(private.into_inner()).filter(|names| !names.is_empty()) {
            contents.warn(format!(
                "files that often contain secrets are left out: {}; to publish one, add `!NAME` to `{IGNORE_FILE}`",
                listed_up_to(5, names)
            ));
        }
        if !contents.file_names().any(estate::is_configuration_file) {
            return Err(Usage::Release { path: folder.to_owned(), fault: ReleaseFault::NotAModule }.into());
        }
        contents.check().map_err(unusable)?;
        let (address, version) = (address.clone(), version.clone());
        Ok(Self { address, version, folder: folder.to_owned(), contents: Arc::new(contents) })
    }
}

/// A module that is called reads no variables from files, so it rarely needs these.
fn may_have_secrets(name: &str) -> bool {
    name == ".env" || [".tfvars", ".tfvars.json", ".tfplan"].iter().any(|ending| name.ends_with(ending))
}

fn ignore_patterns(file: &Path) -> Result<Gitignore, Error> {
    if !file.is_file() {
        return Ok(Gitignore::empty());
    }
    let text = String::from_utf8(read_input(file)?).map_err(|_| Usage::NotUtf8(file.to_owned()))?;
    let invalid =
        |line, error: ignore::Error| Usage::IgnorePattern { file: file.to_owned(), line, reason: error.to_string() };
    let mut patterns = GitignoreBuilder::new("");
    for (number, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        patterns.add_line(None, line.trim()).map_err(|error| invalid(number + 1, error))?;
    }
    Ok(patterns.build().map_err(|error| invalid(1, error))?)
}

#[async_trait]
impl Upstream for ModuleFolder {
    async fn provider_versions(&self, _address: &ProviderAddress) -> Result<Versions, Error> {
        Ok(Versions::default())
    }

    async fn provider(&self, _: &ProviderAddress, _: &Version, _: &Platforms) -> Result<Offer, Error> {
        Err(Missing::InFolder(self.folder.clone()).into())
    }

    async fn module_versions(&self, _address: &ModuleAddress) -> Result<Versions, Error> {
        Ok(vec![self.version.clone()].into())
    }

    async fn module(&self, _address: &ModuleAddress, _version: &Version) -> Result<Offer, Error> {
        Ok(Offer::of_files(Files::Local(self.contents.clone()), None, None))
    }

    fn contents(&self) -> Option<Vec<(Address, Version)>> {
        Some(vec![(self.address.clone().into(), self.version.clone())])
    }
}
