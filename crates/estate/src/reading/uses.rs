//! Which folders and files Terragrunt's units and stacks use, or may use. Those are no root modules.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::folders::folder::FolderKey;
use crate::terragrunt::UNIT_FILES;

/// Every path is absolute.
#[derive(Default)]
pub(crate) struct Uses {
    /// The files that units include, each with whether all those units are below its folder.
    pub(crate) included: HashMap<PathBuf, bool>,
    /// The folders that are, or may be, the source of a unit.
    pub(crate) sources: HashSet<FolderKey>,
    /// The units that name no source.
    pub(crate) without_source: HashSet<PathBuf>,
    /// The folders that stacks copy their members from, and to.
    pub(crate) members: HashSet<FolderKey>,
    /// For each unit whose source is not known, its name and a folder that the source may be below.
    pub(crate) unknown_sources: Vec<(String, PathBuf)>,
    /// The same for each stack with a member whose source is not known.
    pub(crate) unknown_members: Vec<(String, PathBuf)>,
    /// The name and the folder of each unit that cannot be read, and so may include any unit above it.
    pub(crate) unreadable_units: Vec<(String, PathBuf)>,
}

impl Uses {
    /// `None` if no unit includes the folder's unit file, or else whether all that do are below the folder.
    pub(crate) fn inclusion(&self, folder: &Path) -> Option<bool> {
        UNIT_FILES.iter().find_map(|name| self.included.get(&folder.join(name)).copied())
    }

    /// Why a folder must not get its first lock file. Terragrunt would copy that into every unit that uses the folder.
    pub(crate) fn reason_not_to_lock(&self, folder: &Path, key: &FolderKey, is_unit: bool) -> Option<String> {
        let unknown = if is_unit { &self.unknown_members } else { &self.unknown_sources };
        let below =
            self.unreadable_units.iter().find(|(_, unit)| is_unit && unit != folder && unit.starts_with(folder));
        let reason = match unknown.iter().find(|(_, parent)| folder.starts_with(parent)).or(below) {
            _ if self.sources.contains(key) || self.members.contains(key) || self.inclusion(folder).is_some() => {
                "another unit or stack uses the folder".to_owned()
            }
            user => format!("`{}` may use the folder", user?.0),
        };
        Some(format!("{reason}; if it is a root module, pass it on its own"))
    }
}
