//! The root module on whose behalf each module is downloaded, since git's configuration may depend on its folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use model::Address;

/// A store has one copy of a module, so the first root module that calls it decides.
#[derive(Default)]
pub(crate) struct Callers(Mutex<HashMap<Address, PathBuf>>);

impl Callers {
    pub(crate) fn add(&self, address: &Address, root: &Path) {
        self.0.lock().unwrap().entry(address.clone()).or_insert_with(|| root.to_owned());
    }

    /// A repository's submodules are fetched for the same root module.
    pub(crate) fn add_submodule(&self, address: &Address, parent: &Address) {
        self.add(address, &self.folder_of(parent));
    }

    /// A real path. It is that of the current folder if no root module is known.
    pub(crate) fn folder_of(&self, address: &Address) -> PathBuf {
        let root = self.0.lock().unwrap().get(address).cloned().unwrap_or_else(|| ".".into());
        // The root module may be a file, or a stack's unit that has not been generated.
        let real = estate::real_path(&root);
        real.ancestors().find(|folder| folder.is_dir()).unwrap_or(&real).to_owned()
    }
}
