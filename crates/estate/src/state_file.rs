//! Where a root module keeps its state, and which providers a state file needs.

use std::collections::BTreeSet;
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;

use model::syntax::Block;
use model::{Program, ProviderAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Both paths are relative to the root module.
    Local { path: String, workspace_dir: String },
    /// The state is somewhere that the configuration does not lead to. This is the backend's type.
    Other(String),
}

impl Backend {
    const PATH: &str = "terraform.tfstate";
    const WORKSPACE_DIR: &str = "terraform.tfstate.d";

    /// Reads a `backend` block.
    pub(crate) fn of(block: &Block<'_>) -> Self {
        let kind = block.labels.first().copied().unwrap_or_default();
        // A block without `path` may get it from `-backend-config`.
        let path = block.argument("path").and_then(|path| path.value.string());
        let workspace_dir =
            block.argument("workspace_dir").map_or(Some(Self::WORKSPACE_DIR.to_owned()), |it| it.value.string());
        match path.zip(workspace_dir).filter(|_| kind == "local") {
            Some((path, workspace_dir)) => Self::Local { path, workspace_dir },
            None => Self::Other(kind.to_owned()),
        }
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self::Local { path: Self::PATH.to_owned(), workspace_dir: Self::WORKSPACE_DIR.to_owned() }
    }
}

#[derive(Deserialize)]
struct State {
    version: Option<u64>,
    encrypted_data: Option<IgnoredAny>,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    provider: Option<String>,
    instances: Option<Vec<Instance>>,
}

/// With `for_each` in a `provider` block, each instance names its own provider.
#[derive(Deserialize)]
struct Instance {
    provider: Option<String>,
}

/// The providers of a state file's resources. The error completes a sentence about the file, and quotes none of it.
pub fn state_providers(file: impl Read) -> Result<BTreeSet<ProviderAddress>, &'static str> {
    let Some(state) = serde_json::Deserializer::from_reader(file).into_iter::<State>().next() else {
        // tofu takes an empty file for no state.
        return Ok(BTreeSet::new());
    };
    let state = state.map_err(|_| "is not a valid state file")?;
    if state.encrypted_data.is_some() {
        return Err("is encrypted");
    } else if state.version != Some(4) {
        return Err("is not in version 4 of the state format");
    }
    let names = state.resources.into_iter().flatten().flat_map(|Resource { provider, instances }| {
        provider.into_iter().chain(instances.into_iter().flatten().filter_map(|instance| instance.provider))
    });
    let mut providers = BTreeSet::new();
    for name in names.filter(|name| !name.is_empty()) {
        let address = name.split_once("provider[\"").and_then(|(_, rest)| rest.split_once("\"]"));
        let address = address.and_then(|(text, _)| ProviderAddress::parse(text, &Program::Tofu.registry()).ok());
        providers.insert(address.ok_or("has provider addresses from before Terraform 0.13")?);
    }
    providers.retain(|address| !address.is_built_in());
    Ok(providers)
}
