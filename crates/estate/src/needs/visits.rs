//! Which modules have been read for a root module. Each is read once, unless its calls depend on who calls it.

use std::collections::HashMap;
use std::sync::Arc;

use super::call::Call;
use crate::folders::folder::{Folder, FolderKey};
use crate::module::Scope;

#[derive(Default)]
pub(crate) struct Visits {
    /// The scope that each module was first read with.
    first: HashMap<FolderKey, Arc<Scope>>,
    /// The further calls of those modules, which have not been followed.
    waiting: HashMap<FolderKey, Vec<(Folder, Call)>>,
    /// How many of those have had to be followed.
    pub(crate) repeated: usize,
}

impl Visits {
    pub(crate) fn has(&self, key: &FolderKey) -> bool {
        self.first.contains_key(key)
    }

    pub(crate) fn note(&mut self, key: FolderKey, scope: &Arc<Scope>) {
        self.first.entry(key).or_insert_with(|| scope.clone());
    }

    pub(crate) fn postpone(&mut self, folder: Folder, call: Call) {
        self.waiting.entry(folder.key()).or_default().push((folder, call));
    }

    /// The postponed calls of the modules that have turned out to use their variables, perhaps for a remote module.
    pub(crate) fn take_due(&mut self) -> Vec<(Folder, Call)> {
        let due = self.waiting.extract_if(|key, _| self.first[key].has_looked_outside());
        let mut due: Vec<_> = due.flat_map(|(_, calls)| calls).collect();
        due.sort_by(|(_, one), (_, other)| one.place.cmp(&other.place));
        self.repeated += due.len();
        due
    }
}
