//! Reads which providers a root module's state needs. `init` installs those too, whatever the configuration says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use model::{Place, ProviderAddress};

use super::state_file::state_providers;
use crate::folders::files::folder_entries;
use crate::module::Backend;

#[derive(Default)]
pub struct State {
    /// Each with a state file that needs it.
    pub(crate) providers: BTreeMap<ProviderAddress, Place>,
    /// Why some of the state could not be read, in which case it may need any provider of the lock file.
    pub unread: Option<String>,
    /// Whether its backend is found through service discovery, as HCP Terraform is.
    pub uses_discovery: bool,
}

impl State {
    /// Reads the local state of every workspace. `declared` is the backend in the root's configuration.
    pub(crate) fn read(root: &Path, declared: Option<&Backend>) -> Self {
        let mut state = Self::default();
        let backend = match declared {
            // The arguments of `init` may give another path, but usually do not.
            Some(Backend::Other(kind)) if kind == "local" => {
                state.unread = Some("may be anywhere, since the `local` backend has no constant `path`,".to_owned());
                Backend::default()
            }
            declared => declared.cloned().unwrap_or_default(),
        };
        let (path, workspace_dir) = match backend {
            Backend::Local { path, workspace_dir } => (root.join(path), root.join(workspace_dir)),
            Backend::Other(kind) => {
                let uses_discovery = matches!(&*kind, "remote" | "cloud");
                return Self { unread: Some(format!("is in the `{kind}` backend")), uses_discovery, ..state };
            }
        };
        if declared.is_none() {
            // The `backend` block may be generated, and so absent from a fresh checkout.
            let sign = Some(".terraform/terraform.tfstate").filter(|name| root.join(name).is_file());
            state.unread = sign.map(|name| format!("may be in a backend, since there is a `{name}`,"));
        }
        let workspaces = match folder_entries(&workspace_dir) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                state.unread = Some(format!("cannot be read: {error}"));
                Vec::new()
            }
            entries => entries.unwrap_or_default(),
        };
        let files =
            workspaces.into_iter().filter(|(_, path)| path.is_dir()).map(|(_, it)| it.join("terraform.tfstate"));
        for file in [path].into_iter().chain(files) {
            if let Err(reason) = state.add(&file) {
                state.unread = Some(reason);
            }
        }
        state
    }

    /// Terragrunt runs tofu in another folder, and usually configures a backend for it.
    pub(crate) fn of_unit(unit: &Path) -> Self {
        Self {
            unread: Some("may be in a backend, since there is a `terragrunt.hcl`,".to_owned()),
            ..Self::read(unit, None)
        }
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.providers.extend(other.providers);
        self.unread = self.unread.take().or(other.unread);
    }

    fn add(&mut self, file: &Path) -> Result<(), String> {
        let unreadable = |error| format!("cannot be read: {error}");
        let mut reader = match fs_err::File::open(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            opened => BufReader::new(opened.map_err(unreadable)?),
        };
        // PowerShell writes one for `state pull > FILE`.
        if reader.fill_buf().map_err(unreadable)?.starts_with("\u{feff}".as_bytes()) {
            reader.consume(3);
        }
        let place = Place { file: file.strip_prefix(".").unwrap_or(file).display().to_string(), line: 1 };
        let providers = state_providers(reader).map_err(|fault| format!("in `{}` {fault}", place.file))?;
        self.providers.extend(providers.into_iter().map(|address| (address, place.clone())));
        Ok(())
    }
}
